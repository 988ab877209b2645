"""Cut a text into the windows that fine-tuning reads, and shuffle them into batches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.pretrained.documents import running_tokens
from foreword.pretrained.tokens import TokenMap
from foreword.pretrained.windows import Window
from foreword.runtime.arrays import Ids


class Batch(NamedTuple):
    windows: list[Window]

    @property
    def tokens(self) -> int:
        return sum(len(window.targets) for window in self.windows)


def cut_text(tokens: TokenMap, ids: Ids, context: str, length: int) -> list[Window]:
    """Windows of up to `length` tokens that predict each token once: of each sentence, or of the running text."""
    text, _, bounds = tokens.to_hf_text(ids)
    lines = [text[begin + 1 : end] for begin, end in pairwise(bounds)]
    passages = [running_tokens(tokens, lines)] if context == "document" else lines
    return [window for passage in passages for window in _cut(tokens.ends.start, passage, length)]


def _cut(start_token: int, passage: Sequence[int], length: int) -> Iterator[Window]:
    """A later window also has the token before it, so that the network does not learn that a text starts there."""
    context: tuple[int, ...] = (start_token,)
    done = 0
    while done < len(passage):
        targets = passage[done : done + length + 1 - len(context)]
        yield Window((*context, *targets[:-1]), targets)
        context = (start_token, targets[-1])
        done += len(targets)


def shuffled_batches(windows: Sequence[Window], size: int, random: np.random.Generator) -> list[Batch]:
    """Batches of up to `size` tokens. They mix all lengths, since prefix trees need no padding."""
    batches: list[Batch] = []
    room = 0
    for index in random.permutation(len(windows)).tolist():
        window = windows[index]
        if len(window.context) > room:
            batches.append(Batch([]))
            room = size
        batches[-1].windows.append(window)
        room -= len(window.context)
    return batches
