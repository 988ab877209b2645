"""CTC prefix beam search (Hannun et al. 2014). A text scores

    ln P(text | audio) + weight * log10 P(text) - penalty * words + the weights of its hotwords

`beam` is the kernel, `text_scores` all but the first term, and `run` drives them from Python.
"""
