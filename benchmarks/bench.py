"""What every benchmark needs: data, timed processes, pairing and tables."""

import json
import lzma
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

FOREWORD = Path(sysconfig.get_path("scripts"), "foreword")
_TIMER = Path(__file__).with_name("timer.py")


class Unavailable(Exception):
    """The benchmark needs data or a peer that is not here."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    out: str

    def __add__(self, later: "Run") -> "Run":
        return Run(self.seconds + later.seconds, max(self.peak_mb, later.peak_mb), later.out)


def run(*command: object, stdin: Path | None = None, env: dict[str, str] | None = None) -> Run:
    with (
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
        Path(stdin or os.devnull).open() as source,
    ):
        timed = [sys.executable, "-I", _TIMER, *map(str, command)]
        failed = subprocess.call(timed, stdin=source, stdout=out, stderr=err, env=os.environ | (env or {}))
        out.seek(0), err.seek(0)
        if failed:
            raise RuntimeError(f"{command} failed:\n{err.read()[-2000:]}")
        seconds, peak_mb = map(float, err.read().split()[-2:])
        return Run(seconds, peak_mb, out.read())


def foreword(*arguments: object, **options: Any) -> Run:
    return run(FOREWORD, *arguments, **options)


def perplexity(model: Path, text: Path, *flags: object) -> float:
    return json.loads(foreword("eval", model, "--text", text, "--json", *flags).out)["perplexity"]


def info(model: Path) -> dict[str, Any]:
    return json.loads(foreword("info", model, "--json").out)


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def spread(ratios: Sequence[float]) -> str:
    median, least, most = (f"{pick(ratios):.{1 + (min(ratios) < 2)}f}" for pick in (statistics.median, min, max))
    return f"**{median}** ({least} to {most})" if len(ratios) > 1 else f"**{median}**"


PAIRED_HEADER = ["Work", "Foreword", "Peer", "Times faster (range)"]


@dataclass
class Bench:
    data: Path | None
    scratch: Path
    baseline: Path | None
    pairs: int
    ctc_peers: Path | None = None
    sample: int | None = None

    def text(self, name: str) -> Path:
        """A file of the data folder, unpacked first if it is there as .xz."""
        if self.data and (self.data / name).exists():
            return self.data / name
        if not (self.data and (self.data / f"{name}.xz").exists()):
            raise Unavailable(f"it needs {name} in the data folder")
        plain = self.scratch / name.replace("/", "-")
        if not plain.exists():
            with lzma.open(self.data / f"{name}.xz") as packed, plain.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        return plain

    def fresh(self, name: str) -> Path:
        """An output path with no file at it, so that no run pays for deleting the one before."""
        (self.scratch / name).unlink(missing_ok=True)
        return self.scratch / name

    def paired(self, work: str, ours: Callable[[], Run], peer: Callable[[], Run] | None) -> list[str]:
        """A row of `PAIRED_HEADER`: medians of runs that take turns, after one of ours to warm the caches."""
        ours()
        mine, theirs = zip(*((ours(), peer() if peer else None) for _ in range(self.pairs)), strict=True)

        def summary(runs: Sequence[Run]) -> str:
            return f"{statistics.median(r.seconds for r in runs):.2f} s, {max(r.peak_mb for r in runs):,.0f} MB"

        if not peer:
            return [work, summary(mine), "not on PATH", ""]
        ratios = [other.seconds / own.seconds for own, other in zip(mine, theirs, strict=True)]
        return [work, summary(mine), summary(theirs), spread(ratios)]

    @cached_property
    def epoch_seconds(self) -> float:
        """B: one Penn Treebank epoch of the baseline LSTM, as the median of three estimates."""
        if not self.baseline:
            raise Unavailable("it needs --baseline, the script that defines B")
        command = sys.executable, self.baseline, self.text("ptb/train.txt"), self.text("ptb/test.txt"), "--steps", 100
        return statistics.median(json.loads(run(*command).out)["seconds_per_epoch"] for _ in range(3))
