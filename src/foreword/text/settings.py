"""The options of reading text, of tokenizing it, and of the vocabulary."""

import codecs
from collections.abc import Sequence
from typing import ClassVar

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class

_SPLIT_CHOICES = ("lines", "sentences")  # the rows of `splits.SPLITS` that a new model may have


@settings_class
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


@settings_class
class SourceSettings(InputSettings):
    field: str | None = option(
        None,
        "The field or column that holds the text, such as meta.body (default: text); '' for whole lines.",
        metavar="NAME",
    )
    skip_bad: bool = option(False, "Leave out records that cannot be read, and count them.")


@settings_class
class ReadSettings(SourceSettings):
    keep_blank_lines: bool = option(False, "Count each blank line as an empty sentence, as KenLM does.")


@settings_class
class TempSettings(Settings):
    temp: str | None = option(None, "Where temporary files go (default: beside the output).", metavar="FOLDER")


@settings_class
class TokenizerSettings(Settings):
    rules_are_stored: ClassVar[bool] = True  # if not, the text alone never selects a tokenizer but `whitespace`

    tokenizer: str | None = option(
        None,
        "whitespace, words, chars, bpe:N, hf:NAME, a tokenizer.json or a SentencePiece FILE.model (default: words for "
        "raw prose, else whitespace).",
        metavar="NAME",
    )
    split: str | None = option(
        None,
        "Take each line for a sentence, or find the sentences (the default for wrapped prose and --tokenizer words).",
        choices=_SPLIT_CHOICES,
    )
    normalize: Sequence[str] = option(
        (),
        "Rewrite the text, in this order: nfkc, lower, upper, quotes, accents, numbers[:LANG], punctuation, ccnet.",
        metavar="STEP,...",
    )
    alphabet: str | None = option(
        None,
        "Fit the text to a recogniser's labels: a file, folder or hf:NAME (docs/speech.md#labels).",
        metavar="LABELS",
    )
    lowercase: bool = option(False, "Lower-case all text, in training and whenever the model is used.")


@settings_class
class VocabularySettings(TokenizerSettings):
    keeps_capital_unk: ClassVar[bool] = False  # whether `<UNK>` is a word of its own, which ARPA cannot hold

    vocab: str | None = option(None, "Use the words of this list, one a line, or of this model.", metavar="FILE")
    max_vocab: int | None = option(None, "Keep only this many of the most frequent words.", at_least=1)
    min_count: int | None = option(None, "Keep only words seen at least this often.", at_least=1)


@settings_class
class ExportedVocabulary(VocabularySettings):
    """For an output that cannot store text rules, such as ARPA, whose readers split their text on white space."""

    rules_are_stored: ClassVar[bool] = False


@settings_class
class CompatVocabulary(VocabularySettings):
    """Every word of the text, as lmplz and ngram-count take them."""

    keeps_capital_unk: ClassVar[bool] = True
