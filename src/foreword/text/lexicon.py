"""Text becomes an array of token ids here, once: `<s> word ... </s> <s> word ... </s>`."""

import builtins
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import length_hint
from typing import NamedTuple, Self, cast

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Ids, Ints, Mask
from foreword.text.corpus import Corpus
from foreword.text.rules import PLAIN, TextRules
from foreword.text.splits import SPLITS
from foreword.text.tokens import SPACES, Tokens, as_one_line, join_tokens, split_on_spaces, strip_markers
from foreword.text.vocabulary import Vocabulary, encode_utf8
from foreword.text.wordtable import BOS, CAPITAL_UNK, EOS, MARKERS, UNK, WordTable

Sentence = str | Tokens


class Encoded(NamedTuple):
    """A block of sentences, and the size of its text in units that no tokenizer changes."""

    ids: Ids
    words: int  # as white space divides them, with one for each line end
    bytes: int  # UTF-8, with one space or line end after each word
    stray_markers: int
    unknown: builtins.bytes  # as in `Scanned`


class EncodedTexts(NamedTuple):
    """Several lines or documents, one after another."""

    ids: Ids
    starts: Ints  # of each text, among the ids
    unknown: bytes  # as in `Scanned`

    def sum_over_oov(self, values: Doubles | float) -> Doubles:
        """Each text's sum of `values`, of which there is one for each `<unk>` among the ids."""
        text_of = self.starts.searchsorted(np.flatnonzero(self.ids == UNK), side="right") - 1
        return np.bincount(text_of, np.broadcast_to(values, text_of.shape), len(self.starts)).astype(np.float64)


