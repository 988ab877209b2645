"""Score a text that grows by a recogniser's pieces, one hypothesis at a time, for the searches that run in Python.

`PrefixScorer` has the model's part and `HotwordMatcher` the hotwords'. They step the CTC search's lookahead trie and
its automaton. `PieceFusion` weighs and adds the two.
"""
