"""An engine turns recordings into transcripts. `FrameEngine` does so by the CTC search; see also `recognizers/`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.runtime import threads
from foreword.runtime.arrays import Array
from foreword.uses.comparison import Comparison, caseless
from foreword.uses.decode import tuning
from foreword.uses.decode.beam_search import BeamSearch, warm_up
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.fitted_search import FittedSearch
from foreword.uses.decode.label_set import LabelSet, as_frames
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.pieces.respelling import RespeltTranscript
from foreword.uses.decode.revision import Reviser
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import SECOND_PASS_BEAM, SearchSettings, has_weights
from foreword.uses.decode.transcript import Transcript
from foreword.uses.second_pass.settings import SecondPassSettings

_NODES_PER_FRAME = 8  # a lattice of this size keeps the close calls of long audio, for a second pass


class Knowledge(NamedTuple):
    """What the user adds to a recogniser."""

    model: Backend | None
    also: Sequence[Backend]
    hotwords: Mapping[str, float]
    options: Mapping[str, Any]  # of the search and the second pass. One that is None or absent gets its default


class Passes(NamedTuple):
    greedy: str  # the recogniser's own text
    first: Transcript  # the result of the search
    final: Transcript
    settings: SearchSettings  # of the search


class Engine(ABC):
    labels: Sequence[str]  # which hold all the characters that it can write
    frame_rate: float = 50.0  # of its words' times; wav2vec2's unless it knows better
    fitted: Collection[str] = tuple(tuning.GRID)  # those of the search's settings that `tune` fits
    recognize: Callable[[Any], Iterable[Array]] | None = None  # from audio to a `Recording`'s frames

    def __init__(self, reviser: Reviser, defaults: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self.reviser = reviser
        self.respelt_hotwords = HotwordFinder({})  # those that come out as their list spells them
        given = {name: value for name, value in options.items() if value is not None}
        self.settings = SearchSettings.pick({**defaults, **given})
        self.second = SecondPassSettings.pick(given)
        reviser.weights(self.settings, self.second)  # a mistake in them shows now
        self._searching: list[tuple[float, float]] = []  # when each stretch of searching began and ended

    @abstractmethod
    def run(self, recordings: Iterable[Recording]) -> Iterator[Passes]:
        """Each recording's results, in order."""

    @abstractmethod
    def tune(self, recordings: Sequence[Recording], references: Sequence[str], compared: Comparison) -> None:
        """Set `settings` and `second` to those with the fewest word errors."""

    def tuned_options(self) -> dict[str, Any]:
        """What `tune` has fitted, by the options' names."""
        of_search = {name: getattr(self.settings, name) for name in self.fitted}
        return of_search | self.second.as_dict() if self.reviser.also else of_search

    def finish(self, greedy: str, first: Transcript, settings: SearchSettings) -> Passes:
        """Make any second pass, and spell the hotwords."""
        final = self.reviser.revise(first, settings, self.second)
        if not self.respelt_hotwords:
            return Passes(greedy, first, final, settings)
        respelt = RespeltTranscript(first, self.respelt_hotwords)
        final = respelt if final is first else RespeltTranscript(final, self.respelt_hotwords)
        return Passes(greedy, respelt, final, settings)

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._searching.append((began, time.perf_counter()))

    def take_search_seconds(self) -> float:
        """For how long at least one thread was searching, since the last call."""
        stretches, self._searching = self._searching, []
        total = reached = 0.0
        for began, ended in sorted(stretches):
            total += max(0.0, ended - max(began, reached))
            reached = max(reached, ended)
        return total


class FrameEngine(Engine):
    """For a CTC recogniser's frames."""

    read_ahead: Callable[[Iterable[Recording]], Iterable[Recording]] = iter  # lets a recogniser hear several at once

    def __init__(self, labels: Sequence[str], knowledge: Knowledge, any_case: bool = False) -> None:
        """With `any_case`, hotwords match in any letter case, and come out as their list spells them."""
        model, also, hotwords, options = knowledge
        self.labels = labels
        self.space = SearchSpace(LabelSet(labels), model, hotwords, any_case)
        reviser = Reviser(self.space.model, also, self.space.favoured)
        super().__init__(reviser, {"beam": SECOND_PASS_BEAM} if also else {}, options)
        self._has_weights = has_weights(options)
        if model is None:
            self.fitted = ("penalty",)
        if any_case:
            self.respelt_hotwords = HotwordFinder(hotwords, self.space.hotword_spellings)
        warm_up(self.space)

    def start(self, settings: SearchSettings, keeps_weights: bool = True) -> BeamSearch:
        """The search for one utterance. Unless it `keeps_weights`, it finds its own."""
        nodes_per_frame = _NODES_PER_FRAME if self.reviser.also else 1
        if keeps_weights or not self.space.model:
            return BeamSearch(self.space, settings, nodes_per_frame=nodes_per_frame)
        return FittedSearch(self.space, settings.beam, nodes_per_frame)

    def run(self, recordings: Iterable[Recording]) -> Iterator[Passes]:
        return threads.stream(self._decode, self.read_ahead(recordings))

    def tune(self, recordings: Sequence[Recording], references: Sequence[str], compared: Comparison) -> None:
        frames = threads.each(self._all_frames, self.read_ahead(recordings))
        self.settings, self.second = self.tuned(frames, references, self.settings.beam, compared)
        self._has_weights = True

    def tuned(
        self, utterances: Sequence[Array], references: Sequence[str], beam: int, compared: Comparison = caseless
    ) -> tuple[SearchSettings, SecondPassSettings]:
        settings = tuning.tune(self.space, utterances, references, beam, compared)

        def search(frames: Array) -> Transcript:
            beam_search = self.start(settings)
            beam_search.feed(frames)
            return beam_search.finish()

        return settings, self.reviser.tune(search, utterances, references, settings, compared)

    def _all_frames(self, recording: Recording) -> Array:
        with _naming_in_errors(recording):
            frames = np.concatenate(list(map(as_frames, recording.frames())))
            self.space.for_width(frames.shape[1]).labels.check(frames)
        return frames

    def _decode(self, recording: Recording) -> Passes:
        search = self.start(self.settings, self._has_weights)
        with _naming_in_errors(recording):
            for frames in recording.frames():
                with self.timed():
                    search.feed(frames)
        with self.timed():
            first = search.finish()
            return self.finish(search.greedy_text(), first, search.settings)


@contextmanager
def _naming_in_errors(recording: Recording) -> Iterator[None]:
    try:
        yield
    except ForewordError as error:
        raise ForewordError(str(error) if recording.place in str(error) else f"{recording.place}: {error}") from None
