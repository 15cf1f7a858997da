"""Scores the shipped forecasts on runs that they have not seen, beside rivals and baselines."""
