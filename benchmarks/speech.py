"""CTC decoding: word error rates and speed against pyctcdecode and flashlight, hotwords, and confidences."""

import json
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import jiwer
import numpy as np

import foreword as fw
from benchmarks.bench import Bench, Unavailable, foreword, run, spread, table
from benchmarks.ngram import trained
from benchmarks.pretrained import SMOLLM2, fine_tuned
from foreword.uses.decode.settings import SECOND_PASS_BEAM

SETS = ("earnings", "librispeech")
PEER_SETTINGS = {  # each peer's weight and bonus, the best of several on the development part
    "pyctcdecode": {"earnings": "0.8,1.5", "librispeech": "0.8,1.5"},
    "flashlight": {"earnings": "3,2", "librispeech": "1.5,2"},
}
_DISTRACTORS = 10_000
_AUTO_MINUTES = 2


def _arpa(bench: Bench, name: str) -> Path:
    """A 4-gram of upper-cased text: the domain's own, or for LibriSpeech the books', pruned."""
    if not (arpa := bench.scratch / f"{name}.arpa").exists():
        if name == "earnings":
            text = bench.text("speech/earnings.train.txt").read_text("utf-8").upper()
        else:
            text = re.sub("[^A-Za-z'\n]", " ", bench.text("gutenberg/train.txt").read_text("utf-8")).upper()
        (source := bench.fresh(f"{name}.txt")).write_text(text, "utf-8")
        foreword("lmplz", "-o", 4, "--arpa", arpa, *(["--prune", 0, 0, 1] if name != "earnings" else []), stdin=source)
    return arpa


def _files(bench: Bench, name: str, part: str) -> tuple[Path, Path]:
    return bench.text(f"speech/{name}.{part}.npz"), bench.text(f"speech/{name}.{part}.txt")


def _utterances(bench: Bench, name: str, part: str) -> tuple[list[np.ndarray], list[str]]:
    arrays, lines = _files(bench, name, part)
    references = dict(line.split(" ", 1) for line in lines.read_text("utf-8").splitlines())
    with np.load(arrays) as stored:
        return [stored[key] for key in references], list(references.values())


def _decode(bench: Bench, model: Path, name: str, *flags: object) -> dict[str, Any]:
    arrays, references = _files(bench, name, "test")
    common = "--labels", bench.text("speech/labels.json"), "--references", references, "--threads", 1, "--json"
    return json.loads(foreword("decode", model, arrays, *common, *flags).out)


def _tuned(bench: Bench, model: Path, name: str) -> tuple[list[object], float]:
    """The flags that tuning on the development part gives, and its seconds on one thread."""
    decoder = fw.Decoder(bench.text("speech/labels.json"), model)
    development = _utterances(bench, name, "dev")
    began = time.perf_counter()
    weights = decoder.tune(*development, threads=1)
    seconds = time.perf_counter() - began
    return [f"--{option.replace('_', '-')}={value}" for option, value in weights.items()], seconds


def _peer(bench: Bench, peer: str, name: str) -> dict[str, Any]:
    if not bench.ctc_peers:
        raise Unavailable("it needs --ctc-peers, the script that runs pyctcdecode and flashlight")
    files = _arpa(bench, name), bench.text("speech/labels.json"), *_files(bench, name, "test")
    return json.loads(run(sys.executable, bench.ctc_peers, peer, *files, 100, PEER_SETTINGS[peer][name]).out)


def decoding(bench: Bench) -> str:
    rows = []
    for name in SETS:
        model = _arpa(bench, name)
        untuned = _decode(bench, model, name)
        flags, tuning_seconds = _tuned(bench, model, name)
        turns = [
            (_decode(bench, model, name, *flags), *(_peer(bench, peer, name) for peer in PEER_SETTINGS))
            for _ in range(bench.pairs)
        ]
        ours, *peers = zip(*turns, strict=True)
        rows.append([name, "greedy", f"{untuned['wer_before']:.2f}", "", ""])
        for peer, runs in zip(PEER_SETTINGS, peers, strict=True):
            ratios = [theirs["seconds"] / own["seconds"] for own, theirs in zip(ours, runs, strict=True)]
            rows.append(["", peer, f"{runs[0]['wer']:.2f}", _median_seconds(runs), spread(ratios)])
        rows.append(["", "Foreword, not tuned", f"{untuned['wer_after']:.2f}", _median_seconds([untuned]), ""])
        foreign = _decode(bench, _arpa(bench, next(other for other in SETS if other != name)), name)
        rows.append(["", "the same, with the other set's model", f"{foreign['wer_after']:.2f}", "", ""])
        label = f"Foreword, tuned in {tuning_seconds:.1f} s"
        rows.append(["", label, f"**{ours[0]['wer_after']:.2f}**", _median_seconds(ours), ""])
    return table(["Set", "Decoder", "WER", "Search", "Foreword is faster by (range)"], rows)


