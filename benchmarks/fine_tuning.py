"""Fine-tuning SmolLM2 on earnings calls, paired with transformers' Trainer."""

import sys
from pathlib import Path

from benchmarks.bench import Bench, megabytes, perplexity, run, table
from benchmarks.pretrained import SMOLLM2, _require, earnings_split, fine_tune

_PEER = Path(__file__).with_name("trainer_peer.py")
_LEARNING_RATES = (5e-5, 1.5e-4, 4e-4)  # the first is Trainer's default


def fine_tuning(bench: Bench) -> str:
    """Trainer's learning rate is chosen on the validation lines. Run it on one thread, where times are CPU times."""
    _require("accelerate")
    text, valid, test = earnings_split(bench)
    peers = []
    for rate in _LEARNING_RATES:
        folder = bench.scratch / f"trainer-{rate}"
        seconds = run(sys.executable, _PEER, "train", SMOLLM2, text, rate, folder).seconds
        peers.append((perplexity(folder, valid), rate, seconds, folder))
    _, rate, seconds, folder = min(peers)
    result = f"{perplexity(folder, test):.1f}", f"{megabytes(folder / 'model.safetensors'):.0f} MB"
    at_defaults = float(run(sys.executable, _PEER, "time", SMOLLM2, text, rate, folder).out.split()[-1])
    model = bench.fresh("fine-tuned.fw")
    took = fine_tune(bench, model).seconds
    rows = [
        ["`--epochs 1`", f"{took:,.0f} s", f"**{perplexity(model, test):.1f}**", f"{megabytes(model):.0f} MB"],
        [f"Trainer at {rate:g}, in bfloat16 and without padding", f"{seconds:,.0f} s", *result],
        ["Trainer at its defaults, from 30 steps", f"{at_defaults:,.0f} s", "", ""],
    ]
    return table(["One pass", "Time", "Test perplexity", "File"], rows)
