"""Training under a bound on memory: against KenLM, as the text grows, and on a cluster."""

import filecmp
import os
import random
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.bench import PAIRED_HEADER, Bench, Run, Unavailable, foreword, info, perplexity, run, table
from benchmarks.ngram import has_kenlm

_HEADER = ["Text", "Flags", "N-grams", "Time", "Peak memory", "Time a word", "Disk a word"]
_COMMON_WORDS = 1000
_FILES = 16
_WORKERS = 2


def bounded(bench: Bench) -> str:
    text = bench.text("gutenberg/100m.txt")
    arpa = bench.scratch / "big.arpa"
    builds: list[Run] = []

    def kenlm() -> Run:
        took = run("lmplz", "-o", 5, "-S", "2G", "-T", bench.scratch, "--arpa", bench.fresh(arpa.name), stdin=text)
        builds.append(run("build_binary", arpa, binary := bench.fresh("big.probing")))
        binary.unlink()
        return took + builds[-1]

    def check(model: Path) -> None:
        assert info(model)["ngram_counts"] == [509_932, 8_717_906, 32_664_229, 60_241_134, 76_158_865]  # KenLM's
        assert abs(perplexity(model, bench.text("gutenberg/heldout.txt")) / 156.1574 - 1) < 1e-5
        model.unlink()

    rows = [
        bench.paired(
            "100 million words to a 5-gram with `--memory 2G`, against `lmplz` and `build_binary`",
            lambda: foreword("train", text, "-o", bench.fresh("big.fw"), "--memory", "2G"),
            kenlm if has_kenlm() else None,
        )
    ]
    check(bench.scratch / "big.fw")
    if builds:
        rows.append(
            bench.paired(
                "`lmplz`'s ARPA of that to `.fw` with `--memory 2G`, against those runs of `build_binary`",
                lambda: foreword("convert", arpa, bench.fresh("big.fw"), "--memory", "2G"),
                builds.pop,
            )
        )
        check(bench.scratch / "big.fw")
        arpa.unlink()
    return table(PAIRED_HEADER, rows)


def _row(bench: Bench, name: str, text: Path, *flags: str) -> list[str]:
    (folder := bench.scratch / "growth").mkdir()
    sizes, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            with suppress(FileNotFoundError):
                sizes.append(sum(path.stat().st_size for path in folder.rglob("*")))

    (watcher := threading.Thread(target=watch)).start()
    try:
        took = foreword("train", text, "-o", folder / "m.fw", *flags)
        ngrams = sum(info(folder / "m.fw")["ngram_counts"])
        sizes.append((folder / "m.fw").stat().st_size)
    finally:
        done.set()
        watcher.join()
        shutil.rmtree(folder)
    words = int(run("wc", "-w", stdin=text).out)
    costs = f"{took.seconds:,.0f} s", f"{took.peak_mb:,.0f} MB", f"{took.seconds / words * 1e6:.2f} µs"
    return [name, f"`{' '.join(flags)}`", f"{ngrams:,}", *costs, f"{max(sizes) / words:.0f} B"]


