"""Where time, tokens and money went, and how runs differ."""
