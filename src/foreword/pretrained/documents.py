"""Score running text with a pretrained model, for `--context document`.

The network reads each file or record as it is written: its lines with a newline between them, and then the end token.
So `</s>` stands for a newline, except at the end of a document.

The joined lines are tokenized again, since a tokenizer may treat them differently there. Llama 3 has one token for a
stop and a newline, and Llama 2 puts a space before a text, but not before its second line.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from foreword.pretrained.network import CausalLM
from foreword.pretrained.scoring import score_windows
from foreword.pretrained.tokens import TokenMap
from foreword.pretrained.windows import Context, extended, windows
from foreword.records.batch import Faults
from foreword.runtime.arrays import Floats, Ids
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.settings import ReadSettings
from foreword.text.wordtable import BOS

_EARLIER_LINE = "a\n"  # stands for the part of a document that an earlier block held


class DocumentScorer:
    """A `BlockScorer`. Unless it has had a `preview` of the text, it takes each block for one document."""

    def __init__(self, network: CausalLM, tokens: TokenMap, lexicon: Lexicon, keep_blank_lines: bool) -> None:
        self._network = network
        self._tokens = tokens
        self._lexicon = lexicon
        self._keep_blank_lines = keep_blank_lines
        self._context: Context = ()
        self._sizes: Iterator[int] = iter(())  # the lines of each document that is still to come
        self._lines_left = 0  # of the document that is under way

    def preview(self, corpus: Corpus) -> None:
        """Count the lines of each file or record, since a block of ids does not show where one ends."""
        corpus = Corpus.of(corpus, ReadSettings(keep_blank_lines=True))  # or else all records are one document
        corpus.skipped = Faults()  # they are reported when the text is scored

        def lines_in(block: str) -> int:
            return int(np.count_nonzero(self._lexicon.encode_block(corpus, self._keep_blank_lines, block).ids == BOS))

        documents = corpus.documents() if corpus.tokenized else map(self._lexicon.rules.regroup, corpus.documents())
        self._sizes = filter(None, [sum(map(lines_in, document)) for document in documents])

    def __call__(self, ids: Ids) -> Floats:
        text, firsts, bounds = self._tokens.to_hf_text(ids)
        stream: list[int] = []
        positions: list[int] = []  # for each token of the stream, the position in `text` that takes its score
        line = 0
        while line < len(bounds) - 1:
            lines_in_block = len(bounds) - 1 - line
            starts_document = not self._lines_left
            self._lines_left = self._lines_left or next(self._sizes, lines_in_block)
            count = min(self._lines_left, lines_in_block)
            self._lines_left -= count
            spans = list(pairwise(bounds[line : line + count + 1]))
            for token, position in self._passage(text, spans, starts=starts_document, ends=not self._lines_left):
                stream.append(token)
                positions.append(position)
            line += count
        scores = np.bincount(positions, self._score(stream), minlength=len(text))
        return np.where(ids == BOS, 0, np.add.reduceat(scores, firsts)).astype(np.float32)

    def _passage(
        self, text: list[int], spans: Sequence[tuple[int, int]], *, starts: bool, ends: bool
    ) -> Iterator[tuple[int, int]]:
        """The running tokens of some lines of one document, each with its position in `text`.

        `spans` are the lines, with their start and end tokens. `starts` and `ends` say if the document does so here.
        """
        start_token, end_token = self._tokens.ends
        if starts and start_token != end_token:
            yield start_token, spans[0][0]
        engine = self._tokens.engine
        separate = [text[begin + 1 : end - 1] for begin, end in spans]
        lines = _spelt_lines(engine, separate)
        if ends:
            lines[-1] = lines[-1].removesuffix("\n")
        joined = _tokenized_together(engine, "" if starts else _EARLIER_LINE, lines)
        if ends:
            joined[-1].append(end_token)
        for (begin, end), tokens in zip(spans, joined, strict=True):
            for token, at in zip(tokens, _aligned(text[begin + 1 : end], tokens), strict=True):
                yield token, begin + 1 + at

    def _score(self, stream: list[int]) -> list[float]:
        """log10 P of each token, which then joins the context."""
        start_token, end_token = self._tokens.ends
        unscored = 0
        if not self._context:
            self._context = (start_token,)
            unscored = int(start_token != end_token)  # the stream starts with that token
        stream = stream[unscored:]
        scores = score_windows(self._network, list(windows(self._context, stream, self._network.window)))[0]
        self._context = extended(self._context, stream, self._network.window)
        return [0.0] * unscored + list(scores)


def running_tokens(tokens: TokenMap, lines: Sequence[list[int]]) -> list[int]:
    """The tokens of lines that follow each other in a document, given each line's own, with any end token."""
    separate = [line[:-1] if line[-1:] == [tokens.ends.end] else line for line in lines]
    return tokens.engine.encode("".join(_spelt_lines(tokens.engine, separate)), add_special_tokens=False).ids


def _spelt_lines(engine: Any, lines: Sequence[list[int]]) -> list[str]:
    return [line.strip(" ") + "\n" for line in engine.decode_batch(lines, skip_special_tokens=False)]


def _tokenized_together(engine: Any, before: str, lines: Sequence[str]) -> list[list[int]]:
    """The tokens of each line, when all are tokenized as one text that follows `before`."""
    text = before + "".join(lines)
    line_starts = list(accumulate(map(len, lines[:-1]), initial=len(before)))
    tokens: list[list[int]] = [[] for _ in lines]
    encoded = engine.encode(text, add_special_tokens=False)
    for token, (begin, end) in zip(encoded.ids, encoded.offsets, strict=True):
        if visible := text[begin:end].lstrip():  # a token may hold the newline before its word, as a space
            begin = end - len(visible)
        if begin >= len(before):
            tokens[bisect_right(line_starts, begin) - 1].append(token)
    return tokens


def _aligned(separate: list[int], joined: list[int]) -> list[int]:
    """For each token of a line in running text, the index of the matching token when the line is tokenized alone."""
    if separate[:-1] == joined[:-1]:
        return list(range(len(joined)))
    indices = []
    for _, begin, end, joined_begin, joined_end in SequenceMatcher(None, separate, joined).get_opcodes():
        last = min(max(begin, end - 1), len(separate) - 1)
        indices += [min(begin + offset, last) for offset in range(joined_end - joined_begin)]
    return indices
