"""The training loop that all architectures share."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch

from foreword.neural.train.averaging import Average
from foreword.neural.train.backpropagation import Backpropagation
from foreword.neural.train.batches import Batch, Epoch, Sections
from foreword.neural.train.plan import Plan
from foreword.neural.train.validator import Validator
from foreword.runtime import progress
from foreword.runtime.clock import Budget
from foreword.text.wordtable import BOS

_WARM_UP = 0.03  # of the schedule
_LAST_RATE = 0.25  # of the peak
_SHARE_FOR_CHECKS = 0.04  # of a time budget, at most
_STEPS_BETWEEN_LOSS_READS = 16  # reading the loss makes a GPU's host wait


class DivergedError(Exception):
    """The loss is no longer finite, or is far worse than guessing."""


@dataclass
class Position:
    """How far a run has come."""

    epoch: int = 0  # in a text of several sections, each section counts as an epoch
    batch: int = 0
    tokens: int = 0
    seconds: float = 0.0  # of the whole command, over all the times that it was resumed
    share: float = 0.0  # of the schedule
    checks: int = 0


def _next_check_time(cost: float, deadline: float) -> float:
    """The earliest time for the next validation, if the last took `cost` seconds. Infinite if too near the deadline."""
    moment = time.monotonic() + cost / _SHARE_FOR_CHECKS
    return moment if moment + 2 * cost < deadline else math.inf


class TrainingLoop:
    """Feeds batches to `Backpropagation` on the learning-rate schedule, and validates at intervals."""

    def __init__(self, backprop: Backpropagation, sections: Sections, validator: Validator, plan: Plan) -> None:
        self.backprop = backprop
        self.sections = sections
        self.validator = validator
        self.plan = plan
        self.position = Position()
        self.average = Average(backprop.network)
        self._epochs = 0.0  # passes over the whole text so far
        self._started = 0.0  # by `time.monotonic`, less the time spent before any resumption
        self._loss = 0.0  # summed since the last check
        self._loss_tokens = 0

    def run(self, budget: Budget, on_check: Callable[[], None]) -> None:
        """Train until the epochs are done or the budget is spent. `on_check` follows each periodic validation."""
        position = self.position
        plan = self.plan
        team = self.backprop.team
        self._started = budget.started - position.seconds
        if not self.validator.curve:
            self.check()
        checks = int(min(20, max(3, plan.expected_tokens / (25 * self.validator.tokens))))
        first_share = position.share
        began = time.monotonic()
        deadline = self._started + (budget.seconds or 0) - self.validator.seconds
        next_check = _next_check_time(self.validator.seconds, deadline)
        recent_loss = torch.zeros((), device=self.backprop.network.device)
        tokens = 0
        with progress.bar("Training", 1) as report:
            for batch in self._batches():
                if plan.epochs:
                    position.share = self._epochs / plan.epochs
                else:
                    spent = team.agree((time.monotonic() - began) / max(deadline - began, 1e-9))
                    position.share = first_share + (1 - first_share) * spent
                if position.share >= 1:
                    break
                recent_loss += self.backprop.step(batch, self._rate())
                self.average.follow(self.backprop.steps)
                position.batch += 1
                tokens += int(np.count_nonzero(batch.targets != BOS))
                # Checks are evenly spaced, but on a budget they wait until training has paid for them.
                due = position.share * checks >= position.checks + 1
                due = due and (plan.epochs is not None or team.agree(time.monotonic() - next_check) > 0)
                if due or self.backprop.steps % _STEPS_BETWEEN_LOSS_READS == 0:
                    self._record_loss(float(recent_loss), tokens)
                    recent_loss = torch.zeros_like(recent_loss)
                    tokens = 0
                    report(position.share)
                if due:
                    position.checks = int(position.share * checks)
                    before = time.monotonic()
                    self.check()
                    on_check()
                    next_check = _next_check_time(time.monotonic() - before, deadline)
        self._record_loss(float(recent_loss), tokens)
        self.check()

    def _batches(self) -> Iterator[Batch]:
        """Yield batches without end, from where `position` stands."""
        position = self.position
        plan = self.plan
        for position.epoch in count(position.epoch):  # noqa: B020
            random = np.random.default_rng([plan.seed, position.epoch, 0, 1])
            stream = self.sections.stream(position.epoch % self.sections.count)
            epoch = Epoch(stream, plan.context, plan.batch * self.backprop.team.size, plan.bptt, random)
            size = len(epoch)
            for batch in islice(epoch, position.batch, None):
                self._epochs = (position.epoch + position.batch / size) / self.sections.count
                yield batch
            position.batch = 0

    def _rate(self) -> float:
        """The learning rate for this step: a short warm-up, and then a linear decay."""
        share = self.position.share
        return self.plan.learning_rate * min(0.01 + share / _WARM_UP, 1 - (1 - _LAST_RATE) * share)

    def _record_loss(self, loss: float, tokens: int) -> None:
        """Add the summed loss of the last `tokens` tokens to the totals. Raise if training has diverged."""
        team = self.backprop.team
        loss = team.agree(loss) * team.size
        self.position.tokens += tokens
        self._loss += loss
        self._loss_tokens += tokens
        guessing = math.log(self.backprop.network.softmax.words)
        if not loss <= tokens * (2 * guessing + 2):
            raise DivergedError(f"the loss was {loss / tokens:.3g} a token, where guessing gives {guessing:.3g}")

    def check(self) -> None:
        """Validate, and add a point to the learning curve."""
        position = self.position
        loss = self._loss / self._loss_tokens if self._loss_tokens else None
        position.seconds = time.monotonic() - self._started
        self._loss = 0.0
        self._loss_tokens = 0
        point = {"epoch": round(self._epochs, 3), "tokens": position.tokens, "seconds": round(position.seconds, 2)}
        if not self.validator.check(self.average.network, **point, train_loss=loss):
            raise DivergedError("the validation perplexity was not a finite number")
        if self.backprop.team.rank == 0 and position.tokens:
            perplexity = self.validator.curve[-1]["valid_perplexity"]
            logging.getLogger("foreword").info(
                "epoch %.2f, %.0f s: validation perplexity %.1f", self._epochs, position.seconds, perplexity
            )
