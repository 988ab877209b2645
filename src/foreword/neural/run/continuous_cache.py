"""The continuous cache of Grave, Joulin and Usunier (2017)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from foreword.neural.devices import send
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ints

_ROWS_AT_ONCE = 256


class ContinuousCache:
    """P(w) is the attention paid to the recent states that w followed: softmax(sharpness * cosine).

    The paper takes dot products. With cosines, one sharpness suits networks of any kind and width.
    """

    def __init__(self, size: int, sharpnesses: Sequence[float]) -> None:
        self._size = size
        self._sharpnesses = sharpnesses
        self._recent: tuple[Tensor, Tensor] | None = None

    def read(self, vectors: Tensor, targets: Ints) -> Floats:
        """The [token, sharpness] cache probabilities of `targets`, which then join the cache.

        Each depends only on the tokens before it, so the first token ever read gets NaN.
        """
        keys = torch.nn.functional.normalize(vectors.float())
        words = send(targets, vectors.device)
        if self._recent:
            keys = torch.cat([self._recent[0], keys])
            words = torch.cat([self._recent[1], words])
        self._recent = keys[-self._size :], words[-self._size :]
        spans = threads.spans(len(keys) - len(targets), len(keys), _ROWS_AT_ONCE)
        return np.concatenate([self._attend(keys, words, rows).cpu().numpy() for rows in spans])

    def _attend(self, keys: Tensor, words: Tensor, rows: slice) -> Tensor:
        columns = slice(max(0, rows.start - self._size), rows.stop)
        cosines = keys[rows] @ keys[columns].T
        lead = rows.start - columns.start
        visible = torch.ones_like(cosines, dtype=torch.bool).tril_(lead - 1).triu_(lead - self._size)
        cosines.masked_fill_(~visible, -torch.inf)
        same = (words[rows, None] == words[columns]).float()
        shares = [torch.linalg.vecdot((cosines * sharpness).softmax(1), same) for sharpness in self._sharpnesses]
        return torch.stack(shares, dim=1)
