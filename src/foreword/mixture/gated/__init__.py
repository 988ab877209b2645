"""Mixtures whose weights depend on the context. `--model auto` makes them.

`experts` scores a text with the parts and the cache, and `gate` predicts their weights. In running text,
`ngram_cache` is interpolated with the result. `stepper` does all that a token at a time.
"""
