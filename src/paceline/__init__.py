"""What LLM and agent work really took, and how long the next piece will take."""

from paceline.problems import Refused as Refused

__version__ = "0.1.0"
