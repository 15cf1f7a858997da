"""Runs to forecasts. Pure: no files, environment or clock."""
