"""Datasets, scoring, the runner, statistics and tuning."""
