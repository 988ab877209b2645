"""Whisper on real audio: its word errors with hotwords and a model, its speed, and `LogitsProcessor` on short clips."""

import importlib.util
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import foreword as library
from benchmarks.bench import Bench, Unavailable, foreword, table
from benchmarks.ngram import trained
from foreword.uses.comparison import spoken
from foreword.uses.word_errors import word_error_rate

_RATE = 16_000
_TIMED_RECORDINGS = 8
_SHORT_SECONDS = 3
_BEAM = 4
_MOST_TOKENS = 40  # which a short clip reaches only in a loop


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


def logits_processor(bench: Bench) -> str:
    clips = [clip for clip in recordings(bench, "earnings.test") if len(clip[0]) < _SHORT_SECONDS * _RATE]
    sounds, references = map(list, zip(*clips, strict=True))
    import torch
    from transformers import AutoProcessor, WhisperForConditionalGeneration
    from transformers.modeling_outputs import BaseModelOutput

    processor = AutoProcessor.from_pretrained("openai/whisper-tiny")
    network = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    features = processor(sounds, sampling_rate=_RATE, return_tensors="pt").input_features
    with torch.no_grad():
        encoded = torch.cat([network.get_encoder()(one).last_hidden_state for one in features.split(1)])
    compared = spoken()

    def cells(processors: list[Any], beam: int) -> list[str]:
        options = {"language": "en", "num_beams": beam, "max_new_tokens": _MOST_TOKENS, "logits_processor": processors}
        ids = network.generate(encoder_outputs=BaseModelOutput(encoded), **options)
        texts = processor.batch_decode(ids, skip_special_tokens=True)
        return [f"{word_error_rate(references, texts, compared):.1f}%", str(len(compared(" ".join(texts))))]

    fusion = library.compat.LogitsProcessor(
        calls_model(bench), processor, bench.text("speech/librispeech.hotwords.txt")
    )
    given = {"nothing": [], "a 4-gram, and 1,000 hotwords of another domain": [fusion]}
    rows = [[name, *cells(processors, 1), *cells(processors, _BEAM)] for name, processors in given.items()]
    return table(["Given", "Greedy: WER", "Words", f"Beam of {_BEAM}: WER", "Words"], rows)
