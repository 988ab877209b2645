"""Run a Hugging Face CTC model on audio, in overlapping chunks."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from foreword.errors import ForewordError, require_extra, warn
from foreword.runtime import threads
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained, quietly
from foreword.text.labels.models import labels_of_tokenizer
from foreword.uses.decode.files.audio import read_audio

CHUNK_SECONDS = 30.0  # a file up to this long takes one pass
CONTEXT_SECONDS = 3.0  # at each inner end of a chunk: the network sees it, and its frames are dropped

_MIN_SECONDS = 0.1
_SILENCE = 1e-4  # of full scale; a model would scale such noise up, and might find words in it
_PROBE_SECONDS = 0.64  # a whole number of any model's frames
_BLANK = "<blank>"


class Recognizer:
    """`labels` name the columns of its frames, of which there are `frame_rate` a second. Threads may share it."""

    def __init__(self, name: str, device: str | None, precision: str | None = None) -> None:
        for module in ("torch", "transformers", "soundfile", "soxr"):
            require_extra("speech", module, "--recognizer")
        from foreword.neural.devices import choose_device
        from foreword.neural.fast.layers import fast_copy
        from foreword.neural.fast.products import fastest_product

        self._device = choose_device(device)
        model = Pretrained(name, extra="speech")
        _check_is_ctc(model)
        self._network = model.network("AutoModelForCTC").to(self._device)
        if precision != "exact" and (make_product := fastest_product(self._device, for_frames=True)):
            self._network = fast_copy(self._network, make_product)
        self._extractor = model.part("AutoFeatureExtractor", "feature extractor")
        tokenizer = model.part("AutoTokenizer", "tokenizer")
        self._rate = int(self._extractor.sampling_rate)
        self._cores = threads.count()
        self._open_files: list[str] = []
        self._local = threading.local()
        self._gpu_lock = threading.Lock() if self._device.type == "cuda" else nullcontext()

        # No setting gives the stride of every architecture, so see how many more frames more samples give.
        probe = round(_PROBE_SECONDS * self._rate)
        with quietly():
            short, long = (self._logits(np.sin(np.arange(size, dtype=np.float32))) for size in (probe, 2 * probe))
        self._stride = round(probe / (len(long) - len(short)))
        self.frame_rate = self._rate / self._stride
        self.labels = _labels(tokenizer, model.config, width=long.shape[1])

    def frames(self, path: str) -> Iterator[Floats]:
        """The file's logits, in chunks. Frame i of them all starts i / `frame_rate` seconds into the file."""
        context = round(CONTEXT_SECONDS * self.frame_rate)
        size = round(CHUNK_SECONDS * self.frame_rate)
        chunks = _overlapping(read_audio(path, self._rate), size * self._stride, 2 * context * self._stride)
        has_sound = False
        self._open_files.append(path)
        try:
            for index, (samples, is_last) in enumerate(chunks):
                if len(samples) < _MIN_SECONDS * self._rate:
                    warn(f"{path} holds {len(samples) / self._rate:.2f} seconds, too few for a word; its text is empty")
                    yield self._blanks(1)
                    return
                is_silent = np.ptp(samples) < 2 * _SILENCE
                has_sound = has_sound or not is_silent
                logits = self._blanks(len(samples) // self._stride) if is_silent else self._logits(samples)
                yield logits[context if index else 0 : None if is_last else size - context]
        finally:
            self._open_files.remove(path)
        if not has_sound:
            warn(f"{path} is silent; its text is empty")

    def _blanks(self, count: int) -> Floats:
        """Frames in which the blank is certain."""
        return np.tile(np.where(np.array(self.labels) == _BLANK, 0, -np.inf).astype(np.float32), (count, 1))

    def _logits(self, samples: Floats) -> Floats:
        """The files that are open share the cores, so a long one that outlasts the others gets them all."""
        import torch

        from foreword.neural.devices import full_float32, running

        share = max(1, self._cores // max(1, len(self._open_files)))
        with threads.limit(share), running("pass --device cpu, or fewer --threads"):
            network = self._thread_network()
            inputs = self._extractor(samples, sampling_rate=self._rate, return_tensors="pt")
            with self._gpu_lock, torch.inference_mode(), full_float32(self._device):
                return network(**inputs.to(self._device)).logits[0].cpu().numpy()

    def _thread_network(self) -> Any:
        """This thread's copy, with the same weights. Conformers keep the last input's position embeddings."""
        from foreword.neural.fast.layers import sharing_weights

        if not hasattr(self._local, "network"):
            self._local.network = sharing_weights(self._network)
        return self._local.network


def _check_is_ctc(model: Pretrained) -> None:
    from transformers import MODEL_FOR_CTC_MAPPING

    if type(model.config) not in MODEL_FOR_CTC_MAPPING:
        raise ForewordError(
            f"{model.name} is a {model.config.model_type} model, and --recognizer runs CTC models, such as "
            "hf:facebook/wav2vec2-base-960h; Whisper and others that generate text go through "
            "foreword.compat.LogitsProcessor"
        )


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
