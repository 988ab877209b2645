"""Decode a speech recogniser's output with a language model, by shallow fusion.

A `SearchSpace` compiles the labels, the model and the hotwords into arrays. Its `token_map` spells each label as bytes
of the model's tokens, so that one kernel, in `search/`, serves words, characters and subwords. A `BeamSearch` runs that
kernel on one utterance, and `transcript` reads words, times and the n-best list from its lattice. If the user gives
no weights, a `FittedSearch` finds them as it goes.

An `Engine` runs a whole job: that search on frames, or one of the `recognizers/` on audio. Those that are not CTC
score their texts with `pieces/`, and fill the same lattice. `files/` reads and writes, and `results/` restores and
judges the text.
"""
