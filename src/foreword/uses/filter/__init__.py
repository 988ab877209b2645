"""Keep the documents that a model finds likeliest."""
