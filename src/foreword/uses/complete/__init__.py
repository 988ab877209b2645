"""Predictive text: what to insert, and where, given what has been typed.

`typed` finds the half-typed word, and `reader` brings the stepper to the place before it. `whole_words` ranks a
vocabulary of words, and `piece_search` searches subwords or characters best first, through `Tokenizer.spelling`.
`habits` blends in what `Personal` has learnt, and `writing` settles capitals and spaces.
"""
