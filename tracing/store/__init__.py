"""The database. No other package knows SQL."""
