"""The parts of `ngram-count` and `ngram`, which smooth, mix and prune by SRILM's rules."""
