"""Subwords, through a Hugging Face tokenizer.json: GPT-2's or Whisper's tokens, for example."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

from foreword.errors import ForewordError, require_extra
from foreword.runtime import hub
from foreword.runtime.arrays import Array
from foreword.text.tokenizers.base import Tokenizer, tokens_after_word
from foreword.text.tokenizers.subwords import LARGEST_FILE
from foreword.text.tokens import BYTE_OF_CODE_POINT, SPACE_MARK, SPACES, split_on_spaces, visible
from foreword.text.vocabulary import encode_utf8

_FILE = "tokenizer.json"
_BYTE_LEVEL_SPACE = "Ġ"
_PROBE_TEXT = "The naïve cat's 1,024 TOYS (日本語, ﬁve) aren't here... I'LL e-mail McCoy in 20245: cafe\u0301, Привет!"


@dataclass(frozen=True)
class HuggingFaceTokenizer(Tokenizer):
    name = "huggingface"
    splits_words = True
    tokens_are_text = False
    definition: bytes = field(default=b"", repr=False)  # the whole file

    @classmethod
    def from_option(cls, value: str) -> Self | None:
        if hub.is_named(value) or Path(value, _FILE).is_file():
            path = hub.model_file(value, _FILE, extra="subwords")
        elif (path := Path(value)).suffix.lower() != ".json" or not path.is_file():
            return None
        return cls(path.read_bytes()) if path.stat().st_size < LARGEST_FILE else None

    @classmethod
    def option_form(cls) -> str:
        return f"hf:NAME, a Hugging Face {_FILE}"

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["tokenizer_json"].tobytes())

    def arrays(self) -> dict[str, Array]:
        return {"tokenizer_json": np.frombuffer(self.definition, np.uint8)}

    def __reduce__(self) -> tuple[Any, ...]:
        return HuggingFaceTokenizer, (self.definition,)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its pieces, its merges and how it splits a probe text.

        The whole file will not do: `save_pretrained` serialises the same rules differently, and may add special tokens.
        """
        engine = self.engine
        added = engine.get_added_tokens_decoder().items()
        pieces = engine.get_vocab(with_added_tokens=False)
        pieces |= {token.content: number for number, token in added if not token.special}
        merges = json.loads(engine.to_str())["model"].get("merges")
        try:
            probe = engine.encode(_PROBE_TEXT, add_special_tokens=False).ids
        except Exception:  # it has no token for an unknown word, and the library raises no narrower class
            probe = None
        content = json.dumps([sorted(pieces.items()), merges, probe])
        return f"-{xxhash.xxh3_64_hexdigest(content.encode())[:8]}"

    @cached_property
    def engine(self) -> Any:
        require_extra("subwords", "tokenizers", "a Hugging Face tokenizer")
        import tokenizers

        if not hasattr(tokenizers.Tokenizer, "encode_batch_fast"):
            raise ForewordError(
                f"tokenizers {tokenizers.__version__} has another interface than Foreword uses; "
                'run: pip install "tokenizers>=0.21,<1"'
            )
        try:
            engine = tokenizers.Tokenizer.from_str(self.definition.decode("utf-8-sig"))
        except Exception as error:  # the library raises no narrower class
            raise ForewordError(
                f"the --tokenizer file is not a Hugging Face {_FILE} ({error!s:.100}); a vocab.json is not enough"
            ) from None
        engine.no_truncation()
        engine.no_padding()
        return engine

    @cached_property
    def _tokens(self) -> dict[int, str]:
        """The token of each id. White space in one is vocabulary as SentencePiece does, since it divides our tokens."""
        vocabulary = self.engine.get_vocab().items()
        tokens = {number: SPACES.sub(lambda run: SPACE_MARK * len(run[0]), token) for token, number in vocabulary}
        unknown = getattr(self.engine.model, "unk_token", None)
        if unknown and (number := self.engine.token_to_id(unknown)) is not None:
            tokens[number] = "<unk>"
        return tokens

    @cached_property
    def ids(self) -> dict[str, int]:
        """The tokenizer's own id of each token."""
        return {token: number for number, token in self._tokens.items()}

    def token_of(self, number: int) -> str:
        if number not in self._tokens:
            raise ForewordError(f"{number} is not an id of the tokenizer, which has {len(self._tokens):,}")
        return self._tokens[number]

    def all_tokens(self) -> list[str]:
        return [self._tokens.get(number, "<unk>") for number in range(max(self._tokens) + 1)]

    def split(self, block: str) -> str:
        encode_utf8(block)  # for its message: the library raises a TypeError on a lone surrogate
        lines = [" ".join(split_on_spaces(line)).split("<unk>") for line in block.split("\n")]
        parts = [part.rstrip(" ") for line in lines for part in line]
        encoded = iter(self.engine.encode_batch_fast(parts, add_special_tokens=False))
        spell = self._tokens.__getitem__
        return "\n".join(" <unk> ".join(" ".join(map(spell, next(encoded).ids)) for _ in line) for line in lines)

    def detokenize(self, tokens: Sequence[str]) -> str:
        if decoder := self.engine.decoder:
            return str(decoder.decode(list(tokens)))
        if self._encodes_spaces:
            return b"".join(map(self.spelling, tokens)).decode(errors="replace").strip(" ")
        return " ".join(tokens)

    @cached_property
    def _encodes_spaces(self) -> bool:
        """Whether its pieces encode the spaces between words."""
        return any(b" " in self.spelling(piece) for piece in self.tokens("a a"))

    def readable(self, token: str) -> str:
        if not self._is_byte_level:
            return token
        return visible(self.spelling(token).decode(errors="backslashreplace"))

    def word_start(self, prefix: str) -> str:
        pieces = tokens_after_word(self.tokens, prefix + "a")
        return "".join(piece.removeprefix(self._continuation_prefix) for piece in pieces).removesuffix(
            self._end_of_word_suffix
        )[:-1]

    def spelling(self, piece: str) -> bytes:
        if self._continuation_prefix and piece.startswith(self._continuation_prefix):
            piece = piece.removeprefix(self._continuation_prefix)
        elif self._continuation_prefix or self._model_settings["type"] == "WordLevel":
            piece = " " + piece
        if self._end_of_word_suffix and piece.endswith(self._end_of_word_suffix):
            piece = piece.removesuffix(self._end_of_word_suffix) + " "
        if self._is_byte_level:
            return piece.replace(SPACE_MARK, " ").translate(BYTE_OF_CODE_POINT).encode("latin-1", errors="replace")
        return super().spelling(piece)

    @cached_property
    def _is_byte_level(self) -> bool:
        stages = json.loads(self.engine.to_str())
        return '"ByteLevel"' in json.dumps([stages["pre_tokenizer"], stages["decoder"]])

    def starts_word(self, piece: str, before: str) -> bool:
        if self._continuation_prefix:
            return not piece.startswith(self._continuation_prefix)
        if self._end_of_word_suffix:
            return before.endswith(self._end_of_word_suffix)
        return piece.startswith((SPACE_MARK, _BYTE_LEVEL_SPACE)) or self._model_settings["type"] == "WordLevel"

    def word_of(self, pieces: Sequence[str]) -> str:
        return self.detokenize(pieces).strip() or SPACE_MARK

    @cached_property
    def _model_settings(self) -> dict[str, Any]:
        """The strings under "model" in the file, such as its type, without its vocabulary and merges."""
        model = json.loads(self.engine.to_str())["model"]
        return {name: value for name, value in model.items() if isinstance(value, str)}

    @property
    def _continuation_prefix(self) -> str:
        """What starts each piece of a word but the first, such as BERT's ##."""
        return str(self._model_settings.get("continuing_subword_prefix", ""))

    @property
    def _end_of_word_suffix(self) -> str:
        return str(self._model_settings.get("end_of_word_suffix", ""))
