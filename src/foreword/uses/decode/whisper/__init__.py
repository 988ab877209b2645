"""Whisper as a family of recognisers.

`network` runs the layers, with one KV cache for all of a window's hypotheses. `greedy` finds Whisper's own text, and
`detours` its close calls. `alignment` gives their tokens times, and `recognizer` puts those steps together.
"""
