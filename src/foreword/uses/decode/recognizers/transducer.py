"""Transducers: Parakeet's RNN-T, and its TDT, which also predicts how many frames to skip (Xu et al. 2023)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from foreword.errors import ForewordError
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained
from foreword.text.labels.marks import spellings
from foreword.text.labels.models import labels_of_tokenizer
from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.recognizers.hypotheses import Heard
from foreword.uses.decode.recognizers.piece_engine import PieceRecognizer
from foreword.uses.decode.recognizers.transducer_search import MAX_CHOICES, Choices, Context, Topology, WindowSearch
from foreword.uses.decode.revision import SecondPassDefaults
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Calibration

_CPU_BATCH = 16  # windows that are searched together
_GPU_BATCH = 64
_MIN_FILL = 0.8  # the least length of a window, as a share of the longest that is encoded with it
_USUAL_LETTERS = 4.5  # a hotword of this length earns its weight
_MAX_LETTERS = 12


class Transducer(PieceRecognizer):
    """The defaults were chosen on the development sets of docs/benchmarks.md."""

    defaults = SearchSettings(beam=4, weight=0.6, penalty=-0.5, unk_penalty=0.0)
    second_pass_defaults = SecondPassDefaults(
        added_weight=0.6, added_ngram_weight=0.1, clear_share=1.0, clear_cut=1.0, word_bonus=0.7
    )
    second_pass_beam = 8
    calibration = Calibration(intercept=0.32, of_margin=0.21, of_log_surprisal=-0.39)
    log10_word_floor = -3.0  # it knows more words than the model does, so a rare one must not count against it much
    cpu_batch_seconds = 60.0

    def __init__(self, model: Pretrained, device: str | None, precision: str | None, language: str | None) -> None:
        if language is not None:
            raise ForewordError(f"{model.name} cannot be told the language, and finds it itself; leave out --language")
        super().__init__(model, device, precision)
        config = model.config
        durations = getattr(config, "durations", None)
        with model.loading("AutoModelForTDT" if durations else "AutoModelForRNNT") as network:
            self._encoder = network.encoder.to(self.device)
            self._projector = network.encoder_projector.to(self.device)
            self._decoder = _Decoder(network)
            start = Context(config.blank_token_id)
            self.set_precision(
                [self._encoder, self._decoder],
                lambda sound: self._decoder.choices([start], [self.encode([sound])[0][0]]),
            )
        _subsample_singly(self._encoder.subsampling)
        for layer in self._encoder.layers:
            _project_positions_once(layer.self_attn.relative_k_proj)
        self.batch_size = _GPU_BATCH if self.gpu_bytes else _CPU_BATCH
        self._topology = Topology(config.blank_token_id, durations or (), config.max_symbols_per_step)
        self.frame_rate = self.rate / self.extractor.hop_length / config.encoder_config.subsampling_factor
        tokens = {number: token for token, number in self.tokenizer.get_vocab().items()}
        special = {*self.tokenizer.all_special_ids, config.blank_token_id}
        texts = spellings(labels_of_tokenizer(tokens, config.vocab_size, ""))
        self.spellings = [b"" if number in special else text for number, text in enumerate(texts)]

    def hotword_bonus(self, phrase: str, weight: float) -> float:
        """A long name is harder to spell, and less like any other word."""
        return weight * min(len(phrase), _MAX_LETTERS) / _USUAL_LETTERS

    def encode(self, windows: Sequence[Floats]) -> list[Floats]:
        batches = self.batches(list(map(len, windows)), _MIN_FILL)
        return [frames for batch in batches for frames in self._encode_padded(list(windows[batch]))]

    def _encode_padded(self, windows: list[Floats]) -> list[Floats]:
        inputs = self.extractor(windows, sampling_rate=self.rate, return_tensors="pt").to(self.device)
        output = self._encoder(**inputs)
        frames = self._projector(output.last_hidden_state).cpu().numpy()
        return [rows[:count] for rows, count in zip(frames, output.attention_mask.sum(dim=1).tolist(), strict=True)]

    def search(self, encoded: Sequence[Floats], fusion: PieceFusion, beam: int) -> list[Heard]:
        """The windows advance in lock-step, since reading the weights takes most of the time of a small product."""
        searches = [WindowSearch(len(frames), self._topology, fusion, beam) for frames in encoded]
        while asking := [(search, frames) for search, frames in zip(searches, encoded, strict=True) if search.contexts]:
            contexts = [context for search, _ in asking for context in search.contexts]
            rows = [frames[search.frame] for search, frames in asking for _ in search.contexts]
            choices = iter(self._decoder.choices(contexts, rows))
            for search, _ in asking:
                search.step({context: next(choices) for context in search.contexts})
        return [search.heard() for search in searches]


def _subsample_singly(layer: Any) -> None:
    """Its activations are by far the largest. A window at a time, with the channels last, they take half the time."""
    subsample = layer.to(memory_format=torch.channels_last).forward
    layer.forward = lambda features, mask: torch.cat(list(map(subsample, features.split(1), mask.split(1))))


def _project_positions_once(layer: Any) -> None:
    """All windows of a batch have the same positions, and transformers would project them for each."""
    project = layer.forward
    layer.forward = lambda positions: project(positions[:1]).expand(len(positions), -1, -1)


def _gates(of_input: Tensor, of_hidden: Tensor, input_bias: Tensor, hidden_bias: Tensor) -> nn.Linear:
    """An LSTM layer's two products as one, whose input is the layer's and then its hidden vector."""
    layer = nn.Linear(of_input.shape[1] + of_hidden.shape[1], len(of_input), device="meta")
    layer.weight = nn.Parameter(torch.cat([of_input, of_hidden], dim=1))
    layer.bias = nn.Parameter(input_bias + hidden_bias)
    return layer


class _Decoder(nn.Module):
    """The prediction network and the joint network. They take too little time to be worth a trip to a GPU.

    The LSTM's step is written out, since PyTorch's own spends several times as long in preparing its weights.
    """

    def __init__(self, network: Any) -> None:
        super().__init__()
        decoder = network.decoder
        self._embeddings = decoder.embedding.weight
        self._gates = nn.ModuleList(_gates(*weights) for weights in decoder.lstm.all_weights)
        self._project = decoder.decoder_projector
        self._activation = network.joint.activation
        self._head = network.joint.head
        self._pieces = network.config.vocab_size
        self._zero_state = np.zeros((2 * len(self._gates) + 1, decoder.lstm.hidden_size), np.float32)

    def choices(self, contexts: Sequence[Context], frames: Sequence[Floats]) -> list[Choices]:
        """What may follow each context at its frame: the likeliest pieces, and the durations."""
        if new := [context for context in contexts if context.state is None]:
            self._predict(new)
        joined = np.array(frames) + np.array([context.state[-1] for context in contexts])
        logits = self._head(self._activation(torch.from_numpy(joined)))
        log_probs, pieces = logits[:, : self._pieces].log_softmax(dim=1).topk(min(MAX_CHOICES, self._pieces))
        durations = logits[:, self._pieces :].log_softmax(dim=1)
        return list(map(Choices, pieces.tolist(), log_probs.tolist(), durations.tolist()))

    def _predict(self, contexts: Sequence[Context]) -> None:
        """A state has each layer's hidden vector and cell, and then the network's output."""
        before = [self._zero_state if context.state_before is None else context.state_before for context in contexts]
        states = torch.from_numpy(np.array(before))
        inputs = self._embeddings[[context.piece for context in contexts]]
        for layer, gates in enumerate(self._gates):
            hidden, cell = states[:, 2 * layer], states[:, 2 * layer + 1]
            entering, kept, update, leaving = gates(torch.cat([inputs, hidden], dim=1)).chunk(4, dim=1)
            cell.mul_(kept.sigmoid()).addcmul_(entering.sigmoid(), update.tanh())
            inputs = hidden.copy_(leaving.sigmoid() * cell.tanh())
        states[:, -1] = self._project(inputs)
        for context, state in zip(contexts, states.numpy(), strict=True):
            context.state = state
