"""A recogniser's labels, and its output as probabilities of them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.functions import ONE, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ints, read_only
from foreword.text.labels import spellings

_BLANK_NAMES = ("", "<blank>", "<blk>", "<b>", "[blank]", "<pad>", "[pad]", "<eps>", "<epsilon>", "<ctc_blank>")
_BLANK_SIGNS = ("_", "-", "ε")  # torchaudio's is a hyphen
_UNUSED = re.compile(r"#\d+|</?s>")  # icefall and Hugging Face list them last, with no column
_LEAST_BLANK_PROB = 1e-30  # so that a hypothesis can always stay
_SUM_TOLERANCE = 0.02  # of probabilities that were rounded to bfloat16
_VALUES_AT_ONCE = 1 << 20


class LabelSet:
    """The labels for output of one width. A label that spells no text, such as `<unk>`, counts as the blank."""

    def __init__(self, labels: Sequence[str], width: int) -> None:
        self.labels = _with_blank(list(labels), width)
        self.spellings = spellings(self.labels)
        self.blank = self.spellings.index(b"")
        same_label = {b"": self.blank, b" ": self.space}
        pairs = ((column, same_label.get(text, column)) for column, text in enumerate(self.spellings))
        self._merged = np.array([pair for pair in pairs if pair[0] != pair[1]], np.int64).reshape(-1, 2)

    @property
    def space(self) -> int:
        """The label that only divides words, or -1."""
        return self.spellings.index(b" ") if b" " in self.spellings else -1

    def check(self, frames: Array, first: int = 0) -> None:
        """Raise unless the frames have this width and hold numbers. `first` numbers them for a message."""
        if frames.shape[1] != len(self.labels):
            raise ForewordError(f"these frames have {frames.shape[1]:,} columns, and those before {len(self.labels):,}")
        for span in self.spans(frames):
            if np.isfinite(frames[span]).all():  # far quicker, and the usual case
                continue
            faulty = ~np.isfinite(frames[span].astype(np.float32, copy=False).max(axis=1))
            if faulty.any():
                raise ForewordError(
                    f"frame {first + span.start + faulty.argmax():,} holds NaN, plus infinity or only minus infinity, "
                    "so the recogniser failed there; if it ran in float16, try float32"
                )

    def spans(self, frames: Array) -> list[slice]:
        """The frames in pieces that take little memory."""
        return threads.spans(0, len(frames), max(1, _VALUES_AT_ONCE // len(self.labels)))

    def probabilities(self, frames: Array) -> Floats:
        """Frames that have passed `check`, be they logits, log-probabilities or probabilities, as the last."""
        probs = np.zeros(frames.shape, np.float32)
        _to_probabilities(read_only(np.ascontiguousarray(frames, np.float32)), self._merged, self.blank, probs)
        return probs


def usual_width(labels: Sequence[str]) -> int:
    """The width that output for these labels most likely has: one more, if they do not list the blank."""
    listed = any(label.lower() in _BLANK_NAMES for label in labels) or any(sign in labels[:1] for sign in _BLANK_SIGNS)
    disambiguators = sum(label.startswith("#") for label in takewhile(_UNUSED.fullmatch, reversed(labels)))
    return len(labels) - disambiguators + (not listed)


def _with_blank(labels: list[str], width: int) -> list[str]:
    named = any(label.lower() in _BLANK_NAMES for label in labels)
    if width == len(labels) + 1 and not named:  # as NeMo has it
        return [*labels, ""]
    if width == len(labels) + 2 and labels[-1].lower() in ("[pad]", "<pad>"):
        return [*labels, "<s>", "</s>"]  # Hugging Face adds them to a tokenizer, and not to its vocab.json
    if width < len(labels) and all(map(_UNUSED.fullmatch, labels[width:])):
        labels = labels[:width]
    if width != len(labels):
        raise ForewordError(
            f"the frames have {width:,} columns, and there are {len(labels):,} labels; give frames by labels, in that "
            "order, and the labels of the recogniser that made them"
        )
    signs = [] if named else [sign for sign in _BLANK_SIGNS if sign in labels]
    if signs:
        labels[labels.index(signs[0])] = ""
    if b"" not in spellings(labels):
        raise ForewordError("none of the labels is the blank; write it as <blank>, in the place of its column")
    return labels


def as_frames(frames: Any) -> Array:
    """A NumPy array or a PyTorch tensor, with or without a batch of one, as a matrix of frames by labels."""
    if hasattr(frames, "detach"):
        frames = frames.detach().float().cpu()
    try:
        array = np.asarray(frames)
    except ValueError:
        raise ForewordError("the frames differ in length; for several utterances, call decode_many") from None
    are_rounded = array.dtype.kind == "i" and array.min(initial=0) < 0  # ids of labels are never negative
    if not (array.dtype.kind == "f" or array.dtype.name == "bfloat16" or are_rounded):
        raise ForewordError(f"expected frames of floats, and got {array.dtype}; pass the recogniser's logits")
    if array.ndim == 3 and 1 in array.shape[:2]:
        array = array.reshape(-1, array.shape[2])
    if array.ndim != 2:
        advice = "; for a batch, call decode_many" if array.ndim == 3 else ""
        raise ForewordError(f"expected a matrix of frames by labels, and got the shape {array.shape}{advice}")
    return array.astype(np.float32, copy=False) if array.size <= _VALUES_AT_ONCE else array  # else piece by piece


@kernel
def _to_probabilities(rows: Floats, merged: Ints, blank: int, probs: Floats) -> None:
    """Each row shows on its own what it holds, so it makes no difference how the rows come in.

    Each row of `merged` has a column, and the one that it is added to.
    """
    for frame in range(len(rows)):
        row = rows[frame]
        lowest = highest = row[0]
        total = 0.0
        for value in row:
            lowest = min(lowest, value)
            highest = max(highest, value)
            total += value
        are_probs = lowest >= 0 and abs(total - 1) < _SUM_TOLERANCE
        if lowest == highest and not are_probs and abs(np.exp(highest) * len(row) - 1) > _SUM_TOLERANCE:
            probs[frame, blank] = 1  # a batch's padding, such as zeros
            continue
        out = probs[frame]
        total = single(0)
        for column in range(len(row)):
            out[column] = row[column] if are_probs else exp(row[column] - highest)
            total = multiply_add(out[column], ONE, total)
        for column in range(len(row)):
            out[column] /= total
        for pair in range(len(merged)):
            column, same = merged[pair, 0], merged[pair, 1]
            out[same] += out[column]
            out[column] = 0
        out[blank] = max(out[blank], _LEAST_BLANK_PROB)
