"""Map between Foreword's token ids and those of a Hugging Face model."""

import copy
from typing import NamedTuple, Self

import numpy as np

from foreword.errors import ForewordError
from foreword.pretrained.start_token import start_token
from foreword.runtime.arrays import Doubles, Ids, Ints, Mask
from foreword.runtime.pretrained import Pretrained
from foreword.text.lexicon import Lexicon
from foreword.text.rules import TextRules
from foreword.text.tokenizers.hugging_face import HuggingFaceTokenizer
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_PROBE_TEXT = "The naïve cat's 1,024 toys (日本) aren't here!"


class BoundaryIds(NamedTuple):
    """The Hugging Face ids of `<s>` and `</s>`."""

    start: int
    end: int


class HfText(NamedTuple):
    ids: list[int]
    firsts: Ints  # the offset in them of each of our ids
    bounds: list[int]  # where each sentence starts, and the last ends


def read_tokenizer(source: Pretrained) -> tuple[Lexicon, BoundaryIds]:
    """The lexicon has the model's tokenizer.json, as `--tokenizer hf:NAME` does, unless transformers overrides that."""
    loaded = source.part("AutoTokenizer", "tokenizer")
    expected = loaded(_PROBE_TEXT, add_special_tokens=False).input_ids
    if not expected or not hasattr(loaded, "backend_tokenizer"):
        raise ForewordError(f"{source.name} has no tokenizer.json; save its tokenizer there, with save_pretrained")
    tokenizer = HuggingFaceTokenizer.from_option(str(source.folder))
    if tokenizer is None or tokenizer.engine.encode(_PROBE_TEXT, add_special_tokens=False).ids != expected:
        tokenizer = HuggingFaceTokenizer(loaded.backend_tokenizer.to_str().encode())
    tokens = tokenizer.all_tokens()
    config = source.config.get_text_config()

    def configured(name: str) -> list[int]:
        numbers = (getattr(loaded, name), getattr(config, name, None))
        return [number for number in numbers if isinstance(number, int) and 0 <= number < len(tokens)]

    if not (ends := configured("eos_token_id")):
        raise ForewordError(f"{source.name} has no end token; name one as eos_token in its tokenizer_config.json")
    lexicon = Lexicon(TextRules(tokenizer), Vocabulary.of(filter(None, tokens)))
    return lexicon, BoundaryIds(start_token(loaded, [*configured("bos_token_id"), *ends]), ends[0])


class TokenMap:
    def __init__(self, lexicon: Lexicon, ends: BoundaryIds, outputs: int, name: str) -> None:
        """`outputs` is the size of the model's output layer, which may have rows that no token uses."""
        tokenizer = lexicon.rules.tokenizer
        if not isinstance(tokenizer, HuggingFaceTokenizer):
            raise ValueError("its pretrained model has no Hugging Face tokenizer")
        self.ends = ends
        self.engine = engine = tokenizer.engine
        hf_vocab = tokenizer.ids | engine.get_vocab()  # a token's true spelling goes before one that was made for it
        self._hf_ids = np.array([0, *ends, *(hf_vocab[token] for token in lexicon.vocabulary[len(MARKERS) :])])
        if not 0 <= self._hf_ids.min() <= self._hf_ids.max() < outputs:
            raise ForewordError(
                f"the tokenizer of {name} has {self._hf_ids.max() + 1:,} tokens, and its network {outputs:,}; give it "
                "the tokenizer that it was trained with"
            )
        # Our id for each Hugging Face id. Those with no token map to `<unk>`.
        self._our_ids = np.full(outputs, UNK)
        self._our_ids[self._hf_ids[len(MARKERS) :]] = np.arange(len(MARKERS), len(self._hf_ids))
        self._our_ids[ends.end] = EOS
        # A tokenizer with no unknown token reads `<unk>` as any other word: first in a sentence, or after a space.
        unknown = [hf_vocab[MARKERS[UNK]]] if MARKERS[UNK] in hf_vocab else None
        self._first_unknown, self._later_unknown = (
            unknown or engine.encode(space + MARKERS[UNK], add_special_tokens=False).ids or [ends.end]
            for space in ("", " ")
        )

    def for_running_text(self) -> Self:
        """A copy in which `</s>` is the newline, if the tokenizer has one. The end token is then a token like any."""
        ids = self.engine.encode("a\nb", add_special_tokens=False).ids
        newlines = [token for token in ids if "\n" in self.engine.decode([token])]
        if not newlines:
            return self
        clone = copy.copy(self)
        clone._hf_ids = self._hf_ids.copy()
        clone._hf_ids[EOS] = newlines[0]
        clone._our_ids = self._our_ids.copy()
        own_ids = np.flatnonzero(self._hf_ids[len(MARKERS) :] == self.ends.end) + len(MARKERS)
        clone._our_ids[self.ends.end] = own_ids[0] if len(own_ids) else UNK
        clone._our_ids[newlines[0]] = EOS
        return clone

    def to_hf_ids(self, token: int, starts_sentence: bool) -> list[int]:
        """The Hugging Face ids for one of our ids."""
        if token == UNK:
            return self._first_unknown if starts_sentence else self._later_unknown
        return [int(self._hf_ids[token])]

    def to_hf_text(self, ids: Ids) -> HfText:
        """The Hugging Face ids for whole sentences."""
        if UNK in ids:
            expanded = list(map(self.to_hf_ids, ids.tolist(), (np.roll(ids, 1) == BOS).tolist()))
            text = [token for tokens in expanded for token in tokens]
            firsts = np.cumsum([0, *map(len, expanded[:-1])])
        else:
            text, firsts = self._hf_ids[ids].tolist(), np.arange(len(ids))
        return HfText(text, firsts, [*firsts[ids == BOS].tolist(), len(text)])

    def to_hf_mask(self, mask: Mask) -> Mask:
        return mask[self._our_ids]

    def from_hf_probs(self, hf_probs: Doubles) -> Doubles:
        return np.bincount(self._our_ids, hf_probs, minlength=len(self._hf_ids)).astype(np.float64, copy=False)
