"""What a tokenizer supplies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from foreword.runtime.arrays import Array


@dataclass(frozen=True)
class Tokenizer:
    name: ClassVar[str]  # in a model's file
    keeps_lines: ClassVar[bool] = True  # whether each line is one sentence
    splits_words: ClassVar[bool] = False  # whether a word is several tokens, of which the first starts with the mark
    space_is_token: ClassVar[bool] = False

    @classmethod
    def from_option(cls, value: str) -> Self | None:
        """The tokenizer that `--tokenizer value` asks for, if it is of this class."""
        return cls() if value.lower() == cls.name else None

    @classmethod
    def option_form(cls) -> str:
        """How to ask for it, for a message."""
        return cls.name

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls()

    def arrays(self) -> dict[str, Array]:
        """What a model's file must hold of it, beside its name."""
        return {}

    @property
    def fingerprint(self) -> str:
        """What tells it from others of its name in a signature."""
        return ""

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        """Cut a document's blocks of lines so that each can be split on its own."""
        return blocks

    def split(self, block: str) -> str:
        """Rewrite whole lines as a sentence a line, with ASCII white space between the tokens."""
        raise NotImplementedError

    def detokenize(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens)

    def word_start(self, prefix: str) -> str:
        """How the first token starts, of a word that starts with `prefix`."""
        return prefix
