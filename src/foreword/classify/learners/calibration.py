"""Set a classifier's decision thresholds on held-out scores: Platt scaling (Platt 1999), with a bias for each label.

With more features than rows, any learner separates the training rows by their rare features, so its loss says little
about the biases. New texts lack those features, and drift to one label: they are ranked well, and labelled badly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foreword.classify.layers import Layers
from foreword.classify.learners.near_copies import find_originals
from foreword.classify.sparse import SparseMatrix
from foreword.runtime.arrays import Array, Doubles, Ints

_FOLDS = 5
_ENOUGH_HELD_OUT_ROWS = 1000
_MAX_LABELS = 300  # a Newton step costs their square for each row
_BIAS_VARIANCE = 9.0  # of the normal prior
_NEWTON_STEPS = 50


class Calibration(NamedTuple):
    """The calibrated scores are `scale * scores + biases`."""

    scale: float
    biases: Doubles

    def applied_to(self, layers: Layers) -> Layers:
        """`layers` must be dense."""
        weights = layers.dense[-1] * np.float32(self.scale)
        biases = (self.scale * layers.biases[-1] + self.biases).astype(np.float32)
        return Layers([*layers.weights[:-1], weights], [*layers.biases[:-1], biases], layers.activation)


def calibrate_by_cv(
    fit: Callable[[SparseMatrix, Ints], Layers], matrix: SparseMatrix, labels: Ints
) -> Calibration | None:
    """Calibrate `fit` by stratified cross-validation. It stops early once enough rows have been held out."""
    folds = _stratified_folds(matrix, labels)
    if not 2 <= len(np.unique(labels[folds >= 0])) <= _MAX_LABELS:
        return None
    held_out = []
    scores = []
    for fold in range(_FOLDS):
        training = matrix.take(np.flatnonzero(folds != fold))
        known = np.bincount(training.indices, minlength=matrix.n_cols) > 0
        held_out.append(np.flatnonzero(folds == fold))
        new = restrict_vocabulary(matrix, known).take(held_out[-1])
        scores.append(fit(training, labels[folds != fold]).logits(new))
        if sum(map(len, held_out)) >= _ENOUGH_HELD_OUT_ROWS:
            break
    return calibrate(np.concatenate(scores).astype(np.float64), labels[np.concatenate(held_out)])


def _stratified_folds(matrix: SparseMatrix, labels: Ints) -> Ints:
    """Each row's fold, or -1 if its label has too few rows to spare any. Near-copies share a fold."""
    random = np.random.default_rng(0)
    projection = random.random(matrix.n_cols)
    fingerprints = np.bincount(matrix.row_ids(), matrix.data * projection[matrix.indices], matrix.n_rows)
    fingerprints = fingerprints[find_originals(matrix)]
    folds = np.full(matrix.n_rows, -1)
    for label in np.unique(labels):
        distinct, copy_of = np.unique(fingerprints[labels == label], return_inverse=True)
        if len(distinct) >= _FOLDS:
            folds[labels == label] = random.permutation(len(distinct))[copy_of] % _FOLDS
    return folds


def restrict_vocabulary(matrix: SparseMatrix, known: Array) -> SparseMatrix:
    """The matrix as a vectorizer would give it if it had been fitted with only the `known` features.

    Where rows are normalised, as tf-idf's are, each gets its L2 norm back. A matrix whose columns are mostly unused
    comes from hashing, which drops no feature before it normalises.
    """
    row_ids = matrix.row_ids()
    values = matrix.data * known[matrix.indices]
    norms = np.sqrt(np.bincount(row_ids, matrix.data**2, matrix.n_rows))
    is_normalised = np.isclose(norms, np.median(norms), rtol=1e-3).mean() > 0.5
    is_hashed = np.count_nonzero(np.bincount(matrix.indices)) < matrix.n_cols / 2
    if is_normalised and not is_hashed:
        new_norms = np.sqrt(np.bincount(row_ids, values**2, matrix.n_rows))
        factors = np.divide(norms, new_norms, out=np.ones(matrix.n_rows), where=new_norms > 0)
        values *= factors.astype(np.float32)[row_ids]
    return matrix._replace(data=values)


