"""The protocol that scores records for filtering, and its implementation for a classifier."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from foreword.errors import ForewordError
from foreword.records.writer import Annotations
from foreword.runtime.arrays import Doubles, Mask
from foreword.uses.filter.settings import FilterSettings

_LEAST_PROBABILITY = 1e-6  # keeps the log-odds finite, so that a line's neighbours still count


class RecordScorer(Protocol):
    """Gives a row of values for each text. The last is its score, by which it is ranked."""

    columns: int
    measure: str | None  # what the score is; None if it only tells two labels apart
    higher_is_better: bool

    def __call__(self, texts: Sequence[str]) -> Doubles: ...

    def averaged(self, values: Doubles, average: Callable[[Doubles], Doubles]) -> Doubles:
        """The values, after `average` has been applied to each column on a scale that suits it."""

    def within_limits(self, values: Doubles) -> Mask: ...

    def annotations(self, values: Doubles) -> Annotations: ...


class TextClassifier(Protocol):
    """What filtering needs of a classifier."""

    labels: list[str]

    def predict(self, texts: Iterable[str]) -> list[str]: ...

    def predict_proba(self, texts: Iterable[str]) -> Doubles: ...


class LabelScorer:
    """Its columns are 1 if --label is the predicted label, and that label's probability if the classifier gives one."""

    higher_is_better = True

    def __init__(self, classifier: TextClassifier, settings: FilterSettings) -> None:
        if settings.label not in classifier.labels:
            given = "the model is a classifier" if settings.label is None else f"--label is {settings.label!r}"
            raise ForewordError(f"{given}; pass --label one of {str(classifier.labels)[1:-1]:.500}")
        self._classifier = classifier
        self._wanted = classifier.labels.index(settings.label)
        self._settings = settings
        self.columns = 2
        self.measure: str | None = f"probability of {settings.label}"
        try:
            classifier.predict_proba([])
        except ForewordError as error:
            if settings.ranks:
                raise ForewordError(f"--keep and --buckets rank by the label's probability, and {error}") from None
            if (settings.min_probability, settings.report) != (None, None):
                raise ForewordError(f"--min-probability and --report need probabilities, and {error}") from None
            self.columns = 1
            self.measure = None

    def __call__(self, texts: Sequence[str]) -> Doubles:
        """An empty text has no label."""
        values = np.zeros((len(texts), self.columns))
        rows = [row for row, text in enumerate(texts) if text and not text.isspace()]
        texts = [texts[row] for row in rows]
        if self.columns == 1:
            values[rows, 0] = [label == self._settings.label for label in self._classifier.predict(texts)]
        else:
            probabilities = self._classifier.predict_proba(texts)
            values[rows, 0] = probabilities.argmax(axis=1) == self._wanted
            values[rows, 1] = probabilities[:, self._wanted]
        return values

    def averaged(self, values: Doubles, average: Callable[[Doubles], Doubles]) -> Doubles:
        if self.columns == 1:
            return values
        probabilities = values[:, 1].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        log_odds = average(np.log(probabilities / (1 - probabilities)))
        return np.column_stack([log_odds > 0, 1 / (1 + np.exp(-log_odds))])

    def within_limits(self, values: Doubles) -> Mask:
        if self._settings.ranks or self._settings.min_probability is not None:
            return values[:, 1] >= (self._settings.min_probability or 0)
        return values[:, 0] > 0

    def annotations(self, values: Doubles) -> Annotations:
        return {"label_probability": values[:, 1]} if self.columns == 2 else {}
