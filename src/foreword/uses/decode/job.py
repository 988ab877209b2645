"""Decoding from start to end: find the utterances, tune, search, and measure."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from foreword.errors import warn
from foreword.model.backend import Backend
from foreword.runtime import progress
from foreword.text.labels import read_labels
from foreword.uses.comparison import caseless
from foreword.uses.decode.engine import Engine, FrameEngine, Knowledge
from foreword.uses.decode.files.audio import check_audio
from foreword.uses.decode.files.transcripts import Decoded
from foreword.uses.decode.files.utterances import AUDIO_SUFFIXES, Recording, find_recordings, read_references
from foreword.uses.decode.hotwords import read_hotwords
from foreword.uses.decode.recognizers.families import load_recognizer
from foreword.uses.decode.revision import doubt
from foreword.uses.decode.settings import DecodingSettings
from foreword.uses.decode.tuning import GRID, check_references
from foreword.uses.word_errors import word_error_rate

_SUSPICIOUS_WER = 85


class Decoding:
    """The constructor reads every input but the logits, so that a mistake shows before the search starts."""

    def __init__(
        self,
        model: Backend | None,
        also: Sequence[Backend],
        inputs: Sequence[str],
        options: Mapping[str, Any],
        device: str | None,
        precision: str | None,
    ) -> None:
        """`options` are those of `DecodingSettings`. One that is None gets the default of the recogniser's family."""
        settings = DecodingSettings.pick(options)
        knowledge = Knowledge(model, also, read_hotwords(settings.hotwords, settings.encoding), options)
        self._engine: Engine
        if settings.recognizer is None:
            self._engine = FrameEngine(read_labels(settings.labels or ""), knowledge)
        else:
            self._engine = load_recognizer(settings.recognizer, device, precision, settings.language).engine(knowledge)
        labels, recognize = self._engine.labels, self._engine.recognize
        self._frame_rate = settings.frame_rate or self._engine.frame_rate
        self._reviser = self._engine.reviser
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
        self._greedy: list[str] = []
        self._first_pass: list[str] = []
        self._doubts: list[float] = []
        self._hypotheses: list[str] = []

    def run(self) -> Iterator[Decoded]:
        """Tune, if that was asked for, and yield each utterance's result in order."""
        if self._dev:
            self._engine.tune(self._dev, self._dev_references, caseless)
            self._engine.take_search_seconds()
        with progress.bar("Decoding", len(self.recordings)) as report:
            for index, (greedy, first, transcript) in enumerate(self._engine.run(self.recordings)):
                self._greedy.append(greedy)
                self._first_pass.append(first.text)
                self._doubts += [doubt(first)] if self._reviser.also else []
                self._hypotheses.append(transcript.text)
                report(index + 1)
                reference = self._references[index] if self._references else None
                yield Decoded(self.recordings[index].name, transcript, reference, self._frame_rate)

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
        weights = {name: getattr(self._engine.settings, name) for name in GRID}
        if self._reviser.also:
            self._reviser.warn_if_high_oov_rate(self._hypotheses)
            lm_weights, penalty = self._reviser.weights(self._engine.settings, self._engine.second, fmean(self._doubts))
            weights |= {"second_weights": list(lm_weights), "second_penalty": penalty}
        seconds = round(self._engine.take_search_seconds(), 4)
        return rates | weights | {"utterances": len(self.recordings), "seconds": seconds}
