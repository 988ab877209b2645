"""N-gram training and scoring against KenLM, and start-up."""

import os
import shutil
import statistics
import sys
import sysconfig
from collections import deque
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from benchmarks.bench import PAIRED_HEADER, Bench, Run, Unavailable, foreword, run, table

_UNSEEN_LINES = 430_000


def has_kenlm() -> bool:
    return all(map(shutil.which, ("lmplz", "build_binary", "query")))


def corpus(bench: Bench) -> Path:
    """With no data folder, the source of Python's standard library stands in for the books."""
    if bench.data:
        return bench.text("gutenberg/train.txt")
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = (line for path in sources for line in path.read_text(errors="ignore").split("\n"))
    (bench.scratch / "python.txt").write_text(
        "".join(f"{line}\n" for line in lines if line.strip() and "s>" not in line)
    )
    return bench.scratch / "python.txt"


def lmplz(bench: Bench) -> Run:
    return run(
        "lmplz", "-o", 5, "-S", "4G", "-T", bench.scratch, "--arpa", bench.fresh("kenlm.arpa"), stdin=corpus(bench)
    )


def build_binary(bench: Bench) -> Run:
    return run("build_binary", bench.scratch / "kenlm.arpa", bench.fresh("kenlm.probing"))


def kenlm_file(bench: Bench, kind: str) -> Path:
    """KenLM's 5-gram of the corpus, made once: "arpa", "probing" or "trie"."""
    if not has_kenlm():
        raise Unavailable("it needs KenLM's programs on PATH")
    if not (path := bench.scratch / f"kenlm.{kind}").exists():
        lmplz(bench) if kind == "arpa" else run("build_binary", kind, kenlm_file(bench, "arpa"), path)
    return path


def trained(bench: Bench, name: str, text: Path, *flags: object) -> Path:
    foreword("train", text, "-o", model := bench.fresh(name), *flags)
    return model


def query(model: Path, text: Path) -> Run:
    return run("query", "-v", "summary", model, stdin=text)


def unseen(bench: Bench) -> Path:
    """Ten million words of other books."""
    with bench.text("gutenberg/100m.txt").open("rb") as lines, (path := bench.fresh("unseen.txt")).open("wb") as file:
        file.writelines(deque(lines, _UNSEEN_LINES))
    return path


def ngram(bench: Bench) -> str:
    text, peer, ours, theirs = corpus(bench), has_kenlm(), bench.scratch / "5.fw", bench.scratch / "kenlm.probing"
    rows = [
        bench.paired(
            "text to a queryable 5-gram, against `lmplz` and `build_binary`",
            lambda: foreword("train", text, "-o", bench.fresh(ours.name), "--order", 5),
            (lambda: lmplz(bench) + build_binary(bench)) if peer else None,
        )
    ]
    texts = {"the training text": text}
    with suppress(Unavailable):
        texts["unseen text"] = unseen(bench)
    for (name, path), flags in product(texts.items(), ([], ["--threads", 1])):
        rows.append(
            bench.paired(
                f"`eval` of {name}{' on one thread' * bool(flags)}, against `query` on a probing binary",
                partial(foreword, "eval", ours, "--text", path, *flags),
                partial(query, theirs, path) if peer else None,
            )
        )
    rows.append(
        bench.paired(
            "`foreword query`, which prints each word's score, against `query` doing so",
            partial(foreword, "query", ours, stdin=text),
            partial(run, "query", theirs, stdin=text) if peer else None,
        )
    )
    if peer and find_spec("kenlm"):
        rows.append(
            bench.paired(
                "opening the model and scoring one sentence, against the kenlm module",
                partial(run, sys.executable, "-c", f"import foreword; foreword.load({str(ours)!r}).score('it is')"),
                partial(run, sys.executable, "-c", f"import kenlm; kenlm.Model({str(theirs)!r}).score('it is')"),
            )
        )
    return table(PAIRED_HEADER, rows)


def startup(bench: Bench) -> str:
    pairs = [(foreword("--help").seconds, run(sys.executable, "-c", "pass").seconds) for _ in range(30)]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    rows = [["`foreword --help`", f"{ours * 1000:.0f} ms, {ours / bare:.1f} times a bare Python start"]]

    text, model = bench.scratch / "tiny.txt", bench.scratch / "tiny.fw"
    text.write_text("the cat sat\nthe dog ran\n")
    empty_cache = {"NUMBA_CACHE_DIR": os.fspath(bench.scratch / "kernels")}
    for command in [("train", text, "-o", model), ("eval", model, "--text", text)]:
        first, *later = (foreword(*command, env=empty_cache).seconds for _ in range(4))
        warm = statistics.median(later)
        rows.append([f"`{command[0]}` on two lines", f"{warm:.2f} s; its first run compiles for {first - warm:.1f} s"])
    return table(["Command", "Time"], rows)
