"""Says why a run failed or was slow."""