def calibrate(scores: Doubles, labels: Ints) -> Calibration | None:
    """Fit held-out [row, label] `scores`. The biases are all zero unless they beat a scale alone, by the AIC.

    A label with few held-out rows takes no part, and its bias is not moved.
    """
    is_fitted = np.bincount(labels, minlength=scores.shape[1]) >= _FOLDS
    size = int(is_fitted.sum())
    if not 2 <= size <= _MAX_LABELS:
        return None
    scores = scores[is_fitted[labels]][:, is_fitted]
    labels = (np.cumsum(is_fitted) - 1)[labels[is_fitted[labels]]]
    scores = scores - scores.mean(axis=1, keepdims=True)
    std = float(scores.std(axis=0).mean())
    if not std > 1e-6:
        return None
    plain, plain_loss = _newton(scores / std, labels, fits_biases=False)
    fitted, loss = _newton(scores / std, labels, fits_biases=True)
    if plain_loss - loss < size - 1:
        fitted = plain
    biases = np.zeros(len(is_fitted))
    biases[is_fitted] = fitted[1:]
    return Calibration(float(fitted[0]) / std, biases)


def _loss(parameters: Doubles, scores: Doubles, labels: Ints) -> tuple[float, Doubles]:
    """The negative log posterior of a scale and the biases after it, and the [row, label] probabilities.

    The scale has a gamma prior, which keeps it positive, and finite where the scores make no mistake.
    """
    scale, biases = parameters[0], parameters[1:]
    logits = scale * scores + biases
    logits -= logits.max(axis=1, keepdims=True)
    weights = np.exp(logits)
    totals = weights.sum(axis=1)
    cross_entropy = (np.log(totals) - logits[np.arange(len(labels)), labels]).sum()
    penalty = scale - math.log(scale) + biases @ biases / (2 * _BIAS_VARIANCE)
    return float(cross_entropy + penalty), weights / totals[:, None]


def _newton(scores: Doubles, labels: Ints, *, fits_biases: bool) -> tuple[Doubles, float]:
    """Minimise `_loss`, which is convex, by Newton's method with backtracking. Returns the parameters and the loss."""
    parameters = np.append(1.0, np.zeros(scores.shape[1]))
    free = len(parameters) if fits_biases else 1
    loss, probabilities = _loss(parameters, scores, labels)
    for _ in range(_NEWTON_STEPS):
        gradient, hessian = _derivatives(parameters, probabilities, scores, labels)
        step = np.zeros(len(parameters))
        step[:free] = np.linalg.solve(hessian[:free, :free], gradient[:free])
        if gradient @ step < 1e-4:
            break
        while step[0] >= parameters[0] or (trial := _loss(parameters - step, scores, labels))[0] > loss:
            step /= 2
        parameters = parameters - step
        loss, probabilities = trial
    return parameters, loss


def _derivatives(parameters: Doubles, probabilities: Doubles, scores: Doubles, labels: Ints) -> tuple[Doubles, Doubles]:
    """The gradient and the Hessian of `_loss`."""
    scale, biases = parameters[0], parameters[1:]
    deviations = scores - (probabilities * scores).sum(axis=1, keepdims=True)
    expected_counts = probabilities.sum(axis=0)
    by_scale = 1 - 1 / scale - deviations[np.arange(len(labels)), labels].sum()
    by_biases = expected_counts - np.bincount(labels) + biases / _BIAS_VARIANCE
    hessian = np.empty((len(parameters), len(parameters)))
    hessian[0, 0] = (probabilities * deviations**2).sum() + 1 / scale**2
    hessian[0, 1:] = hessian[1:, 0] = (probabilities * deviations).sum(axis=0)
    hessian[1:, 1:] = np.diag(expected_counts + 1 / _BIAS_VARIANCE) - probabilities.T @ probabilities
    return np.append(by_scale, by_biases), hessian
