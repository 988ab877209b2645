"""Output layers: exact log-probabilities for scoring, and a sampled loss for training.

Both read the embedding table and a bias for each of its rows. `<s>` is never predicted: its bias is
`NEVER`, and in training it stands for padding, as a target and as a sample.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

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
SAMPLES = 767
_LOGITS_AT_ONCE = 1 << 21


class Draw(NamedTuple):
    """The output rows that one training step scores, and where each target stands among them."""

    candidates: Ints  # the rows that every target is set against
    columns: Ints  # [level, target]; each softmax's `draw` says what the levels are


def exact_log_probs(hidden: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """log softmax(hidden @ table.T + bias)[targets], a cache-sized piece at a time."""
    log_probs = hidden.new_empty(len(hidden), dtype=torch.float32)
    rows = max(64, _LOGITS_AT_ONCE // len(table))
    for begin in range(0, len(hidden), rows):
        logits = functional.linear(hidden[begin : begin + rows], table, bias)
        scores = logits.log_softmax(1, dtype=torch.float32)
        log_probs[begin : begin + rows] = scores.gather(1, targets[begin : begin + rows, None])[:, 0]
    return log_probs


def _target_columns(drawn: Ints, targets: Ints, size: int) -> Ints:
    """Each target's column among its group's samples, or the spare column 0 if it was not drawn."""
    column_of = np.zeros(size, np.int64)
    column_of[drawn] = np.arange(drawn.shape[1])
    column_of[BOS] = IGNORED
    return column_of[targets]


class _SampledLoss(torch.autograd.Function):
    """Summed cross-entropy over the samples and the target (Bengio and Senecal 2008; Jean et al. 2015).

    All logits are already less the log of their word's chance to be drawn. The gradient is written out,
    as softmax - 1 at the target, because autograd's own makes four more passes over the logits.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target_logits: Tensor, columns: Tensor) -> Tensor:
        at = torch.arange(len(logits), device=logits.device), columns.clamp(min=0)
        logits = logits.detach()  # overwritten in place: nothing else reads it
        logits[at] = target_logits.to(logits.dtype).masked_fill(columns == IGNORED, -NEVER)
        probs = logits.softmax(1, dtype=logits.dtype)
        right = probs[at].float()
        probs[at] = 0
        ctx.save_for_backward(probs, right - 1)
        return -right.clamp(min=1e-30).log().sum()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        """The loss enters the total with weight 1."""
        return *ctx.saved_tensors, None


_sampled_loss: Callable[[Tensor, Tensor, Tensor], Tensor] = _SampledLoss.apply


def _unigram_log_probs(counts: Ints) -> Floats:
    return np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)


class FullSoftmax:
    """P(w | h) = softmax over all words."""

    def __init__(self, size: int) -> None:
        self.rows = self.words = size

    def initial_bias(self, counts: Ints) -> Floats:
        return _unigram_log_probs(counts)

    def log_probs(self, hidden: Tensor, table: Tensor, bias: Tensor, targets: Ints) -> Tensor:
        return exact_log_probs(hidden, table, bias, send(targets, hidden.device))

    def proposal(self, counts: Ints) -> Proposal:
        return Proposal([np.delete(np.arange(self.words), BOS)], counts, min(SAMPLES, self.words - 1))

    def draw(self, proposal: Proposal, targets: Ints, random: np.random.Generator) -> Draw:
        """Sample the words for one step. The only level of columns is each target's place among the samples."""
        drawn = proposal.draw(random)
        return Draw(drawn[0], _target_columns(drawn, targets, self.words)[None])

    def loss(self, logits: Tensor, target_logits: Tensor, columns: Tensor) -> Tensor:
        return _sampled_loss(logits, target_logits, columns[0])


class ClassSoftmax:
    """P(w | h) = P(class of w | h) P(w | its class, h) (Goodman 2001): exact with no pass over all words."""

    def __init__(self, classes: Ints) -> None:
        self.words = len(classes)
        self.classes = classes
        self._layout = layout = WordClasses(classes)
        self.rows = layout.table_rows
        self._groups = layout.groups
        self._class_rows = layout.class_rows
        self._class_of = layout.class_of
        self._samples = max(7, 1024 // len(self._groups) - 1)

    def initial_bias(self, counts: Ints) -> Floats:
        words = _unigram_log_probs(counts)
        return np.append(words, np.array([np.logaddexp.reduce(words[group]) for group in self._groups]))

    def log_probs(self, hidden: Tensor, table: Tensor, bias: Tensor, targets: Ints) -> Tensor:
        def log_probs_among(rows: Ints, states: Tensor, chosen: Ints) -> Tensor:
            index = send(rows, hidden.device)
            return exact_log_probs(states, table[index], bias[index], send(chosen, hidden.device))

        log_probs = log_probs_among(self._class_rows, hidden, self._class_of[targets])
        for index, inside in self._layout.by_group(targets):
            at = send(inside, hidden.device)
            log_probs[at] += log_probs_among(self._groups[index], hidden[at], self._layout.rank_of[targets[inside]])
        return log_probs

    def proposal(self, counts: Ints) -> Proposal:
        return Proposal(self._groups, np.pad(counts, (0, len(self._groups))), self._samples)

    def draw(self, proposal: Proposal, targets: Ints, random: np.random.Generator) -> Draw:
        """Sample the words for one step. The columns are each target's class, and its place in that class's samples."""
        drawn = proposal.draw(random)
        classes = np.where(targets == BOS, IGNORED, self._class_of[targets])
        places = np.where(classes < len(self._groups), _target_columns(drawn, targets, self.words), IGNORED)
        return Draw(np.concatenate([self._class_rows, drawn.ravel()]), np.stack([classes, places]))

    def loss(self, logits: Tensor, target_logits: Tensor, columns: Tensor) -> Tensor:
        classes, places = columns
        class_logits, sample_logits = logits.split([len(self._class_rows), logits.shape[1] - len(self._class_rows)], 1)
        own = classes.clamp(0, len(self._groups) - 1)[:, None] * (self._samples + 1)
        within = sample_logits.gather(1, own + torch.arange(self._samples + 1, device=logits.device))
        class_loss = functional.cross_entropy(class_logits, classes, reduction="sum")
        return class_loss + _sampled_loss(within, target_logits, places)


Softmax = FullSoftmax | ClassSoftmax
