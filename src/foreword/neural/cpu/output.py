"""The output layer. A word's logit is one row's product; the cost is in the sum that normalises it."""

import math
from functools import cached_property

import numpy as np

from foreword.jit.functions import ONE, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import inline, kernel
from foreword.neural.architecture import WordClasses
from foreword.neural.cpu.matrices import FEW_VECTORS, ROWS_AT_ONCE, Linear, Matrix, multiply
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Floats, Ints, read_only

_VECTORS_AT_ONCE = 384
_CACHED_BYTES = 1 << 20  # a table up to this size stays in a core's cache as it is
_ROUNDING_PAYS_AFTER = 16  # sums for a single vector
_SAFE_TOTALS = 1e-20, 1e30  # outside these, a sum of exponentials has lost precision or met their limits
_TOP = -1  # in the place of a group: the choice among all words, or all classes


@inline
def _sum_of_exps(logits: Floats, offsets: Floats) -> float:
    """Logits are seldom far from 0, so no pass is spent on finding the largest."""
    total = single(0)
    for at in range(len(logits)):
        total = multiply_add(exp(logits[at] + offsets[at]), ONE, total)
    return total


@kernel
def _add_exps(logits: Floats, bias: Floats, totals: Doubles) -> None:
    for row in range(len(logits)):
        totals[row] += _sum_of_exps(logits[row], bias)


@kernel
def _total_for_one(matrix: Matrix, bias: Floats, zeros: Floats, vector: Floats, logits: Floats) -> float:
    multiply(matrix, zeros, vector, logits)
    return _sum_of_exps(logits, bias)


class _Choice:
    """A softmax over some rows of the table."""

    def __init__(self, rows: Linear) -> None:
        self.rows = rows
        self._zeros = read_only(np.zeros_like(rows.bias))
        self._single_sums = 0

    @cached_property
    def _narrow(self) -> Matrix:
        """Floats in 16 bits, which halves the memory that a sum reads and changes it by about 1e-6."""
        matrix = self.rows.matrix
        return (
            matrix.rounded(np.int16) if matrix.values.itemsize > 2 and matrix.values.nbytes > _CACHED_BYTES else matrix
        )

    def log_total(self, vector: Floats) -> float:
        """ln of the sum of the exponentials of a vector's logits."""
        self._single_sums += 1
        matrix = self._narrow if self._single_sums > _ROUNDING_PAYS_AFTER else self.rows.matrix
        logits = np.empty(len(self._zeros), np.float32)
        total = _total_for_one(matrix, self.rows.bias, self._zeros, read_only(vector), logits)
        return math.log(total) if _SAFE_TOTALS[0] < total < _SAFE_TOTALS[1] else self._careful_log_total(vector)

    def log_totals(self, vectors: Floats) -> Doubles:
        if len(vectors) <= FEW_VECTORS:
            return np.array([self.log_total(vector) for vector in vectors])
        totals = np.zeros(len(vectors))
        for span in threads.spans(0, len(self._zeros), ROWS_AT_ONCE):
            _add_exps(vectors @ self.rows.matrix.rows(span).T, self.rows.bias[span], totals)
        log_totals = np.log(totals)
        for row in np.flatnonzero(~((_SAFE_TOTALS[0] < totals) & (totals < _SAFE_TOTALS[1]))):
            log_totals[row] = self._careful_log_total(vectors[row])
        return log_totals

    def _careful_log_total(self, vector: Floats) -> float:
        return float(np.logaddexp.reduce(self.rows(vector), dtype=np.float64))


def _softmax(logits: Doubles) -> Doubles:
    probs = np.exp(logits - logits.max())
    return probs / probs.sum()


class Output:
    """The softmax over all words, or over classes and then within one."""

    def __init__(self, table: Linear, classes: WordClasses | None) -> None:
        self._table = table
        self._classes = classes
        self._choices = {} if classes else {_TOP: _Choice(table)}

    def _choice(self, group: int) -> _Choice:
        if group not in self._choices:
            assert self._classes
            rows = self._classes.class_rows if group == _TOP else self._classes.groups[group]
            self._choices[group] = _Choice(Linear(self._table.matrix.part(rows), read_only(self._table.bias[rows])))
        return self._choices[group]

    def log_probs(self, vectors: Floats, words: Ints) -> Doubles:
        """ln P of each word, given the vector that predicts it."""
        classes = self._classes
        log_probs = self._logits(vectors, classes.class_rows[classes.class_of[words]] if classes else words)
        top = self._choice(_TOP)
        spans = threads.spans(0, len(words), _VECTORS_AT_ONCE)
        log_probs -= np.concatenate(threads.each(lambda span: top.log_totals(vectors[span]), spans))

        def within(members: tuple[int, Ints]) -> None:
            group, places = members
            own = vectors[places]
            log_probs[places] += self._logits(own, words[places]) - self._choice(group).log_totals(own)

        threads.each(within, classes.by_group(words) if classes else [])
        return log_probs

    def _logits(self, vectors: Floats, rows: Ints) -> Doubles:
        products = np.einsum("ij,ij->i", vectors, self._table.matrix.rows(rows))
        return np.add(products, self._table.bias[rows], dtype=np.float64)

    def rows_of(self, words: Ints) -> Floats:
        """For each word, the vector along which a state makes it likelier: its row, with that of its group."""
        rows = self._table.matrix.rows(words)
        if classes := self._classes:
            of_classes = classes.class_rows[classes.class_of[words]]
            rows += self._table.matrix.rows(of_classes) * (of_classes != words)[:, None]
        return rows

    def normalise(self, vectors: Floats) -> list[dict[int, float]]:
        """For each vector, a store of its sums for `log_prob`, with the one that every word needs."""
        return [{_TOP: log_total} for log_total in self._choice(_TOP).log_totals(vectors).tolist()]

    def log_prob(self, vector: Floats, word: int, log_totals: dict[int, float]) -> float:
        """ln P of one word. The vector's sums are kept in `log_totals`, so that each is worked out once."""
        choices = [(_TOP, word)]
        if self._classes:
            group = self._classes.class_of.item(word)
            choices = [(_TOP, self._classes.class_rows.item(group))]
            if group < len(self._classes.groups):  # or else the word is alone in its class
                choices.append((group, word))
        log_prob = 0.0
        matrix, bias = self._table
        for group, row in choices:
            if group not in log_totals:
                log_totals[group] = self._choice(group).log_total(vector)
            log_prob += (
                float(matrix.values[row] @ vector) * matrix.scales.item(row) + bias.item(row) - log_totals[group]
            )
        return log_prob

    def distribution(self, vector: Floats) -> Doubles:
        logits = self._table(vector).astype(np.float64)
        if not self._classes:
            return _softmax(logits)
        probs = _softmax(logits[self._classes.class_rows])[self._classes.class_of]
        for group in self._classes.groups:
            probs[group] *= _softmax(logits[group])
        return probs
