"""The class-based model (Brown et al. 1992): P(word | history) = P(class | class history) P(word | class)."""

from typing import Any, Self

import numpy as np

from foreword.model import stored_lexicon
from foreword.model.backend import LanguageModel
from foreword.ngram.backend import History, NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.trie.plain import checked_array
from foreword.runtime.arrays import Array, Doubles, Floats, Ids, Ints, exp10
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.tokenizers import Tokenizer
from foreword.text.training_text import TrainingText
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import MARKERS

_UNSEEN_COUNT = 0.5  # of a word that --vocab lists and the text lacks


class ClassModel(LanguageModel):
    kind = "class"

    def __init__(self, lexicon: Lexicon, ngram: NgramModel, classes: Ids, log10_shares: Floats) -> None:
        """The words of `ngram` are classes. Each word has its class, and its log10 probability within that."""
        super().__init__(lexicon)
        if classes.max() >= len(ngram.vocabulary):
            raise ValueError("its classes do not match its vocabulary")
        self.ngram, self.classes, self.log10_shares = ngram, classes, log10_shares

    @classmethod
    def train(cls, text: TrainingText, classes: Ints, settings: NgramSettings) -> Self:
        """The markers must be classes 0 to 2, with no other word among them."""
        used, class_ids = np.unique(classes, return_inverse=True)
        names = Vocabulary.of(map(str, range(len(used) - len(MARKERS))))
        class_text = TrainingText(Lexicon(Tokenizer(), names), class_ids.astype(np.uint32)[text.ids])
        silent = Estimator.of(settings, len(names))  # no class is rare, so its fallback is the rule
        ngram = NgramModel.train(class_text, settings, silent)
        counts = np.maximum(text.counts, _UNSEEN_COUNT)
        shares = counts / np.bincount(class_ids, counts)[class_ids]
        return cls(text.lexicon, ngram, class_ids.astype(np.uint32), np.log10(shares).astype(np.float32))

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        lexicon, ngram = stored_lexicon.unpack_lexicon(bundle), NgramModel.unpack(bundle.part("ngram"))
        classes = checked_array(bundle.arrays, "classes", np.uint32, size := len(lexicon.vocabulary))
        model = cls(lexicon, ngram, classes, checked_array(bundle.arrays, "log10_shares", np.float32, size))
        model.cache = stored_lexicon.unpack_cache(bundle)
        return model

    def parameters(self) -> Bundle:
        arrays: dict[str, Array] = {"classes": self.classes, "log10_shares": self.log10_shares}
        return Bundle({}, arrays) | self.ngram.pack().under("ngram")

    def compacted(self) -> "ClassModel":
        return ClassModel(self.lexicon, self.ngram.compacted(), self.classes, self.log10_shares)

    def score_ids(self, ids: Ids) -> Floats:
        return self.ngram.score_ids(self.classes[ids]) + self.log10_shares[ids]

    def contexts(self) -> set[str]:
        return set()

    def first_state(self) -> History:
        return self.ngram.first_state()

    def null_state(self) -> History:
        return self.ngram.null_state()

    def next_state(self, state: History, token: int) -> History:
        return self.ngram.next_state(state, int(self.classes[token]))

    def step(self, state: History, token: int) -> tuple[float, History]:
        log10_prob, state = self.ngram.step(state, int(self.classes[token]))
        return log10_prob + float(self.log10_shares[token]), state

    def next_probs(self, state: History) -> Doubles:
        return self.ngram.next_probs(state)[self.classes] * exp10(self.log10_shares)

    def details(self) -> dict[str, Any]:
        return {"classes": len(self.ngram.vocabulary) - len(MARKERS), **self.ngram.details()}
