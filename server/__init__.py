"""What is served besides pages."""
