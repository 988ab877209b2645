"""The options of neural training. What is left at None is chosen in `train/hyperparameters.py`."""

from foreword.classes.settings import ClassSettings
from foreword.errors import ForewordError
from foreword.model.settings import CONTEXTS, DEVICE_HELP
from foreword.runtime.options import option, settings_class
from foreword.text.settings import InputSettings


@settings_class
class NeuralSettings(ClassSettings, InputSettings):
    minutes: float | None = option(None, "Wall-clock budget for the whole command.", above=0)
    epochs: int | None = option(None, "Epochs to train for, in place of --minutes.", at_least=1)
    context: str | None = option(
        None, "Start each line afresh (the default), or carry state across lines.", choices=CONTEXTS
    )
    seed: int = option(0, "With --epochs, the same seed gives the same model.", at_least=0, below=2**63)
    device: str | None = option(None, DEVICE_HELP, metavar="NAME")
    init: str | None = option(None, "Fine-tune this neural model on the text.", metavar="MODEL")
    checkpoint: str | None = option(None, "Where to keep the state that --resume needs.", metavar="FILE")
    resume: bool = option(False, "Resume from the checkpoint of the same command.")

    width: int | None = option(None, "Size of the embeddings and the hidden state.", at_least=1, at_most=16384)
    layers: int | None = option(None, "Hidden layers.", at_least=1, at_most=32)
    window: int | None = option(
        None, "Tokens that a feed-forward model or a Transformer's layer sees.", at_least=1, at_most=4096
    )
    direct: bool = option(False, "Connect the feed-forward model's window straight to its output too.")
    softmax: str | None = option(None, "Over all words, or a class and then a word.", choices=("full", "class"))

    bptt: int | None = option(None, "Length of truncated backpropagation through time.", at_least=1, at_most=4096)
    batch: int | None = option(None, "Batch size in sequences, for each process.", at_least=1, at_most=65536)
    dropout: float | None = option(None, "Dropout probability.", at_least=0, below=1)
    learning_rate: float | None = option(None, "Peak learning rate; it decays linearly to a quarter.", above=0)
    optimizer: str = option("adamw", "The optimizer.", choices=("adamw", "sgd"))
    precision: str | None = option(None, "Precision of matrix products in training.", choices=("bfloat16", "float32"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.epochs is not None:
            raise ForewordError("--minutes and --epochs both set the length of training; give one of them")
        if self.classes is not None and self.softmax == "full":
            raise ForewordError("--classes is for --softmax class; leave out one of the two")
        if self.resume and self.checkpoint is None:
            raise ForewordError("--resume needs a neural --model, and in Python also checkpoint=PATH")
