"""The SQLite store of records, labels and forecasts."""
