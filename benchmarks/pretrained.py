"""Pretrained Transformers: agreement with their peers, adaptation, surprisal and BLiMP."""

import csv
import importlib.util
import json
import math
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import foreword as library
from benchmarks.bench import PAIRED_HEADER, Bench, Run, Unavailable, foreword, spread, table
from benchmarks.jobs import _written, lines_of
from benchmarks.ngram import trained

GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
_STORIES = "reading/natural-stories.tsv"
_MINICONS_BATCHES = (4, 8, 16, 32)
_PAIRS_FOR_BATCH_SIZE = 48
_TIMED_PAIRS = 6  # of each paradigm, unless --sample says otherwise
_COMPARED_SENTENCES = 20


def _require(*modules: str) -> None:
    for module in ("torch", "transformers", *modules):
        if not importlib.util.find_spec(module):
            raise Unavailable(f"it needs {module}")


def _blimp(bench: Bench, pairs: int | None) -> Path:
    """The folder of BLiMP, or one with a seeded sample of `pairs` from each paradigm."""
    whole = bench.text("blimp")
    if pairs is None:
        return whole
    (bench.scratch / f"blimp-{pairs}").mkdir(exist_ok=True)
    chance = random.Random(0)
    for path in sorted(whole.glob("*.jsonl")):
        _written(bench, f"blimp-{pairs}/{path.name}", chance.sample(lines_of(path), pairs))
    return bench.scratch / f"blimp-{pairs}"


def _story_sentences(bench: Bench) -> list[str]:
    words = [line.split("\t")[2] for line in lines_of(bench.text(_STORIES))[1:]]
    return " ".join(words).replace(". ", ".\n").split("\n")[:_COMPARED_SENTENCES]


def agreement(bench: Bench) -> str:
    _require("minicons", "wordsprobability")
    import torch
    from minicons.scorer import IncrementalLMScorer
    from wordsprobability import main as wordsprobability
    from wordsprobability import models

    sentences = _story_sentences(bench)
    lm = library.load(f"hf:{GPT2}", device="cpu")
    ours = [np.array([row.surprisal_bits for row in lm.score_tokens(sentence)[:-1]]) for sentence in sentences]
    minicons = IncrementalLMScorer(GPT2, "cpu")
    models.EnglishGpt2Small.model_name = GPT2

    def direct(sentence: str) -> float:
        tokenizer = minicons.tokenizer
        ids = torch.tensor([tokenizer.bos_token_id, *tokenizer(sentence).input_ids, tokenizer.eos_token_id])
        with torch.no_grad():
            log_probs = minicons.model(ids[None, :-1]).logits[0].double().log_softmax(dim=1)
        return log_probs.gather(1, ids[1:, None]).sum().item() / math.log(10)

    def by_minicons(sentence: str) -> np.ndarray:
        (scored,) = minicons.token_score([sentence], surprisal=True, base_two=True, bos_token=True, bow_correction=True)
        tokens, bits = zip(*scored[1:], strict=True)
        return np.add.reduceat(bits, [at for at, token in enumerate(tokens) if not at or token.startswith("Ġ")])

    flat = wordsprobability.get_surprisal_per_word("\n".join(sentences), "gpt2-small")["surprisal"].to_numpy()
    peers = {
        "wordsprobability": np.split(flat / math.log(2), np.cumsum(list(map(len, ours)))[:-1]),
        "minicons": list(map(by_minicons, sentences)),
    }
    largest = np.abs(lm.score_many(sentences) - list(map(direct, sentences))).max()
    rows = [["transformers, in log10", f"{largest:.5f}", "", "", ""]]
    for name, theirs in peers.items():
        gaps = [np.abs(own - other) for own, other in zip(ours, theirs, strict=True)]
        places = (slice(1), slice(1, -1), slice(-1, None))
        rows.append([f"{name}, in bits", "", *(f"{max(gap[at].max() for gap in gaps):.4f}" for at in places)])
    return table(["Largest difference from", "Sentence", "First word", "Inner words", "Last word"], rows)


def earnings_split(bench: Bench) -> tuple[Path, Path, Path]:
    """The training, validation and test texts."""
    lines = lines_of(bench.text("speech/earnings.train.txt"))
    return (
        _written(bench, "calls.txt", lines[:-400]),
        _written(bench, "calls.valid.txt", lines[-400:-300]),
        _written(bench, "calls.test.txt", lines[-300:]),
    )


