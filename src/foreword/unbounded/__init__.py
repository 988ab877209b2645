"""An n-gram model with no order: the training text itself, and its suffix array (Liu et al. 2024)."""
