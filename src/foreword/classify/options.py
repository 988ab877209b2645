"""The types of the classifiers' options. Their defaults, bounds and meanings are in `settings`."""

from collections.abc import Sequence

from foreword.registry.options import InputOptions, TokenizerOptions
from foreword.runtime.files import FilePath


class DataOptions(InputOptions, total=False):
    label_column: str | None
    text_column: str | None
    lines: bool | None


class ClassifierOptions(DataOptions, TokenizerOptions, total=False):
    order: int | None
    min_count: int | None
    classes: FilePath | None
    model: str | None
    epochs: int | None
    seed: int | None
    plain: bool | None
    learning_rate: float | None
    l2: float | None
    hidden: Sequence[int] | int | None
    activation: str | None
    smoothing: float | None
