"""A trained LSTM at work: one step, one sentence from the shell, a long text, and the compact file."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import foreword as fw
from benchmarks.bench import Bench, foreword, megabytes, perplexity, spread, table
from foreword.neural.inference import scorers
from foreword.neural.inference.torch_engine import TorchEngine

_ROUNDS = 5


def _paired(work: str, count: int, ours: Callable[[], object], peer: Callable[[], object]) -> list[str]:
    def seconds(call: Callable[[], object]) -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    ours(), peer()
    rounds = [(seconds(ours), seconds(peer)) for _ in range(_ROUNDS)]
    cells = (f"{statistics.median(column) / count * 1e6:,.0f} µs" for column in zip(*rounds, strict=True))
    return [work, *cells, spread([theirs / own for own, theirs in rounds])]


def running(bench: Bench) -> str:
    train, test = bench.text("ptb/train.txt"), bench.text("ptb/test.txt")
    full, small, ngram = (bench.fresh(f"running-{name}.fw") for name in ("full", "small", "ngram"))
    foreword("train", train, "--model", "lstm", "--width", 256, "--epochs", 1, "-o", full)
    foreword("convert", full, small, "--compact")
    foreword("train", train, "-o", ngram)
    lm, compact = fw.load(full), fw.load(small)
    in_torch = TorchEngine(lm.backend.placement.torch_network("the benchmark"))
    lines = test.read_text("utf-8").splitlines()
    words = " ".join(lines).split()[:500]
    ids = lm.backend.lexicon.encode_lines(lines[:1000])[0]

    def step(model: fw.LanguageModel) -> None:
        state = model.start()
        for word in words:
            _, state = model.advance(state, word)

    def step_in_torch() -> None:
        memory = ()
        for word in np.array(lm.vocabulary.ids_of(words)):
            hidden, memory = in_torch.forward(word.reshape(1, 1), memory)
            in_torch.log10_probs(hidden[0], word.reshape(1))

    def score_in_torch() -> None:
        scorers.score(scorers.SentenceScorer(lambda tokens: in_torch), ids)

    rows = [
        _paired("`advance`", len(words), lambda: step(lm), step_in_torch),
        _paired("`advance`, compact", len(words), lambda: step(compact), step_in_torch),
        _paired("a token of a long text", len(ids), lambda: lm.backend.score_ids(ids), score_in_torch),
    ]
    (sentence := bench.fresh("sentence.txt")).write_text(lines[0] + "\n", "utf-8")
    shell = [[foreword("score", model, sentence).seconds for model in (full, ngram)] for _ in range(8)][1:]
    facts = [
        [
            "one sentence from the shell, against a 5-gram",
            f"{statistics.median(own for own, _ in shell):.2f} s",
            f"{statistics.median(own / other for own, other in shell):.2f}",
        ],
        [
            "the compact file, against the full one",
            f"{megabytes(small):.1f} MB",
            f"{megabytes(small) / megabytes(full):.3f}",
        ],
        ["its perplexity", f"{perplexity(small, test):.2f}", f"{perplexity(small, test) / perplexity(full, test):.4f}"],
    ]
    return (
        table(["Work", "Foreword", "PyTorch", "Times faster (range)"], rows)
        + "\n"
        + table(["Measure", "Result", "Ratio"], facts)
    )
