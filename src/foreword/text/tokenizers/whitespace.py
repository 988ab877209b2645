"""The tokenizer for text that is tokenized already."""

from foreword.text.tokenizers.base import Tokenizer


class WhitespaceTokenizer(Tokenizer):
    name = "whitespace"

    def split(self, block: str) -> str:
        return block
