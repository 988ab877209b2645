"""The options of making word classes, and of the models that use them."""

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class

MAX_CLASSES = 5000  # the exchange algorithm keeps two tables of this number squared


@settings_class
class ClusteringSettings(Settings):
    n: int | None = option(None, "How many classes (default: to suit the text).", at_least=1, at_most=MAX_CLASSES)
    method: str = option("exchange", "How words are grouped.", choices=("exchange", "frequency", "wordnet"))
    wordnet: str | None = option(
        None, "WordNet's database (default: $WNSEARCHDIR, or /usr/share/wordnet).", metavar="FOLDER"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wordnet is not None and self.method != "wordnet":
            raise ForewordError(f"--wordnet is for --method wordnet, and the method is {self.method}; pass that too")


@settings_class
class ClassSettings(Settings):
    classes: str | None = option(None, "Rows of word<TAB>class, for --model class or --softmax class.", metavar="FILE")
