"""Predictive text: the keystrokes that it saves, and the time of a suggestion."""

import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import foreword as fw
from benchmarks.bench import Bench, table
from benchmarks.jobs import lines_of
from benchmarks.ngram import corpus, trained
from benchmarks.presage_peer import Presage
from foreword.runtime import threads
from foreword.text.prose.sentence_breaks import sentence_lines
from foreword.uses.complete.shannon import keys_to_type

_TYPED_EVERY = 4  # sentences
_AUTO = "--tokenizer words --model auto --context document --epochs 12 --threads 1"
_WARM_UP_SENTENCES = 10
_TIMED_SENTENCES = 30
_UNRELATED_TEXTS = 500
_MODELS_OF_THE_NOVEL = {
    "LSTM of the default size": "--tokenizer words --model lstm --epochs 1",
    "subword 5-gram": "--tokenizer bpe:2000",
    "character 8-gram": "--tokenizer chars --order 8",
}


def sentences_of(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in sentence_lines(path.read_text("utf-8")).splitlines()]


def _typist(sentences: list[str], complete: Callable, *, with_text: bool, learn: Callable | None = None) -> list[str]:
    """The keystrokes saved on a sample of the sentences, and the processor's time for each key."""
    earlier = ""
    keys = unaided = 0
    seconds = 0.0
    for number, sentence in enumerate(sentences):
        if number % _TYPED_EVERY == 0:
            began = time.process_time()
            keys += keys_to_type(lambda typed, earlier=earlier: complete(earlier + typed), sentence)
            seconds += time.process_time() - began
            unaided += len(sentence)
        if with_text:
            earlier += sentence
        if learn:
            learn(sentence)
    return [f"{1 - keys / unaided:.1%}", f"{1e3 * seconds / keys:.1f} ms"]


def keystrokes(bench: Bench) -> str:
    sentences = [f"{sentence} " for sentence in sentences_of(bench.text("raw/sherlock-holmes.txt"))]
    novel = bench.text("raw/pride-and-prejudice.txt")
    peer = Presage(bench, novel)
    lm = fw.train(novel, tokenizer="words")
    personal = fw.Personal(lm)
    auto = fw.load(trained(bench, "novel-auto.fw", novel, *_AUTO.split()))
    with threads.limit_with_blas(1):
        rows = [
            ["Presage", "the sentence", *_typist(sentences, peer.complete, with_text=False, learn=peer.learn)],
            ["5-gram", "the sentence", *_typist(sentences, lm.complete, with_text=False)],
            [
                "5-gram with `Personal`",
                "the sentence",
                *_typist(sentences, personal.complete, with_text=False, learn=personal.learn),
            ],
            ["5-gram", "all the text", *_typist(sentences, lm.complete, with_text=True)],
            ["`auto`", "all the text", *_typist(sentences, auto.complete, with_text=True)],
        ]
    return table(["Model", "Given to `complete`", "Keystrokes saved", "CPU time a key"], rows)


def _milliseconds(call: Callable, text: str) -> float:
    began = time.perf_counter()
    call(text)
    return 1e3 * (time.perf_counter() - began)


def _mean_and_tail(times: list[float]) -> str:
    return f"{statistics.mean(times):.2f} ms ({statistics.quantiles(times, n=100)[-1]:.1f})"


def _typing_times(complete: Callable, sentences: list[str]) -> list[float]:
    """Some of the sentences are typed key by key, after a few others to warm up."""
    drawn = random.Random(0).sample(sentences, _WARM_UP_SENTENCES + _TIMED_SENTENCES)
    for sentence in drawn[:_WARM_UP_SENTENCES]:
        keys_to_type(complete, sentence)
    timed = drawn[_WARM_UP_SENTENCES:]
    return [_milliseconds(complete, sentence[: end + 1]) for sentence in timed for end in range(len(sentence))]


def _row(name: str, complete: Callable, sentences: list[str]) -> list[str]:
    typing = _typing_times(complete, sentences)
    draw = random.Random(1)
    texts = [sentence[: draw.randrange(len(sentence) + 1)] for sentence in draw.sample(sentences, _UNRELATED_TEXTS)]
    return [name, _mean_and_tail(typing), _mean_and_tail([_milliseconds(complete, text) for text in texts])]


def suggestions(bench: Bench) -> str:
    novel = bench.text("raw/pride-and-prejudice.txt")
    prose = sentences_of(bench.text("raw/sherlock-holmes.txt"))
    books = fw.load(trained(bench, "5.fw", corpus(bench)))
    rows = [_row("gutenberg 5-gram", books.complete, lines_of(bench.text("gutenberg/heldout.txt")))]
    for number, (name, flags) in enumerate(_MODELS_OF_THE_NOVEL.items()):
        lm = fw.load(trained(bench, f"novel-{number}.fw", novel, "--split", "sentences", *flags.split()))
        rows.append(_row(name, lm.complete, prose))
    personal = fw.Personal(fw.train(novel, tokenizer="words"))
    personal.learn(prose[0])
    learning = [_milliseconds(personal.learn, sentence) for sentence in prose[1:]]
    rows.append(_row("5-gram with `Personal`", personal.complete, prose))
    rows.append(["`Personal.learn`, a sentence", _mean_and_tail(learning), ""])
    return table(["Model", "Key by key", "Unrelated texts"], rows)
