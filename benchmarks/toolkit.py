"""ARPA, KenLM's binaries, compact files, pruning, merging and smoothings."""

import filecmp
from pathlib import Path

from benchmarks.bench import PAIRED_HEADER, Bench, Run, foreword, info, megabytes, perplexity, run, table
from benchmarks.ngram import build_binary, corpus, kenlm_file, lmplz, query, trained

SMOOTHINGS = ("kneser-ney", "kneser-ney-plain", "absolute", "katz", "witten-bell", "add-k", "mle")


def arpa(bench: Bench) -> str:
    theirs = kenlm_file(bench, "arpa")
    writing = bench.paired(
        "text to ARPA, against `lmplz`",
        lambda: foreword("train", corpus(bench), "-o", bench.fresh("ours.arpa")),
        lambda: lmplz(bench),
    )
    reading = bench.paired(
        "`lmplz`'s ARPA to `.fw`, against `build_binary`",
        lambda: foreword("convert", theirs, bench.fresh("converted.fw")),
        lambda: build_binary(bench),
    )
    bounded = bench.paired(
        "the same with `--memory 500M`",
        lambda: foreword("convert", theirs, bench.fresh("bounded.fw"), "--memory", "500M"),
        lambda: build_binary(bench),
    )
    assert filecmp.cmp(bench.scratch / "bounded.fw", bench.scratch / "converted.fw", shallow=False)
    return table(PAIRED_HEADER, [writing, reading, bounded])


def binaries(bench: Bench) -> str:
    theirs = kenlm_file(bench, "arpa")
    quantised = "-q", 8, "-b", 8, "-a", 22, "trie", theirs

    def kenlm_from_text() -> Run:
        steps = lmplz(bench), build_binary(bench)
        return Run(sum(step.seconds for step in steps), max(step.peak_mb for step in steps), "")

    rows = [
        bench.paired(
            "text to a probing binary, against `lmplz` and `build_binary`",
            lambda: foreword("train", corpus(bench), "--order", 5, "-o", bench.fresh("ours.bin")),
            kenlm_from_text,
        ),
        bench.paired(
            "`lmplz`'s ARPA to a probing binary, against `build_binary`",
            lambda: foreword("build_binary", theirs, bench.fresh("ours.bin")),
            lambda: build_binary(bench),
        ),
        bench.paired(
            "`lmplz`'s ARPA to an 8-bit trie, against `build_binary`",
            lambda: foreword("build_binary", *quantised, bench.fresh("ours.trie")),
            lambda: run("build_binary", *quantised, bench.fresh("quantised.trie")),
        ),
    ]
    return table(PAIRED_HEADER, rows)


def compact(bench: Bench) -> str:
    text, test = corpus(bench), bench.text("gutenberg/heldout.txt")
    whole, small, trie = trained(bench, "5.fw", text), bench.fresh("compact.fw"), bench.fresh("kenlm.trie")
    run(
        "build_binary",
        "-q",
        8,
        "-b",
        8,
        "-a",
        22,
        "-T",
        bench.scratch / "sort",
        "trie",
        kenlm_file(bench, "arpa"),
        trie,
    )
    build_binary(bench)
    probing = bench.scratch / "kenlm.probing"
    foreword("convert", whole, small, "--compact")
    sizes = [
        [name, f"{megabytes(path):.1f} MB", f"{score:.2f}"]
        for name, path, score in [
            ("`.fw`", whole, perplexity(whole, test)),
            ("KenLM's probing binary", probing, _kenlm_perplexity(probing, test)),
            ("compact `.fw`", small, perplexity(small, test)),
            ("KenLM's 8-bit trie", trie, _kenlm_perplexity(trie, test)),
        ]
    ]
    speed = bench.paired(
        "`eval` of the training text, compact, against `query` on that trie",
        lambda: foreword("eval", small, "--text", text),
        lambda: query(trie, text),
    )
    return table(["File", "Size", "Perplexity"], sizes) + "\n" + table(PAIRED_HEADER, [speed])


