"""`Recognizer`: turns audio into text with a Hugging Face recogniser, the user's models and hotwords."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import listed_models, loaded
from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime import threads as thread_pool
from foreword.runtime.files import FilePath
from foreword.text.settings import InputSettings
from foreword.uses.comparison import ComparisonSettings
from foreword.uses.decode.engine import Knowledge
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.hotwords import Hotwords, read_hotwords
from foreword.uses.decode.recognizers.base import Samples
from foreword.uses.decode.recognizers.families import load_recognizer
from foreword.uses.decode.transcript import Transcript
from foreword.uses.decode.tuning import listed_references
from foreword.uses.word_errors import reference_length

Audio = Any
"""The path of an audio file, or mono samples as a NumPy array or a PyTorch tensor."""


class Recognizer:
    """A CTC model, a transducer or Whisper, named as `hf:NAME` or by its folder.

    `lm`, `hotwords`, `also` and the weights are as in `Decoder`, with defaults that suit the recogniser's family.
    `language` is for a recogniser of many. A word's `start` and `end` are frames, of which `frame_rate` make a second.
    """

    def __init__(
        self,
        name: FilePath,
        lm: LanguageModel | FilePath | None = None,
        hotwords: Hotwords | None = None,
        also: LanguageModel | FilePath | Iterable[LanguageModel | FilePath] | None = None,
        *,
        language: str | None = None,
        beam: int | None = None,
        weight: float | None = None,
        penalty: float | None = None,
        unk_penalty: float | None = None,
        second_weights: Sequence[float] | None = None,
        second_penalty: float | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        options: dict[str, Any] = {"beam": beam, "weight": weight, "penalty": penalty, "unk_penalty": unk_penalty}
        options |= {"second_weights": second_weights, "second_penalty": second_penalty}
        first = None if lm is None else loaded(lm, device, precision).backend
        others = [loaded(model, device, precision).backend for model in listed_models(also)]
        knowledge = Knowledge(first, others, read_hotwords(hotwords), options)
        recognizer = load_recognizer(os.fspath(name), device, precision, language)
        self.sampling_rate = recognizer.rate
        self.frame_rate = recognizer.frame_rate
        self._engine = recognizer.engine(knowledge)

    def transcribe(self, audio: Audio, *, sampling_rate: int | None = None) -> Transcript:
        """The best text of a recording of any length. Samples are at the recogniser's rate unless another is given."""
        return self.transcribe_many([audio], sampling_rate=sampling_rate)[0]

    def transcribe_many(
        self, recordings: Iterable[Audio], *, sampling_rate: int | None = None, threads: int | None = None
    ) -> list[Transcript]:
        """`transcribe` for each of a list, in batches and on all cores."""
        with thread_pool.limit(InputSettings(threads=threads).threads):
            transcripts = [passes.final for passes in self._engine.run(self._recordings(recordings, sampling_rate))]
        self._engine.take_search_seconds()
        return transcripts

    def tune(
        self,
        recordings: Iterable[Audio],
        references: Iterable[str],
        *,
        sampling_rate: int | None = None,
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Set the weights and the penalties to those with the fewest word errors on a dev set, and return them."""
        dev = list(self._recordings(recordings, sampling_rate))
        texts = listed_references(references, len(dev), "recordings")
        engine = self._engine
        compared = ComparisonSettings().comparison(texts, "spoken")
        reference_length(texts, compared)
        with thread_pool.limit(InputSettings(threads=threads).threads):
            engine.tune(dev, texts, compared)
        return engine.tuned_options()

    def _recordings(self, recordings: Iterable[Audio], sampling_rate: int | None) -> Iterable[Recording]:
        if isinstance(recordings, str | os.PathLike) or getattr(recordings, "ndim", None) == 1:
            raise ForewordError("expected several recordings, and got one; put it in a list, or call transcribe")
        assert self._engine.recognize
        for number, audio in enumerate(recordings, 1):
            source: str | Samples
            if isinstance(audio, str | os.PathLike):
                source = os.fspath(audio)
                files.check_readable(source)
            else:
                source = Samples(f"recording {number}", _as_samples(audio, sampling_rate, self.sampling_rate))
            yield Recording(str(number), str(source), partial(self._engine.recognize, source))


def _as_samples(audio: Any, rate: int | None, wanted_rate: int) -> Any:
    """Integers are scaled to the full range of their type, as in a file."""
    import soxr

    array = np.asarray(audio.detach().cpu().double() if hasattr(audio, "detach") else audio)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    if array.ndim != 1 or array.dtype.kind not in "fi":
        raise ForewordError(
            f"expected a path or one channel of samples, and got {array.dtype} of the shape {array.shape}; average "
            "the channels, or for several recordings call transcribe_many"
        )
    if not np.isfinite(array).all():
        raise ForewordError("some samples are not numbers; check the code that made them")
    samples = array.astype(np.float32, copy=False)
    if array.dtype.kind == "i" and array.dtype.itemsize <= 4:
        samples /= np.iinfo(array.dtype).max + 1
    if rate in (None, wanted_rate):
        return samples
    if not (isinstance(rate, int | float | np.number) and 1000 <= rate <= 1_000_000):
        raise ForewordError(f"sampling_rate is {rate!r:.60}; give the samples a second, such as 16000")
    return soxr.resample(samples, rate, wanted_rate)
