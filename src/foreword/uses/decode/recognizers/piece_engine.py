"""Decoding with a recogniser that writes its text piece by piece, as transducers and Whisper do."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Floats
from foreword.uses.comparison import Comparison
from foreword.uses.decode import tuning
from foreword.uses.decode.engine import Engine, Knowledge, Passes
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher
from foreword.uses.decode.pieces.prefix_scorer import PrefixScorer
from foreword.uses.decode.recognizers.base import AudioRecognizer
from foreword.uses.decode.recognizers.hypotheses import NOTHING, Heard, LatticeBuilder, ranked
from foreword.uses.decode.recognizers.windows import Window, cut_windows, halves
from foreword.uses.decode.revision import Reviser, SecondPassDefaults
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Calibration, Spellings, Transcript
from foreword.uses.word_errors import word_errors

_POOL_SECONDS = 300  # of audio for each thread, which is read ahead and sorted into batches
_GRID: dict[str, list[float]] = {
    "weight": [0.0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1.2, 1.6, 2.25],
    "penalty": [-8.0, -6.0, -4.5, -3.5, -2.75, -2.0, -1.5, -1.0, -0.5, 0.0, 1.0],
    "unk_penalty": [-4.0, -2.0, 0.0, 2.0, 5.0],
}

Hearing = list[tuple[int, Heard]]
"""For each window of a recording, its first frame and what was heard in it."""

_Result = TypeVar("_Result")


class _Draft(NamedTuple):
    """A recording's text so far."""

    greedy: list[int]  # the recogniser's own pieces, with a space after each window
    lattice: LatticeBuilder


class PieceRecognizer(AudioRecognizer):
    """A family sets `spellings` and `frame_rate`, and supplies `encode` and `search`. Both run in `running`."""

    spellings: Sequence[bytes]  # each piece's UTF-8, with a space where it starts a word; empty for a special one

    defaults: ClassVar[SearchSettings]
    second_pass_defaults: ClassVar[SecondPassDefaults]
    second_pass_beam: ClassVar[int]  # the default with --also
    calibration: ClassVar[Calibration]  # of its words' confidences
    log10_word_floor: ClassVar[float] = -math.inf  # the least that the model may give a word
    window_seconds: float = 30.0  # the longest
    batch_size: int  # the most windows that are encoded and searched together

    @abstractmethod
    def encode(self, windows: Sequence[Floats]) -> Sequence[Any]:
        """The encoder's output for each window of a batch. They come longest first, and none is silent."""

    @abstractmethod
    def search(self, encoded: Sequence[Any], fusion: PieceFusion, beam: int) -> Sequence[Heard]:
        """The plausible texts of each window of a batch. `fusion` may steer the search; it ranks them afterwards."""

    def hotword_bonus(self, phrase: str, weight: float) -> float:
        """What a phrase of this weight earns, in nats."""
        return weight

    def engine(self, knowledge: Knowledge) -> Engine:
        return PieceEngine(self, knowledge)


