"""The options of fine-tuning. What is left at None is chosen in `train/hyperparameters.py`."""

from foreword.neural.cells import CELL_OPTIONS
from foreword.neural.settings import NeuralSettings
from foreword.runtime.options import option, settings_class
from foreword.text.settings import VocabularySettings

IDLE_OPTIONS = frozenset(
    ["width", "layers", "softmax", "classes", "dropout", "optimizer", *CELL_OPTIONS, *VocabularySettings.names()]
) - {"split"}


@settings_class
class FineTuningSettings(NeuralSettings):
    rank: int | None = option(
        None, "Rank of the adapters that fine-tune a pretrained model; 0 trains its weights.", at_least=0, at_most=1024
    )
