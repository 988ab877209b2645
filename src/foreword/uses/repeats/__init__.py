"""Text that occurs more than once, whatever its case, punctuation and spacing.

`words` finds the words of texts, and `passages` hashes each run of them. `dedup` looks for those hashes in earlier
documents, one of their `sections` at a time, and `lookup` in a test set.
"""
