"""`Runner`: what scoring needs of a network, wherever it runs. All that goes in and comes out is NumPy's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ints

Memory = tuple[Floats, ...]
"""What a cell carries to its next call, each [any, stream, any]. It is empty at the start."""

STEPS_AT_ONCE = 2048  # tokens in one call of the cell


class Runner(ABC):
    width: int
    shares_threads = True  # whether its calls gain from running side by side

    @abstractmethod
    def advance(self, inputs: Ints, memory: Memory) -> tuple[Floats, Memory]:
        """Run the cell on [time, stream] ids. Returns [time, stream, width] vectors, and the new memory.

        Each vector predicts the token after its input.
        """

    @abstractmethod
    def log10_probs(self, vectors: Floats, targets: Ints) -> Floats:
        """The log10 probability of each target, given the vector that predicts it."""

    def read_separately(self, inputs: Ints, starts: Ints) -> Floats:
        """The [token, width] vectors of the sequences that begin at `starts`, each from an empty memory.

        Sequences of similar length are run as one batch.
        """
        lengths = np.diff(starts, append=len(inputs))
        vectors = np.empty((len(inputs), self.width), np.float32)

        def read(batch: Ints) -> None:
            steps = np.arange(lengths[batch[0]])[:, None]
            real = steps < lengths[batch]
            positions = np.minimum(starts[batch] + steps, len(inputs) - 1)
            vectors[positions[real]] = self.advance(inputs[positions], ())[0][real]

        list((threads.stream if self.shares_threads else map)(read, _batches_by_length(lengths)))
        return vectors


def _batches_by_length(lengths: Ints) -> Iterator[Ints]:
    """Yield batches of sequence indices, longest first. None is under half the length of its batch's first."""
    ranked = np.argsort(-lengths, kind="stable")
    while len(ranked):
        longest = lengths[ranked[0]]
        batch = ranked[: max(16, STEPS_AT_ONCE // longest)]
        batch = batch[2 * lengths[batch] >= longest]
        yield batch
        ranked = ranked[len(batch) :]