def _median_seconds(runs: list[dict[str, Any]] | tuple[dict[str, Any], ...]) -> str:
    return f"{statistics.median(each['seconds'] for each in runs):.2f} s"


def second_pass(bench: Bench) -> str:
    scratch = "--alphabet", bench.text("speech/labels.json"), "--model", "auto", "--minutes", _AUTO_MINUTES
    second_models = {
        "none": [],
        "`--model auto`": ["--also", trained(bench, "auto.fw", bench.text("speech/earnings.train.txt"), *scratch)],
        "SmolLM2-135M": ["--also", f"hf:{SMOLLM2}"],
        "that, fine-tuned": ["--also", fine_tuned(bench)],
    }
    frames, references = _files(bench, "earnings", "dev")
    rows = []
    for about, also in second_models.items():
        arguments = bench, _arpa(bench, "earnings"), "earnings", "--beam", SECOND_PASS_BEAM, *also
        began = _children_seconds()
        untuned = _decode(*arguments)
        seconds = _children_seconds() - began
        tuned = _decode(*arguments, "--tune", frames, "--tune-references", references)
        rows.append([about, f"**{untuned['wer_after']:.2f}**", f"{tuned['wer_after']:.2f}", f"{seconds:.0f} s"])
    return table(["`--also`", "WER", "With `--tune`", "CPU time"], rows)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _right_words(references: list[str], found: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each word of the references, whether it was found; and for each word that was found, whether it is right."""
    recalled: list[bool] = []
    right: list[bool] = []
    for chunks in jiwer.process_words(references, found).alignments:
        for chunk in chunks:
            recalled += [chunk.type == "equal"] * (chunk.ref_end_idx - chunk.ref_start_idx)
            right += [chunk.type == "equal"] * (chunk.hyp_end_idx - chunk.hyp_start_idx)
    return np.array(recalled), np.array(right)


def hotwords(bench: Bench) -> str:
    random = np.random.default_rng(0)
    rare = [word for word in fw.load(_arpa(bench, "librispeech")).vocabulary[20_000:] if word.isalpha()]
    distractors = [" ".join(rare[at] for at in random.integers(len(rare), size=2 - n % 2)) for n in range(_DISTRACTORS)]
    rows = []
    for name in SETS:
        lm = fw.load(_arpa(bench, name))
        utterances, references = _utterances(bench, name, "test")
        words = " ".join(references).split()
        lacked = np.array([word not in lm.vocabulary and word.replace("'", "").isalpha() for word in words])
        wanted = sorted(set(np.array(words)[lacked].tolist()))
        lists = {"none": [], f"the {len(wanted)}": wanted, f"and {_DISTRACTORS:,} others": wanted + distractors}
        decoders = [fw.Decoder(bench.text("speech/labels.json"), lm, hotwords=phrases) for phrases in lists.values()]
        seconds = np.array([[_seconds(decoder, utterances) for decoder in decoders] for _ in range(7)])
        for about, decoder, ratio in zip(lists, decoders, np.median(seconds / seconds[:, :1], axis=0), strict=True):
            found = [result.text for result in decoder.decode_many(utterances)]
            recalled = _right_words(references, found)[0]
            shares = (f"{recalled[among].mean():.1%}" for among in (lacked, ~lacked))
            rows.append(
                [name * (about == "none"), about, *shares, f"{100 * jiwer.wer(references, found):.2f}", f"{ratio:.2f}"]
            )
    return table(["Set", "Hotwords", "Recall of those words", "Of all others", "WER", "Time"], rows)


def _seconds(decoder: fw.Decoder, utterances: list[np.ndarray]) -> float:
    began = time.perf_counter()
    decoder.decode_many(utterances, threads=1)
    return time.perf_counter() - began


def confidence(bench: Bench) -> str:
    from sklearn.metrics import roc_auc_score

    rows = []
    for name in SETS:
        utterances, references = _utterances(bench, name, "test")
        results = fw.Decoder(bench.text("speech/labels.json"), _arpa(bench, name)).decode_many(utterances)
        right = _right_words(references, [result.text for result in results])[1]
        confidences = [word.confidence for result in results for word in result.words]
        rows.append(
            [name, f"**{roc_auc_score(right, confidences):.3f}**", f"{np.mean(confidences):.1%}", f"{right.mean():.1%}"]
        )
    return table(["Set", "AUC", "Mean confidence", "Right words"], rows)
