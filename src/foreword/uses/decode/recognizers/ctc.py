"""Run a Hugging Face CTC model on audio, in overlapping chunks."""

import difflib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from foreword.errors import ForewordError
from foreword.neural.fast.layers import sharing_weights
from foreword.runtime import hub, threads
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained, quietly
from foreword.text.labels.models import labels_of_tokenizer
from foreword.uses.decode.engine import Engine, FrameEngine, Knowledge
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.recognizers.base import AudioRecognizer, Samples

CHUNK_SECONDS = 30.0  # a file up to this long takes one pass
CONTEXT_SECONDS = 3.0  # at each inner end of a chunk: the network sees it, and its frames are dropped

_PROBE_SECONDS = 0.64  # a whole number of any model's frames
_BLANK = "<blank>"
_READ_AHEAD = 64  # recordings, whose first chunks are sorted into batches
_MIN_FILL = 0.5  # the least length of a chunk, as a share of the longest that is padded with it
_PADDED_TYPES = ("wav2vec2", "hubert")  # whose Transformer can be kept from seeing any padding


@dataclass
class _Chunk:
    samples: Floats
    kept: slice  # of its frames
    logits: Floats | None = None


class _Frames:
    """A recording's logits, which can be gone through once. Its `first` chunk may be heard before that."""

    def __init__(self, chunks: Iterator[_Chunk], hear: Callable[[Iterator[_Chunk]], Iterator[Floats]]) -> None:
        self._chunks = chunks
        self._hear = hear

    def first(self) -> _Chunk:
        chunk = next(self._chunks)
        self._chunks = chain([chunk], self._chunks)
        return chunk

    def __iter__(self) -> Iterator[Floats]:
        return self._hear(self._chunks)


