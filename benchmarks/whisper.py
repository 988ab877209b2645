"""Whisper on real audio: its word errors with hotwords and a model, and its speed."""

import importlib.util
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import foreword as library
from benchmarks.bench import Bench, Unavailable, foreword, table
from benchmarks.ngram import trained

_TIMED_RECORDINGS = 8


def recordings(bench: Bench, part: str) -> list[tuple[Any, str]]:
    """The samples and the reference of each."""
    if not all(map(importlib.util.find_spec, ("transformers", "soundfile", "soxr"))):
        raise Unavailable("it needs the speech extra")
    import soundfile

    lines = bench.text(f"speech/{part}.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(" ", 1) for line in lines)
    return [(soundfile.read(bench.text(f"speech/{part}/{name}.wav"), dtype="float32")[0], text) for name, text in rows]


def calls_model(bench: Bench) -> Path:
    return trained(bench, "calls-4.fw", bench.text("speech/earnings.train.txt"), "--order", 4)


def whisper(bench: Bench) -> str:
    hotwords = bench.text("speech/librispeech.hotwords.txt")
    said = {word for _, text in recordings(bench, "earnings.test") for word in text.lower().split()}
    unspoken = bench.fresh("unspoken.txt")
    words = hotwords.read_text(encoding="utf-8").split()
    unspoken.write_text("".join(f"{word}\n" for word in words if word not in said), encoding="utf-8")
    rows = []
    for size, part, given, arguments in [
        ("base", "librispeech", "its 1,000 hotwords", ("none", "--hotwords", hotwords)),
        ("tiny", "earnings", "a 4-gram", (calls_model(bench),)),
        ("tiny", "earnings", "nothing", ("none",)),
        ("tiny", "earnings", "hotwords that are not spoken", ("none", "--hotwords", unspoken)),
        ("base", "earnings", "hotwords that are not spoken", ("none", "--hotwords", unspoken)),
    ]:
        data = bench.text(f"speech/{part}.test"), "--references", bench.text(f"speech/{part}.test.txt")
        result = foreword("decode", *arguments, *data, "--recognizer", f"hf:openai/whisper-{size}", "--json")
        summary = json.loads(result.out)
        before, after = summary["wer_before"], summary["wer_after"]
        rows.append([f"whisper-{size}", part, given, f"{before:.2f}%", f"{after:.2f}%", f"{1 - after / before:.0%}"])
    return table(["Recogniser", "Audio", "Given", "Greedy", "After", "Fewer errors"], rows)


def cpu_seconds(work: Callable[[list[Any]], object], sounds: list[Any]) -> float:
    """The first sound only warms it up."""
    work(sounds[:1])
    started = time.process_time()
    work(sounds[1:])
    return time.process_time() - started


def whisper_speed(bench: Bench) -> str:
    sounds = [samples for samples, _ in recordings(bench, "librispeech.test")[: _TIMED_RECORDINGS + 1]]
    import torch
    from transformers import pipeline

    torch.set_num_threads(1)

    def row(name: str) -> list[str]:
        hotwords = bench.text("speech/librispeech.hotwords.txt")
        recognizer = library.Recognizer(f"hf:openai/{name}", hotwords=hotwords, device="cpu")
        peer = pipeline("automatic-speech-recognition", f"openai/{name}", device="cpu", dtype="float32")
        ours = cpu_seconds(lambda some: recognizer.transcribe_many(some, threads=1), sounds)
        theirs = cpu_seconds(lambda some: peer(some, generate_kwargs={"num_beams": 1, "language": "en"}), sounds)
        return [name, f"{ours:.1f} s", f"{theirs:.1f} s", f"**{theirs / ours:.1f}**"]

    return table(["Recogniser", "Foreword", "transformers", "Times faster"], map(row, ["whisper-tiny", "whisper-base"]))
