"""Mixtures: weighted averages of models of any kind."""