def growth(bench: Bench) -> str:
    small, large, draw = bench.text("gutenberg/train.txt"), bench.text("gutenberg/100m.txt"), random.Random(0)
    with large.open("rb") as lines, (skewed := bench.fresh("skewed.txt")).open("wb") as file:
        for line in islice(lines, 1_270_000):
            words = line.split()
            for _ in range(len(words) // 2 + 1):
                words.insert(draw.randrange(len(words) + 1), b"uh")
            file.write(b" ".join(words) + b"\n")
    rows = [
        _row(bench, "10 million words, in memory", small, "--memory", "2G"),
        _row(bench, "10 million words", small, "--memory", "400M"),
        _row(bench, "45 million words, skewed", skewed, "--memory", "500M"),
        _row(bench, "100 million words", large, "--memory", "2G"),
    ]
    return table(_HEADER, rows)


def billion(bench: Bench) -> str:
    """Ten copies of the text. In each, all but the commonest words swap places with others of a like rank."""
    import numpy as np

    from foreword.text.corpus import Corpus
    from foreword.text.settings import ReadSettings, VocabularySettings
    from foreword.text.training.training_text import read_training_text

    text = read_training_text(Corpus(bench.text("gutenberg/100m.txt")), ReadSettings(), VocabularySettings())
    spellings = np.array([word + b" " for word in text.lexicon.vocabulary.spellings.split()], object)
    spellings[1:3], ranks = (b"", b"\n"), np.arange(len(spellings))
    with (path := bench.fresh("billion.txt")).open("wb") as file:
        for copy in range(10):
            noise = np.random.default_rng(copy).uniform(1, 1.5, len(ranks))
            swapped = spellings[np.argsort(np.where(ranks < _COMMON_WORDS, ranks, ranks * noise))]
            for begin in range(0, len(text.ids), 1 << 20):
                file.write(b"".join(swapped[text.ids[begin : begin + (1 << 20)]]))
    del text
    row = _row(bench, "a billion words", path, "--memory", "4G")
    path.unlink()
    return table(_HEADER, [row])


@contextmanager
def _local_cluster(scheduler_file: Path) -> Iterator[list[psutil.Process]]:
    """A scheduler, and then its workers, each of one thread."""
    if not find_spec("distributed"):
        raise Unavailable("it needs the extra `cluster`")
    import distributed

    dask = [sys.executable, "-m", "dask"]
    flags = ["--scheduler-file", str(scheduler_file), "--host", "127.0.0.1"]
    flags += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *flags, "--nthreads", "1", "--no-nanny", "--memory-limit", "4GiB"]
    with ExitStack() as stack:
        processes = []
        for command in [[*dask, "scheduler", *flags, "--port", "0"], *[worker] * _WORKERS]:
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            processes.append(psutil.Process(process.pid))
        with distributed.Client(scheduler_file=scheduler_file, set_as_default=False) as client:
            client.wait_for_workers(_WORKERS)
        yield processes


def _cut_into_files(text: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    with text.open("rb") as source:
        for number in range(_FILES):
            (folder / f"{number:02}.txt").write_bytes(source.read(text.stat().st_size // _FILES) + source.readline())
    return folder


def head(bench: Bench) -> str:
    """Who spends the processor time of a cluster. The head is the command and Dask's scheduler."""
    text = bench.text("gutenberg/100m.txt")
    scheduler = bench.fresh("scheduler.json")
    sources = {f"in {_FILES} files": _cut_into_files(text, bench.scratch / "files"), "in one file": text}
    foreword("train", text, "-o", alone := bench.fresh("alone.fw"), "--memory", "2G")
    rows = []
    with _local_cluster(scheduler) as processes:

        def seconds_so_far() -> list[float]:
            ended = os.times()
            return [ended.children_user + ended.children_system, *(sum(one.cpu_times()[:2]) for one in processes)]

        warm_up = bench.text("gutenberg/heldout.txt")
        foreword("train", warm_up, "-o", bench.fresh("cluster.fw"), "--scheduler", scheduler)
        for name, source in sources.items():
            model = bench.fresh("cluster.fw")
            before = seconds_so_far()
            took = foreword("train", source, "-o", model, "--scheduler", scheduler)
            command, dask, *workers = (now - then for now, then in zip(seconds_so_far(), before, strict=True))
            assert filecmp.cmp(model, alone, shallow=False)
            share = (command + dask) / (command + dask + sum(workers))
            costs = (f"{seconds:.1f} s" for seconds in (command, dask, sum(workers)))
            rows.append([f"100 million words {name}", *costs, f"**{share:.1%}**", f"{took.peak_mb:,.0f} MB"])
    return table(["Text", "The command", "The scheduler", "Workers", "The head's share", "The command's memory"], rows)
