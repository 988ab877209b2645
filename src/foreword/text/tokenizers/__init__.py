"""The table of tokenizers. A new one is a file here, and a row."""

from foreword.errors import ForewordError
from foreword.text.tokenizers.base import Tokenizer
from foreword.text.tokenizers.characters import CharacterTokenizer
from foreword.text.tokenizers.subwords import SubwordTokenizer
from foreword.text.tokenizers.whitespace import WhitespaceTokenizer
from foreword.text.tokenizers.words import WordTokenizer

__all__ = ["TOKENIZERS", "CharacterTokenizer", "Tokenizer", "WhitespaceTokenizer", "WordTokenizer", "choose_tokenizer"]

TOKENIZERS: dict[str, type[Tokenizer]] = {
    row.name: row for row in (WhitespaceTokenizer, WordTokenizer, CharacterTokenizer, SubwordTokenizer)
}


def choose_tokenizer(value: str) -> Tokenizer:
    """The tokenizer that `--tokenizer value` asks for."""
    for row in TOKENIZERS.values():
        if tokenizer := row.from_option(value):
            return tokenizer
    *forms, last = (row.option_form() for row in TOKENIZERS.values())
    raise ForewordError(f"--tokenizer is {value!r}; it must be {', '.join(forms)} or {last}")
