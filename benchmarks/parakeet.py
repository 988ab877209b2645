"""Parakeet on real audio: its word errors with hotwords and models, and its speed."""

import json
import random
import re
from pathlib import Path

import foreword as library
from benchmarks.bench import Bench, foreword, table
from benchmarks.pretrained import fine_tuned
from benchmarks.whisper import calls_model, cpu_seconds, recordings

_RECOGNIZER = "nvidia/parakeet-tdt-0.6b-v3"
_NAMES = 1000
_TIMED_RECORDINGS = 16


def _unspoken_names(bench: Bench) -> Path:
    """Words of the books that always have a capital, and are in no reference."""
    parts = [f"speech/{name}.{part}.txt" for name in ("earnings", "librispeech") for part in ("dev", "test")]
    said = {word for part in parts for word in bench.text(part).read_text(encoding="utf-8").lower().split()}
    words = set(re.findall("[A-Za-z]+", bench.text("gutenberg/train.txt").read_text(encoding="utf-8")))
    common = words | said
    names = sorted(word for word in words if word.istitle() and len(word) > 2 and word.lower() not in common)
    (path := bench.fresh("names.txt")).write_text("\n".join(random.Random(0).sample(names, _NAMES)), encoding="utf-8")
    return path


def parakeet(bench: Bench) -> str:
    model, names = calls_model(bench), _unspoken_names(bench)
    rows = []
    for part, given, arguments in [
        ("librispeech", "its 1,000 hotwords", ("none", "--hotwords", bench.text("speech/librispeech.hotwords.txt"))),
        ("librispeech", "1,000 names that are not spoken", ("none", "--hotwords", names)),
        ("librispeech", "the 4-gram of the earnings calls", (model,)),
        ("earnings", "the 4-gram", (model,)),
        ("earnings", "that, and SmolLM2 fine-tuned as `--also`", (model, "--also", fine_tuned(bench))),
        ("earnings", "1,000 names that are not spoken", ("none", "--hotwords", names)),
    ]:
        data = bench.text(f"speech/{part}.test"), "--references", bench.text(f"speech/{part}.test.txt")
        summary = json.loads(foreword("decode", *arguments, *data, "--recognizer", f"hf:{_RECOGNIZER}", "--json").out)
        before, after = summary["wer_before"], summary["wer_after"]
        rows.append([part, given, f"{before:.2f}%", f"{after:.2f}%", f"{1 - after / before:.1%}"])
    return table(["Audio", "Given", "Greedy", "After", "Fewer errors"], rows)


def parakeet_speed(bench: Bench) -> str:
    sounds = [samples for samples, _ in recordings(bench, "librispeech.test")[: _TIMED_RECORDINGS + 1]]
    import torch
    from transformers import pipeline

    torch.set_num_threads(1)
    hotwords = bench.text("speech/librispeech.hotwords.txt")
    recognizer = library.Recognizer(f"hf:{_RECOGNIZER}", hotwords=hotwords, device="cpu")
    ours = cpu_seconds(lambda some: recognizer.transcribe_many(some, threads=1), sounds)
    theirs = cpu_seconds(pipeline("automatic-speech-recognition", _RECOGNIZER, device="cpu", dtype="float32"), sounds)
    audio = sum(map(len, sounds[1:])) / recognizer.sampling_rate
    row = [f"{audio:.0f} s", f"{ours:.1f} s", f"{theirs:.1f} s", f"**{theirs / ours:.1f}**"]
    return table(["Audio", "Foreword", "transformers", "Times faster"], [row])
