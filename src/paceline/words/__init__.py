"""Names, dates and lengths of time, as people and agents write them."""
