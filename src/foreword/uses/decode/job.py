"""Decoding from start to end: find the utterances, tune, search, finish the text, and measure."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, mean
from typing import Any

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.runtime import progress
from foreword.runtime.arrays import Array
from foreword.text.labels import alphabet_of, read_labels
from foreword.uses.comparison import ComparisonSettings, default_form
from foreword.uses.decode.engine import Engine, FrameEngine, Knowledge
from foreword.uses.decode.files.audio import check_audio
from foreword.uses.decode.files.transcripts import Decoded
from foreword.uses.decode.files.utterances import AUDIO_SUFFIXES, Recording, find_recordings, with_references
from foreword.uses.decode.hotwords import read_hotwords
from foreword.uses.decode.recognizers.families import load_recognizer
from foreword.uses.decode.results.evaluation import Evaluation
from foreword.uses.decode.revision import doubt
from foreword.uses.decode.settings import DecodingSettings, SearchSettings
from foreword.uses.decode.tuning import GRID
from foreword.uses.word_errors import reference_length, word_error_rate

_SUSPICIOUS_WER = 85


class Decoding:
    """The constructor reads every input but the logits, so that a mistake shows before the search starts."""

    def __init__(
        self,
        model: Backend | None,
        also: Sequence[Backend],
        restore: Backend | None,
        inputs: Sequence[str],
        options: Mapping[str, Any],
        device: str | None,
        precision: str | None,
    ) -> None:
        """`options` are those of `DecodingSettings`. One that is None gets the default of the recogniser's family."""
        settings = DecodingSettings.pick(options)
        self.recordings = self._find(inputs, settings.references, settings)
        self.dev = self._find_dev(settings.tune, settings) if settings.tune else []
        hotwords = read_hotwords(settings.hotwords, settings.encoding)
        knowledge = Knowledge(model, also, hotwords, options)
        self._has_model = bool(model or also)
        self._engine: Engine
        if settings.recognizer is None:
            self._engine = FrameEngine(read_labels(settings.labels or ""), knowledge)
        else:
            self._engine = load_recognizer(settings.recognizer, device, precision, settings.language).engine(knowledge)
        for path in dict.fromkeys(recording.file for recording in self.recordings + self.dev):
            if Path(path).suffix.lower() in AUDIO_SUFFIXES:
                check_audio(path)
        self._frame_rate = settings.frame_rate or self._engine.frame_rate
        self._reviser = self._engine.reviser
        self._restorer = None
        if restore:
            from foreword.uses.decode.results.restoration import Restorer

            self._restorer = Restorer(restore, self._engine.labels, hotwords, self._frame_rate)

        self.references = _references_of(self.recordings)
        known = self.references + _references_of(self.dev)
        form = "spoken" if settings.recognizer or restore else default_form(known, alphabet_of(self._engine.labels))
        self._compared = settings.comparison(known, form)
        self._tuning_compared = self._compared
        if restore and not (settings.compare or "").lower().startswith("spoken"):  # the search's text is still bare
            self._tuning_compared = ComparisonSettings().comparison(known, "spoken")
        for references in filter(None, [self.references, _references_of(self.dev)]):
            reference_length(references, self._tuning_compared)  # raises if they are empty
        self.evaluation = Evaluation(self._compared, hotwords if self.references else {})
        self._first_pass: list[str] = []  # of the recordings that have a reference
        self._searches: list[SearchSettings] = []
        self._doubts: list[float] = []
        self._hypotheses: list[str] = []

    def _find(self, arguments: Sequence[str], references: str | None, settings: DecodingSettings) -> list[Recording]:
        recordings = find_recordings(arguments, self._recognize if settings.recognizer else None, settings.encoding)
        return with_references(recordings, references, settings.encoding)

    def _find_dev(self, argument: str, settings: DecodingSettings) -> list[Recording]:
        dev = [one for one in self._find([argument], settings.tune_references, settings) if one.reference is not None]
        if not dev:
            raise ForewordError(
                "--tune names utterances and --tune-references their transcripts; give both, or a manifest with the "
                "column text"
            )
        if not set(map(_source, dev)).isdisjoint(_source(one) for one in self.recordings if one.reference is not None):
            warn("--tune names the utterances that are being decoded, so wer_after is too good; tune on others")
        return dev

    def _recognize(self, path: str) -> Iterable[Array]:
        """The recordings are found before the recogniser is loaded, which takes long."""
        assert self._engine.recognize
        return self._engine.recognize(path)

    def run(self) -> Iterator[Decoded]:
        """Tune, if that was asked for, and yield each utterance's result in order."""
        if self.dev:
            self._engine.tune(self.dev, _references_of(self.dev), self._tuning_compared)
            self._engine.take_search_seconds()
        with progress.bar("Decoding", len(self.recordings)) as report:
            for index, (greedy, first, transcript, settings) in enumerate(self._engine.run(self.recordings)):
                recording = self.recordings[index]
                self._searches.append(settings)
                self._doubts += [doubt(first)] if self._reviser.also else []
                self._hypotheses.append(transcript.text)
                finished = self._restorer.restore(transcript) if self._restorer else transcript
                if recording.reference is not None:
                    self._first_pass.append(first.text)
                    self.evaluation.add(recording.name, recording.reference, greedy, finished.text)
                report(index + 1)
                yield Decoded(recording, finished, self._frame_rate)

    def summary(self) -> dict[str, Any]:
        """What `foreword decode --json` prints, once `run` has ended."""
        rates = {}
        if self.references:
            rates = self.evaluation.figures()
            if self._reviser.also:
                rates["wer_first_pass"] = word_error_rate(self.references, self._first_pass, self._compared)
            self._warn_if_suspicious(rates["wer_before"], rates["wer_after"])
        weights: dict[str, Any] = {name: mean(getattr(one, name) for one in self._searches) for name in GRID}
        if self._reviser.also:
            self._reviser.warn_if_high_oov_rate(self._hypotheses)
            search = self._searches[0].pick(weights)
            lm_weights, penalty = self._reviser.weights(search, self._engine.second, fmean(self._doubts))
            weights |= {"second_weights": list(lm_weights), "second_penalty": penalty}
        seconds = round(self._engine.take_search_seconds(), 4)
        return rates | weights | {"utterances": len(self.recordings), "seconds": seconds}

    def tuned_options(self) -> dict[str, Any]:
        return self._engine.tuned_options()

    def _warn_if_suspicious(self, before: float, after: float) -> None:
        if min(before, after) > _SUSPICIOUS_WER:
            cause = "that the recogniser knows this language" if self._engine.recognize else "the labels' order"
            warn(f"even with no model nearly all words are wrong; check {cause}, and the references")
        elif after > before and self._has_model:
            remedy = "tune on more utterances" if self.dev else "fit its weights with --tune"
            warn(f"the model made the text worse; train it on text like these utterances, and {remedy}")


def _references_of(recordings: Sequence[Recording]) -> list[str]:
    return [recording.reference for recording in recordings if recording.reference is not None]


def _source(recording: Recording) -> tuple[str, float]:
    return os.path.realpath(recording.file), recording.offset
