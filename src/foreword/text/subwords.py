"""Subwords, through a SentencePiece model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import xxhash

from foreword.errors import ForewordError, require_extra
from foreword.text.tokenizers import Tokenizer
from foreword.text.tokens import SPACE_MARK, split_on_spaces
from foreword.text.vocabulary import encode_utf8


@dataclass(frozen=True)
class SubwordTokenizer(Tokenizer):
    name = "sentencepiece"
    splits_words = True
    model: bytes = field(default=b"", repr=False)  # the whole .model file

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
        return SubwordTokenizer, (self.lowercase, self.model)

    @property
    def signature(self) -> str:
        return f"{super().signature}-{xxhash.xxh3_64_hexdigest(self.model)[:8]}"

    def detokenize(self, tokens: Sequence[str]) -> str:
        return str(self.processor.decode_pieces(list(tokens))).replace(SPACE_MARK, " ").strip()

    def word_start(self, prefix: str) -> str:
        return SPACE_MARK + self.fold(prefix).removeprefix(SPACE_MARK)

    def _split(self, block: str) -> str:
        encode_utf8(block)  # for its message: SentencePiece raises a TypeError on a lone surrogate
        lines = [" ".join(split_on_spaces(line)) for line in self.fold(block).split("\n")]
        return "\n".join(" <unk> ".join(map(self.pieces, line.split("<unk>"))) for line in lines)

    def pieces(self, text: str) -> str:
        return " ".join(self.processor.encode(text, out_type=str))
