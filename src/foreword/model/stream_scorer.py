"""`StreamScorer`: scores running text in order, and may adapt to what it has seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from foreword.model.cache import Cache
from foreword.model.settings import EvalSettings
from foreword.runtime.arrays import Floats, Ids
from foreword.text.corpus import Corpus

BlockScorer = Callable[[Ids], Floats]
"""Takes a text's blocks of sentences in order, and gives log10 P for each id: 0 for `<s>`."""


class StreamScorer(NamedTuple):
    score: BlockScorer
    adaptations: frozenset[str] = frozenset()  # such as "dynamic", as the signature names them
    previewers: tuple[Callable[[Corpus], None], ...] = ()  # of the scorers that must know where documents end

    def preview(self, corpus: Corpus) -> Corpus:
        """Show the scorer the text that it is about to score. Returns the corpus to go on with."""
        if self.previewers:
            corpus = corpus.rereadable()
        for previewer in self.previewers:
            previewer(corpus)
        return corpus

    def adapting(self, name: str) -> "StreamScorer":
        return self._replace(adaptations=self.adaptations | {name})


def cache_for(own: Cache | None, settings: EvalSettings) -> Cache | None:
    """The cache to score with: the model's `own`, unless --cache or --context resizes it or turns it off."""
    if settings.cache == 0 or settings.context == "sentence":
        return None
    return own if settings.cache is None else replace(own or Cache(), size=settings.cache)
