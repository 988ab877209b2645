"""Tokenizers. Each rewrites text as a sentence a line, with ASCII spaces between the tokens."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from foreword.text.tokens import SPACE_MARK, SPACES, split_on_spaces, strip_markers

_SOME_LINES = re.compile(r"(?s:.){1,500000}(?:(?<=\n)|.*\n)")
_UNSPACED = r"[\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f]"  # Chinese characters, kana and their punctuation


@dataclass(frozen=True)
class Tokenizer:
    """Split on ASCII white space, and change nothing else."""

    name: ClassVar[str] = "whitespace"
    keeps_lines: ClassVar[bool] = True  # whether each line is one sentence
    splits_words: ClassVar[bool] = False  # whether a word is several tokens, of which the first starts with the mark
    lowercase: bool = False

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        """Cut a document's blocks of lines so that each can be tokenized on its own."""
        return blocks

    def tokenize(self, block: str) -> str:
        return self._split(strip_markers(block))

    def tokenize_line(self, line: str) -> str:
        """One line on its own: at least one sentence, though it may be empty."""
        return self.tokenize(line.replace("\n", " ").replace("\r", " ") + "\n") or "\n"

    def tokenize_context(self, text: str) -> list[str]:
        """The tokens of the sentence that is under way at the end of `text`."""
        return split_on_spaces(self.tokenize_line(text)[:-1].rpartition("\n")[2])

    def detokenize(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens)

    def fold(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def word_start(self, prefix: str) -> str:
        """How the first token of a word that starts with `prefix` starts."""
        return self.fold(prefix)

    @property
    def signature(self) -> str:
        return self.name + "+lowercase" * self.lowercase

    def _split(self, block: str) -> str:
        return self.fold(block)


class WordTokenizer(Tokenizer):
    """For raw prose: NFC, punctuation split off, wrapped lines joined, sentences split."""

    name = "words"
    keeps_lines = False

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        from foreword.text import prose

        return prose.whole_sentences(blocks)

    def detokenize(self, tokens: Sequence[str]) -> str:
        return re.sub(rf" (?=[,.;:!?)\]”])|(?<=[(\[“„¿¡]) |(?<={_UNSPACED}) (?={_UNSPACED})", "", " ".join(tokens))

    def word_start(self, prefix: str) -> str:
        return self.fold(unicodedata.normalize("NFC", prefix))

    def _split(self, block: str) -> str:
        from foreword.text import prose

        return self.fold("".join(sentence + "\n" for sentence in prose.tokenize(block)))  # capitals start sentences


class CharacterTokenizer(Tokenizer):
    """Each character is a token, and so is each run of white space inside a line."""

    name = "chars"
    splits_words = True

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        """Smaller ones, since they have as many tokens as bytes."""
        return (found[0] for block in blocks for found in _SOME_LINES.finditer(block))

    def tokenize_context(self, text: str) -> list[str]:
        tokens = super().tokenize_context(text)
        return [*tokens, SPACE_MARK] if tokens and SPACES.match(text[-1]) else tokens

    def detokenize(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace(SPACE_MARK, " ")

    def _split(self, block: str) -> str:
        lines = (" ".join(SPACE_MARK.join(split_on_spaces(line))) for line in self.fold(block).split("\n"))
        return "\n".join(lines).replace("< u n k >", "<unk>")


TOKENIZERS = {kind.name: kind for kind in (Tokenizer, WordTokenizer, CharacterTokenizer)}
