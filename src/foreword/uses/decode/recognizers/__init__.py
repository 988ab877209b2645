"""Run a Hugging Face recogniser on audio. Each family is a row of `FAMILIES`, and gives an `Engine`.

A CTC model's frames go to the CTC search. Any other family is a `PieceRecognizer`, which encodes a batch of short
windows and searches them. `PieceEngine` does the rest for it: it cuts the `windows` and batches them, ranks the
`hypotheses` with the model and the hotwords, and joins them into a lattice. Every output and the second pass follow
from that.
"""
