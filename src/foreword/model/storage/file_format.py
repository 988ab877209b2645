"""`Format`: a row of `FORMATS`, which says how one kind of file is recognised, read and written."""

import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.model.vectors import NoVectors, WordVectors
from foreword.runtime import files
from foreword.runtime.arrays import Array, Floats
from foreword.runtime.files import FilePath
from foreword.text.lexicon import Lexicon


class ReadOptions(NamedTuple):
    encoding: str = "utf-8"  # of a format that is text
    device: str | None = None
    mmap: bool = False  # whether to map the file as it is, without a checksum or a guard against writers
    thorough: bool = False  # whether to search all of a file that has no checksum for irregularities
    like_srilm: bool = False  # whether to read ARPA as SRILM does, and not as KenLM does
    original: Path | None = None  # if a copy of a file is being read, that file


class Opened(NamedTuple):
    model: Backend
    faults: list[str]  # the ways in which the file is irregular


class Format(ABC):
    magic: re.Pattern[bytes]  # its row of `MODEL_MAGIC`, which is found in the first bytes of such a file
    suffixes: tuple[str, ...] = ()  # those that select it as an output; none if it is only read
    opens_again = True  # False if it is only written, for other programs
    streams = False  # whether it may be compressed, or come from a pipe
    records_rules = False  # whether it keeps a model's text rules; if not, its readers split text on white space
    compacts = False  # whether --compact applies to it
    needs_whole_model = False  # whether it is written only from a model that is all in memory

    @property
    @abstractmethod
    def kinds(self) -> tuple[str, ...] | None:
        """The rows of `KINDS` whose models it can hold, or None for all. A class attribute will do."""

    @property
    def contents(self) -> str:
        """What such a file holds. It comes before "models" in a message."""
        return " or ".join(self.kinds or ["language"])

    @abstractmethod
    def read(self, path: FilePath, options: ReadOptions) -> Opened:
        """The model in a file. If that is damaged, raises a `ForewordError` that names it.

        Parsing under `store.reporting_damage(path)` turns the usual errors into one.
        """

    def write(self, model: Backend, path: FilePath, *, compact: bool) -> None:
        """Write a model of one of its `kinds`, atomically."""
        raise NotImplementedError

    def write_from_arpa(self, conversion: Any, path: FilePath, *, compact: bool) -> None:
        """`write` for an ARPA file that is yet to be read. This floor cannot import its `ArpaConversion`."""
        self.write(conversion.model_for(self, compact=compact), path, compact=compact)

    def read_vectors(self, path: FilePath) -> WordVectors:
        raise NoVectors.of(self.contents)

    def ngram_bytes(self, chain: Any, lexicon: Lexicon, importance: Floats) -> tuple[int, Array]:
        """For `prune --size`: the bytes that every such file takes, and those that each node of a model adds.

        `chain` is the `MarkovChain` to be pruned, which this floor cannot import. `importance` has each node's
        score by the pruning method. The highest stay, so a cost that several nodes share goes to the best of them.
        """
        raise ForewordError("--size cannot be in bytes for this format; give a number of n-grams, or a share")

    def suffix_advice(self) -> str:
        """How to name such a file. It follows "end it" in a message."""
        return "in " + " or ".join(self.suffixes)

    def wrong_kind_message(self, path: FilePath) -> str:
        """The message for a model that is not of its `kinds`."""
        return f"{os.fspath(path)!r} can hold only {self.contents} models; end the name in .fw"

    def claims(self, output: FilePath) -> bool:
        """Whether an output's name selects this format. A stream with no suffix selects one that `streams`."""
        if self.streams:
            suffix = files.plain_suffix(output)
            return suffix in self.suffixes or (not suffix and files.is_stream(output))
        return Path(output).suffix.lower() in self.suffixes

    def holds(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds
