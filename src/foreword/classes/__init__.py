"""Word classes: a number for each word of a vocabulary."""
