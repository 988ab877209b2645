"""Hold out part of a text for validation."""

from typing import NamedTuple

import numpy as np

from foreword.errors import warn
from foreword.runtime.arrays import Ids
from foreword.runtime.disk import DiskArray
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS

VALIDATION_TOKENS = 20_000  # enough to rank checkpoints, since each is scored on the same ones
_PASSAGES = 16
_MAX_SENTENCE_TOKENS = 2000


class TrainValid(NamedTuple):
    train: TrainingText
    valid: Ids

    @property
    def is_held_out(self) -> bool:
        """False if validation is on the training text itself."""
        return not np.array_equal(self.valid, self.train.ids)


def train_valid_split(text: TrainingText, valid: Ids | None, most: int = VALIDATION_TOKENS) -> TrainValid:
    """The training and validation texts. Without `valid`, a twentieth is held out, up to `most` tokens."""
    if valid is not None:
        return TrainValid(text, valid)
    stored = text.stored
    if isinstance(stored, DiskArray):  # hold out its end, so that the rest need not be copied
        cut = sentence_start(stored, len(stored) - min(len(stored) // 20, most))
        return TrainValid(TrainingText(text.lexicon, stored.part(0, cut)), as_sentences(stored[cut:]))
    rest, held_out = hold_out(text.ids, min(len(text.ids) // 20, most))
    if len(held_out):
        return TrainValid(TrainingText(text.lexicon, rest), held_out)
    warn("the text has too few sentences to set some aside, so validation is on the training text; pass --valid")
    return TrainValid(text, text.ids)


def sentence_start(ids: Ids | DiskArray, at: int) -> int:
    """The position of the last `<s>` at or before `at`; or `at` itself, if its sentence began too far back."""
    begin = max(0, at - _MAX_SENTENCE_TOKENS)
    starts = np.flatnonzero(ids[begin : at + 1] == BOS)
    return begin + int(starts[-1]) if len(starts) else at


def as_sentences(ids: Ids) -> Ids:
    """`ids` with `<s>` put in front, if they start in the middle of a sentence."""
    return ids if ids[0] == BOS else np.insert(ids, 0, BOS)


def hold_out(ids: Ids, tokens: int) -> tuple[Ids, Ids]:
    """Split `ids` into (rest, held out): about `tokens` ids, in runs of whole sentences from all along the text.

    The held-out part is empty if the text has too few sentences to spare any.
    """
    starts = np.append(np.flatnonzero(ids == BOS), len(ids))
    passages = min(_PASSAGES, len(starts) // 10)
    kept = []
    held_out = [ids[:0]]
    done = 0
    for passage in range(1, passages + 1):
        end = starts[starts.searchsorted(len(ids) * passage // passages, side="right") - 1]
        begin = starts[starts.searchsorted(end - tokens // passages)]
        if begin == end > 0:  # at least one sentence, unless it is far too long
            begin = starts[starts.searchsorted(end) - 1]
        if begin > done and end - begin <= 4 * tokens:
            kept.append(ids[done:begin])
            held_out.append(ids[begin:end])
            done = end
    return np.concatenate([*kept, ids[done:]]), np.concatenate(held_out)
