"""Bundled presets, datasets and sample runs."""
