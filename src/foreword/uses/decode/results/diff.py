"""One HTML page of the words that were mended and broken. The template escapes whatever it is given."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from foreword import __version__
from foreword.uses.decode.results import evaluation
from foreword.uses.decode.results.evaluation import Utterance
from foreword.uses.report import bootstrap
from foreword.uses.report.page import TEMPLATES

_CONTEXT_WORDS = 6  # on each side of a change
_MOST_FREQUENT = 10


class Change(NamedTuple):
    """A stretch in which the two texts differ."""

    utterance: str
    left: str  # the reference's words before it
    right: str
    reference: str
    before: str
    after: str
    gain: int  # how many errors fewer


def changes_in(utterance: Utterance) -> Iterator[Change]:
    """A change ends at a word on which the two texts agree."""
    name, reference, before, after = utterance
    spans: list[list[int]] = []
    for at, (old, new) in enumerate(zip(before.slots, after.slots, strict=True)):
        if old == new:
            continue
        if spans and spans[-1][1] // 2 == at // 2:
            spans[-1][1] = at + 1
        else:
            spans.append([at, at + 1])
    for start, end in spans:
        first, last = start // 2, end // 2
        parts = reference[max(0, first - _CONTEXT_WORDS) : first], reference[last : last + _CONTEXT_WORDS]
        left, right, own = map(" ".join, [*parts, reference[first:last]])
        gain = sum(before.errors[start:end]) - sum(after.errors[start:end])
        yield Change(name, left, right, own, before.text(start, end), after.text(start, end), gain)


def render(utterances: Sequence[Utterance], figures: Mapping[str, Any]) -> str:
    changes = [change for utterance in utterances for change in changes_in(utterance)]
    groups = {
        "Mended": [change for change in changes if change.gain > 0],
        "Broken": [change for change in changes if change.gain < 0],
        "No better and no worse": [change for change in changes if not change.gain and change.before != change.after],
    }
    return TEMPLATES.get_template("diff.html").render(
        figures=figures,
        utterances=len(utterances),
        groups=groups,
        repeated={title: _repeated(group) for title, group in groups.items()},
        bootstrap=bootstrap,
        evaluation=evaluation,
        version=__version__,
    )


def _repeated(changes: Sequence[Change]) -> list[tuple[tuple[str, str], int]]:
    counts = Counter((change.before, change.after) for change in changes)
    return [(texts, count) for texts, count in counts.most_common(_MOST_FREQUENT) if count > 1]
