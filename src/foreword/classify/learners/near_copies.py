"""Group the rows that are copies or near-copies of each other, so that calibration can hold them out together.

A text whose copy stays in the training data is too easy, and a classifier that is calibrated on it is overconfident.
"""

import numpy as np

from foreword.classify.sparse import SparseMatrix
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Array, Doubles, Ints

_MIN_COSINE = 0.4
_RECENT = 4  # how many originals are remembered for each feature


def find_originals(matrix: SparseMatrix) -> Ints:
    """For each row, the earlier row that it nearly copies, or else itself. This is leader clustering (Hartigan 1975).

    Rows are compared by the cosine of their sets of features, weighted by IDF. Only the original that shares the most
    rare features is tried. So a copy with no rare feature may be missed, but its original says little about it anyway.
    """
    frequencies = np.bincount(matrix.indices, minlength=matrix.n_cols)
    squared_idf = np.log(matrix.n_rows / np.maximum(frequencies, 1)) ** 2
    originals = np.arange(matrix.n_rows)
    index = np.zeros((matrix.n_cols, 1 + _RECENT), np.int32)
    _cluster(matrix, squared_idf, index, np.zeros(matrix.n_rows), np.full(matrix.n_cols, -1, np.int32), originals)
    return originals


@kernel
def _cluster(
    matrix: SparseMatrix, squared_idf: Doubles, index: Array, votes: Doubles, last_row: Array, originals: Ints
) -> None:
    """For each feature, `index` has the number of originals with it, and then the latest of those, as a ring."""
    for row in range(len(originals)):
        features = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        squares = 0.0
        for feature in features:
            last_row[feature] = row
            squares += squared_idf[feature]
        candidate = _most_voted(features, index, votes)
        if candidate >= 0:
            shared = 0.0
            other_squares = 0.0
            for feature in matrix.indices[matrix.indptr[candidate] : matrix.indptr[candidate + 1]]:
                other_squares += squared_idf[feature]
                if last_row[feature] == row:
                    shared += squared_idf[feature]
            if shared > _MIN_COSINE * (squares * other_squares) ** 0.5:
                originals[row] = candidate
                continue
        for feature in features:
            index[feature, 1 + index[feature, 0] % _RECENT] = row
            index[feature, 0] += 1


@inline
def _most_voted(features: Array, index: Array, votes: Doubles) -> int:
    """Each feature shares one vote among the originals that have it. -1 if none has any. `votes` is left at zero."""
    best = -1
    most = 0.0
    for feature in features:
        for slot in range(min(index[feature, 0], _RECENT)):
            row = index[feature, 1 + slot]
            votes[row] += 1 / index[feature, 0]
            if votes[row] > most:
                best = row
                most = votes[row]
    for feature in features:
        for slot in range(min(index[feature, 0], _RECENT)):
            votes[index[feature, 1 + slot]] = 0
    return best
