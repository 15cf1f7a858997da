"""Making forecasts, and scoring them."""
