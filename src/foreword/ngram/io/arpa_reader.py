"""Read ARPA files, in every dialect that docs/arpa.md lists."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.edit.assembler import Assembler
from foreword.ngram.edit.entries import Entries
from foreword.ngram.io.arpa_lines import parse_lines
from foreword.ngram.io.arpa_sections import DATA, Piece, read_pieces
from foreword.ngram.trie.plain import Trie
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_COUNT = re.compile(r"ngram\s+(\d{1,4})\s*=\s*(\d{1,18})", re.IGNORECASE)
_SECOND_FIELD = re.compile(r"^[ \t\f\v]*\S+[ \t\f\v]+(\S+)", re.MULTILINE | re.ASCII)
_CAPITAL_UNK = re.compile(rb"<UNK>(?<!\S<UNK>)(?!\S)")
_LOG10_UNLISTED = -100.0  # for a marker that the file lacks, as in KenLM


class ArpaFile(NamedTuple):
    vocabulary: Vocabulary
    trie: Trie
    log10_start: float  # what the file lists for `<s>`
    faults: list[str]  # the ways in which the file is irregular


class _Reader:
    def __init__(self, name: str, like_srilm: bool) -> None:
        self.name = name
        self.like_srilm = like_srilm
        self.declared: dict[int, int] = {}
        self.tallies: list[tuple[int, int, int, bool]] = []  # order, rows, positive logs, any back-off
        self.faults: list[str] = []
        self.capital_unk = False
        self.log10_start = -np.inf

    def read_counts(self, pieces: Iterator[Piece]) -> None:
        for piece in pieces:
            for number, line in enumerate(piece.block.text(self.name).split("\n"), piece.block.first_line):
                if count := _COUNT.fullmatch(line.strip()):
                    self.declared[int(count[1])] = int(count[2])
                elif line.strip():
                    raise ForewordError(
                        f"{self.name}:{number}: expected `ngram N=COUNT` or \\1-grams:, not {line!r:.60}"
                    )

    def read_unigrams(self, pieces: list[Piece]) -> Assembler:
        words = [word for piece in pieces for word in _SECOND_FIELD.findall(piece.block.text(self.name))]
        self.capital_unk = "<UNK>" in words and "<unk>" not in words and not self.like_srilm
        self.vocabulary = Vocabulary.of(word for word in words if not (self.capital_unk and word == "<UNK>"))
        log10_probs = np.full(len(self.vocabulary), np.nan, np.float32)
        log10_backoffs = np.zeros_like(log10_probs)
        for piece in reversed(pieces):  # so that of a repeated word the first stays
            ngrams, probs, backoffs = self.parse(piece)
            ids, firsts = np.unique(ngrams[:, 0], return_index=True)
            log10_probs[ids] = probs[firsts]
            log10_backoffs[ids] = backoffs[firsts]
        repeats = len(words) - int(np.count_nonzero(~np.isnan(log10_probs)))
        self.log10_start = float(log10_probs[BOS])
        log10_probs[BOS] = -np.inf
        for marker in (UNK, EOS):
            if np.isnan(log10_probs[marker]):
                log10_probs[marker] = _LOG10_UNLISTED
                if not (self.like_srilm and marker == UNK):
                    self.faults.append(f"it has no {MARKERS[marker]}, which therefore scores {_LOG10_UNLISTED:g}")
        assembler = Assembler(log10_probs, log10_backoffs)
        assembler.repeats = repeats
        return assembler

    def read_level(self, assembler: Assembler, pieces: Iterator[Piece]) -> None:
        assembler.add_level(threads.stream(lambda piece: assembler.place(self.parse(piece)), pieces))

    def parse(self, piece: Piece) -> Entries:
        section, block = piece
        if self.capital_unk:
            block = block._replace(utf8=_CAPITAL_UNK.sub(b"<unk>", block.utf8))
        entries = parse_lines(block, section, self.vocabulary.table, self.name)
        positive = entries.log10_probs > 0
        entries.log10_probs[positive] = 0
        if section > 1:
            entries.log10_probs[entries.ngrams[:, -1] == BOS] = -np.inf  # it is never predicted
        self.tallies.append((section, len(positive), int(positive.sum()), bool(entries.log10_backoffs.any())))
        return entries

    def note_faults(self, assembler: Assembler, trie: Trie) -> None:
        found: Counter[int] = Counter()
        for order, rows, _, _ in self.tallies:
            found[order] += rows
        for order in sorted(found.keys() | self.declared.keys()):
            declared = self.declared.get(order, 0)
            if found[order] != declared:
                self.faults.append(f"it declares {declared:,} {order}-grams and holds {found[order]:,}")
        if any(weighted for order, _, _, weighted in self.tallies if order == trie.order):
            self.faults.append("its top order has back-off weights, which are ignored")
        lacking_suffixes = 0 if self.like_srilm else assembler.lacking_suffixes
        for count, fault in [
            (sum(tally[2] for tally in self.tallies), "have a log10 probability above 0, which is read as 0"),
            (assembler.repeats, "are repeats, of which the first counts"),
            (assembler.orphans, "lack their context, which is added with no change to any score"),
            (lacking_suffixes, "lack their suffix, which is added with no change to any score"),
        ]:
            if count:
                self.faults.append(f"{count:,} of its n-grams {fault}")


def read_arpa(path: FilePath, encoding: str = "utf-8", *, like_srilm: bool = False) -> ArpaFile:
    """Read an ARPA file into a vocabulary and a trie, noting how it is irregular.

    With `like_srilm`, `<UNK>` is a word like any other, and a missing `<unk>` or suffix is no fault.
    """
    reader = _Reader(files.display_name(path), like_srilm)
    assembler = None
    for section, pieces in groupby(read_pieces(path, encoding), key=lambda piece: piece.section):
        if section == DATA:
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
    if trie.sizes[1:] == [0] and not trie.log10_backoffs.any():  # how a unigram model is written, for KenLM's sake
        trie = trie.truncated(1)
    return ArpaFile(reader.vocabulary, trie, reader.log10_start, reader.faults)
