"""A mixture for running text, whose weights depend on the context. `--model auto` makes it.

`experts` scores a text with the parts and the cache, and `gate` predicts their weights. `ngram_cache` is
interpolated with the result. `stepper` does all that a token at a time.
"""
