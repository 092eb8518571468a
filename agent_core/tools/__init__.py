"""The tools that presets can use."""
