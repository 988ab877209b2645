"""What neural models reach in a budget, with default settings."""

from pathlib import Path

from benchmarks.bench import Bench, Run, foreword, info, perplexity, table

_HEADER = ["Model", "Budget", "Command took", "Epochs", "Test perplexity"]


def _train(bench: Bench, corpus: str, kind: str, share: float) -> tuple[Path, list[object]]:
    """A model trained for `share` B, and its row of the table."""
    model = bench.fresh(f"{corpus}-{kind}-{share}.fw")
    budget = share * bench.epoch_seconds
    flags = ["--model", kind, "--context", "document", "--minutes", budget / 60]
    if corpus == "gutenberg":
        test = bench.text("gutenberg/heldout.txt")
    else:
        test = bench.text(f"{corpus}/test.txt")
        flags += ["--valid", bench.text(f"{corpus}/valid.txt")]
    took = foreword("train", bench.text(f"{corpus}/train.txt"), "-o", model, *flags)
    score = perplexity(model, test)
    row = [kind, f"{share} B = {budget:.0f} s", f"{took.seconds:.0f} s", _epochs(model), f"**{score:.1f}**"]
    print(*row, flush=True)
    return model, row


def _epochs(model: Path) -> str:
    described = info(model)
    return f"{described.get('parts', [described])[-1]['learning_curve'][-1]['epoch']:.1f}"


def lstm(bench: Bench) -> str:
    return table(_HEADER, [_train(bench, "ptb", "lstm", 0.5)[1]])


def family(bench: Bench) -> str:
    budgets = {"feedforward": 0.75, "transformer": 2.5, "lstm": 2.5}
    rows = [_train(bench, "ptb", kind, share)[1] for kind, share in budgets.items()]
    model, row = _train(bench, "ptb", "auto", 2.5)
    rows.append(row)
    for flags in ["--cache", "0"], ["--dynamic"]:
        score = perplexity(model, bench.text("ptb/test.txt"), *flags)
        rows.append([f"the same, with `{' '.join(flags)}`", "", "", "", f"**{score:.1f}**"])
    return table(_HEADER, rows)


def cells(bench: Bench) -> str:
    """Where a Transformer stands against the LSTM with little time, and with much text."""
    rows = [["Penn Treebank", *_train(bench, "ptb", kind, 0.15)[1]] for kind in ("rnn", "gru", "lstm", "transformer")]
    rows += [["gutenberg", *_train(bench, "gutenberg", kind, 0.5)[1]] for kind in ("lstm", "transformer")]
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
        ("gutenberg, all its words", books, [], 2.5 * bench.epoch_seconds / 60),
    ]:
        ngram, mixed = bench.fresh("ngram.fw"), bench.fresh("auto.fw")
        foreword("train", train, "-o", ngram, *flags)
        took: Run = foreword("train", train, "-o", mixed, *flags, "--model", "auto", "--minutes", minutes)
        cost = f"{took.seconds:.0f} s, {took.peak_mb:,.0f} MB"
        rows.append(
            [
                name,
                f"{60 * minutes:.0f} s",
                cost,
                f"{perplexity(ngram, test):.1f}",
                f"**{perplexity(mixed, test):.1f}**",
            ]
        )
    return table(["Text", "Budget", "Command took", "5-gram", "auto"], rows)
