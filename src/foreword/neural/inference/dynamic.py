"""Dynamic evaluation: score a few tokens, and then take a gradient step on them (Mikolov et al. 2010).

The update follows Krause et al. (2018): RMSprop, with decay towards the trained weights. The training text is not at
hand, so the cell's mean squared gradients come from the text so far, and an embedding's from its word's count.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.cells.base import RecurrentState
from foreword.neural.cells.dropout import Dropout
from foreword.neural.inference.scorers import Chunk, Chunks
from foreword.neural.network import TorchNetwork
from foreword.neural.train.batches import TokenStream
from foreword.runtime import threads
from foreword.runtime.arrays import Ints
from foreword.text.wordtable import UNK

# Chosen on validation text.
_BPTT = 20  # tokens to a step
_CELL_LR = 0.003  # relative to the RMS of a matrix's weights
_WARMUP_STEPS = 20  # while the mean squares are noisy
_RMS_HORIZON = 1000  # steps over which the mean squares are averaged
_OUTPUT_LR = 3.5  # the gain in a rare word's logit, in the context where it was a surprise
_BIAS_LR = 0.2
_INPUT_LR = 0.1
_RARE = 1e-4  # a word with a higher unigram probability has a lower learning rate
_POWER = 0.7  # of that probability
_DECAY = 0.015  # towards the trained weights, per step
_DECAY_INTERVAL = 16


class DynamicScorer:
    @torch.inference_mode(False)  # the caller's mode would forbid gradients
    def __init__(self, network: TorchNetwork, counts: Ints, context: str, *, skips_unk: bool) -> None:
        """It changes the network's weights. `counts` are the training text's unigram counts.

        With `skips_unk`, the loss leaves out unknown words, or one of them would make all others likely.
        """
        self._skips_unk = skips_unk
        self._network = network.train()  # cuDNN has a backward pass in no other mode
        self._by_sentence = context == "sentence"
        self._state: RecurrentState = ()
        self._steps = 0
        self._weights = list(network.cell.parameters())
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._lrs = [_CELL_LR * float(weights.detach().square().mean().sqrt()) for weights in self._weights]
        self._trained = [weights.detach().clone() for weights in (*self._weights, network.table, network.bias)]
        self._mean_square_norm = network.table.new_zeros(())  # the mean squared norm of the hidden states
        unigram = np.exp(network.softmax.initial_bias(counts))
        self._row_lr_scales = devices.send((unigram / _RARE + 1) ** -_POWER, network.device)

    def __call__(self, stream: TokenStream) -> Chunks:
        bounds = np.append(stream.starts if self._by_sentence else 0, stream.size).tolist()
        for begin, end in pairwise(bounds):
            if self._by_sentence:
                self._state = ()
            for span in threads.spans(begin, end, _BPTT):
                with devices.running(devices.SCORING_ADVICE), devices.full_float32(self._network.device):
                    chunk = self._score_and_update(*stream.pairs(span))
                yield chunk

    @torch.inference_mode(False)
    def _score_and_update(self, inputs: Ints, targets: Ints) -> Chunk:
        network = self._network
        self._steps += 1
        with torch.enable_grad():
            ids = devices.send(inputs, network.device)
            embedded = network.table[ids, None].requires_grad_()
            hidden, state = network.cell(embedded, self._state, Dropout())
        self._state = tuple(part.detach() for part in state)
        vectors = hidden.detach()[:, 0]
        log_probs, gradient = self._update_output(vectors, targets)
        input_gradient, *gradients = torch.autograd.grad(hidden, [embedded, *self._weights], gradient[:, None])
        network.table.index_add_(0, ids, input_gradient[:, 0] * self._row_lr_scales[ids, None], alpha=-_INPUT_LR)
        self._update_cell(gradients)
        if self._steps % _DECAY_INTERVAL == 0:
            self._decay()
        return vectors.cpu().numpy(), targets, (log_probs / np.log(10)).cpu().numpy()

    def _update_output(self, vectors: Tensor, targets: Ints) -> tuple[Tensor, Tensor]:
        """Score the targets and update the output layer. Returns their ln P, and the loss's gradient for `vectors`."""
        network = self._network
        self._mean_square_norm.lerp_(vectors.square().sum(1).mean(), 1 / self._steps)
        log_probs = vectors.new_zeros(len(vectors))
        gradient = torch.zeros_like(vectors)
        in_loss = devices.send((targets != UNK) | (not self._skips_unk), network.device)
        for rows, positions, columns in network.softmax.factors(targets, network.device):
            table = network.table[rows]
            selected = vectors[positions]
            target_index = torch.arange(len(selected), device=selected.device), columns
            scores = torch.nn.functional.linear(selected, table, network.bias[rows]).log_softmax(1)
            log_probs[positions] += scores[target_index]
            d_logits = scores.exp_()
            d_logits[target_index] -= 1
            d_logits *= in_loss[positions, None]
            gradient[positions] += d_logits @ table
            d_logits *= self._row_lr_scales[rows]
            # Clip the update, or a word that is rare only in training, such as a name, would oscillate.
            d_logits /= d_logits.abs().sum(0).clamp(min=1)
            network.table[rows] = table.addmm_(d_logits.T, selected * (-_OUTPUT_LR / (self._mean_square_norm + 1e-12)))
            network.bias[rows] -= _BIAS_LR * d_logits.sum(0)
        return log_probs, gradient

    @torch.no_grad()
    def _update_cell(self, gradients: list[Tensor]) -> None:
        warmup = min(1, self._steps / _WARMUP_STEPS)
        for weights, gradient, square, lr in zip(self._weights, gradients, self._squares, self._lrs, strict=True):
            square.lerp_(gradient.square(), 1 / min(self._steps, _RMS_HORIZON))
            weights.addcdiv_(gradient, square.sqrt().add_(1e-8), value=-lr * warmup)

    @torch.no_grad()
    def _decay(self) -> None:
        network = self._network
        for weights, trained in zip((*self._weights, network.table, network.bias), self._trained, strict=True):
            weights.lerp_(trained, 1 - (1 - _DECAY) ** _DECAY_INTERVAL)
