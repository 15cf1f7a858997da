"""Figures of agents' work."""
