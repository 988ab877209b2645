"""Keep the documents that a model finds likeliest.

A scorer gives texts their scores. The `judge` applies it to a batch's `units`, and ranks them. `selection` picks the
best, and `job` writes them, or `shards` does so into a `folder`. `tally` and `report` describe the scores.
"""
