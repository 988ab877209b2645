"""The options of reading labelled text, of its features, and of learning."""

from collections.abc import Sequence
from numbers import Integral

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class
from foreword.text.settings import InputSettings, TokenizerSettings

MODELS = {  # and the options that only some of them take
    "perceptron": ("epochs", "seed", "plain"),
    "softmax": ("epochs", "seed", "learning_rate", "l2"),
    "mlp": ("epochs", "seed", "learning_rate", "l2", "hidden", "activation"),
    "bayes": ("smoothing",),
}
MAX_HIDDEN_UNITS = 1 << 14


@settings_class
class DataSettings(InputSettings):
    label_column: str | None = option(None, "The labels' column or field (default: label).", metavar="NAME")
    text_column: str | None = option(None, "The texts' column or field (default: text).", metavar="NAME")
    lines: bool = option(False, "Label each line of a text `keep` if the labels' column has it too, and else `drop`.")


@settings_class
class FeatureSettings(TokenizerSettings):
    order: int | None = option(None, "The longest n-gram (default: 2; with chars, 5).", at_least=1, at_most=10)
    min_count: int = option(1, "Keep only the n-grams that are in at least this many texts.", at_least=1)
    vectors: str | None = option(None, "Add the mean word vector, from a model or a word2vec file.", metavar="FILE")
    classes: str | None = option(None, "Add n-grams of word classes, from rows of word<TAB>class.", metavar="FILE")


@settings_class
class LearningSettings(Settings):
    model: str = option("softmax", "The kind of classifier.", choices=MODELS)
    epochs: int | None = option(None, "Passes over the data (default: 10; more for few rows).", at_least=1)
    seed: int = option(0, "The same seed gives the same model.", at_least=0)
    plain: bool = option(False, "Keep the perceptron's last weights, and not their average.")
    learning_rate: float | None = option(None, "The initial learning rate; it decays linearly to zero.", above=0)
    l2: float | None = option(None, "The strength of L2 regularisation.", at_least=0)
    hidden: Sequence[int] = option((32,), "The units of each hidden layer.", metavar="N...")
    activation: str = option("relu", "The hidden layers' activation function.", choices=("relu", "tanh"))
    smoothing: float = option(0.1, "Naive Bayes' additive smoothing, in occurrences.", at_least=1e-6, at_most=1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = list(self.hidden)
        if not (sizes and all(isinstance(size, Integral) and 0 < size <= MAX_HIDDEN_UNITS for size in sizes)):
            raise ForewordError(
                f"--hidden is {sizes}; it must be sizes of 1 to {MAX_HIDDEN_UNITS:,}, as in --hidden 64 32"
            )
        object.__setattr__(self, "hidden", [int(size) for size in sizes])

    def relevant_options(self) -> list[str]:
        return ["model", *MODELS[self.model]]
