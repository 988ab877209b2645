"""Correct text with a noisy channel: the best text maximises P(text) P(what was typed | text).

`passages` cuts a text into words and the gaps after them, and knows what no channel may touch. Each of the `channels`
proposes other forms of those, with costs. `slots` turns them into options with the model's tokens, by way of `words`
and `tokens`. `search` finds each option's posterior and the best path, and `revision` hands the close calls to a second
pass. `correction` joins those steps, `tuning` fits the costs, and `job` runs over files. All costs are in -log10.
"""
