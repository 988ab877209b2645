"""Which kinds of model there are, and which options each takes. Light enough for `--help`."""

from foreword.classes.settings import ClassSettings
from foreword.neural.cells import NAMES as CELLS
from foreword.neural.settings import NeuralSettings
from foreword.ngram.settings import NgramSettings
from foreword.runtime.options import Settings
from foreword.text.settings import ReadSettings, VocabularySettings

MODELS: dict[str, tuple[type[Settings], ...]] = {
    "ngram": (NgramSettings,),
    "class": (NgramSettings, ClassSettings),
    **dict.fromkeys(CELLS, (NeuralSettings,)),
    "auto": (NgramSettings, NeuralSettings),
}
TRAINING_SETTINGS = (ReadSettings, VocabularySettings, NgramSettings, NeuralSettings)
