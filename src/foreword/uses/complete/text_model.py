"""What the text before the cursor says of the next word, whatever the model knows: a cache language model.

Its finished sentences are counted as `Personal` would count them, and recent words weigh more. The counts are kept
between keys, but a result depends only on the text that was given, so callers that share a model share nothing else.
"""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from foreword.text.spelling.folding import caseless, fold
from foreword.uses.complete import typed
from foreword.uses.complete.rescaling import Rescaler, Rescaling
from foreword.uses.complete.user_model import HALF_WEIGHT_AT, START_CONTEXT, UserModel, tokens_of
from foreword.uses.complete.word_search import Candidate

_MIN_CHARACTERS = 500_000  # that are counted, of a longer text
_TEXTS_KEPT = 8

# These were chosen on other books than the benchmark's.
_MAX_UNIGRAM_WEIGHT = 0.4
_OVERALL_SHARE = 0.8  # of the unigrams' weight; the rest goes by recency
_RECENCY = 0.2  # a word that was last typed d tokens ago gets _RECENCY / (d + _RECENCY_OFFSET)
_RECENCY_OFFSET = 30
_SHARE_IF_RESCALED = 0.25  # of the unigrams' weight, for a word whose count has already raised its model probability
_SHARE_OF_NEW_WORD = 0.5  # likewise, for a word that the rescaled model lacks
_MIN_TOKENS_TO_RESCALE = 300
_SAME_SENTENCE_PROB = 0.002


class TextModel(UserModel):
    strength = 2.0
    phrase_weight = 0.4  # so that after a common word, the text's many bigrams do not drown the model's longer context

    def __init__(self, rescaler: Rescaler | None) -> None:
        super().__init__()
        self.text = ""  # what it has counted
        self.rescaling: Rescaling | None = None  # of the model, toward that text
        self._rescaler = rescaler
        self._context = START_CONTEXT
        self._length = 0  # in tokens
        self._last_seen: dict[str, int] = {}
        self._folded_counts: Counter[str] = Counter()

    def read(self, text: str) -> None:
        """Count the finished sentences of a text that starts with `self.text`."""
        end = len(self.text)
        while found := typed.PASSAGE.match(text, end):
            self._context = self._learn_after(self._context, found[0])
            end = found.end()
        if end > len(self.text):
            self.text = text[:end]
            if self._rescaler and self._length >= _MIN_TOKENS_TO_RESCALE:
                self.rescaling = self._rescaler.toward(self._folded_counts, self._length)

    def _count(self, context: tuple[str, ...], word: str, count: int) -> None:
        super()._count(context, word, count)
        if len(context) == len(self._context):  # once for each token
            self._length += 1
            self._last_seen[word] = self._length
            self._folded_counts[fold(word)] += 1

    def _with_unigram(self, word: str, model_prob: float) -> float:
        unigrams = self._successors[()]
        weight = _MAX_UNIGRAM_WEIGHT * unigrams.total / (unigrams.total + HALF_WEIGHT_AT)
        if word not in self._last_seen:
            return (1 - weight) * model_prob
        overall = unigrams.counts.get(word, 0) / unigrams.total
        recency = _RECENCY / (self._length - self._last_seen[word] + _RECENCY_OFFSET)
        share = 1 if not self.rescaling else _SHARE_IF_RESCALED if model_prob else _SHARE_OF_NEW_WORD
        return (1 - weight) * model_prob + weight * share * (_OVERALL_SHARE * overall + recency)

    def _count_tables(self, contexts: list[tuple[str, ...]]) -> list[Mapping[str, float]]:
        return [*super()._count_tables(contexts), self._last_seen]


class TextModels:
    """The `TextModel` of each of the last few texts. Threads may share it."""

    def __init__(self, rescaler: Rescaler | None) -> None:
        self._rescaler = rescaler
        self._idle: deque[TextModel] = deque(maxlen=_TEXTS_KEPT)
        self._lock = threading.Lock()

    @contextmanager
    def after(self, text: str) -> Iterator[tuple[TextModel, str]]:
        """The model of a text's finished sentences, and the rest of the text. No other thread has it meanwhile."""
        text = text[typed.window_start(len(text), _MIN_CHARACTERS) :]
        with self._lock:
            usable = [model for model in self._idle if text.startswith(model.text)]
            model = max(usable, key=lambda model: len(model.text), default=None)
            if model is not None:
                self._idle.remove(model)
        if model is None:
            model = TextModel(self._rescaler)
        model.read(text)
        yield model, text[len(model.text) :]
        if model.text:
            with self._lock:
                self._idle.append(model)


def with_words_of(sentence: str, found: dict[str, Candidate], prefix: str, k: int) -> dict[str, Candidate]:
    """The candidates, with those words of the unfinished `sentence` that start with `prefix` and would be left out."""
    key = fold(prefix)
    if not key or key not in fold(sentence):
        return found
    offered = sorted(found, key=lambda word: -found[word].probability)[:k]
    added = {}
    for word in filter(typed.WORD.fullmatch, tokens_of(sentence)):
        if fold(word).startswith(key) and len(word) <= typed.MAX_WORD_LENGTH and caseless(word) not in offered:
            candidate = found.get(caseless(word)) or Candidate(word, 0.0)
            added[caseless(word)] = candidate._replace(probability=max(candidate.probability, _SAME_SENTENCE_PROB))
    return found | added
