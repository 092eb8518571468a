"""The `steplens` command: one file a command."""
