"""Figures of recorded traffic."""
