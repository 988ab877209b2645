"""A model's preprocessing: text is split into sentences, normalised, and then tokenized."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import xxhash

from foreword.records.blocks import with_plain_line_ends
from foreword.runtime.arrays import Ints
from foreword.text.normalize import Normalizer, OnAmbiguous
from foreword.text.normalize.base import ANY_CHARACTER, LOWER, LOWER_IN_VERSION_1
from foreword.text.splits import SPLITS
from foreword.text.tokenizers.base import Tokenizer, tokens_after_word
from foreword.text.tokenizers.whitespace import WhitespaceTokenizer
from foreword.text.tokens import SPACE_MARK, SPACES, as_one_line, split_on_spaces, strip_markers

_THROUGH_LAST_EMPTY_LINE = re.compile(r".*\n[^\S\n]*\n", re.DOTALL)


@dataclass(frozen=True)
class TextRules:
    tokenizer: Tokenizer = field(default_factory=WhitespaceTokenizer)
    normalize: Normalizer = field(default_factory=Normalizer)
    split: str = ""  # a row of `SPLITS`; by default, the tokenizer's own
    recorded: bool = field(default=True, compare=False)  # False for another tool's file, whose true rules are unknown
    knows_capital_unk: bool = field(default=True, compare=False)  # False for a model of an earlier release

    def __post_init__(self) -> None:
        object.__setattr__(self, "split", self.split or self.tokenizer.default_split)

    @property
    def lowercase(self) -> bool:
        return not {LOWER, LOWER_IN_VERSION_1}.isdisjoint(self.normalize.steps)

    @property
    def keeps_lines(self) -> bool:
        """Whether each line is one sentence."""
        return self.split == "lines"

    @property
    def is_plain(self) -> bool:
        """Whether the tokens are just the text's words, as white space divides them."""
        return self.tokenizer.pretokenized and not self.normalize and self.keeps_lines

    @property
    def folds_capital_unk(self) -> bool:
        """Whether `<UNK>` becomes `<unk>` before a rule can take it apart. Plain rules leave it to the vocabulary."""
        return self.knows_capital_unk and not (self.is_plain or self.tokenizer.has_subwords)

    def _normalized(self, text: str) -> str:
        return self.normalize(text.replace("<UNK>", "<unk>") if self.folds_capital_unk else text)

    @property
    def signature(self) -> str:
        parts = [self.tokenizer.label, *("lowercase" if step == LOWER else step for step in self.normalize.steps)]
        if self.normalize.alphabet:
            parts.append(f"alphabet-{xxhash.xxh3_64_hexdigest(self.normalize.alphabet.encode())[:8]}")
        if self.normalize.numbers_version > 1:
            parts.append(f"numbers.v{self.normalize.numbers_version}")
        if self.split != self.tokenizer.default_split:
            parts.append(self.split)
        return "+".join(parts) + self.tokenizer.fingerprint

    def info(self) -> dict[str, Any]:
        """What `foreword info` says of the rules. The split, the steps and the alphabet show only if chosen."""
        steps = list(self.normalize.steps)
        chosen = {
            "split": self.split if self.split != self.tokenizer.default_split else None,
            "normalize": steps if steps not in ([LOWER], [LOWER_IN_VERSION_1]) else None,
            "alphabet": self.normalize.alphabet.replace(ANY_CHARACTER, ""),
            "byte_fallback": ANY_CHARACTER in self.normalize.alphabet,
        }
        usual = {"tokenizer": self.tokenizer.name, "lowercase": self.lowercase}
        return usual | {name: value for name, value in chosen.items() if value}

    def same_options_as(self, other: "TextRules") -> bool:
        """Whether the same options gave both, though perhaps in releases whose rules differ in detail."""
        return self._unversioned_signature == other._unversioned_signature

    @property
    def _unversioned_signature(self) -> str:
        signature = replace(self, normalize=replace(self.normalize, numbers_version=1)).signature
        return signature.replace(self.tokenizer.label, self.tokenizer.name)

    def for_training(self, on_ambiguous: OnAmbiguous = "drop") -> "TextRules":
        """The rules for one reading of a training text. The model must get these ones, which never drop a line."""
        return replace(self, normalize=self.normalize.for_training(on_ambiguous))

    def with_split_of(self, other: "TextRules") -> "TextRules":
        """The `other` rules if only their split differs, since a model can read any sentences; or else these."""
        return other if replace(self, split=other.split) == other else self

    def regroup(self, blocks: Iterable[str]) -> Iterable[str]:
        """Re-cut a document's blocks of lines so that each can be tokenized independently."""
        return self.tokenizer.regroup(blocks) if self.keeps_lines else SPLITS[self.split].regroup(blocks)

    def tokenize(self, block: str) -> str:
        """Rewrite whole lines as a sentence a line, with ASCII white space between the tokens."""
        return self.tokenizer.split(self._normalized(SPLITS[self.split].lines(strip_markers(block))))

    def tokenize_documents(self, texts: Sequence[str]) -> tuple[str, Ints]:
        """`tokenize` for texts that are each read as a file would be, and the line on which each starts.

        Each gets at least one line, which may be empty.
        """
        plain = [strip_markers(with_plain_line_ends(text)) for text in texts]
        lines, firsts = SPLITS[self.split].lines_of_each(plain)
        return self.tokenizer.split(self._normalized(lines)), firsts

    def tokenize_line(self, line: str) -> str:
        """`tokenize` for one line without its end. Gives at least one sentence, which may be empty."""
        sentences = self.tokenize(as_one_line(line) + "\n")
        if not self.keeps_lines:  # a normaliser may have emptied one
            sentences = "".join(f"{sentence}\n" for sentence in sentences.split("\n") if split_on_spaces(sentence))
        return sentences or "\n"

    def tokenize_context(self, text: str) -> list[str]:
        """The tokens of the unfinished sentence at the end of `text`."""
        if text.isascii() and text.isprintable() and "<" not in text and self.is_plain:  # no rule can change it
            return text.split()
        tokens = split_on_spaces(self.tokenize_line(text)[:-1].rpartition("\n")[2])
        if tokens and self.tokenizer.space_is_token and SPACES.match(text[-1]):
            tokens.append(SPACE_MARK)
        return tokens

    def last_paragraph_start(self, text: str) -> int:
        """Where the last line starts; or, if wrapped lines are joined, what follows the last empty line."""
        if self.keeps_lines:
            return max(text.rfind("\n"), text.rfind("\r")) + 1
        return found.end() if (found := _THROUGH_LAST_EMPTY_LINE.match(text)) else 0

    def sentences_of(self, text: str) -> list[list[str]]:
        """The tokens of each sentence of a text that is read as a file would be. Blank lines are skipped."""
        lines = self.tokenize(with_plain_line_ends(text) + "\n").split("\n")
        return list(filter(None, map(split_on_spaces, lines)))

    def tokenize_word(self, word: str, *, first: bool) -> list[str]:
        """The tokens of one word. Unless it is the `first` of its sentence, any pieces include the space before it."""
        if first or not self.tokenizer.splits_words:
            return split_on_spaces(self.tokenize_line(word))
        return tokens_after_word(self.tokenizer.tokens, self.normalize(word))

    def normalize_tokens(self, tokens: str) -> str:
        """Normalise a caller's own tokens, which are not split again. Pieces of words change only their case."""
        if not self.tokenizer.splits_words:
            return self._normalized(tokens)
        return self.normalize.case_only(tokens) if self.tokenizer.tokens_are_text else tokens

    def spell_ids(self, numbers: str) -> str:
        """Lines of integer ids as lines of the tokenizer's tokens."""
        lines = (map(int, split_on_spaces(line)) for line in numbers.split("\n"))
        return strip_markers("\n".join(" ".join(map(self.tokenizer.token_of, line)) for line in lines))

    def word_start(self, prefix: str) -> str:
        """The start of a word's first token, if the user has typed `prefix` of the word."""
        if prefix.endswith(("'", "’", "-")):  # with no letter after it, the mark might be dropped
            return self.tokenizer.word_start(self.normalize(prefix + "a")[:-1])
        return self.tokenizer.word_start(self.normalize(prefix))


PLAIN = TextRules()
UNRECORDED = TextRules(recorded=False)
