"""Tell a model's tokens from plain text. The old tools are given either, and the text rules must apply only once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from foreword.runtime.arrays import Mask
from foreword.text.lexicon import Lexicon
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import BOS, MARKERS, UNK, Scanned

_SENTENCE_MARKER = re.compile(r"(?<!\S)(</?s>)(?!\S)")  # to KenLM these are words, which the rules would drop or split


class TokenDetector:
    """A line of words is tokenized if the rules would change none of those that the model lacks.

    Pieces such as `in` and `the` are words too. So a line of pieces is tokenized if it has one that no text has, such
    as `▁the` or `##ing`, and plain if it is not how the tokenizer splits the text that it spells. Any other is read as
    the last line that was clear. For the first lines of a call, `after_plain` says how that was, if there was one.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._rules = lexicon.rules
        self._tokenizer = lexicon.rules.tokenizer
        self._vocabulary = lexicon.vocabulary

    def in_order(self, blocks: Iterable[str]) -> Iterator[tuple[str, bool | None]]:
        """Each block of a text with its `after_plain`, so that no result depends on where blocks end."""
        after_plain = None
        for block in blocks:
            yield block, after_plain
            if self._tokenizer.splits_words:
                from_last = (self._is_plain(split_on_spaces(line)) for line in reversed(block.split("\n")))
                after_plain = next((is_plain for is_plain in from_last if is_plain is not None), after_plain)

    def sentences(self, lines: Sequence[str], after_plain: bool | None = None) -> list[list[list[str]]]:
        """For each line, the tokens of each of its sentences. There is at least one, which may be empty."""
        words = list(map(split_on_spaces, lines))
        is_plain = self._are_plain(words, after_plain)
        tokenized = iter(self._tokenize(list(compress(lines, is_plain))))
        return [next(tokenized) if plain else [own] for own, plain in zip(words, is_plain, strict=True)]

    def is_tokenized(self, block: str, scanned: Scanned, after_plain: bool | None) -> bool:
        """Whether all the lines of a block are. `scanned` is the block, with its blank lines."""
        if self._rules.is_plain:
            return True
        if not self._tokenizer.splits_words:
            return not self._changed_by_rules(set(split_on_spaces(scanned.unknown.decode())))
        has_marks = np.logical_or.reduceat(self._marked[scanned.ids], np.flatnonzero(scanned.ids == BOS))
        has_marks[has_marks.argmax()] = False  # the first such line is kept, as it decides for those after it
        return not any(
            self._are_plain(list(map(split_on_spaces, compress(block.split("\n"), ~has_marks))), after_plain)
        )

    def is_marked_piece(self, token: str) -> bool:
        """Whether it is a piece with a mark that says where a word starts, ends or goes on."""
        return self._tokenizer.splits_words and bool(self._marked[self._vocabulary.ids.get(token, UNK)])

    @cached_property
    def _marked(self) -> Mask:
        def has_mark(piece: str) -> bool:
            text = self._tokenizer.spelling(piece).strip(b" ").decode(errors="replace")
            return len(text) < len(piece) and (not text or text.isalnum())

        return np.array(list(map(has_mark, self._vocabulary)))

    def _are_plain(self, lines: list[list[str]], after_plain: bool | None) -> list[bool]:
        """For the words of each line, whether they are plain text."""
        if self._rules.is_plain:
            return [False] * len(lines)
        if not self._tokenizer.splits_words:
            changed = self._changed_by_rules({word for word in set().union(*lines) if word not in self._vocabulary})
            return [not changed.isdisjoint(words) for words in lines]
        are_plain = []
        for words in lines:
            if (is_plain := self._is_plain(words)) is not None:
                after_plain = is_plain
            are_plain.append(self._seem_words(words) if after_plain is None else after_plain)
        return are_plain

    def _is_plain(self, words: list[str]) -> bool | None:
        """For a model of pieces. None if the line may be either."""
        if any(map(self.is_marked_piece, words)):
            return False
        pieces = [word for word in words if word not in MARKERS]
        is_own_split = split_on_spaces(self._rules.tokenize_line(self._tokenizer.detokenize(pieces))) == pieces
        return None if is_own_split else True

    def _seem_words(self, words: list[str]) -> bool:
        """Whether each is one token as a word, and two are letters side by side: `Thank you`, and not `Yes .`"""
        has_pair = any(f"{first}{second}".isalpha() for first, second in pairwise(words))
        return has_pair and len(split_on_spaces(self._rules.tokenize_line(" ".join(words)))) == len(words)

    def _changed_by_rules(self, words: set[str]) -> set[str]:
        listed = list(words)
        return {word for word, tokens in zip(listed, self._tokenize(listed), strict=True) if tokens != [[word]]}

    def _tokenize(self, lines: list[str]) -> list[list[list[str]]]:
        if len(lines) < 2 or any("s>" in line for line in lines):
            return list(map(self._tokenize_between_markers, lines))
        tokenized, firsts = self._rules.tokenize_documents(lines)
        sentences = list(map(split_on_spaces, tokenized.split("\n")))
        return [list(filter(None, sentences[begin:end])) or [[]] for begin, end in pairwise([*firsts.tolist(), None])]

    def _tokenize_between_markers(self, line: str) -> list[list[str]]:
        parts = _SENTENCE_MARKER.split(line)
        lines = (part if part in MARKERS else self._rules.tokenize_line(part)[:-1] for part in parts)
        return list(map(split_on_spaces, " ".join(lines).split("\n")))
