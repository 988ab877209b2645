"""The search. `steps` reads a token with any kind of model, `lattice` is the kernel, and `searcher` runs it."""
