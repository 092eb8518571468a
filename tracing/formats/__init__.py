"""Runs in and out of other formats."""
