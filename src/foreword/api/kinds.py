"""Which kinds of model there are, and which options each takes. Light enough for `--help`."""

from foreword.classes.settings import ClassSettings
from foreword.neural.cells import NAMES as CELLS
from foreword.neural.settings import NeuralSettings
from foreword.ngram.settings import MemorySettings, NgramSettings
from foreword.runtime.options import Settings
from foreword.text.settings import ReadSettings, TempSettings, VocabularySettings

MODELS: dict[str, tuple[type[Settings], ...]] = {
    "ngram": (NgramSettings, MemorySettings, TempSettings),
    "class": (NgramSettings, ClassSettings),
    **dict.fromkeys(CELLS, (NeuralSettings, TempSettings)),
    "auto": (NgramSettings, NeuralSettings),
}
TRAINING_SETTINGS = (ReadSettings, VocabularySettings, NgramSettings, MemorySettings, TempSettings, NeuralSettings)
