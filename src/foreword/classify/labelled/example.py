"""What every form of labelled text is read into."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from foreword.classify.settings import DataSettings
from foreword.errors import ForewordError

_LABEL_NAMES = ("label", "labels", "class", "category", "target")
_TEXT_NAMES = ("text", "sentence", "document", "content", "message")


class Example(NamedTuple):
    place: str  # for messages, as in train.tsv:41
    label: str
    text: str


def column_names(settings: DataSettings) -> tuple[list[str], list[str]]:
    """The names that the labels' column or field may have, and those of the texts'."""
    labels = [settings.label_column] if settings.label_column else list(_LABEL_NAMES)
    texts = [settings.text_column] if settings.text_column else list(_TEXT_NAMES)
    return labels, texts


def label_of(value: Any, place: str) -> str:
    """A string or a number as a label. Empty if the value is missing."""
    if isinstance(value, Mapping | Set | list | bytes):
        raise ForewordError(f"{place}: the label is {value!r:.60}; it must be one string or number")
    missing = value is None or value != value  # NaN is how pandas gives an empty cell
    return "" if missing else " ".join(str(value).split())
