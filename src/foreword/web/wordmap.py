"""The commonest words of a model, placed for the page's map."""

from dataclasses import dataclass
from itertools import islice

from foreword.errors import ForewordError, require_extra
from foreword.model.vectors import WordVectors
from foreword.text.tokens import SPACE_MARK
from foreword.vectors.layout import FEWEST_WORDS, arrange, label_of

WORDS = 200
_FILLED_SHARE = 0.4
_POINTS_A_CHARACTER = 5.6  # a guess, since the browser picks the font


@dataclass(frozen=True)
class Place:
    word: str
    label: str
    x: float
    y: float
    group: int


@dataclass(frozen=True)
class WordMap:
    width: float
    height: float
    places: list[Place]


def word_map(vectors: WordVectors) -> WordMap:
    words = list(islice((word for word in vectors.vocabulary if word.removeprefix(SPACE_MARK).isalpha()), WORDS))
    if len(words) < FEWEST_WORDS:
        raise ForewordError(f"a map needs {FEWEST_WORDS} words made of letters, and this model has {len(words)}")
    require_extra("web", "sklearn", "a map of words")
    labels = list(map(label_of, words))
    units = vectors.units[vectors.vocabulary.ids_of(words)]
    centres, groups, size = arrange(units, [len(label) * _POINTS_A_CHARACTER for label in labels], _FILLED_SHARE)
    rows = zip(words, labels, centres.tolist(), groups.tolist(), strict=True)
    width, height = size.tolist()
    return WordMap(width, height, [Place(word, label, x, y, group) for word, label, (x, y), group in rows])
