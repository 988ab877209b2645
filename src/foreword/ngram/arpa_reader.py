"""Read ARPA files, in every dialect that docs/arpa.md lists."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.ngram import search
from foreword.ngram.arpa_lines import parse_lines
from foreword.ngram.assembly import Assembler, Entries
from foreword.ngram.settings import MAX_ORDER
from foreword.ngram.trie import NO_NODE, Trie
from foreword.runtime import files, progress, threads
from foreword.runtime.files import FilePath
from foreword.text.lines import numbered_blocks
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_DATA, _END = 0, -1  # sections; the others are numbered by their order
_HEADING = re.compile(r"\\(?:(data\\)|(\d{1,4})-grams:|(end\\))[ \t]*\n", re.IGNORECASE)
_COUNT = re.compile(r"ngram\s+(\d{1,4})\s*=\s*(\d{1,18})", re.IGNORECASE)
_SECOND_FIELD = re.compile(r"^[ \t\f\v]*\S+[ \t\f\v]+(\S+)", re.MULTILINE | re.ASCII)
_CAPITAL_UNK = re.compile(r"<UNK>(?<!\S<UNK>)(?!\S)", re.ASCII)
_LOG10_UNLISTED = -100.0  # for a marker that the file lacks, as in KenLM


class _Piece(NamedTuple):
    section: int
    first_line: int
    lines: str


def _check_head(name: str, head: bytes) -> None:
    found = files.model_format(head)
    if found in ("fw", "kenlm"):
        raise ForewordError(f"{name} is a binary model, which is mapped from disk; decompress or save it to a file")
    if found is None and name.lower().endswith(".fw"):
        raise ForewordError(f"{name} is damaged: it does not start as a .fw file does; copy or train it again")
    if b"\\data\\" not in head.replace(b"\0", b"").lower():
        raise _not_a_model(name)


def _not_a_model(name: str) -> ForewordError:
    return ForewordError(f"{name} is not a model; if it is text, make one with `foreword train {name} -o model.fw`")


def _pieces(path: FilePath, encoding: str) -> Iterator[_Piece]:
    """The lines from `\\data\\` to `\\end\\`, cut at each heading. What comes before is a preamble."""
    name, section, done, last_line = files.display_name(path), None, 0, 0
    with progress.bar(f"Reading {name}", files.plain_size(path)) as report:
        for line, block, last_line in numbered_blocks(path, encoding, partial(_check_head, name)):  # noqa: B007
            begin = 0
            for heading in _HEADING.finditer(block) if "\\" in block else ():
                start = block.rfind("\n", 0, heading.start()) + 1
                if block[start : heading.start()].strip() or (section is None and not heading[1]):
                    continue
                if section is not None:
                    yield _Piece(section, line, block[begin:start])
                line, begin = line + block.count("\n", begin, heading.end()), heading.end()
                following = _END if heading[3] else int(heading[2] or _DATA)
                if following == _END:
                    return
                if section is not None and (following <= section or following > MAX_ORDER):
                    raise ForewordError(
                        f"{name}:{line - 1}: {heading[0].strip()} is out of place; sections go in rising order, "
                        f"up to \\{MAX_ORDER}-grams:"
                    )
                section = following
            if section is not None:
                yield _Piece(section, line, block[begin:])
            report(done := done + len(block))
    if section is None:
        raise _not_a_model(name)
    raise ForewordError(f"{name}:{last_line}: the file ends with no \\end\\ line, so it was cut short; copy it again")


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.declared: dict[int, int] = {}
        self.tallies: list[tuple[int, int, int, bool]] = []  # order, rows, positive logs, any back-off
        self.faults: list[str] = []
        self.capital_unk = False

    def read_counts(self, pieces: Iterator[_Piece]) -> None:
        for piece in pieces:
            for number, line in enumerate(piece.lines.split("\n"), piece.first_line):
                if count := _COUNT.fullmatch(line.strip()):
                    self.declared[int(count[1])] = int(count[2])
                elif line.strip():
                    raise ForewordError(
                        f"{self.name}:{number}: expected `ngram N=COUNT` or \\1-grams:, not {line!r:.60}"
                    )

    def read_unigrams(self, pieces: list[_Piece]) -> Assembler:
        words = [word for piece in pieces for word in _SECOND_FIELD.findall(piece.lines)]
        self.capital_unk = "<UNK>" in words and "<unk>" not in words
        self.vocabulary = Vocabulary.of(word for word in words if not (self.capital_unk and word == "<UNK>"))
        log10_probs = np.full(len(self.vocabulary), np.nan, np.float32)
        log10_backoffs = np.zeros_like(log10_probs)
        for piece in reversed(pieces):  # so that of a repeated word the first stays
            ngrams, probs, backoffs = self.parse(piece)
            ids, firsts = np.unique(ngrams[:, 0], return_index=True)
            log10_probs[ids], log10_backoffs[ids] = probs[firsts], backoffs[firsts]
        repeats = len(words) - int(np.count_nonzero(~np.isnan(log10_probs)))
        log10_probs[BOS] = -np.inf
        for marker in (UNK, EOS):
            if np.isnan(log10_probs[marker]):
                log10_probs[marker] = _LOG10_UNLISTED
                self.faults.append(f"it has no {MARKERS[marker]}, which therefore scores {_LOG10_UNLISTED:g}")
        assembler = Assembler(log10_probs, log10_backoffs)
        assembler.repeats = repeats
        return assembler

    def read_level(self, assembler: Assembler, pieces: Iterator[_Piece]) -> None:
        assembler.add_level(threads.stream(lambda piece: assembler.place(self.parse(piece)), pieces))

    def parse(self, piece: _Piece) -> Entries:
        lines = _CAPITAL_UNK.sub("<unk>", piece.lines) if self.capital_unk else piece.lines
        entries = parse_lines(lines, piece.section, self.vocabulary.table, self.name, piece.first_line)
        positive = entries.log10_probs > 0
        entries.log10_probs[positive] = 0
        self.tallies.append((piece.section, len(positive), int(positive.sum()), bool(entries.log10_backoffs.any())))
        return entries

    def note_faults(self, assembler: Assembler, trie: Trie) -> None:
        found: Counter[int] = Counter()
        for order, rows, _, _ in self.tallies:
            found[order] += rows
        for order in sorted(found.keys() | self.declared.keys()):
            if found[order] != (declared := self.declared.get(order, 0)):
                self.faults.append(f"it declares {declared:,} {order}-grams and holds {found[order]:,}")
        if any(weighted for order, _, _, weighted in self.tallies if order == trie.order):
            self.faults.append("its top order has back-off weights, which are ignored")
        suffixes = search.suffix_links(trie)[trie.level(1).stop :]
        for count, fault in [
            (sum(tally[2] for tally in self.tallies), "have a log10 probability above 0, which is read as 0"),
            (assembler.repeats, "are repeats, of which the first counts"),
            (assembler.orphans, "lack their context, which is added with no change to any score"),
            (np.count_nonzero(suffixes == NO_NODE), "lack their suffix"),
        ]:
            if count:
                self.faults.append(f"{count:,} of its n-grams {fault}")


def read_arpa(path: FilePath, encoding: str = "utf-8") -> tuple[Vocabulary, Trie]:
    reader, assembler = _Reader(files.display_name(path)), None
    for section, pieces in groupby(_pieces(path, encoding), key=lambda piece: piece.section):
        if section == _DATA:
            reader.read_counts(pieces)
        elif section == 1:
            assembler = reader.read_unigrams(list(pieces))
        elif assembler is not None:
            while assembler.order < section - 1:  # an empty section may be left out
                assembler.add_level([])
            reader.read_level(assembler, pieces)
    if assembler is None:
        raise ForewordError(f"{reader.name} has no \\1-grams: section")
    trie = assembler.finish()
    reader.note_faults(assembler, trie)
    if reader.faults:
        warn(f"{reader.name} is irregular: " + "; ".join(reader.faults))
    return reader.vocabulary, trie
