"""Multinomial naive Bayes on weighted features (Rennie et al. 2003), with a fitted temperature (Guo et al. 2017).

With c a feature's sum over a label's rows, t the sum of all of them, and a the pseudo-count, the feature's log
probability is log(c + a) - log(t + a * features). Less log(a), which all labels share, the first term is
log(1 + c / a). That is zero wherever the label never had the feature, so the weights are sparse.

The temperature and the biases are fitted on leave-one-out scores, which need no second training. A row is left out
together with its near-copies.
"""

from bisect import bisect_left
from typing import NamedTuple, Self

import numpy as np

from foreword.classify.layers import Layers
from foreword.classify.learners.calibration import calibrate, restrict_vocabulary
from foreword.classify.learners.near_copies import find_originals
from foreword.classify.sparse import SparseMatrix, SparseWeights
from foreword.runtime.arrays import Doubles, Floats, Ints

_MAX_HELD_OUT_ROWS = 10_000
_MAX_HELD_OUT_SCORES = 1_000_000
_MANY_COPIES = 0.002  # of one text, as a share of the rows
_LOG_SCALES = np.linspace(-6, 4, 51)


def naive_bayes(matrix: SparseMatrix, labels: Ints, smoothing: float) -> Layers:
    """`matrix` has no negative value. The pseudo-count is `smoothing` times its mean value."""
    pseudo_count = smoothing * (float(matrix.data.mean(dtype=np.float64)) if len(matrix.data) else 1)
    label_counts = np.bincount(labels)
    is_shared = np.bincount(matrix.indices, minlength=matrix.n_cols) > 1
    as_unseen = matrix if is_shared[matrix.indices].all() else restrict_vocabulary(matrix, is_shared)
    features = []
    sums = []
    base = np.empty(len(label_counts))
    leave_one_out = np.empty(matrix.n_rows)  # each row's score for its own label, had it not been counted
    for label, members in enumerate(np.split(np.argsort(labels, kind="stable"), np.cumsum(label_counts)[:-1])):
        own = matrix.take(members)
        seen, positions = np.unique(own.indices, return_inverse=True)
        counts = np.bincount(positions, own.data).astype(np.float64)
        features.append(seen)
        sums.append(counts)
        base[label] = -np.log(counts.sum() + pseudo_count * matrix.n_cols)
        unseen_values = as_unseen.take(members).data
        leave_one_out[members] = _leave_one_out_scores(own, unseen_values, counts[positions], pseudo_count)

    by_label = SparseMatrix(
        np.cumsum([0, *map(len, features)]),
        np.concatenate(features),
        np.concatenate(sums).astype(np.float32),
        matrix.n_cols,
    )
    extra = by_label._replace(data=np.log1p(by_label.data / np.float32(pseudo_count))).transpose()
    weights = SparseWeights(base.astype(np.float32), extra)
    log_priors = np.log(label_counts / matrix.n_rows)

    def sample_of(rows: Ints) -> Ints:
        size = min(len(rows), _MAX_HELD_OUT_ROWS, _MAX_HELD_OUT_SCORES // len(label_counts))
        return np.random.default_rng(0).choice(rows, size, replace=False)

    def scores_of(rows: Ints) -> Doubles:
        scores = weights.project(as_unseen.take(rows)).astype(np.float64)
        scores[np.arange(len(rows)), labels[rows]] = leave_one_out[rows]
        return scores

    originals = find_originals(matrix)
    group_sizes = np.bincount(originals)
    sample = sample_of(np.flatnonzero(group_sizes))
    scores = scores_of(sample)
    if (is_copied := group_sizes[sample] > 1).any():
        left_out = _Groups.of(matrix, labels, originals, sample[is_copied])
        scores[is_copied] = left_out.scores(weights, by_label, pseudo_count)
    scale, biases = _calibrated(scores, log_priors, labels[sample])
    if group_sizes.max() > 1 + _MANY_COPIES * matrix.n_rows:
        # Such a text will come again, and its copies may disagree. So the model must not be too sure of those either.
        sample = sample_of(np.arange(matrix.n_rows))
        for_repeats = _calibrated(scores_of(sample), log_priors, labels[sample])
        scale, biases = min((scale, biases), for_repeats, key=lambda fitted: fitted[0])

    rounded = (scale * extra.data).astype(np.float16).astype(np.float32)
    scaled = SparseWeights((scale * (base - base.mean())).astype(np.float32), extra._replace(data=rounded))
    return Layers([scaled], [biases.astype(np.float32)], "none")


def _leave_one_out_scores(own: SparseMatrix, as_unseen: Floats, counts: Doubles, pseudo_count: float) -> Doubles:
    """For each of one label's rows, its score by the counts of the others.

    `as_unseen` and `counts` have an item for each of the values: what it would be in a new text, and its feature's sum.
    """
    row_ids = own.row_ids()
    lengths = np.bincount(row_ids, own.data, own.n_rows)
    others = np.maximum(counts - own.data, 0)
    gains = np.bincount(row_ids, as_unseen * np.log1p(others / pseudo_count), own.n_rows)
    log_totals = np.log(lengths.sum() - lengths + pseudo_count * own.n_cols)
    return gains - np.bincount(row_ids, as_unseen, own.n_rows) * log_totals


class _Groups(NamedTuple):
    """Some rows, and what leaving each out with its near-copies takes from the counts."""

    rows: SparseMatrix  # as new texts: without the features that only their groups have
    totals: Doubles  # [row, label]: the sum of the group's values
    positions: Ints  # for each loss, its feature's place in `rows.data`
    labels: Ints
    losses: Doubles

    @classmethod
    def of(cls, matrix: SparseMatrix, labels: Ints, originals: Ints, chosen: Ints) -> Self:
        n_labels = int(labels.max()) + 1
        group_of = np.full(matrix.n_rows, -1)
        group_of[chosen] = np.arange(len(chosen))
        members = np.flatnonzero(group_of[originals] >= 0)
        rows, copies = matrix.take(chosen), matrix.take(members)
        row_of, member_of = rows.row_ids(), members[copies.row_ids()]
        groups, copy_labels = group_of[originals[member_of]], labels[member_of]
        totals = np.bincount(groups * n_labels + copy_labels, copies.data, len(chosen) * n_labels).astype(np.float64)

        keys = row_of.astype(np.int64) * matrix.n_cols + rows.indices
        copy_keys = groups * matrix.n_cols + copies.indices
        order = np.argsort(keys)
        positions = order[np.searchsorted(keys[order], copy_keys).clip(max=len(keys) - 1)]
        is_shared = keys[positions] == copy_keys
        pairs, pair_of = np.unique((positions * n_labels + copy_labels)[is_shared], return_inverse=True)

        is_known = np.bincount(matrix.indices)[rows.indices] > np.bincount(positions[is_shared])
        values = rows.data * is_known
        norms = np.sqrt(np.bincount(row_of, values**2)).astype(np.float32)
        values /= np.where(norms > 0, norms, 1)[row_of]
        rows = rows._replace(data=values)
        losses = np.bincount(pair_of, copies.data[is_shared]).astype(np.float64)
        return cls(rows, totals.reshape(-1, n_labels), pairs // n_labels, pairs % n_labels, losses)

    def scores(self, weights: SparseWeights, by_label: SparseMatrix, pseudo_count: float) -> Doubles:
        """Each row's [label] scores by the counts `by_label` less those of its group. `weights` are from all counts."""
        rows = self.rows
        row_of, label_of = rows.row_ids(), by_label.row_ids()
        keys = label_of.astype(np.int64) * rows.n_cols + by_label.indices
        counts = by_label.data[np.searchsorted(keys, self.labels * rows.n_cols + rows.indices[self.positions])]
        changes = np.log((np.maximum(counts - self.losses, 0) + pseudo_count) / (counts + pseudo_count))
        scores = weights.project(rows).astype(np.float64)
        np.add.at(scores, (row_of[self.positions], self.labels), rows.data[self.positions] * changes)
        totals = np.bincount(label_of, by_label.data, by_label.n_rows)
        base = -np.log(np.maximum(totals - self.totals, 0) + pseudo_count * rows.n_cols)
        return scores + np.bincount(row_of, rows.data)[:, None] * (base - weights.base)


def _calibrated(scores: Doubles, log_priors: Doubles, labels: Ints) -> tuple[float, Doubles]:
    """The scale and the biases that fit held-out [row, label] `scores`."""
    scale = _fit_inverse_temperature(scores, log_priors, labels)
    calibration = calibrate(scale * scores + log_priors, labels)
    if calibration and calibration.biases.any():
        return scale * calibration.scale, calibration.scale * log_priors + calibration.biases
    return scale, log_priors


def _fit_inverse_temperature(scores: Doubles, log_priors: Doubles, labels: Ints) -> float:
    """Temperature scaling: the factor on held-out [row, label] `scores` that maximises the labels' likelihood.

    Features are not independent, so the scores as they stand are overconfident. A standard normal prior on the factor's
    logarithm keeps it near 1 where there are few rows.
    """
    scores = scores - scores.max(axis=1, keepdims=True)

    def loss(log_scale: float) -> float:
        logits = np.exp(log_scale) * scores + log_priors
        gold = logits[np.arange(len(labels)), labels]
        return float((np.log(np.exp(logits).sum(axis=1)) - gold).sum() + log_scale**2 / 2)

    def rises_after(at: int) -> bool:
        return loss(_LOG_SCALES[at + 1]) >= loss(_LOG_SCALES[at])

    return float(np.exp(_LOG_SCALES[bisect_left(range(len(_LOG_SCALES) - 1), True, key=rises_after)]))
