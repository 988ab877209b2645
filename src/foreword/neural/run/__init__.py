"""Score text with a trained network."""
