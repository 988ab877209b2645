"""A stored network, ready to run on the processor."""

import math
from importlib import import_module

import numpy as np

from foreword.neural.architecture import Architecture, WordClasses
from foreword.neural.cells import cell_row
from foreword.neural.cpu.matrices import SCALES, Linear, Matrix
from foreword.neural.cpu.output import Output
from foreword.neural.run.runner import Memory, Runner
from foreword.runtime.arrays import Floats, Ints
from foreword.store import Bundle, checked_array


class CpuNetwork(Runner):
    def __init__(self, weights: Bundle, words: int) -> None:
        """Raises a `ValueError` or a `LookupError` unless the weights fit their architecture and that many words."""
        arrays = weights.arrays
        self.architecture = architecture = Architecture(**weights.metadata)
        if min(architecture.width, architecture.layers, architecture.window) < 1:
            raise ValueError("its architecture has a size below 1")
        self.width = architecture.width
        classes = WordClasses(checked_array(arrays, "classes", np.int64, words)) if "classes" in arrays else None
        self.table = Linear.stored(arrays, "table", "bias", classes.table_rows if classes else words, self.width)
        self.output = Output(self.table, classes)
        self._cell = import_module(cell_row(architecture.cell).on_cpu).Cell(architecture, arrays)

    def advance(self, inputs: Ints, memory: Memory) -> tuple[Floats, Memory]:
        return self._cell(self.table.matrix.rows(inputs), memory)

    def log10_probs(self, vectors: Floats, targets: Ints) -> Floats:
        return (self.output.log_probs(vectors, targets) / math.log(10)).astype(np.float32)


def is_compact(weights: Bundle) -> bool:
    return "table" + SCALES in weights.arrays


def in_eight_bits(weights: Bundle) -> Bundle:
    """Each matrix as int8, with a scale for each row."""
    arrays = dict(weights.arrays)
    for name, array in weights.arrays.items():
        if array.ndim == 2 and array.dtype == np.float32:
            arrays[name], arrays[name + SCALES] = Matrix.of(array).rounded(np.int8)
    return Bundle(weights.metadata, arrays)


def in_floats(weights: Bundle) -> Bundle:
    """What PyTorch takes."""
    arrays = dict(weights.arrays)
    for name in [name for name in arrays if name + SCALES in arrays]:
        arrays[name] = Matrix.of(arrays[name], arrays.pop(name + SCALES)).rows(slice(None))
    return Bundle(weights.metadata, arrays)
