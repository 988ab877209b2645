"""Decode a speech recogniser's output with a language model.

`reading` compiles each label into the bytes of the model's tokens, so one kernel, in `search/`, serves words,
characters and subwords. The kernel posts its questions to the model in a table, `transitions`. It answers them itself
from an n-gram model's arrays, and for any other kind returns to Python, which puts them to the stepper. A model of
other subwords is spelt each word, through `subwords`. `transcript` reads words, times and alternatives from the
lattice.
"""
