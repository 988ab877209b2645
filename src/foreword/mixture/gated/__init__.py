"""A mixture for running text, whose weights depend on the context. `--model auto` makes it.

`experts` reads a text with the parts and the cache, and `gate` weighs them.
"""
