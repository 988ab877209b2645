"""The tokenizer for raw prose. Its rules are in `prose`, which takes long to import."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

from foreword.text.tokenizers.base import Tokenizer


class WordTokenizer(Tokenizer):
    """NFC, with invisible characters dropped and punctuation split off."""

    name = "words"
    version = 2
    default_split = "sentences"

    def split(self, block: str) -> str:
        from foreword.text.prose.word_breaks import split_words

        return split_words(unicodedata.normalize("NFC", block))

    def detokenize(self, tokens: Sequence[str]) -> str:
        return self.continuation([], tokens)

    def continuation(self, before: Sequence[str], tokens: Sequence[str]) -> str:
        from foreword.text.prose.spacing import spaced

        return "".join(spaced([*before, *tokens], len(before))[len(before) :])

    def detokenize_parts(self, parts: Sequence[Sequence[str]]) -> list[str]:
        """The text of each part of a whole document, with any space before it."""
        from foreword.text.prose.spacing import spaced

        pieces = iter(spaced([token for part in parts for token in part]))
        return ["".join(islice(pieces, len(part))) for part in parts]

    def word_start(self, prefix: str) -> str:
        return re.sub("(?<=.)[‘’\u02bc´]", "'", unicodedata.normalize("NFC", prefix))


class Version1WordTokenizer(WordTokenizer):
    """`words` in models of format version 1. Its split finds the words too."""

    version = 1
    default_split = "sentences-1"

    @classmethod
    def option_form(cls) -> None:
        return None

    def split(self, block: str) -> str:
        return block

    def word_start(self, prefix: str) -> str:
        return unicodedata.normalize("NFC", prefix)