def fine_tuned(bench: Bench) -> Path:
    """SmolLM2 after one pass over the earnings calls, made once."""
    if not (model := bench.scratch / "fine-tuned.fw").exists():
        fine_tune(bench, model)
    return model


def fine_tune(bench: Bench, model: Path) -> Run:
    text, valid, _ = earnings_split(bench)
    return foreword("train", text, "--valid", valid, "--init", f"hf:{SMOLLM2}", "--epochs", 1, "-o", model)


def domain(bench: Bench) -> str:
    _require()
    text, valid, test = earnings_split(bench)
    pretrained = f"hf:{DISTILGPT2}"
    ngram = trained(bench, "calls.fw", text, "--tokenizer", pretrained)
    foreword("mix", pretrained, ngram, "--valid", valid, "-o", mixed := bench.fresh("adapted.fw"))
    printed = foreword("eval", pretrained, ngram, mixed, "--text", test, "--json").out.splitlines()
    names = ["distilgpt2", "a 5-gram of its tokens", "their mixture"]
    rows = [[name, f"{json.loads(line)['perplexity_joint']:.1f}"] for name, line in zip(names, printed, strict=True)]
    return table(["Model", "Perplexity, over distilgpt2's vocabulary"], rows)


def reading_correlation(bench: Bench, model: object) -> float:
    """Pearson's r of each word's surprisal and its mean reading time. Raises unless every row comes back."""
    stories = bench.text(_STORIES)
    scored = foreword("score", model, stories, "--column", "word", "--group", "item").out
    rows = list(csv.DictReader(scored.splitlines()))
    if [row["word"] for row in rows] != [line.split("\t")[2] for line in lines_of(stories)[1:]]:
        raise RuntimeError(f"{model} did not give one row for each word")
    return statistics.correlation(*([float(row[name]) for row in rows] for name in ("surprisal", "mean_ms")))


def surprisal(bench: Bench) -> str:
    _require()
    text = bench.text("gutenberg/train.txt")
    pairs = _blimp(bench, bench.sample)
    models = {
        "5-gram": trained(bench, "books.fw", text, "--tokenizer", "words"),
        "GPT-2": f"hf:{GPT2}",
    }
    rows = []
    for name, model in models.items():
        judged = json.loads(foreword("eval", model, "--pairs", pairs, "--json").out)
        rows.append(
            [name, f"{reading_correlation(bench, model):.3f}", f"{judged['accuracy']:.1%}", f"{judged['ties']:,}"]
        )
    return table(["Model", "Correlation with reading time", f"BLiMP, {judged['pairs']:,} pairs", "Ties"], rows)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def paired_blimp(bench: Bench) -> str:
    """Loading is not timed: it is the same for both, and would weigh far more on a sample than on the whole."""
    _require("minicons")
    from minicons.scorer import IncrementalLMScorer

    paths = sorted(_blimp(bench, bench.sample or _TIMED_PAIRS).iterdir())
    records = [json.loads(line) for path in paths for line in lines_of(path)]
    pairs = [(record["sentence_good"], record["sentence_bad"]) for record in records]
    lm = library.load(f"hf:{GPT2}", device="cpu")
    minicons = IncrementalLMScorer(GPT2, "cpu")

    def by_minicons(some: list[tuple[str, str]], batch: int) -> list[float]:
        sentences = [sentence for pair in some for sentence in pair]
        options = {"reduction": lambda terms: terms.sum().item(), "bos_token": True, "eos_token": True}
        batches = (sentences[at : at + batch] for at in range(0, len(sentences), batch))
        return [score for texts in batches for score in minicons.sequence_score(texts, **options)]

    if not np.allclose(by_minicons(pairs[:1], 2), lm.score_many(pairs[0]) * math.log(10), atol=1e-3):
        raise RuntimeError("minicons gives other scores")
    batch = min(_MINICONS_BATCHES, key=lambda size: _seconds(by_minicons, pairs[:_PAIRS_FOR_BATCH_SIZE], size))
    runs = [(_seconds(lm.evaluate_pairs, pairs), _seconds(by_minicons, pairs, batch)) for _ in range(bench.pairs)]
    medians = (f"{statistics.median(side):.1f} s" for side in zip(*runs, strict=True))
    work = f"GPT-2 on {len(pairs):,} pairs of BLiMP, against minicons in batches of {batch}"
    return table(PAIRED_HEADER, [[work, *medians, spread([theirs / ours for ours, theirs in runs])]])
