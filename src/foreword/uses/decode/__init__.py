"""Decode a speech recogniser's output with a language model."""
