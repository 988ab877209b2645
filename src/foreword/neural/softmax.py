"""Output layers: exact log-probabilities for scoring, and a sampled loss for training.

Both read the embedding table and a bias for each of its rows. `<s>` is never predicted: its bias is
`NEVER`, and in training it stands for padding, as a target and as a candidate.

The sampled loss is the cross-entropy over some candidates, whose logits are less the log of their chance to be one
(Bengio and Senecal 2008; Jean et al. 2015).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foreword.neural.architecture import WordClasses
from foreword.neural.devices import send
from foreword.neural.proposal import Proposal
from foreword.runtime.arrays import Floats, Ints
from foreword.text.wordtable import BOS

NEVER = -30_000.0
IGNORED = -100  # cross_entropy's mark for a target that does not count
_FEWEST_SAMPLES = 64
_LOGITS_AT_ONCE = 1 << 21
_LOGITS_AT_ONCE_ON_GPU = 1 << 26


class Draw(NamedTuple):
    """The rows of the table that one training step sets every target against."""

    candidates: Ints
    log_chances: Floats


class Choice(NamedTuple):
    """One softmax that some targets pass through."""

    rows: Tensor | slice  # of the table
    places: Tensor | slice  # of those targets, among all
    columns: Tensor  # each one's place among the rows


def samples_for(tokens: int) -> int:
    """How many words a step of that many targets samples. A small batch has few of its own to set them against."""
    return max(_FEWEST_SAMPLES, 512 - tokens // 2)


def _columns(candidates: Ints, targets: Ints, rows: int) -> Ints:
    """Each target's place among the candidates. `<s>`, and a word that is not among them, is `IGNORED`."""
    column_of = np.empty(rows, np.int64)
    column_of[targets] = IGNORED
    column_of[candidates] = np.arange(len(candidates))
    column_of[BOS] = IGNORED
    return column_of[targets]


def _unigram_log_probs(counts: Ints) -> Floats:
    return np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)


class Softmax(ABC):
    words: int
    rows: int  # of the table

    @abstractmethod
    def initial_bias(self, counts: Ints) -> Floats:
        """The log of the share of the training text that each row stands for."""

    @abstractmethod
    def choices(self, targets: Ints, device: torch.device) -> Iterator[Choice]:
        """A target's probability is the product of those that it gets in these."""

    @abstractmethod
    def proposal(self, counts: Ints, samples: int) -> Proposal: ...

    @abstractmethod
    def draw(self, words: Ints, log_chances: Floats) -> Draw:
        """A step's candidates, given what its proposal drew."""

    @abstractmethod
    def labels(self, draw: Draw, targets: Ints) -> list[Ints]:
        """What `loss` needs to know of the targets."""

    @abstractmethod
    def loss(self, logits: Tensor, labels: Sequence[Tensor]) -> Tensor:
        """The summed loss of [target, candidate] logits."""

    def log_probs(self, hidden: Tensor, table: Tensor, bias: Tensor, targets: Ints) -> Tensor:
        """The exact ln P of each target, given the vector that predicts it."""
        log_probs = hidden.new_zeros(len(hidden), dtype=torch.float32)
        for rows, places, columns in self.choices(targets, hidden.device):
            log_probs[places] += _log_softmax_at(columns, hidden[places], table[rows], bias[rows])
        return log_probs


def _log_softmax_at(columns: Tensor, hidden: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    """log softmax(hidden @ table.T + bias) at one column for each vector, a cache-sized piece at a time."""
    size = max(64, (_LOGITS_AT_ONCE_ON_GPU if hidden.is_cuda else _LOGITS_AT_ONCE) // len(table))
    pieces = [
        functional.linear(vectors, table, bias).log_softmax(1, dtype=torch.float32).gather(1, own[:, None])
        for vectors, own in zip(hidden.split(size), columns.split(size), strict=True)
    ]
    return torch.cat(pieces)[:, 0]


class FullSoftmax(Softmax):
    """P(w | h) = softmax over all words."""

    def __init__(self, size: int) -> None:
        self.rows = self.words = size

    def initial_bias(self, counts: Ints) -> Floats:
        return _unigram_log_probs(counts)

    def choices(self, targets: Ints, device: torch.device) -> Iterator[Choice]:
        yield Choice(slice(None), slice(None), send(targets, device))

    def proposal(self, counts: Ints, samples: int) -> Proposal:
        return Proposal([np.delete(np.arange(self.words), BOS)], counts, samples)

    def draw(self, words: Ints, log_chances: Floats) -> Draw:
        return Draw(words, log_chances)

    def labels(self, draw: Draw, targets: Ints) -> list[Ints]:
        return [_columns(draw.candidates, targets, self.rows)]

    def loss(self, logits: Tensor, labels: Sequence[Tensor]) -> Tensor:
        return functional.cross_entropy(logits, labels[0], reduction="sum")


class ClassSoftmax(Softmax):
    """P(w | h) = P(class of w | h) P(w | its class, h) (Goodman 2001): exact with no pass over all words."""

    def __init__(self, classes: Ints) -> None:
        self.words = len(classes)
        self.classes = classes
        self._layout = layout = WordClasses(classes)
        self.rows = layout.table_rows
        self._groups = layout.groups
        self._class_rows = layout.class_rows
        self._class_of = layout.class_of

    def initial_bias(self, counts: Ints) -> Floats:
        words = _unigram_log_probs(counts)
        return np.append(words, np.array([np.logaddexp.reduce(words[group]) for group in self._groups]))

    def choices(self, targets: Ints, device: torch.device) -> Iterator[Choice]:
        yield Choice(send(self._class_rows, device), slice(None), send(self._class_of[targets], device))
        for index, places in self._layout.by_group(targets):
            arrays = self._groups[index], places, self._layout.rank_of[targets[places]]
            yield Choice(*(send(array, device) for array in arrays))

    def proposal(self, counts: Ints, samples: int) -> Proposal:
        return Proposal(self._groups, counts, max(3, 4 * samples // len(self._groups)))

    def draw(self, words: Ints, log_chances: Floats) -> Draw:
        """Every class is a candidate, and then the words that the proposal drew."""
        return Draw(np.append(self._class_rows, words), np.pad(log_chances, (len(self._class_rows), 0)))

    def labels(self, draw: Draw, targets: Ints) -> list[Ints]:
        """Each target's class, its place among the words that were drawn, and the class of each of those."""
        words = draw.candidates[len(self._class_rows) :]
        classes = np.where(targets == BOS, IGNORED, self._class_of[targets])
        return [classes, _columns(words, targets, self.words), self._class_of[words]]

    def loss(self, logits: Tensor, labels: Sequence[Tensor]) -> Tensor:
        classes, columns, classes_of_words = labels
        of_classes, of_words = logits.split([len(self._class_rows), len(classes_of_words)], 1)
        within = of_words.masked_fill(classes[:, None] != classes_of_words, NEVER)
        class_loss = functional.cross_entropy(of_classes, classes, reduction="sum")
        return class_loss + functional.cross_entropy(within, columns, reduction="sum")
