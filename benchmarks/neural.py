"""What neural models reach in a budget, with default settings."""

import timeit
from itertools import product
from pathlib import Path

from benchmarks.bench import Bench, Run, foreword, info, perplexity, table

_HEADER = ["Model", "Budget", "Command took", "Epochs", "Test perplexity"]


def _train(bench: Bench, corpus: str, kind: str, share: float) -> tuple[Path, list[object]]:
    """A model trained for `share` B, and its row of the table."""
    model, budget = bench.fresh(f"{corpus}-{kind}.fw"), share * bench.epoch_seconds
    texts = bench.text(f"{corpus}/train.txt"), "--valid", bench.text(f"{corpus}/valid.txt")
    took = foreword("train", *texts, "-o", model, "--model", kind, "--context", "document", "--minutes", budget / 60)
    score = perplexity(model, bench.text(f"{corpus}/test.txt"))
    row = [kind, f"{share} B = {budget:.0f} s", f"{took.seconds:.0f} s", _epochs(model), f"**{score:.1f}**"]
    print(*row, flush=True)
    return model, row


def _epochs(model: Path) -> str:
    described = info(model)
    return f"{described.get('parts', [described])[-1]['learning_curve'][-1]['epoch']:.1f}"


def lstm(bench: Bench) -> str:
    return table(_HEADER, [_train(bench, "ptb", "lstm", share)[1] for share in (0.15, 0.25, 0.5)])


def family(bench: Bench) -> str:
    return table(_HEADER, [_train(bench, "ptb", kind, 2.5)[1] for kind in ("rnn", "gru", "lstm", "auto")])


def feedforward(bench: Bench) -> str:
    rows = [["Penn Treebank", *_train(bench, "ptb", "feedforward", 0.75)[1]]]
    network, row = _train(bench, "brown", "feedforward", 2.5)
    rows.append(["Brown", *row])
    models = {name: bench.fresh(f"{name}.fw") for name in ("3-gram", "5-gram", "feedforward mixed with the 3-gram")}
    trigram, fivegram, mixed = models.values()
    foreword("train", bench.text("brown/train.txt"), "-o", trigram, "--order", 3)
    foreword("train", bench.text("brown/train.txt"), "-o", fivegram, "--order", 5)
    foreword("mix", network, trigram, "--valid", bench.text("brown/valid.txt"), "-o", mixed)
    for name, model in models.items():
        rows.append(["Brown", name, "", "", "", f"**{perplexity(model, bench.text('brown/test.txt')):.1f}**"])
    return table(["Text", *_HEADER], rows)


def auto(bench: Bench) -> str:
    paragraphs = bench.text("raw/pride-and-prejudice.txt").read_text(encoding="utf-8").split("\n\n")
    cut, novel = len(paragraphs) * 9 // 10, (bench.scratch / "novel-train.txt", bench.scratch / "novel-test.txt")
    novel[0].write_text("\n\n".join(paragraphs[:cut]), encoding="utf-8")
    novel[1].write_text("\n\n".join(paragraphs[cut:]), encoding="utf-8")
    books = bench.text("gutenberg/train.txt"), bench.text("gutenberg/heldout.txt")
    rows = []
    for name, (train, test), flags, minutes in [
        ("Pride and Prejudice, tested on its last tenth", novel, ["--tokenizer", "words"], 1),
        ("gutenberg, all its words", books, [], 2),
    ]:
        ngram, mixed = bench.fresh("ngram.fw"), bench.fresh("auto.fw")
        foreword("train", train, "-o", ngram, *flags)
        took: Run = foreword("train", train, "-o", mixed, *flags, "--model", "auto", "--minutes", minutes)
        cost = f"{took.seconds:.0f} s, {took.peak_mb:,.0f} MB"
        rows.append(
            [name, f"{60 * minutes} s", cost, f"{perplexity(ngram, test):.1f}", f"**{perplexity(mixed, test):.1f}**"]
        )
    return table(["Text", "Budget", "Command took", "5-gram", "auto"], rows)


def _matrix_rate(dtype) -> float:
    """The most operations a second that PyTorch reaches on square matrices."""
    import torch

    def rate(size: int) -> float:
        left, right = torch.randn(2, size, size).to(dtype)
        return 2 * size**3 / min(timeit.repeat(lambda: left @ right, number=1, repeat=20))

    return max(map(rate, (512, 1024, 2048)))


def step(bench: Bench) -> str:
    """A token takes six operations for each weight of the cell and of the sampled softmax, forward and backward."""
    import torch

    from foreword.neural.softmax import SAMPLES

    rows, model = [], bench.scratch / "step.fw"
    for precision, width in product(("bfloat16", "float32"), (256, 512)):
        flags = "--width", width, "--precision", precision, "--batch", 32, "--bptt", 32, "--context", "document"
        foreword("train", bench.text("ptb/train.txt"), "-o", model, "--model", "lstm", "--minutes", 0.25, *flags)
        if (about := info(model))["precision"] == precision:
            first, *_, last = about["learning_curve"]
            tokens = last["tokens"] / (last["seconds"] - first["seconds"])
            own, most = tokens * 6 * width * (8 * width + SAMPLES + 1), _matrix_rate(getattr(torch, precision))
            rows.append(
                [precision, width, f"{tokens:,.0f}", f"{own / 1e9:.0f}", f"{most / 1e9:.0f}", f"**{own / most:.0%}**"]
            )
    return table(["Type", "Width", "Tokens a second", "GFLOP/s", "Square matrices", "Share"], rows)
