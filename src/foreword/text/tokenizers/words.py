"""The tokenizer for raw prose. Its rules are in `prose`, which takes long to import."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from foreword.text.tokenizers.base import Tokenizer

_UNSPACED = r"[\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f]"  # Chinese characters, kana and their punctuation


class WordTokenizer(Tokenizer):
    """NFC, punctuation split off, wrapped lines joined, sentences split."""

    name = "words"
    keeps_lines = False

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        from foreword.text.tokenizers import prose

        return prose.whole_sentences(blocks)

    def split(self, block: str) -> str:
        from foreword.text.tokenizers import prose

        return "".join(sentence + "\n" for sentence in prose.tokenize(block))

    def detokenize(self, tokens: Sequence[str]) -> str:
        return re.sub(rf" (?=[,.;:!?)\]”])|(?<=[(\[“„¿¡]) |(?<={_UNSPACED}) (?={_UNSPACED})", "", " ".join(tokens))

    def word_start(self, prefix: str) -> str:
        return unicodedata.normalize("NFC", prefix)
