"""What neural models reach in a budget, with default settings."""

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
    budgets = {"feedforward": 0.75, "rnn": 2.5, "gru": 2.5, "lstm": 2.5, "auto": 2.5}
    return table(_HEADER, [_train(bench, "ptb", kind, share)[1] for kind, share in budgets.items()])


def bengio(bench: Bench) -> str:
    network, row = _train(bench, "brown", "feedforward", 2.5)
    rows, test = [], bench.text("brown/test.txt")
    for order in (3, 5):
        foreword("train", bench.text("brown/train.txt"), "-o", bench.fresh(f"brown-{order}.fw"), "--order", order)
        rows.append([f"{order}-gram", "", "", "", f"{perplexity(bench.scratch / f'brown-{order}.fw', test):.1f}"])
    mixed = bench.fresh("brown-mixed.fw")
    foreword("mix", network, bench.scratch / "brown-3.fw", "--valid", bench.text("brown/valid.txt"), "-o", mixed)
    return table(
        _HEADER, [*rows, row, ["feedforward and 3-gram, mixed", "", "", "", f"**{perplexity(mixed, test):.1f}**"]]
    )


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
