"""A KenLM binary behind the `LanguageModel` contract."""

from typing import Any, Self

import numpy as np

from foreword import store
from foreword.errors import ForewordError
from foreword.model import stored_lexicon
from foreword.ngram.backend import BackoffModel, History, NgramModel
from foreword.ngram.kenlm.binary import Binary
from foreword.ngram.kenlm.layout import read_layout
from foreword.ngram.kenlm.vocabulary import read_vocabulary
from foreword.ngram.query import single_step
from foreword.runtime.arrays import Bytes, Doubles, Floats, Ids, Ints, exp10, read_only
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.tokenizers import Tokenizer
from foreword.text.wordtable import BOS


class KenlmModel(BackoffModel):
    kind = "kenlm"

    def __init__(self, data: Bytes, name: str, tokenizer: Tokenizer) -> None:
        """`data` is the whole file, and `name` is for messages."""
        self._name, layout = name, read_layout(data, name)
        vocabulary, file_ids = read_vocabulary(layout)
        super().__init__(Lexicon(tokenizer, vocabulary), len(layout.counts))
        self.file_kind, self._counts = layout.kind, layout.counts
        word_bits = layout.counts[0].bit_length() * layout.kind.trie
        self.file = Binary(read_only(data), layout.levels, file_ids, word_bits, layout.prob_bits, layout.backoff_bits)

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        return cls(
            bundle.arrays["kenlm"].view(np.uint8).reshape(-1), "the model", stored_lexicon.unpack_tokenizer(bundle)
        )

    def pack(self) -> Bundle:
        return Bundle({"kind": self.kind}) | stored_lexicon.pack_tokenizer(self.lexicon.tokenizer) | self.parameters()

    def parameters(self) -> Bundle:
        return Bundle({}, {"kenlm": self.file.data})

    def __reduce__(self) -> tuple[Any, ...]:
        return KenlmModel, (self.file.data, self._name, self.lexicon.tokenizer)

    def with_tokenizer(self, tokenizer: Tokenizer) -> "KenlmModel":
        return KenlmModel(self.file.data, self._name, tokenizer)

    @property
    def records_tokenizer(self) -> bool:
        return self.lexicon.tokenizer != Tokenizer()

    def listed(self, purpose: str) -> NgramModel:
        if not self.file_kind.trie:
            raise ForewordError(
                f"{self._name} is a KenLM probing binary, which holds only hashes of its n-grams, so it cannot be "
                f"{purpose}; use the ARPA file that it came from"
            )
        from foreword.ngram.kenlm.to_trie import list_trie

        self.vocabulary.check_spelt()
        with store.damage_reported(self._name):
            return NgramModel(self.lexicon, list_trie(self.file), {"source": "arpa"})

    def score_ids(self, ids: Ids) -> Floats:
        return single_step.walk(self.file, ids)[0]

    def ngram_lengths(self, ids: Ids) -> Ints:
        return single_step.walk(self.file, ids)[1].astype(np.int64)

    def next_probs(self, state: History) -> Doubles:
        probs = exp10(np.minimum(single_step.score_every_word(self.file, state, len(self.vocabulary)), 38))
        probs[BOS] = 0
        return probs

    def details(self) -> dict[str, Any]:
        return {"layout": self.file_kind.name, "order": self.order, "ngram_counts": self._counts}

    def save(self, path: FilePath, *, compact: bool = False) -> None:
        """A trie becomes a model of Foreword's own. A probing file can only be kept as it is, inside a .fw file."""
        form = stored_lexicon.output_format(path, ngram=True, compact=compact)
        if form == "fw" and not compact and not (self.file_kind.trie and self.vocabulary.is_spelt):
            super().save(path)
        else:
            self.listed("made compact" if compact else "written as ARPA").save(path, compact=compact)
