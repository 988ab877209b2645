"""The contract that every language model meets, and what is written once on it."""
