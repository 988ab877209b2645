"""Calls from Python, against the kenlm module in the same process."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np

import foreword
from benchmarks.bench import PAIRED_HEADER, Bench, spread, table
from benchmarks.jobs import kenlm_module, lines_of
from benchmarks.ngram import corpus, kenlm_file, trained
from foreword.compat import kenlm as compat

_SENTENCES, _ROUNDS = 20_000, 9


def _row(work: str, count: int, ours: Callable[[], object], peer: Callable[[], object]) -> list[str]:
    def seconds(call: Callable[[], object]) -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    ours(), peer()
    rounds = [(seconds(ours), seconds(peer)) for _ in range(_ROUNDS)]
    each = (statistics.median(column) / count for column in zip(*rounds, strict=True))
    shown = (f"{own * 1e6:.2f} µs" if own < 1e-3 else f"{own * 1e3:.0f} ms" for own in each)
    return [work, *shown, spread([theirs / own for own, theirs in rounds])]


def _score_each(model, lines: list[str]) -> list[float]:
    return [model.score(line) for line in lines]


def _walk(module, model, sentences: list[list[str]]) -> None:
    state, spare = module.State(), module.State()
    for words in sentences:
        model.BeginSentenceWrite(state)
        for word in words:
            model.BaseScore(state, word, spare)
            state, spare = spare, state


def _advance(lm, sentences: list[list[str]]) -> None:
    start = lm.start()
    for words in sentences:
        state = start
        for word in words:
            _, state = lm.advance(state, word)


def _decoder(bench: Bench, module, model, words: list[str]) -> Callable[[], list]:
    from pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel, language_model

    labels = [*json.loads(bench.text("ctc/libri_labels.json").read_text())["labels"], ""]
    logits = np.array(json.loads(bench.text("ctc/libri_logits.json").read_text()), np.float32) / 3  # for a full beam
    language_model.kenlm = module  # as if it had been installed under that name
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), LanguageModel(model, words))

    def decode() -> list:
        language_model.kenlm = module
        return [(beam[0], round(beam[-1], 2)) for beam in decoder.decode_beams(logits)]

    return decode


def calls(bench: Bench) -> str:
    real, lm = kenlm_module(), foreword.load(trained(bench, "5.fw", corpus(bench)))
    ours, probing = compat.Model(lm), real.Model(str(kenlm_file(bench, "probing")))
    lines = lines_of(bench.text("gutenberg/heldout.txt"))[:_SENTENCES]
    sentences, loop = [line.split() for line in lines], partial(_score_each, probing, lines)
    assert np.allclose(lm.score_many(lines), loop(), rtol=1e-5)
    words = sum(map(len, sentences))
    walk = partial(_walk, compat, ours, sentences)
    rows = [
        _row("`lm.score`", len(lines), partial(_score_each, lm, lines), loop),
        _row("`lm.score_many`", len(lines), partial(lm.score_many, lines), loop),
        _row("our kenlm module's `score`", len(lines), partial(_score_each, ours, lines), loop),
        _row("its `BaseScore`", words, walk, partial(_walk, real, probing, sentences)),
        _row("`lm.advance`, against our `BaseScore`", words, partial(_advance, lm, sentences), walk),
    ]
    if find_spec("pyctcdecode"):
        decoders = [_decoder(bench, *pair, lm.vocabulary[3:]) for pair in ((compat, ours), (real, probing))]
        assert decoders[0]()[0] == decoders[1]()[0]
        rows.append(_row("a pyctcdecode run", 1, *decoders))
    return table(PAIRED_HEADER, rows)
