"""Correct text with a noisy channel: the best text maximises P(text) P(what was typed | text).

`passages` cuts a text into words and the gaps after them, and knows what no channel may touch. Each of the `channels`
proposes other forms of those, with costs. `options` writes them out, and `slots` caches them with the model's
`tokens`. `words` is what the model knows, with `typos` and `letters` for the words that it does not. `search` finds
each option's posterior, `paths` reads changes and close calls from that, and `revision` hands the latter to a second
pass. `correction` joins those steps, `tuning` fits the costs, and `job` runs over files. All costs are in -log10.
"""
