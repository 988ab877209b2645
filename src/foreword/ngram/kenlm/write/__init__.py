"""Write KenLM's binary files, an order at a time. docs/export.md says which."""
