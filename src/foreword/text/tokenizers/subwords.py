"""Subwords, through a SentencePiece model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

from foreword.errors import ForewordError, require_extra
from foreword.runtime.arrays import Array
from foreword.text.tokenizers.base import Tokenizer
from foreword.text.tokens import SPACE_MARK, split_on_spaces
from foreword.text.vocabulary import encode_utf8

LARGEST_FILE = 1 << 28


@dataclass(frozen=True)
class SubwordTokenizer(Tokenizer):
    name = "sentencepiece"
    splits_words = True
    model: bytes = field(default=b"", repr=False)  # the whole .model file

    @classmethod
    def from_option(cls, value: str) -> Self | None:
        path = Path(value)
        return cls(path.read_bytes()) if path.is_file() and 0 < path.stat().st_size < LARGEST_FILE else None

    @classmethod
    def option_form(cls) -> str:
        return "a SentencePiece .model that exists"

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["sentencepiece"].tobytes())

    def arrays(self) -> dict[str, Array]:
        return {"sentencepiece": np.frombuffer(self.model, np.uint8)}

    @cached_property
    def processor(self) -> Any:
        require_extra("subwords", "sentencepiece", "a SentencePiece tokenizer")
        import sentencepiece

        processor = sentencepiece.SentencePieceProcessor()
        try:
            processor.LoadFromSerializedProto(self.model)
        except RuntimeError:
            raise ForewordError(
                "the --tokenizer file is not a SentencePiece model; pass the .model that spm_train wrote"
            ) from None
        return processor

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    @property
    def fingerprint(self) -> str:
        return f"-{xxhash.xxh3_64_hexdigest(self.model)[:8]}"

    def token_of(self, number: int) -> str:
        if not 0 <= number < self.processor.get_piece_size():
            raise ForewordError(
                f"{number} is not an id of the tokenizer, which has {self.processor.get_piece_size():,}"
            )
        return str(self.processor.id_to_piece(number))

    def all_tokens(self) -> list[str]:
        return list(map(self.token_of, range(self.processor.get_piece_size())))

    def detokenize(self, tokens: Sequence[str]) -> str:
        return str(self.processor.decode_pieces(list(tokens))).replace(SPACE_MARK, " ").strip()

    def word_start(self, prefix: str) -> str:
        return SPACE_MARK + prefix.removeprefix(SPACE_MARK)

    def split(self, block: str) -> str:
        encode_utf8(block)  # for its message: SentencePiece raises a TypeError on a lone surrogate
        lines = [" ".join(split_on_spaces(line)) for line in block.split("\n")]
        return "\n".join(" <unk> ".join(map(self.pieces, line.split("<unk>"))) for line in lines)

    def pieces(self, text: str) -> str:
        return " ".join(self.processor.encode(text, out_type=str))
