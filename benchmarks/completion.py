"""Predictive text: the keystrokes that it saves, and the time of a suggestion."""

import random
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import foreword as fw
from benchmarks.bench import Bench, foreword, table
from benchmarks.jobs import lines_of
from benchmarks.ngram import corpus, trained
from foreword.text.prose.sentence_breaks import sentence_lines

_TIMED_SENTENCES = 100
_LETTERS = re.compile(r"[^\W_]")


def sentences_of(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in sentence_lines(path.read_text("utf-8")).splitlines()]


def keys_to_type(complete: Callable, sentence: str) -> int:
    """The keys of a typist who sees five suggestions before each, and takes the one that gets furthest.

    A suggestion must be right to the letter. Its space is free, and a closing mark takes that back, as on a phone.
    """
    typed = keys = 0
    while typed < len(sentence):
        reached = typed + 1
        for suggestion in complete(sentence[:typed]):
            made = sentence[: typed - suggestion.replaces] + suggestion.text
            if sentence.startswith(made) and not _LETTERS.match(sentence, len(made)):
                reached = max(reached, len(made) + (suggestion.space_after and sentence.startswith(" ", len(made))))
        typed = reached
        keys += 1
    return keys


def keystrokes(bench: Bench) -> str:
    sentences = [f"{sentence} " for sentence in sentences_of(bench.text("raw/sherlock-holmes.txt"))]
    lm = fw.train(bench.text("raw/pride-and-prejudice.txt"), tokenizer="words")
    personal = fw.Personal(lm)
    personal.learn("")
    alone = adapted = 0
    seconds = []
    for sentence in sentences:
        alone += keys_to_type(lm.complete, sentence)
        adapted += keys_to_type(personal.complete, sentence)
        began = time.perf_counter()
        personal.learn(sentence)
        seconds.append(time.perf_counter() - began)
    unaided = sum(map(len, sentences))
    rows = [
        ["`complete`", f"{1 - alone / unaided:.1%}", ""],
        ["with `Personal`", f"**{1 - adapted / unaided:.1%}**", f"{statistics.mean(seconds) * 1e3:.2f} ms"],
    ]
    return table(["Suggestions", "Keystrokes saved", "`learn`, a sentence"], rows)


def _timed(name: str, complete: Callable, sentences: list[str], warm_up: list[str]) -> list[str]:
    """Each sentence is typed key by key. The model steps only after a space, so those keys cost the most."""
    for sentence in warm_up:
        keys_to_type(complete, sentence)
    new_word, other = [], []
    for sentence in sentences:
        for typed in range(1, len(sentence) + 1):
            began = time.perf_counter()
            complete(sentence[:typed])
            (new_word if sentence[typed - 1] == " " else other).append(1e3 * (time.perf_counter() - began))
    slowest = statistics.quantiles(new_word + other, n=100)[-1]
    figures = statistics.mean(new_word + other), statistics.mean(new_word), slowest
    return [name, *(f"{figure:.2f} ms" for figure in figures)]


def suggestions(bench: Bench) -> str:
    novel, network = bench.text("raw/pride-and-prejudice.txt"), bench.scratch / "novel-lstm.fw"
    if not network.exists():
        foreword("train", novel, "--tokenizer", "words", "--model", "lstm", "--epochs", 1, "-o", network)
    prose = sentences_of(bench.text("raw/sherlock-holmes.txt"))
    models = {
        "gutenberg 5-gram": (trained(bench, "5.fw", corpus(bench)), lines_of(bench.text("gutenberg/heldout.txt"))),
        "LSTM of the novel, default size": (network, prose),
    }
    for name, tokenizer, order in (("subword 5-gram", "bpe:2000", 5), ("character 8-gram", "chars", 8)):
        flags = "--tokenizer", tokenizer, "--order", order, "--split", "sentences"
        models[f"{name} of the novel"] = trained(bench, f"novel-{order}.fw", novel, *flags), prose
    rows = []
    for name, (path, sentences) in models.items():
        drawn = random.Random(0).sample(sentences, _TIMED_SENTENCES + 10)
        rows.append(_timed(name, fw.load(path).complete, drawn[10:], warm_up=drawn[:10]))
    return table(["Model", "Mean of all keys", "After a space", "99th percentile"], rows)
