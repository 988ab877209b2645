"""`Decoder`: turns a CTC recogniser's output into text, with a language model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from foreword.api.language_model import LanguageModel
from foreword.api.load import listed_models, loaded
from foreword.errors import ForewordError
from foreword.runtime import threads as thread_pool
from foreword.runtime.files import FilePath
from foreword.text.labels import Labels, alphabet_of, read_labels
from foreword.text.settings import InputSettings
from foreword.uses.comparison import ComparisonSettings, default_form
from foreword.uses.decode import tuning
from foreword.uses.decode.beam_search import BeamSearch
from foreword.uses.decode.engine import FrameEngine, Knowledge
from foreword.uses.decode.hotwords import Hotwords, read_hotwords
from foreword.uses.decode.label_set import as_frames
from foreword.uses.decode.settings import SECOND_PASS_BEAM, WEIGHTS, SearchSettings, has_weights
from foreword.uses.decode.transcript import Transcript
from foreword.uses.second_pass.settings import SecondPassSettings
from foreword.uses.word_errors import reference_length

Frames = Any
"""Logits, log-probabilities or probabilities, as a NumPy array or a PyTorch tensor of frames by labels."""


class Decoder:
    """A CTC prefix beam search with shallow fusion.

    A text scores ln P(text | audio) + weight * log10 P(text) - penalty * words.
    If no weight or penalty is given or tuned, they stay None, and follow each utterance's clarity and fit to the model.
    `labels` is a list, a JSON or tokens.txt file, or `hf:NAME`. `lm` is a model of any kind, its path, or None.
    `hotwords` are phrases to favour: a list, a dict of their weights, or a file. Threads may share a decoder.
    `also` is one or more slower models, which judge the close calls in a second pass. That has `second_weights`, one
    for `lm` and one for each of them, and a `second_penalty`.
    """

    def __init__(
        self,
        labels: Labels,
        lm: LanguageModel | FilePath | None,
        *,
        beam: int | None = None,
        weight: float | None = None,
        penalty: float | None = None,
        unk_penalty: float | None = None,
        hotwords: Hotwords | None = None,
        also: LanguageModel | FilePath | Iterable[LanguageModel | FilePath] | None = None,
        second_weights: Sequence[float] | None = None,
        second_penalty: float | None = None,
        precision: str | None = None,
    ) -> None:
        also = listed_models(also)
        if also and beam is None:
            beam = SECOND_PASS_BEAM
        settings = SearchSettings.pick({"beam": beam, "weight": weight, "penalty": penalty, "unk_penalty": unk_penalty})
        self.beam = settings.beam
        self.weight = None if weight is None else settings.weight
        self.penalty = None if penalty is None else settings.penalty
        self.unk_penalty = None if unk_penalty is None else settings.unk_penalty
        self.second_weights = second_weights
        self.second_penalty = second_penalty
        self._labels = read_labels(labels)
        self._lm = None if lm is None else loaded(lm, None, precision)
        self._hotwords = read_hotwords(hotwords)
        self._also = [loaded(model, None, precision) for model in also]
        models = self._lm.backend if self._lm else None, [model.backend for model in self._also]
        options = settings.as_dict() | self._second.as_dict()
        self._engine = FrameEngine(self._labels, Knowledge(*models, self._hotwords, options))

    def decode(self, log_probs: Frames) -> Transcript:
        """The best text of one utterance, with its `words` and its `alternatives`."""
        search = self._start()
        search.feed(log_probs)
        return self._finish(search)

    def decode_many(self, utterances: Iterable[Frames], *, threads: int | None = None) -> list[Transcript]:
        """`decode` for each utterance of a list, a dict or a padded batch, on all cores."""
        with thread_pool.limit(InputSettings(threads=threads).threads):
            return thread_pool.each(self.decode, _values(utterances))

    def stream(self) -> "Stream":
        """A search that takes an utterance in chunks. It gives the same result however they are cut."""
        return Stream(self._start(), self._finish)

    def tune(
        self, utterances: Iterable[Frames], references: Iterable[str], *, threads: int | None = None
    ) -> dict[str, Any]:
        """Set `weight`, `penalty` and `unk_penalty` to those with the fewest word errors on a dev set, and return them.

        Both arguments are lists in one order, or dicts with the same keys. With `also`, it sets `second_weights` and
        `second_penalty` too.
        """
        if isinstance(utterances, Mapping) and isinstance(references, Mapping):
            if missing := [name for name in utterances if name not in references]:
                raise ForewordError(f"the utterance {missing[0]!r:.60} has no reference")
            references = [references[name] for name in utterances]
        frames = list(map(as_frames, _values(utterances)))
        texts = tuning.listed_references(_values(references), len(frames), "utterances")
        compared = ComparisonSettings().comparison(texts, default_form(texts, alphabet_of(self._labels)))
        reference_length(texts, compared)  # raises if they are empty
        with thread_pool.limit(InputSettings(threads=threads).threads):
            best, second = self._engine.tuned(frames, texts, self._settings.beam, compared)
        self.weight = best.weight
        self.penalty = best.penalty
        self.unk_penalty = best.unk_penalty
        tuned = {name: getattr(best, name) for name in tuning.GRID}
        if self._also:
            self.second_weights = second.second_weights
            self.second_penalty = second.second_penalty
            tuned |= second.as_dict()
        return tuned

    def _start(self) -> BeamSearch:
        return self._engine.start(self._settings, has_weights(vars(self)))

    def _finish(self, search: BeamSearch) -> Transcript:
        first = search.finish()
        return self._engine.reviser.revise(first, search.settings, self._second) if self._also else first

    @property
    def _second(self) -> SecondPassSettings:
        return SecondPassSettings.pick({"second_weights": self.second_weights, "second_penalty": self.second_penalty})

    @property
    def _settings(self) -> SearchSettings:
        return _checked_settings(self.beam, self.weight, self.penalty, self.unk_penalty)

    def __reduce__(self) -> tuple[Any, ...]:
        options = {name: getattr(self, name) for name in ("beam", *WEIGHTS)}
        options |= {"hotwords": self._hotwords, "also": self._also}
        return unpickle, (self._labels, self._lm, options)


class Stream:
    """From `Decoder.stream`."""

    def __init__(self, search: BeamSearch, finish: Callable[[BeamSearch], Transcript]) -> None:
        self._search = search
        self._finish = finish

    def feed(self, frames: Frames) -> str:
        """Search more frames, and return the best text so far, which later frames may change."""
        self._search.feed(frames)
        return self._search.partial_text()

    def finish(self) -> Transcript:
        """The result, after any second pass."""
        return self._finish(self._search)


@lru_cache(maxsize=16, typed=True)  # checking them would take as long as a short utterance
def _checked_settings(
    beam: int, weight: float | None, penalty: float | None, unk_penalty: float | None
) -> SearchSettings:
    return SearchSettings.pick({"beam": beam, "weight": weight, "penalty": penalty, "unk_penalty": unk_penalty})


def _values(items: Iterable[Any]) -> Iterable[Any]:
    if getattr(items, "ndim", None) == 2:
        raise ForewordError("expected several utterances, and got one matrix; put it in a list, or call decode")
    return items.values() if isinstance(items, Mapping) else items


def unpickle(labels: list[str], lm: LanguageModel | None, options: dict[str, Any]) -> Decoder:
    """Users' pickles name this function, so it keeps its name, its module and its arguments."""
    return Decoder(labels, lm, **options)
