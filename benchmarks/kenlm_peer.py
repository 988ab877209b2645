"""What a user of the kenlm module writes: `python kenlm_peer.py MODEL DOCS.jsonl OUT MAX_PERPLEXITY`."""

import json
import sys
from pathlib import Path

import kenlm

model, limit = kenlm.Model(sys.argv[1]), float(sys.argv[4])
with Path(sys.argv[2]).open("rb") as documents, Path(sys.argv[3]).open("wb") as kept:
    for record in documents:
        lines = json.loads(record)["text"].split("\n")
        tokens = sum(len(line.split()) + 1 for line in lines)
        if 10 ** (-sum(map(model.score, lines)) / tokens) <= limit:
            kept.write(record)
