"""Find sentences of a text again by their places, so that the text need not be held."""

from collections.abc import Iterator
from itertools import islice

from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon, text_blocks
from foreword.text.splits import SPLITS
from foreword.text.tokens import split_on_spaces, strip_markers

_MAX_CHARACTERS = 400


def quote(corpus: Corpus, lexicon: Lexicon, keep_blank_lines: bool, places: set[int]) -> dict[int, str]:
    """The sentences at `places`, as `Lexicon.encode` counts them and as they were written. Long ones are cut short."""
    sentences = _sentences(corpus, lexicon, keep_blank_lines)
    found = islice(((place, line) for place, line in enumerate(sentences) if place in places), len(places))
    split = SPLITS[lexicon.rules.split]
    join = lexicon.rules.tokenizer.detokenize if split.finds_words else " ".join
    return {place: _shortened(join(split_on_spaces(line))) for place, line in found}


def _sentences(corpus: Corpus, lexicon: Lexicon, keep_blank_lines: bool) -> Iterator[str]:
    rules = lexicon.rules
    for block in text_blocks(corpus, rules):
        written = SPLITS[rules.split].lines(strip_markers(block))
        tokenized = rules.tokenizer.split(rules.normalize(written))
        for line, tokens in zip(written.split("\n")[:-1], tokenized.split("\n"), strict=False):
            if keep_blank_lines or split_on_spaces(tokens):
                yield line


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "…"