@dataclass(frozen=True)
class Lexicon:
    """Text rules and a vocabulary: all that it takes to read text as a model's training text was read."""

    rules: TextRules
    vocabulary: Vocabulary
    usual_spellings: bytes = field(default=b"", compare=False, repr=False)  # see `spelling/usual.py`

    @cached_property
    def word_starts(self) -> Mask:
        """Which pieces start a word, whatever comes before them. No caller may change it."""
        return np.array([self.rules.tokenizer.starts_word(piece, "") for piece in self.vocabulary])

    def encode(self, corpus: Corpus, keep_blank_lines: bool = False) -> Iterator[Encoded]:
        """The corpus in blocks of whole sentences."""
        stray_markers = size = 0
        for encoded in threads.stream(
            partial(self.encode_block, corpus, keep_blank_lines), text_blocks(corpus, self.rules)
        ):
            stray_markers += encoded.stray_markers
            size += len(encoded.ids)
            if len(encoded.ids):
                yield encoded
        check_sentences(corpus, size, stray_markers)

    def encode_block(self, corpus: Corpus, keep_blank_lines: bool, block: str) -> Encoded:
        """Encode one of the corpus's `text_blocks`. It may hold no sentence."""
        table = self.vocabulary.table
        tokens = plain = table.scan(tokenize_block(block, corpus, self.rules), keep_blank=keep_blank_lines)
        unfinished = 0  # a block of prose may end inside a line, whose end the next block counts
        if not self.rules.is_plain:
            unfinished = bool(split_on_spaces(block.rpartition("\n")[2]))
            words_of_block = self._words_of_ids(block) if corpus.of_ids else block
            lines_of_words = encode_utf8(PLAIN.tokenize(words_of_block + "\n" * unfinished))
            plain = table.scan(lines_of_words, keep_blank=keep_blank_lines)
        lines = int(np.count_nonzero(plain.ids == BOS))
        words = len(plain.ids) - 2 * lines
        text_bytes = plain.word_bytes + max(words, lines)
        return Encoded(tokens.ids, words + lines - unfinished, text_bytes, tokens.stray_markers, tokens.unknown)

    def _words_of_ids(self, block: str) -> str:
        lines = self.rules.spell_ids(block).split("\n")
        return "\n".join(self.rules.tokenizer.detokenize(split_on_spaces(line)) for line in lines)

    def encode_all(self, corpus: Corpus, keep_blank_lines: bool = False) -> Ids:
        return np.concatenate([encoded.ids for encoded in self.encode(corpus, keep_blank_lines)])

    def token_lines(self, corpus: Corpus) -> Iterator[str]:
        """Each sentence as its tokens, with spaces between them."""
        for block in text_blocks(corpus, self.rules):
            yield from tokenize_block(block, corpus, self.rules).decode().split("\n")[:-1]

    def sentences(self, corpus: Corpus) -> Iterator[tuple[str, list[str]]]:
        """Each sentence as it was written, with single spaces, and its tokens. Blank lines are included."""
        tokenizer, split = self.rules.tokenizer, SPLITS[self.rules.split]
        join = tokenizer.detokenize if corpus.tokenized or split.finds_words else " ".join
        for block in text_blocks(corpus, self.rules):
            tokenized = tokenize_block(block, corpus, self.rules).decode()
            written = tokenized if corpus.tokenized else split.lines(strip_markers(block))
            for line, tokens in zip(written.split("\n")[:-1], tokenized.split("\n"), strict=False):
                yield join(split_on_spaces(line)), split_on_spaces(tokens)

    def tokenize_line(self, line: Sentence) -> str:
        """A sentence as a line of tokens, or as several if the tokenizer finds several sentences in it."""
        if isinstance(line, str):
            return self.rules.tokenize_line(line)
        return _pretokenized(*join_tokens(line), self.rules) + "\n"

    def tokenize_context(self, context: Sentence) -> list[str]:
        """The tokens of the sentence that is under way at the end of a text, or a caller's own tokens."""
        if isinstance(context, str):
            return self.rules.tokenize_context(context)
        return split_on_spaces(self.tokenize_line(context))

    def id_of(self, token: str | int) -> int:
        """The id of a token that the caller supplies; that of `<unk>` if it is OOV."""
        if type(token) is str and token and not (SPACES.search(token) or self.rules.normalize):
            return self.vocabulary.ids_of([token])[0]  # the usual case, in a third of the time
        text, of_ids = join_tokens(cast(Tokens, [token]))
        if of_ids:
            text = self.rules.tokenizer.token_of(int(text))
        elif self.rules.normalize and text not in MARKERS:
            text = self.rules.normalize_tokens(text).strip(" ")
        return self.vocabulary.ids_of([text])[0]

    def encode_lines(self, lines: Sequence[Sentence]) -> tuple[Ids, Ints]:
        """The ids of all lines, blank ones too, and where each line starts among them."""
        return self.encode_sentences(lines)[:2]

    def encode_sentences(self, lines: Sequence[Sentence]) -> EncodedTexts:
        """`encode_lines`, with the spellings of the OOV words."""
        return self._scan_lines(lines, self.vocabulary.table, grow=False)

    @classmethod
    def learn(cls, rules: TextRules, lines: Sequence[Sentence]) -> tuple[Self, Ids, Ints]:
        """The lexicon of all the words of these lines, and what its `encode_lines` gives for them."""
        table = WordTable(capacity=1 << 15)
        ids, starts, _ = cls(rules, Vocabulary.of([]))._scan_lines(lines, table, grow=True)
        return cls(rules, Vocabulary(table.spellings)), ids, starts

    def encode_words(self, texts: Sequence[Sentence]) -> tuple[Ids, Ints]:
        """The ids of texts without the markers of sentences, and the place where each starts and the last ends.

        An OOV word gets an id past the vocabulary's last, so only a written `<unk>` has the id of `<unk>`.
        """
        size = sum(map(length_hint, texts))  # unlike `len`, it leaves what is no sentence for the scan to refuse
        table = WordTable(capacity=min(size, 1 << 15))
        if set(map(type, texts)) == {str} and "\n" in "".join(cast(Sequence[str], texts)):
            local_ids, starts, _ = _scan_documents(self.rules, cast(Sequence[str], texts), table, grow=True)
        else:
            local_ids, starts, _ = self._scan_lines(texts, table, grow=True)
        is_word = (local_ids != BOS) & (local_ids != EOS)
        ids = self.vocabulary.table.word_ids(table.spellings)
        is_oov = ids == UNK
        is_oov[[UNK, *table.word_ids(CAPITAL_UNK)]] = False
        ids[is_oov] = len(self.vocabulary)
        return ids[local_ids[is_word]], np.append(0, np.add.reduceat(is_word, starts, dtype=np.int64).cumsum())

    def encode_texts(self, tokenized: Sequence[str]) -> EncodedTexts:
        """`encode_lines` for texts that are each one or more lines of tokens."""
        return _scan_texts(tokenized, self.vocabulary.table, grow=False)

    def encode_documents(self, texts: Sequence[str]) -> EncodedTexts:
        """The ids of texts that are each read as a file would be, and where each starts among them.

        Blank lines are skipped, but a text with nothing else is one empty sentence.
        """
        return _scan_documents(self.rules, texts, self.vocabulary.table, grow=False)

    def encode_tokenized(self, tokenized: str, firsts: Ints) -> EncodedTexts:
        """`encode_documents`, from what `TextRules.tokenize_documents` gave."""
        return _scan_tokenized(tokenized, firsts, self.vocabulary.table, grow=False)

    def _scan_lines(self, lines: Sequence[Sentence], table: WordTable, grow: bool) -> EncodedTexts:
        if set(map(type, lines)) != {str}:
            return _scan_texts([self.tokenize_line(line) for line in lines], table, grow)
        texts = cast(Sequence[str], lines)
        if self.rules.keeps_lines:
            block = "\n".join(texts) + "\n"
            if "\r" not in block and block.count("\n") == len(lines):  # the usual case, and the quickest
                return _scan_sentences(self.rules.tokenize(block), table, grow)
        return _scan_documents(self.rules, list(map(as_one_line, texts)), table, grow)


