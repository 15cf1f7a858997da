"""Figures of benchmark runs and their servers."""