class CtcRecognizer(AudioRecognizer):
    """`labels` name the columns of its frames."""

    cpu_batch_seconds = 0.0  # a few seconds have frames enough to fill the products

    def __init__(self, model: Pretrained, device: str | None, precision: str | None, language: str | None) -> None:
        super().__init__(model, device, precision)
        code = None if language is None else _checked_language(model, self.tokenizer, language)
        with model.loading("AutoModelForCTC") as network:
            if code:
                _load_language(model, network, code)
                self.tokenizer.set_target_lang(code)
            self._network = network.to(self.device)
            self.set_precision([network], lambda sound: network(**self._inputs([sound])))
        config = model.config
        sees_padding = getattr(config, "add_adapter", False) or getattr(config, "conv_pos_batch_norm", False)
        self._min_fill = _MIN_FILL if config.model_type in _PADDED_TYPES and not sees_padding else 1.0
        self._cores = threads.count()
        self._open_files: list[None] = []  # only their number counts, and a list is safe across threads
        self._local = threading.local()

        # No setting gives the stride of every architecture, so see how many more frames more samples give.
        probe = round(_PROBE_SECONDS * self.rate)
        with quietly():
            short, long = (self._logits([np.sin(np.arange(size, dtype=np.float32))])[0] for size in (probe, 2 * probe))
        self._stride = round(probe / (len(long) - len(short)))
        self.frame_rate = self.rate / self._stride
        self.labels = _labels(self.tokenizer, config, width=long.shape[1])

    def engine(self, knowledge: Knowledge) -> Engine:
        engine = FrameEngine(self.labels, knowledge, any_case=True)
        engine.frame_rate = self.frame_rate
        engine.recognize = self.frames
        if self.batch_seconds:
            engine.read_ahead = self._read_ahead
        return engine

    def frames(self, audio: str | Samples) -> Iterable[Floats]:
        """The file's logits, in chunks. Frame i of them all starts i / `frame_rate` seconds into the file."""
        return _Frames(self._chunks(audio), self._hear_in_order)

    def _chunks(self, audio: str | Samples) -> Iterator[_Chunk]:
        context = round(CONTEXT_SECONDS * self.frame_rate)
        size = round(CHUNK_SECONDS * self.frame_rate)
        chunks = _overlapping(self.read(audio), size * self._stride, 2 * context * self._stride)
        for index, (samples, is_last) in enumerate(chunks):
            logits = None if self.can_hold_words(samples) else self._blanks(max(1, len(samples) // self._stride))
            yield _Chunk(samples, slice(context if index else 0, None if is_last else size - context), logits)

    def _read_ahead(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        """The first chunks of several recordings are heard together. A short recording has no other."""
        recordings = iter(recordings)
        while group := list(islice(recordings, _READ_AHEAD)):
            opened = threads.each(_opened, group)
            self._hear([chunk for _, firsts in opened for chunk in firsts])
            yield from (recording for recording, _ in opened)

    def _hear_in_order(self, chunks: Iterator[_Chunk]) -> Iterator[Floats]:
        self._open_files.append(None)
        try:
            while batch := list(islice(chunks, max(1, int(self.batch_seconds / CHUNK_SECONDS)))):
                self._hear(batch)
                yield from (chunk.logits[chunk.kept] for chunk in batch if chunk.logits is not None)
        finally:
            self._open_files.pop()

    def _hear(self, chunks: Iterable[_Chunk]) -> None:
        """Give logits to those that have none."""
        unheard = sorted((chunk for chunk in chunks if chunk.logits is None), key=lambda chunk: -len(chunk.samples))
        sounds = [chunk.samples for chunk in unheard]
        for batch in self.batches(list(map(len, sounds)), self._min_fill):
            for chunk, logits in zip(unheard[batch], self._logits(sounds[batch]), strict=True):
                chunk.logits = logits

    def _blanks(self, count: int) -> Floats:
        """Frames in which the blank is certain."""
        return np.tile(np.where(np.array(self.labels) == _BLANK, 0, -np.inf).astype(np.float32), (count, 1))

    def _logits(self, sounds: Sequence[Floats]) -> list[Floats]:
        """The files that are open share the cores, so a long one that outlasts the others gets them all."""
        share = max(1, self._cores // max(1, len(self._open_files)))
        with threads.limit(share), self.running():
            network = self._thread_network()
            if len(set(map(len, sounds))) == 1:
                return list(network(**self._inputs(sounds)).logits.cpu().numpy())
            return _padded_logits(network, [self._inputs([sound])["input_values"] for sound in sounds])

    def _inputs(self, sounds: Sequence[Floats]) -> Any:
        """Of sounds of one length."""
        return self.extractor(list(sounds), sampling_rate=self.rate, return_tensors="pt").to(self.device)

    def _thread_network(self) -> Any:
        """This thread's copy, with the same weights. Conformers keep the last input's position embeddings."""
        if not hasattr(self._local, "network"):
            self._local.network = sharing_weights(self._network)
        return self._local.network


def _opened(recording: Recording) -> tuple[Recording, list[_Chunk]]:
    """With its first chunk, unless its frames were saved. A bad file's error waits until its frames are asked for."""
    try:
        frames = recording.frames()
        firsts = [frames.first()] if isinstance(frames, _Frames) else []
    except (ForewordError, OSError) as error:
        return recording._replace(frames=partial(_raise, error)), []
    return recording._replace(frames=partial(iter, frames)), firsts


def _raise(error: Exception) -> NoReturn:
    raise error


def _padded_logits(network: Any, signals: Sequence[Tensor]) -> list[Floats]:
    """Each signal is convolved alone, since a group norm would count its padding. The Transformer masks that."""
    base = network.base_model
    features = [base.feature_extractor(signal)[0].T for signal in signals]
    counts = list(map(len, features))
    mask = (torch.arange(max(counts)) < torch.tensor(counts)[:, None]).to(network.device)
    projected = base.feature_projection(torch.nn.utils.rnn.pad_sequence(features, batch_first=True))
    hidden = base.encoder(projected[0] if isinstance(projected, tuple) else projected, attention_mask=mask)[0]
    return [rows[:count] for rows, count in zip(network.lm_head(hidden).cpu().numpy(), counts, strict=True)]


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
