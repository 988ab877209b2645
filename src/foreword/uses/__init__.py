"""Jobs that put a model to work."""
