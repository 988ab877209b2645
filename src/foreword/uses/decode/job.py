"""Decoding from start to end: find the utterances, tune, search, and measure."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.settings import checked_precision
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Array
from foreword.text.labels import read_labels
from foreword.uses.decode.beam_search import warm_up
from foreword.uses.decode.files.audio import check_audio
from foreword.uses.decode.files.transcripts import Decoded
from foreword.uses.decode.files.utterances import AUDIO_SUFFIXES, Recognize, Recording, find_recordings, read_references
from foreword.uses.decode.hotwords import read_hotwords
from foreword.uses.decode.label_set import LabelSet, as_frames
from foreword.uses.decode.revision import Reviser, doubt
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import DecodingSettings, SearchSettings
from foreword.uses.decode.transcript import Transcript
from foreword.uses.decode.tuning import GRID, check_references, tune
from foreword.uses.second_pass.settings import SecondPassSettings
from foreword.uses.word_errors import word_error_rate

_DEFAULT_FRAME_RATE = 50.0  # wav2vec2's
_SUSPICIOUS_WER = 85


@contextmanager
def _naming_in_errors(recording: Recording) -> Iterator[None]:
    try:
        yield
    except ForewordError as error:
        raise ForewordError(str(error) if recording.place in str(error) else f"{recording.place}: {error}") from None


class Decoding:
    """The constructor reads every input but the logits, so that a mistake shows before the search starts."""

    def __init__(
        self,
        model: Backend,
        also: Sequence[Backend],
        inputs: Sequence[str],
        settings: DecodingSettings,
        device: str | None,
        precision: str | None,
    ) -> None:
        recognize: Recognize | None = None
        self._frame_rate = settings.frame_rate or _DEFAULT_FRAME_RATE
        if settings.recognizer is None:
            labels = read_labels(settings.labels or "")
        else:
            from foreword.uses.decode.recognizer import Recognizer

            recognizer = Recognizer(settings.recognizer, device, checked_precision(precision))
            labels = recognizer.labels
            self._frame_rate = settings.frame_rate or recognizer.frame_rate
            recognize = recognizer.frames
        self.recordings = find_recordings(inputs, recognize)
        self._references: list[str] | None = None
        if settings.references is not None:
            self._references = read_references(settings.references, self.recordings, settings.encoding)
            check_references(self._references, labels)
        self._dev: list[Recording] = []
        if settings.tune and settings.tune_references:
            self._dev = find_recordings([settings.tune], recognize)
            self._dev_references = read_references(settings.tune_references, self._dev, settings.encoding)
            check_references(self._dev_references, labels)
            if self._references and any(Path(settings.tune).resolve() == Path(path).resolve() for path in inputs):
                warn("--tune names the utterances that are being decoded, so wer_after is too good; tune on others")
        if recognize:
            for recording in self.recordings + self._dev:
                if Path(recording.place).suffix.lower() in AUDIO_SUFFIXES:
                    check_audio(recording.place)
        self._space = SearchSpace(LabelSet(labels), model, read_hotwords(settings.hotwords, settings.encoding))
        warm_up(self._space)
        self._settings = SearchSettings.pick(settings.as_dict())
        self._second = SecondPassSettings.pick(settings.as_dict())
        self._reviser = Reviser(self._space, also)
        self._reviser.weights(self._settings, self._second)  # a mistake in them shows now
        self._searching: list[tuple[float, float]] = []  # when each stretch of searching began and ended
        self._greedy: list[str] = []
        self._first_pass: list[str] = []
        self._doubts: list[float] = []
        self._hypotheses: list[str] = []

    def run(self) -> Iterator[Decoded]:
        """Tune, if that was asked for, and yield each utterance's result in order."""
        if self._dev:
            frames = threads.each(self._all_frames, self._dev)
            self._settings = tune(self._space, frames, self._dev_references, self._settings.beam)
            self._second = self._reviser.tune(frames, self._dev_references, self._settings)
        with progress.bar("Decoding", len(self.recordings)) as report:
            for index, (greedy, first, transcript) in enumerate(threads.stream(self._decode, self.recordings)):
                self._greedy.append(greedy)
                self._first_pass.append(first.text)
                self._doubts += [doubt(first)] if self._reviser.also else []
                self._hypotheses.append(transcript.text)
                report(index + 1)
                reference = self._references[index] if self._references else None
                yield Decoded(self.recordings[index].name, transcript, reference, self._frame_rate)

    def _all_frames(self, recording: Recording) -> Array:
        with _naming_in_errors(recording):
            frames = np.concatenate(list(map(as_frames, recording.frames())))
            self._space.for_width(frames.shape[1]).labels.check(frames)
        return frames

    def _decode(self, recording: Recording) -> tuple[str, Transcript, Transcript]:
        """The text with no model, the result of the search, and the final one."""
        search = self._reviser.start(self._settings)
        with _naming_in_errors(recording):
            for frames in recording.frames():
                with self._timed():
                    search.feed(frames)
        with self._timed():
            first = search.finish()
            return search.greedy_text(), first, self._reviser.revise(first, self._settings, self._second)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._searching.append((began, time.perf_counter()))

    def summary(self) -> dict[str, Any]:
        """What `foreword decode --json` prints, once `run` has ended."""
        rates = {}
        if self._references:
            rates["wer_before"] = word_error_rate(self._references, self._greedy)
            if self._reviser.also:
                rates["wer_first_pass"] = word_error_rate(self._references, self._first_pass)
            rates["wer_after"] = word_error_rate(self._references, self._hypotheses)
            if rates["wer_before"] > _SUSPICIOUS_WER:
                warn("even with no model nearly all words are wrong; check the labels' order, and the references")
            elif rates["wer_after"] > rates["wer_before"]:
                remedy = "tune on more utterances" if self._dev else "fit its weights with --tune"
                warn(f"the model made the text worse; train it on text like these utterances, and {remedy}")
        weights = {name: getattr(self._settings, name) for name in GRID}
        if self._reviser.also:
            self._reviser.warn_if_high_oov_rate(self._hypotheses)
            lm_weights, penalty = self._reviser.weights(self._settings, self._second, fmean(self._doubts))
            weights |= {"second_weights": list(lm_weights), "second_penalty": penalty}
        return rates | weights | {"utterances": len(self.recordings), "seconds": round(self._search_seconds(), 4)}

    def _search_seconds(self) -> float:
        """For how long at least one thread was searching."""
        total = reached = 0.0
        for began, ended in sorted(self._searching):
            total += max(0.0, ended - max(began, reached))
            reached = max(reached, ended)
        return total
