"""How people spell words: with or without capitals and accents, with a slip, and as the training text did."""
