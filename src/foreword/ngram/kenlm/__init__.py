"""KenLM's binary files: read where they lie, and written by `write/`. `layout` says what is in them."""
