"""A recogniser's labels, in the form that pyctcdecode stores and transformers checks."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Self

from foreword.text.labels import INNER_MARK, WORD_DELIMITER, Labels, is_special, read_labels
from foreword.text.tokens import SPACE_MARK

UNK_TOKEN = "⁇"
UNK_BPE_TOKEN = f"{SPACE_MARK}{UNK_TOKEN}{SPACE_MARK}"
BLANK_TOKEN_PTN = re.compile(r"(?i)(?:<pad>|\[pad\])\Z")
UNK_TOKEN_PTN = re.compile(r"(?i)(?:<unk>|\[unk\])\Z")


@dataclass
class Alphabet:
    """A label for each column. The blank is the empty string, and a word starts after a space or with `▁`."""

    labels: list[str]
    is_bpe: bool

    @classmethod
    def build_alphabet(cls, labels: Labels) -> Self:
        """From labels as a recogniser has them. If none is the blank, it is one more column at the end."""
        own = read_labels(labels)
        is_bpe = any(label.startswith((SPACE_MARK, INNER_MARK)) for label in own)
        if is_bpe and not any(label.startswith(SPACE_MARK) for label in own):
            own = list(map(_with_start_mark, own))
        unknown = UNK_BPE_TOKEN if is_bpe else UNK_TOKEN
        own = ["" if BLANK_TOKEN_PTN.match(label) else label for label in own]
        own = [unknown if UNK_TOKEN_PTN.match(label) else label for label in own]
        for sign, meaning in ((WORD_DELIMITER, " "), ("_", "")):
            if not is_bpe and sign in own and meaning not in own:
                own[own.index(sign)] = meaning
        return cls(own if "" in own else [*own, ""], is_bpe)

    def dumps(self) -> str:
        return json.dumps(asdict(self))


def _with_start_mark(label: str) -> str:
    """WordPiece marks the pieces inside a word, and SentencePiece the first."""
    if label.startswith(INNER_MARK):
        return label.removeprefix(INNER_MARK)
    return label if is_special(label) else SPACE_MARK + label
