"""The rules by which a model reads text: its normalisers and its tokenizer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from foreword.text.normalize import Normalizer
from foreword.text.tokenizers.base import Tokenizer
from foreword.text.tokenizers.whitespace import WhitespaceTokenizer
from foreword.text.tokens import SPACE_MARK, SPACES, split_on_spaces, strip_markers


@dataclass(frozen=True)
class TextRules:
    tokenizer: Tokenizer = field(default_factory=WhitespaceTokenizer)
    normalize: Normalizer = field(default_factory=Normalizer)
    recorded: bool = field(default=True, compare=False)  # False for another tool's file, whose true rules are unknown

    @classmethod
    def of(cls, tokenizer: Tokenizer, *, lowercase: bool) -> Self:
        return cls(tokenizer, Normalizer(("lowercase",) if lowercase else ()))

    @property
    def lowercase(self) -> bool:
        return "lowercase" in self.normalize.steps

    @property
    def is_plain(self) -> bool:
        """Whether the tokens are just the text's words, as white space divides them."""
        return isinstance(self.tokenizer, WhitespaceTokenizer) and not self.normalize.steps

    @property
    def signature(self) -> str:
        return "+".join([self.tokenizer.name, *self.normalize.steps]) + self.tokenizer.fingerprint

    def tokenize(self, block: str) -> str:
        """Rewrite whole lines as a sentence a line, with ASCII white space between the tokens."""
        return self._normalized(self.tokenizer.split, strip_markers(block))

    def tokenize_line(self, line: str) -> str:
        """`tokenize` for one line without its end. Gives at least one sentence, which may be empty."""
        return self.tokenize(line.replace("\n", " ").replace("\r", " ") + "\n") or "\n"

    def tokenize_context(self, text: str) -> list[str]:
        """The tokens of the sentence that is under way at the end of `text`."""
        tokens = split_on_spaces(self.tokenize_line(text)[:-1].rpartition("\n")[2])
        if tokens and self.tokenizer.space_is_token and SPACES.match(text[-1]):
            tokens.append(SPACE_MARK)
        return tokens

    def word_start(self, prefix: str) -> str:
        """How the first token starts, of a word that the user starts with `prefix`."""
        return self._normalized(self.tokenizer.word_start, prefix)

    def _normalized(self, tokenize: Callable[[str], str], text: str) -> str:
        """Normalise and then tokenize. A tokenizer that finds sentences goes first, since it needs the capitals."""
        return tokenize(self.normalize(text)) if self.tokenizer.keeps_lines else self.normalize(tokenize(text))


PLAIN = TextRules()
UNRECORDED = TextRules(recorded=False)
