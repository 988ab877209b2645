"""Find sentences of a text again by their places, so that the text need not be held."""

import string
from itertools import islice

from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.tokens import split_on_spaces

_MAX_CHARACTERS = 400


def quote(corpus: Corpus, lexicon: Lexicon, keep_blank_lines: bool, places: set[int]) -> dict[int, str]:
    """The sentences at `places`, as `Lexicon.encode` counts them. Long ones are cut short."""
    sentences = (line for line in lexicon.token_lines(corpus) if keep_blank_lines or line.strip(string.whitespace))
    found = islice(((place, line) for place, line in enumerate(sentences) if place in places), len(places))
    return {place: _shortened(lexicon.rules.tokenizer.detokenize(split_on_spaces(line))) for place, line in found}


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "…"
