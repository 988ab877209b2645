"""How text is read, and which of its words a model gets."""

import codecs
from dataclasses import dataclass

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option


@dataclass(frozen=True, kw_only=True)
class InputSettings(Settings):
    encoding: str = option("utf-8", "The encoding of the text files.", metavar="NAME")
    threads: int | None = option(None, "Threads to use (default: all cores).", at_least=1, at_most=1024)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise ForewordError(
                f"--encoding is {self.encoding!r}; it must be a text encoding, such as utf-8, cp1252 or utf-16"
            ) from None


@dataclass(frozen=True, kw_only=True)
class ReadSettings(InputSettings):
    keep_blank_lines: bool = option(False, "Count each blank line as an empty sentence, as KenLM does.")


@dataclass(frozen=True, kw_only=True)
class TempSettings(Settings):
    temp: str | None = option(None, "Where temporary files go (default: beside the output).", metavar="FOLDER")


@dataclass(frozen=True, kw_only=True)
class TokenizerSettings(Settings):
    tokenizer: str = option(
        "whitespace",
        "whitespace (tokenized text), words (raw prose), chars or a SentencePiece FILE.model.",
        metavar="NAME",
    )
    lowercase: bool = option(False, "Lower-case all text, in training and whenever the model is used.")


@dataclass(frozen=True, kw_only=True)
class VocabularySettings(TokenizerSettings):
    vocab: str | None = option(None, "Use this word list, a word a line, as the vocabulary.", metavar="FILE")
    max_vocab: int | None = option(None, "Keep only this many of the commonest words.", at_least=1)
    min_count: int | None = option(None, "Keep only words seen at least this often.", at_least=1)
