"""Figures as terminal text, Markdown, HTML, charts and drop-in files."""
