"""A map of words: t-SNE puts related ones together, and each label takes the nearest free place."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from foreword.errors import ForewordError, require_extra
from foreword.model.vectors import WordVectors
from foreword.runtime import files
from foreword.runtime.arrays import Doubles, Floats, Ints
from foreword.runtime.files import FilePath
from foreword.vectors.loading import VectorSource, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_WORDS, MOST_WORDS = 3, 2000
MOST_CHARACTERS = 40  # of a label
_SUFFIXES = (".png", ".svg", ".pdf")
_FONT_POINTS = 10
_CELL = np.array([4, 13])  # points across and down; a label takes whole cells of one row
_FILLED_SHARE = 0.2
_ASPECT = 1.5
_COLOURS = (
    "#1f5fa8",
    "#c2410c",
    "#15803d",
    "#9d174d",
    "#6d28d9",
    "#0e7490",
    "#854d0e",
    "#374151",
    "#b91c1c",
    "#4d7c0f",
)


def plot(source: VectorSource, path: FilePath, *, words: Iterable[str] | None = None, n: int = 300) -> None:
    """Draw `words`, or else the `n` commonest that are all letters, as .png, .svg or .pdf."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ForewordError(f"cannot tell a format from the name {path!s}; end it in {' or '.join(_SUFFIXES)}")
    files.check_writable(path)
    vectors = load(source)
    common = islice(filter(str.isalpha, vectors.vocabulary), max(0, n))
    figure = draw(vectors, list(dict.fromkeys(common if words is None else words)))
    with files.replacing(path) as temporary:
        figure.savefig(temporary, dpi=144)


def draw(vectors: WordVectors, words: list[str]) -> "Figure":
    if not FEWEST_WORDS <= len(words) <= MOST_WORDS:
        raise ForewordError(f"a map takes {FEWEST_WORDS} to {MOST_WORDS:,} words, and got {len(words):,}")
    units = vectors.units[[vectors.id_of(word) for word in words]]
    for module in ("matplotlib", "sklearn"):
        require_extra("plot", module, "a map of words")
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT_POINTS)
    labels = list(map(label_of, words))
    points = [text_to_path.get_text_width_height_descent(label, font, ismath=False)[0] for label in labels]
    centres, groups, size = arrange(units, points, _FILLED_SHARE)
    figure = Figure(figsize=tuple(size / 72))
    for label, group, (x, y) in zip(labels, groups, centres / size, strict=True):
        colour = _COLOURS[group % len(_COLOURS)]
        figure.text(x, y, label, font=font, color=colour, ha="center", va="center_baseline", parse_math=False)
    return figure


def label_of(word: str) -> str:
    return word if len(word) <= MOST_CHARACTERS else word[: MOST_CHARACTERS - 1] + "…"


def arrange(units: Floats, widths: list[float], filled_share: float) -> tuple[Doubles, Ints, Ints]:
    """For 10-point labels of these widths: their centres, their groups and the size of the map, all in points."""
    places, groups = _project(units)
    spans = np.ceil(np.array(widths) * 1.05 / _CELL[0]).astype(np.int64) + 2
    centres, cells = _lay_out(places, spans, filled_share)
    margin = np.array([4, 1])
    return (centres + margin) * _CELL, groups, (cells + 2 * margin) * _CELL


def _project(units: Floats) -> tuple[Doubles, Ints]:
    """Each word's place in the unit square, and a group of its neighbours there, for its colour."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.manifold import TSNE

    perplexity = max(1, min(15, len(units) / 5))
    places = TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=0).fit_transform(units)
    groups = AgglomerativeClustering(round(math.sqrt(len(units)))).fit_predict(places)
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9), groups


def _lay_out(places: Doubles, widths: Ints, filled_share: float) -> tuple[Doubles, Ints]:
    """The centre of each label and the size of the map, in cells. No cell goes to two labels."""
    area = widths.sum() * _CELL.prod() / filled_share
    cells = np.ceil(np.sqrt([area * _ASPECT, area / _ASPECT]) / _CELL).astype(np.int64)
    cells[0] = max(cells[0], 2 * widths.max())
    taken, centres = np.zeros(cells, bool), np.empty((len(places), 2))
    for label in np.argsort(-widths, kind="stable"):  # a wide label that came late might find no gap
        wish, width = places[label] * cells, int(widths[label])
        blocked = np.lib.stride_tricks.sliding_window_view(taken, width, axis=0).any(axis=2)
        free = np.argwhere(~blocked)
        offset = np.array([width, 1]) / 2
        column, row = nearest = free[np.square((free + offset - wish) * _CELL).sum(axis=1).argmin()]
        taken[column : column + width, row], centres[label] = True, nearest + offset
    return centres, cells
