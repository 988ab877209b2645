"""A mixture for running text, whose weights depend on the context. `--model auto` makes it."""
