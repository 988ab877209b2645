"""Word vectors, with nearest neighbours and analogies."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.kernels import kernel
from foreword.model.prediction.sampler import check_k
from foreword.model.storage.stored_lexicon import pack_lexicon, unpack_lexicon
from foreword.runtime.arrays import Floats, Ids, Ints, read_only
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon, Sentence
from foreword.text.spelling.folding import FoldedIndex, fold
from foreword.text.tokenizers.words import WordTokenizer
from foreword.text.tokens import check_collection, split_on_spaces
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import EOS, MARKERS


class NoVectors(ForewordError, AttributeError):
    """A model has no word vectors. It is an `AttributeError` too, so that `hasattr(lm, "vectors")` answers."""

    @classmethod
    def of(cls, kind: str) -> Self:
        return cls(f"this {kind} model has no word vectors; train a neural one, as with --model lstm")


def unit_rows(matrix: Floats) -> Floats:
    """Each row scaled to unit length. A row of zeros is unchanged."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), np.float32(1e-30))


class WordVectors:
    """A vector for each word of `vocabulary`. It converts to a NumPy matrix, and can be indexed like one.

    `infers_rules` is for vectors whose own text rules are unknown, as those of a word2vec file are. `embed` then looks
    for an unknown token in lower case, and without the punctuation around it.
    """

    infers_rules = False  # for a pickle of an earlier release, which lacks it

    def __init__(self, lexicon: Lexicon, matrix: Floats, *, infers_rules: bool = False) -> None:
        if matrix.ndim != 2 or len(matrix) != len(lexicon.vocabulary):
            raise ValueError("its vectors do not match its vocabulary")
        self.lexicon = lexicon
        self.matrix = read_only(matrix)
        self.infers_rules = infers_rules

    def pack(self) -> Bundle:
        metadata = {"infers_rules": True} if self.infers_rules else {}
        return pack_lexicon(self.lexicon) | Bundle(metadata, {"matrix": self.matrix})

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        infers_rules = bool(bundle.metadata.get("infers_rules"))
        return cls(unpack_lexicon(bundle), bundle.arrays["matrix"], infers_rules=infers_rules)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.lexicon.vocabulary

    @cached_property
    def names(self) -> Vocabulary:
        """The vocabulary as it is shown, which differs for byte-level tokens. Lookups accept either form."""
        tokenizer = self.lexicon.rules.tokenizer
        if tokenizer.tokens_are_text:
            return self.vocabulary
        return Vocabulary("".join(f"{tokenizer.readable(token)}\n" for token in self.vocabulary).encode())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def near(self, word: str, *, k: int = 10) -> list[tuple[str, float]]:
        """The `k` other words with the highest cosine, best first."""
        word_id = self.id_of(word)
        return self._closest(self.units[word_id], [word_id], k)

    def analogy(self, a: str, b: str, c: str, *, k: int = 5) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what? The other words closest to b - a + c (Mikolov, Yih and Zweig 2013)."""
        given = [self.id_of(word) for word in (a, b, c)]
        return self._closest(unit_rows(np.array([-1, 1, 1], np.float32) @ self.units[given]), given, k)

    def embed(self, sentences: Iterable[Sentence]) -> Floats:
        """For each sentence, the mean of its known words' unit vectors; zeros if it has none."""
        check_collection(sentences, "a list of sentences")
        listed = list(sentences)
        means = np.zeros((len(listed), self.shape[1]), np.float32)
        if self.infers_rules:
            listed = self._as_known_words(listed)
        if listed:
            _average(self.units, *self.lexicon.encode_lines(listed), means)
        return means

    def _as_known_words(self, sentences: list[Sentence]) -> list[Sentence]:
        def known_form(token: str) -> list[str]:
            return [form for form in (token, token.lower()) if form in self.vocabulary][:1]

        @cache
        def known_words(token: str) -> list[str]:
            if whole := known_form(token):
                return whole
            return [form for part in split_on_spaces(WordTokenizer().split(token + "\n")) for form in known_form(part)]

        tokenized = (split_on_spaces(self.lexicon.tokenize_line(sentence)) for sentence in sentences)
        return [[word for token in tokens for word in known_words(token)] for tokens in tokenized]

    @cached_property
    def units(self) -> Floats:
        return unit_rows(self.matrix)

    def id_of(self, word: str) -> int:
        if word not in self:
            spellings = self.similar_spellings(word)
            advice = f"did you mean {spellings[0]!r}?" if spellings else "only the words of the vocabulary have one"
            raise ForewordError(f"{word!r:.60} has no vector; {advice}")
        token = self.lexicon.rules.normalize_tokens(word)
        return (self.vocabulary if token in self.vocabulary else self.names).index(token)

    def similar_spellings(self, word: str) -> list[str]:
        """The words that may have been meant: in another case, or with one typo. The commonest comes first."""
        return [self.names[word_id] for word_id in self._index.closest(fold(word)) if word_id >= len(MARKERS)]

    @cached_property
    def _index(self) -> FoldedIndex:
        return FoldedIndex(self.names)

    def _closest(self, target: Floats, given: list[int], k: int) -> list[tuple[str, float]]:
        check_k(k)
        cosines = self.units @ target
        excluded = {*range(len(MARKERS)), *given}
        ranked = np.argsort(-cosines, kind="stable")[: k + len(excluded)].tolist()
        return [(self.names[word], float(cosines[word])) for word in ranked if word not in excluded][:k]

    def __getitem__(self, key: Any) -> Floats:
        return self.matrix[self.id_of(key) if isinstance(key, str) else key]

    def __contains__(self, word: object) -> bool:
        if not isinstance(word, str):
            return False
        token = self.lexicon.rules.normalize_tokens(word)
        return token in self.vocabulary or token in self.names

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.matrix)

    def __len__(self) -> int:
        return len(self.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype) if copy else np.asarray(self.matrix, dtype)

    def __repr__(self) -> str:
        return f"<foreword vectors of {len(self):,} words, {self.shape[1]} wide>"


@kernel
def _average(units: Floats, ids: Ids, starts: Ints, means: Floats) -> None:
    for line in range(len(starts)):
        mean = means[line]
        known = 0
        for word in ids[starts[line] : starts[line + 1] if line + 1 < len(starts) else len(ids)]:
            if word > EOS:
                known += 1
                for column in range(len(mean)):
                    mean[column] += units[word, column]
        for column in range(len(mean)):
            mean[column] /= max(known, 1)
