"""Read KenLM's binary files where they lie. docs/migrating.md says which, and `layout` what is in them."""
