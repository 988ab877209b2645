"""The public functions and `LanguageModel`, and the tables of kinds and formats from which they choose."""
