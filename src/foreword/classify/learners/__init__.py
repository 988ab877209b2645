"""The ways to learn weights from rows of features. `fit` runs the one that the settings name."""
