"""A KenLM binary behind the `Backend` protocol."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from foreword import store
from foreword.errors import ForewordError
from foreword.model.backend import outweighs_rarest_word
from foreword.model.stepper import NO_CONTEXT, Stepper
from foreword.model.storage.stored_lexicon import imported_rules, pack_rules, unpack_rules
from foreword.model.sums import QUANTISED_TOLERANCE, Sums
from foreword.ngram.backend import LOG10_UNLISTED, BackoffModel, NgramModel
from foreword.ngram.kenlm.binary import KenlmBinary
from foreword.ngram.kenlm.duplicates import count_duplicate_ngrams
from foreword.ngram.kenlm.layout import read_layout
from foreword.ngram.kenlm.vocabulary import read_vocabulary
from foreword.ngram.query import single_step
from foreword.ngram.query.stepper import BinaryStepper
from foreword.runtime.arrays import LOG10_ZERO, Bytes, Floats, Ids, Ints, read_only
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.rules import TextRules
from foreword.text.wordtable import BOS, UNK


class KenlmModel(BackoffModel):
    kind = "kenlm"

    def __init__(self, data: Bytes, name: str, rules: TextRules) -> None:
        """`data` is the whole file, and `name` is for messages."""
        layout = read_layout(data, name)
        vocabulary, file_ids, self._word_faults = read_vocabulary(layout)
        super().__init__(Lexicon(imported_rules(rules), vocabulary), len(layout.counts))
        self._name = name
        self._counts = layout.counts
        self.config = config = layout.config
        word_bits = layout.counts[0].bit_length() if layout.config.model_type.trie else 0
        self.file = KenlmBinary(
            read_only(data), layout.levels, file_ids, word_bits, config.prob_bits, config.backoff_bits
        )

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        return cls(bundle.arrays["kenlm"].view(np.uint8).reshape(-1), "the model", unpack_rules(bundle))

    def pack(self) -> Bundle:
        """The binary as it is. It holds its own vocabulary."""
        return Bundle({"kind": self.kind}) | pack_rules(self.lexicon.rules) | Bundle({}, {"kenlm": self.file.data})

    def info(self) -> dict[str, Any]:
        layout = self.config.model_type.name
        return super().info() | {"layout": layout, "order": self.order, "ngram_counts": self._counts}

    def __reduce__(self) -> tuple[Any, ...]:
        return KenlmModel, (self.file.data, self._name, self.lexicon.rules)

    @cached_property
    def unk_is_trained(self) -> bool:
        if self._log10_unigram(UNK) <= LOG10_ZERO:  # as in a file that lists no `<unk>`
            return False
        return outweighs_rarest_word(self.stepper.distribution(NO_CONTEXT)) or self._starts_a_bigram(UNK)

    def _starts_a_bigram(self, word: int) -> bool:
        """A back-off weight alone also keeps a word in the state, so each bigram is looked up."""
        if self.stepper.state_after(NO_CONTEXT, word) == NO_CONTEXT:
            return False
        bigrams = np.full((len(self.vocabulary), 2), word, np.uint32)
        bigrams[:, 1] = np.arange(len(bigrams))
        return bool((self.score_with_lengths(bigrams.ravel())[1][1::2] > 1).any())

    def faults(self, *, thorough: bool) -> list[str]:
        """The ways in which the file's words are irregular, and if `thorough` its n-grams too."""
        faults = list(self._word_faults)
        if thorough:
            if self._log10_unigram(UNK) == LOG10_UNLISTED:
                faults.append(f"it has no <unk>, which therefore scores {LOG10_UNLISTED:g}")
            if repeats := count_duplicate_ngrams(self.file):
                faults.append(f"{repeats:,} of its n-grams are repeats, and one copy counts")
        return faults

    def as_trie(self, purpose: str) -> NgramModel:
        if not self.config.model_type.trie:
            raise ForewordError(
                f"{self._name} is a KenLM probing binary, which holds only hashes of its n-grams, so it cannot be "
                f"{purpose}; use the ARPA file that it came from"
            )
        from foreword.ngram.kenlm.to_trie import list_trie

        self.vocabulary.require_spellings()
        with store.reporting_damage(self._name):
            model = NgramModel(self.lexicon, list_trie(self.file), {"source": "arpa"})
        model.log10_start = max(LOG10_ZERO, self._log10_unigram(BOS))
        return model

    def score_ids(self, ids: Ids) -> Floats:
        return single_step.score_in_binary(self.file, ids)[0]

    def score_with_lengths(self, ids: Ids) -> tuple[Floats, Ints]:
        log10_probs, lengths = single_step.score_in_binary(self.file, ids)
        return log10_probs, lengths.astype(np.int64)

    def ids_in_file(self, ids: Ids) -> Ids:
        return self.file.file_ids[ids]

    def make_stepper(self) -> Stepper:
        return BinaryStepper(self.file, self.order, self.vocabulary)

    def check_sums(self, tolerance: float | None) -> list[Sums]:
        return super().check_sums(tolerance or (QUANTISED_TOLERANCE if self.config.model_type.quantised else None))

    def _log10_unigram(self, word: int) -> float:
        return self.stepper.advance(NO_CONTEXT, word)[0]