def _kenlm_perplexity(model: Path, text: Path) -> float:
    return float(query(model, text).out.split("\n")[0].split()[-1])


def pruning(bench: Bench) -> str:
    text, test = corpus(bench), bench.text("gutenberg/heldout.txt")
    whole, rows = trained(bench, "5.fw", text), []
    for cut_offs in ("0 0 1", "0 1", "0 3"):
        cut = trained(bench, "cut.fw", text, "--prune", cut_offs)
        size, scores = sum(info(cut)["ngram_counts"]), [perplexity(cut, test)]
        for method in ("refit", "stolcke"):
            foreword("prune", whole, "-o", pruned := bench.fresh("pruned.fw"), "--size", size, "--method", method)
            scores.append(perplexity(pruned, test))
        share = size / sum(info(whole)["ngram_counts"])
        rows.append([f"{size:,} ({share:.0%})", f"`{cut_offs}`", *(f"{score:.1f}" for score in scores)])
    header = ["N-grams", "`--prune`", "Perplexity: cut-offs", "`refit`", "`stolcke`"]
    return table(header, rows) + "\n" + _editing_costs(bench, whole)


def _editing_costs(bench: Bench, whole: Path) -> str:
    """The peak memory of the whole process, for each n-gram of the input of `prune` and of the output of `mix`."""
    brown, valid = trained(bench, "brown.fw", bench.text("brown/train.txt")), bench.text("brown/valid.txt")
    small = trained(bench, "small.fw", valid)
    rows = []
    for command, inputs, flags, name in [
        ("prune", [], "--size 10%", "pruned.fw"),
        ("prune", [], "--size 90%", "pruned.fw"),
        ("prune", [], "--size 100MB", "pruned.arpa"),
        ("mix", [brown, "--valid", valid], "--merge", "merged.fw"),
    ]:
        for model in (small, whole):  # the first run compiles the kernels
            measured = foreword(command, model, *inputs, *flags.split(), "-o", output := bench.fresh(name))
        bytes_each = measured.peak_mb * 1e6 / sum(info(output if command == "mix" else whole)["ngram_counts"])
        figures = f"{measured.seconds:.1f} s", f"{measured.peak_mb:,.0f} MB", f"{bytes_each:.1f}"
        rows.append([f"`{command} {flags} -o {name}`", *figures])
    return table(["Work", "Time", "Peak memory", "Bytes an n-gram"], rows)


def adaptation(bench: Bench) -> str:
    train, valid, test = (bench.text(f"brown/{part}.txt") for part in ("train", "valid", "test"))
    words = bench.scratch / "words.txt"
    words.write_text("\n".join(dict.fromkeys(train.read_text(encoding="utf-8").split())), encoding="utf-8")
    parts = trained(bench, "books.fw", corpus(bench), "--vocab", words), trained(bench, "brown.fw", train)
    foreword("mix", *parts, "--valid", valid, "-o", mixed := bench.fresh("mixed.fw"))
    foreword("mix", *parts, "--valid", valid, "-o", merged := bench.fresh("merged.fw"), "--merge")
    names = "gutenberg", "Brown", "both, mixed at run time", "both, merged"
    scores = (f"{perplexity(model, test):.1f}" for model in (*parts, mixed, merged))
    return table(["Model", "Brown test perplexity"], zip(names, scores, strict=True))


def smoothings(bench: Bench) -> str:
    def score(smoothing: str, order: int) -> str:
        model = trained(bench, "ptb.fw", bench.text("ptb/train.txt"), "--smoothing", smoothing, "--order", order)
        return f"{perplexity(model, bench.text('ptb/test.txt')):,.1f}"

    rows = ([f"`{name}`", *(score(name, order) for order in range(1, 6))] for name in SMOOTHINGS)
    return table(["Smoothing", "Order 1", "2", "3", "4", "5"], rows)
