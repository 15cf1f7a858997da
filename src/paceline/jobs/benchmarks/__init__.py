"""Jobs on load generators' results."""
