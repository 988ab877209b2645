"""Run a Hugging Face CTC model on audio, in overlapping chunks."""

import difflib
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime import hub, threads
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained, quietly
from foreword.text.labels.models import labels_of_tokenizer
from foreword.uses.decode.engine import Engine, FrameEngine, Knowledge
from foreword.uses.decode.recognizers.base import AudioRecognizer, Samples

CHUNK_SECONDS = 30.0  # a file up to this long takes one pass
CONTEXT_SECONDS = 3.0  # at each inner end of a chunk: the network sees it, and its frames are dropped

_PROBE_SECONDS = 0.64  # a whole number of any model's frames
_BLANK = "<blank>"


class CtcRecognizer(AudioRecognizer):
    """`labels` name the columns of its frames."""

    def __init__(self, model: Pretrained, device: str | None, precision: str | None, language: str | None) -> None:
        super().__init__(model, device, precision)
        code = None if language is None else _checked_language(model, self.tokenizer, language)
        network = model.network("AutoModelForCTC")
        if code:
            _load_language(model, network, code)
            self.tokenizer.set_target_lang(code)
        self._network = self.at_precision(network)
        self._cores = threads.count()
        self._open_files: list[None] = []  # only their number counts, and a list is safe across threads
        self._local = threading.local()

        # No setting gives the stride of every architecture, so see how many more frames more samples give.
        probe = round(_PROBE_SECONDS * self.rate)
        with quietly():
            short, long = (self._logits(np.sin(np.arange(size, dtype=np.float32))) for size in (probe, 2 * probe))
        self._stride = round(probe / (len(long) - len(short)))
        self.frame_rate = self.rate / self._stride
        self.labels = _labels(self.tokenizer, model.config, width=long.shape[1])

    def engine(self, knowledge: Knowledge) -> Engine:
        engine = FrameEngine(self.labels, knowledge, any_case=True)
        engine.frame_rate = self.frame_rate
        engine.recognize = self.frames
        return engine

    def frames(self, audio: str | Samples) -> Iterator[Floats]:
        """The file's logits, in chunks. Frame i of them all starts i / `frame_rate` seconds into the file."""
        context = round(CONTEXT_SECONDS * self.frame_rate)
        size = round(CHUNK_SECONDS * self.frame_rate)
        chunks = _overlapping(self.read(audio), size * self._stride, 2 * context * self._stride)
        self._open_files.append(None)
        try:
            for index, (samples, is_last) in enumerate(chunks):
                is_audible = self.can_hold_words(samples)
                logits = self._logits(samples) if is_audible else self._blanks(max(1, len(samples) // self._stride))
                yield logits[context if index else 0 : None if is_last else size - context]
        finally:
            self._open_files.pop()

    def _blanks(self, count: int) -> Floats:
        """Frames in which the blank is certain."""
        return np.tile(np.where(np.array(self.labels) == _BLANK, 0, -np.inf).astype(np.float32), (count, 1))

    def _logits(self, samples: Floats) -> Floats:
        """The files that are open share the cores, so a long one that outlasts the others gets them all."""
        share = max(1, self._cores // max(1, len(self._open_files)))
        with threads.limit(share):
            network = self._thread_network()
            inputs = self.extractor(samples, sampling_rate=self.rate, return_tensors="pt")
            with self.running():
                return network(**inputs.to(self.device)).logits[0].cpu().numpy()

    def _thread_network(self) -> Any:
        """This thread's copy, with the same weights. Conformers keep the last input's position embeddings."""
        from foreword.neural.fast.layers import sharing_weights

        if not hasattr(self._local, "network"):
            self._local.network = sharing_weights(self._network)
        return self._local.network


def _checked_language(model: Pretrained, tokenizer: Any, language: str) -> str:
    """MMS has labels and an adapter for each language, which it names by its code in ISO 639-3."""
    if not (getattr(model.config, "adapter_attn_dim", None) and getattr(tokenizer, "target_lang", None)):
        raise ForewordError(f"{model.name} has no languages to choose from; leave out --language")
    codes = {code.lower(): code for code in tokenizer.vocab}
    if language.lower() not in codes:
        starting = [code for code in codes if code.startswith(language.lower())]
        examples = starting or difflib.get_close_matches(language.lower(), codes) or list(codes)
        raise ForewordError(
            f"{model.name} has no language {language!r:.60}; give its code of three letters, such as "
            + ", ".join(codes[code] for code in examples[:8])
        )
    return str(codes[language.lower()])


def _load_language(model: Pretrained, network: Any, code: str) -> None:
    path = hub.model_file(model.name, f"adapter.{code}.safetensors", extra="speech", revision=model.revision)
    try:
        with quietly():
            network.load_adapter(code, use_safetensors=True, local_files_only=True)
    except (OSError, ValueError, RuntimeError):
        raise ForewordError(f"{path} is damaged, or is another model's; fetch it again") from None


def _labels(tokenizer: Any, config: Any, width: int) -> list[str]:
    """transformers takes the tokenizer's padding as the blank. Converted models may have a stale one in `config`."""
    tokens = {number: token for token, number in tokenizer.get_vocab().items()}
    labels = labels_of_tokenizer(tokens, width, str(getattr(tokenizer, "word_delimiter_token", None) or ""))
    blanks = (tokenizer.pad_token_id, config.pad_token_id, width - 1)
    labels[next(column for column in blanks if column in range(width))] = _BLANK
    return labels


def _overlapping(blocks: Iterable[Floats], size: int, overlap: int) -> Iterator[tuple[Floats, bool]]:
    """Chunks of `size` samples, each with whether it is the last, which may be shorter."""
    buffer = np.zeros(0, np.float32)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > size:
            yield buffer[:size], False
            buffer = buffer[size - overlap :]
    yield buffer, True