class PieceEngine(Engine):
    def __init__(self, recognizer: PieceRecognizer, knowledge: Knowledge) -> None:
        model, also, hotwords, options = knowledge
        model = model.for_ranking() if model else None
        favoured = [phrase for phrase, weight in hotwords.items() if weight > 0]
        defaults = recognizer.defaults.as_dict() | ({"beam": recognizer.second_pass_beam} if also else {})
        super().__init__(Reviser(model, also, favoured, recognizer.second_pass_defaults), defaults, options)
        self.frame_rate = recognizer.frame_rate
        self.recognize = recognizer.read
        self.respelt_hotwords = HotwordFinder(hotwords)
        self._recognizer = recognizer
        self._spellings = Spellings.of([*recognizer.spellings, b" "])
        self.labels = [spelling.decode(errors="ignore") for spelling in recognizer.spellings]
        of_scorer = recognizer.tokenizer, recognizer.spellings, favoured, recognizer.log10_word_floor
        self._scorer = PrefixScorer(model, *of_scorer) if model else None
        bonuses = {phrase: recognizer.hotword_bonus(phrase, weight) for phrase, weight in hotwords.items()}
        self._matcher = HotwordMatcher(bonuses) if bonuses else None
        if model is None:
            self.fitted = ()

    def run(self, recordings: Iterable[Recording]) -> Iterator[Passes]:
        """A window's hypotheses go into the lattice at once, since they take many times its memory."""
        fusion = self._fusion(self.settings)

        def add(draft: _Draft, hearing: Hearing) -> None:
            draft.greedy.extend(piece for _, heard in hearing for piece in (*heard.greedy, -1))
            with self.timed():
                self._extend(draft.lattice, fusion, hearing)

        def passes(draft: _Draft) -> Passes:
            with self.timed():
                first = draft.lattice.transcript(self._recognizer.calibration)
                return self.finish(self._spellings.text(draft.greedy), first, self.settings)

        for drafts in self._hear(recordings, fusion, lambda: _Draft([], LatticeBuilder(self._spellings)), add):
            yield from threads.stream(passes, drafts)

    def tune(self, recordings: Sequence[Recording], references: Sequence[str], compared: Comparison) -> None:
        """The audio is searched once, and each setting ranks those hypotheses again."""
        if not (self._scorer or self.reviser.also):
            raise ForewordError("tuning fits the weights of language models, and none was given; add one, or skip it")
        hearings: list[Hearing] = []
        with progress.bar("Listening", len(recordings)) as report:
            for pool in self._hear(recordings, self._fusion(self.settings), Hearing, list.extend):
                hearings += pool
                report(len(hearings))

        def errors(settings: SearchSettings) -> int:
            transcripts = map(partial(self._transcript, self._fusion(settings)), hearings)
            texts = [self.respelt_hotwords.respell(transcript.text) for transcript in transcripts]
            return word_errors(references, texts, compared)

        if self._scorer:
            self.settings = tuning.descend(errors, [self.settings], _GRID)
        search = partial(self._transcript, self._fusion(self.settings))
        self.second = self.reviser.tune(search, hearings, references, self.settings, compared)

    def _fusion(self, settings: SearchSettings) -> PieceFusion:
        return PieceFusion(self._recognizer.spellings, self._scorer, self._matcher, settings)

    def _transcript(self, fusion: PieceFusion, hearing: Hearing) -> Transcript:
        lattice = LatticeBuilder(self._spellings)
        self._extend(lattice, fusion, hearing)
        return lattice.transcript(self._recognizer.calibration)

    def _extend(self, lattice: LatticeBuilder, fusion: PieceFusion, hearing: Hearing) -> None:
        for first_frame, heard in hearing:
            lattice.add(ranked(heard, fusion, self._spellings), first_frame)

    def _hear(
        self,
        recordings: Iterable[Recording],
        fusion: PieceFusion,
        new_result: Callable[[], _Result],
        add: Callable[[_Result, Hearing], None],
    ) -> Iterator[list[_Result]]:
        """For each pool of windows, the results of the recordings that end in it. `add` puts a window into one."""
        result = new_result()
        for pool in self._pools(recordings):
            finished = []
            for window, hearing in zip(pool, self._hear_in_full(pool, fusion), strict=True):
                add(result, hearing)
                if window.is_last:
                    finished.append(result)
                    result = new_result()
            yield finished

    def _pools(self, recordings: Iterable[Recording]) -> Iterator[list[Window]]:
        rate = self._recognizer.rate
        pool: list[Window] = []
        samples = 0
        try:
            for recording in recordings:
                for window in cut_windows(_audio_of(recording), rate, self._recognizer.window_seconds):
                    pool.append(window)
                    samples += max(len(window.samples), rate)
                    if samples >= _POOL_SECONDS * rate * threads.count():
                        yield pool
                        pool, samples = [], 0
        except (ForewordError, OSError):
            yield pool  # the recordings before a bad file still get their results
            raise
        yield pool

    def _hear_in_full(self, pool: Sequence[Window], fusion: PieceFusion) -> list[Hearing]:
        """A window whose text was cut short is heard again in two parts, and so on until they fit."""
        rate, frame_rate = self._recognizer.rate, self._recognizer.frame_rate
        hearings: list[Hearing] = []
        parts: list[tuple[int, Window]] = []  # each after the index of its window
        for at, (window, heard) in enumerate(zip(pool, self._hear_pool(pool, fusion), strict=True)):
            own = halves(window, rate) if heard.is_cut_short else []
            parts += [(at, part) for part in own]
            hearings.append([] if own else [(round(window.start / rate * frame_rate), heard)])
        if parts:
            indices, windows = zip(*parts, strict=True)
            for at, of_part in zip(indices, self._hear_in_full(windows, fusion), strict=True):
                hearings[at] += of_part
        return hearings

    def _hear_pool(self, pool: Sequence[Window], fusion: PieceFusion) -> list[Heard]:
        """Each batch has a thread of its own, and they share the cores if they are few. A GPU runs one at a time."""
        recognizer = self._recognizer
        audible = [at for at, window in enumerate(pool) if recognizer.can_hold_words(window.samples)]
        audible.sort(key=lambda at: -len(pool[at].samples))
        at_once = 1 if recognizer.gpu_bytes else threads.count()
        count = math.ceil(len(audible) / recognizer.batch_size / at_once) * at_once
        groups = [group.tolist() for group in np.array_split(audible, max(1, count)) if len(group)]
        share = max(1, threads.count() // max(1, len(groups)))

        def hear(group: list[int]) -> Sequence[Heard]:
            with threads.limit(share), recognizer.running():
                encoded = recognizer.encode([pool[at].samples for at in group])
                with self.timed():
                    return recognizer.search(encoded, fusion, self.settings.beam)

        results = [NOTHING] * len(pool)
        for group, of_group in zip(groups, threads.stream(hear, groups), strict=True):
            for at, heard in zip(group, of_group, strict=True):
                results[at] = heard
        return results


def _audio_of(recording: Recording) -> Iterator[Floats]:
    for block in recording.frames():
        if block.ndim != 1:
            raise ForewordError(f"{recording.place} holds saved frames, which only a CTC model gives; name the audio")
        yield block
