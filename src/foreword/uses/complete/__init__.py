"""Predictive text: what to insert, and where, given what has been typed.

`typed` finds the prefix of the current word, and `context` brings the stepper to the state before it. `word_search`
ranks a vocabulary of words, and `piece_search` runs a best-first search over subwords or characters. `slips` adds the
words that a typo may stand for. `user_model` interpolates what `Personal` has learnt, and `text_model` the words of the
text itself, toward which `rescaling` also moves the model. `surface` restores case and spaces, `blocking` leaves out
unwanted words, and `shannon` counts the keystrokes saved.
"""
