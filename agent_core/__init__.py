"""Running agents: models, tools, presets, the user's own code, and replay."""