def _scan_sentences(tokenized: str, table: WordTable, grow: bool) -> EncodedTexts:
    """Each line of tokens is a text."""
    scanned = table.scan(encode_utf8(tokenized), grow=grow, keep_blank=True)
    return EncodedTexts(scanned.ids, np.flatnonzero(scanned.ids == BOS), scanned.unknown)


def _scan_texts(tokenized: Sequence[str], table: WordTable, grow: bool) -> EncodedTexts:
    ids, starts, unknown = _scan_sentences("".join(tokenized), table, grow)
    if len(starts) > len(tokenized):
        starts = starts[np.cumsum([0, *(text.count("\n") for text in tokenized[:-1])])]
    return EncodedTexts(ids, starts, unknown)


def _scan_documents(rules: TextRules, texts: Sequence[str], table: WordTable, grow: bool) -> EncodedTexts:
    return _scan_tokenized(*rules.tokenize_documents(texts), table, grow)


def _scan_tokenized(tokenized: str, firsts: Ints, table: WordTable, grow: bool) -> EncodedTexts:
    ids, starts, unknown = _scan_sentences(tokenized, table, grow)
    lengths = np.diff(starts, append=len(ids))
    kept = lengths > 2
    if kept.all():
        return EncodedTexts(ids, starts[firsts], unknown)
    kept[firsts] |= ~np.logical_or.reduceat(kept, firsts)
    kept_lengths = lengths * kept
    return EncodedTexts(ids[np.repeat(kept, lengths)], (np.cumsum(kept_lengths) - kept_lengths)[firsts], unknown)


def text_blocks(corpus: Corpus, rules: TextRules) -> Iterator[str]:
    """The corpus in blocks that can each be tokenized on their own."""
    for document in (corpus.by_lines() if rules.keeps_lines else corpus).documents():
        yield from document if corpus.tokenized else rules.regroup(document)


def tokenize_block(block: str, corpus: Corpus, rules: TextRules) -> bytes:
    return encode_utf8(_pretokenized(block, corpus.of_ids, rules) if corpus.tokenized else rules.tokenize(block))


def _pretokenized(lines: str, of_ids: bool, rules: TextRules) -> str:
    """Lines of tokens that the caller supplies, normalised as the model's are."""
    return rules.spell_ids(lines) if of_ids else rules.normalize_tokens(strip_markers(lines))


def check_sentences(corpus: Corpus, size: int, stray_markers: int) -> None:
    """Refuse a corpus of `size` 0, and warn of markers inside its lines."""
    if size == 0:
        raise ForewordError(f"{corpus.name} holds no sentences: it is empty, or all its lines are blank")
    if stray_markers:
        warn(
            f"{corpus.name} has <s> or </s> inside a line {stray_markers:,} times, and each was read as <unk>; "
            "put one sentence on each line"
        )
