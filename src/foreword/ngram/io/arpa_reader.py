"""Read ARPA files, in every dialect that docs/arpa.md lists."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby
from operator import attrgetter

import numpy as np

from foreword.errors import ForewordError
from foreword.model.storage.file_format import Opened
from foreword.ngram.backend import LOG10_UNLISTED, NgramModel
from foreword.ngram.edit.budget import UNBOUNDED, Budget
from foreword.ngram.edit.builder import TrieBuilder
from foreword.ngram.edit.entries import Entries
from foreword.ngram.io.arpa_lines import UnlistedWord, parse_lines
from foreword.ngram.io.arpa_sections import DATA, SectionBlock, read_section_blocks
from foreword.ngram.io.suffix_sums import SuffixSums
from foreword.ngram.trie.plain import Trie
from foreword.ngram.word_escapes import escaped, named, odd_word_faults
from foreword.runtime import files, threads
from foreword.runtime.arrays import LOG10_ZERO
from foreword.runtime.files import FilePath
from foreword.text.lexicon import Lexicon
from foreword.text.rules import UNRECORDED
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_COUNT = re.compile(r"ngram\s+(\d{1,4})\s*=\s*(\d{1,18})", re.IGNORECASE)
_SECOND_FIELD = re.compile(rb"^[ \t]*\S+[ \t]+(\S+)", re.MULTILINE)
_PAGE_BREAK = re.compile(rb"^[ \t]*[\v\f][ \t\v\f]*", re.MULTILINE)
_MARKERS = [marker.encode() for marker in MARKERS]
_MAX_RESERVED_PER_WORD = 1000  # bounds the preallocation, since a header may lie


def _escaped(chunk: SectionBlock) -> SectionBlock:
    """Escape the words' bytes that no text can hold. Before a line's first field, a form feed is white space."""
    text = chunk.block.utf8
    if b"\v" in text or b"\f" in text:
        text = _PAGE_BREAK.sub(b"", text)
    return chunk._replace(block=chunk.block._replace(utf8=escaped(text)))


def _with_lower_case(text: bytes, upper_case_markers: list[bytes]) -> bytes:
    for word in upper_case_markers:
        text = re.sub(rb"%s(?<!\S%s)(?!\S)" % (word, word), word.lower(), text)
    return text


class ArpaReader:
    """One pass over an ARPA file, which notes how it is irregular. The constructor reads up to the end of the 1-grams.

    With `like_srilm`, `<UNK>` is a word like any other, and a missing `<unk>` or suffix is no fault.
    `check_words` may refuse a vocabulary by its size so far. `small_blocks` save a little memory.
    """

    def __init__(
        self,
        path: FilePath,
        encoding: str = "utf-8",
        *,
        like_srilm: bool = False,
        small_blocks: bool = False,
        check_words: Callable[[int], None] = lambda words: None,
    ) -> None:
        self.name = files.display_name(path)
        self.like_srilm = like_srilm
        self.declared: dict[int, int] = {}
        self.block_stats: list[tuple[int, int, int, bool]] = []  # order, rows, positive logs, any back-off
        self.faults: list[str] = []
        self.upper_case_markers: list[bytes] = []  # the words that stand for a marker
        self.has_odd_words = False
        self.ignores_unk = False  # whether n-grams that predict `<unk>` do not count
        self.log10_start = LOG10_ZERO  # what the file lists for `<s>`
        self._sections = groupby(read_section_blocks(path, encoding, small=small_blocks), attrgetter("section"))
        for section, chunks in self._sections:
            if section == DATA:
                self._read_counts(chunks)
            elif section == 1:
                self._read_unigrams(chunks, check_words)
                return
        raise ForewordError(f"{self.name} has no \\1-grams: section")

    def _read_counts(self, chunks: Iterator[SectionBlock]) -> None:
        for chunk in chunks:
            for number, line in enumerate(chunk.block.text(self.name).split("\n"), chunk.block.first_line):
                if count := _COUNT.fullmatch(line.strip()):
                    self.declared[int(count[1])] = int(count[2])
                elif line.strip():
                    raise ForewordError(
                        f"{self.name}:{number}: expected `ngram N=COUNT` or \\1-grams:, not {line!r:.60}"
                    )

    def _read_vocabulary(self, chunks: list[SectionBlock]) -> None:
        words = dict.fromkeys(chain.from_iterable(_SECOND_FIELD.findall(chunk.block.utf8) for chunk in chunks))
        self.upper_case_markers = [marker.upper() for marker in _MARKERS[BOS:] if marker not in words]
        if not self.like_srilm:
            self.upper_case_markers.append(_MARKERS[UNK].upper())
        for marker in _MARKERS + self.upper_case_markers:
            words.pop(marker, None)
        self.vocabulary = Vocabulary(b"\n".join([*_MARKERS, *words, b""]))
        if self.has_odd_words:
            advice = f" (if the file has another encoding, pass --encoding to `foreword convert {self.name} model.fw`)"
            self.faults += odd_word_faults(self.vocabulary.spellings, advice)

    def _read_unigrams(self, as_written: Iterator[SectionBlock], check_words: Callable[[int], None]) -> None:
        chunks = []
        for chunk in as_written:
            chunks.append(_escaped(chunk))
            self.has_odd_words |= chunks[-1] != chunk
            check_words(sum(each.block.lines for each in chunks))
        self._read_vocabulary(chunks)
        ngrams, probs, backoffs = Entries.joined(map(self._parse, chunks))
        ids, rows, copies = np.unique(ngrams[:, 0], return_index=True, return_counts=True)
        if len(unk_rows := np.flatnonzero(ngrams[:, 0] == UNK)) > 1:
            rows[UNK] = unk_rows[-1]
            self.faults.append("it has more than one <unk> or <UNK>, which are one word, and the last counts")
        if repeated := [self.vocabulary[word].encode() for word in ids[(copies > 1) & (ids != UNK)].tolist()]:
            self.faults.append(f"its 1-grams repeat {named(repeated)}, and the first counts")
        log10_probs = np.full(len(self.vocabulary), LOG10_UNLISTED, np.float32)
        log10_backoffs = np.zeros_like(log10_probs)
        log10_probs[ids] = probs[rows]
        log10_backoffs[ids] = backoffs[rows]
        if BOS not in ids:
            self.faults.append("it has no <s>, so nothing marks the start of a sentence")
        elif np.isfinite(log10_probs[BOS]):
            self.log10_start = float(log10_probs[BOS])
        log10_probs[BOS] = -np.inf
        self.ignores_unk = UNK not in ids and not self.like_srilm
        for marker, lacking in [(UNK, self.ignores_unk), (EOS, EOS not in ids)]:
            if lacking:
                self.faults.append(f"it has no {MARKERS[marker]}, which therefore scores {LOG10_UNLISTED:g}")
        self.log10_probs = log10_probs
        self.log10_backoffs = log10_backoffs

    def levels(self, sums: SuffixSums | None = None) -> Iterator[Iterator[Callable[[], Entries]]]:
        """For each order from 2 up, its blocks of lines. Any thread may call one, to parse it and add to `sums`."""
        order = 1
        for section, chunks in self._sections:
            yield from (iter(()) for _ in range(order + 1, section))  # an empty section may be left out
            yield (partial(self._ngrams, chunk, sums) for chunk in chunks)
            order = section

    def _ngrams(self, chunk: SectionBlock, sums: SuffixSums | None) -> Entries:
        entries = self._parse(_escaped(chunk) if self.has_odd_words else chunk)
        if self.ignores_unk and UNK in entries.ngrams:
            entries = entries.select((entries.ngrams[:, 1:] != UNK).all(axis=1))
        if sums:
            sums.add(chunk.block.first_line, entries.ngrams)
        return entries

    def _parse(self, chunk: SectionBlock) -> Entries:
        section, block = chunk
        try:
            entries = parse_lines(block, section, self.vocabulary.table, self.name)
        except UnlistedWord:  # only now is it worth a search for markers in capitals
            block = block._replace(utf8=_with_lower_case(block.utf8, self.upper_case_markers))
            entries = parse_lines(block, section, self.vocabulary.table, self.name)
        positive = entries.log10_probs > 0
        entries.log10_probs[positive] = 0
        if section > 1:
            entries.log10_probs[entries.ngrams[:, -1] == BOS] = -np.inf  # it is never predicted
        self.block_stats.append((section, len(positive), int(positive.sum()), bool(entries.log10_backoffs.any())))
        return entries

    def faults_of_lines(self, top_order: int) -> list[str]:
        """Once all `levels` are read: the faults, but for those that only the building of a trie shows."""
        faults = list(self.faults)
        found: Counter[int] = Counter()
        for order, rows, _, _ in self.block_stats:
            found[order] += rows
        for order in sorted(found.keys() | self.declared.keys()):
            declared = self.declared.get(order, 0)
            if found[order] != declared:
                faults.append(f"it declares {declared:,} {order}-grams and holds {found[order]:,}")
        if any(weighted for order, _, _, weighted in self.block_stats if order == top_order):
            faults.append("its top order has back-off weights, which are ignored")
        if positive := sum(stats[2] for stats in self.block_stats):
            faults.append(f"{positive:,} of its n-grams have a log10 probability above 0, which is read as 0")
        return faults

    def model_of(self, trie: Trie) -> NgramModel:
        model = NgramModel(Lexicon(UNRECORDED, self.vocabulary), trie, {"source": "arpa"})
        model.log10_start = self.log10_start
        return model

    def read_model(self, budget: Budget = UNBOUNDED) -> Opened:
        """Read the rest of the file into a trie."""
        expected = min(sum(self.declared.values()) + len(MARKERS), _MAX_RESERVED_PER_WORD * len(self.vocabulary))
        builder = TrieBuilder(self.log10_probs, self.log10_backoffs, expected, budget)
        sums = SuffixSums()
        for blocks in self.levels(sums):
            builder.add_level(threads.stream(lambda parse: builder.partition(parse()), blocks))
        trie = builder.finish(has_all_suffixes=sums.agree())
        faults = self.faults_of_lines(trie.order)
        missing_suffixes = 0 if self.like_srilm else builder.missing_suffixes
        for count, fault in [
            (builder.duplicates, "are repeats, of which the first counts"),
            (builder.orphans, "lack their context, which is added with no change to any score"),
            (missing_suffixes, "lack their suffix, which is added with no change to any score"),
        ]:
            if count:
                faults.append(f"{count:,} of its n-grams {fault}")
        if trie.sizes[1:] == [0] and not self.log10_backoffs.any():  # how a unigram model is written, for KenLM's sake
            trie = trie.in_memory().truncated(1)
        return Opened(self.model_of(trie), faults)
