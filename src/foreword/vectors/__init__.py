"""Word vectors: their files, tests and maps, and sentence vectors for scikit-learn."""

from typing import TYPE_CHECKING

from foreword.runtime.lazy import lazy_names

if TYPE_CHECKING:
    from foreword.model.vectors import WordVectors
    from foreword.vectors.judging import evaluate
    from foreword.vectors.loading import export, load
    from foreword.vectors.plotting import plot
    from foreword.vectors.transformer import SentenceVectorizer

__all__ = ["SentenceVectorizer", "WordVectors", "evaluate", "export", "load", "plot"]
__getattr__ = lazy_names(
    __name__,
    SentenceVectorizer="vectors.transformer",
    WordVectors="model.vectors",
    evaluate="vectors.judging",
    export="vectors.loading",
    load="vectors.loading",
    plot="vectors.plotting",
)
