"""Dynamic evaluation: score a few tokens, and then take a gradient step on them (Mikolov et al. 2010).

The rule follows Krause et al. (2018): a weight's step is its gradient over the root of its mean square, and the
weights drift back to those that were trained. The training text is not at hand, so the cell's mean squares are those
of the text so far, and a table row's follows from its word's count.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.cells.base import Memory
from foreword.neural.cells.dropout import Dropout
from foreword.neural.network import Network
from foreword.neural.run.readers import Piece, Pieces
from foreword.neural.train.batches import Stream
from foreword.runtime import threads
from foreword.runtime.arrays import Ints

# Chosen on validation text.
_SPAN = 20  # tokens to a step
_CELL_RATE = 0.003  # as a share of the root mean square of a matrix's weights
_WARM_UP = 20  # steps, while the mean squares are unsure
_STEPS_REMEMBERED = 1000  # by the mean squares
_OUTPUT_RATE = 3.5  # what a rare word's logit gains, in the context where it came as a surprise
_BIAS_RATE = 0.2
_INPUT_RATE = 0.1
_RARE = 1e-4  # the row of a word with a larger share of the text learns more slowly
_POWER = 0.7  # of that share
_DECAY = 0.015  # the share of what has been learnt that a step forgets
_STEPS_BETWEEN_DECAYS = 16


class DynamicReader:
    @torch.inference_mode(False)  # the caller's mode would forbid gradients
    def __init__(self, network: Network, counts: Ints, context: str) -> None:
        """It changes the network's weights. `counts` are the training text's."""
        self._network = network.train()  # cuDNN has gradients in no other mode
        self._by_sentence = context == "sentence"
        self._memory: Memory = ()
        self._steps = 0
        self._weights = list(network.cell.parameters())
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._rates = [_CELL_RATE * float(weights.detach().square().mean().sqrt()) for weights in self._weights]
        self._trained = [weights.detach().clone() for weights in (*self._weights, network.table, network.bias)]
        self._energy = network.table.new_zeros(())  # the mean squared length of the cell's output
        shares = np.exp(network.softmax.initial_bias(counts))
        self._row_rates = devices.send((shares / _RARE + 1) ** -_POWER, network.device)

    def __call__(self, stream: Stream) -> Pieces:
        bounds = np.append(stream.starts if self._by_sentence else 0, stream.size).tolist()
        for begin, end in pairwise(bounds):
            if self._by_sentence:
                self._memory = ()
            for span in threads.spans(begin, end, _SPAN):
                with devices.running(devices.SCORING_ADVICE), devices.full_float32(self._network.device):
                    piece = self._score_and_learn(*stream.pairs(span))
                yield piece

    @torch.inference_mode(False)
    def _score_and_learn(self, inputs: Ints, targets: Ints) -> Piece:
        network = self._network
        self._steps += 1
        with torch.enable_grad():
            ids = devices.send(inputs, network.device)
            embedded = network.table[ids, None].requires_grad_()
            hidden, memory = network.cell(embedded, self._memory, Dropout())
        self._memory = tuple(part.detach() for part in memory)
        vectors = hidden.detach()[:, 0]
        log_probs, gradient = self._learn_output(vectors, targets)
        of_inputs, *gradients = torch.autograd.grad(hidden, [embedded, *self._weights], gradient[:, None])
        network.table.index_add_(0, ids, of_inputs[:, 0] * self._row_rates[ids, None], alpha=-_INPUT_RATE)
        self._learn_cell(gradients)
        if self._steps % _STEPS_BETWEEN_DECAYS == 0:
            self._decay()
        return vectors.cpu().numpy(), targets, (log_probs / np.log(10)).cpu().numpy()

    def _learn_output(self, vectors: Tensor, targets: Ints) -> tuple[Tensor, Tensor]:
        """Score the targets and update the table. Returns their ln P, and the loss's gradient at `vectors`."""
        network = self._network
        self._energy.lerp_(vectors.square().sum(1).mean(), 1 / self._steps)
        log_probs = vectors.new_zeros(len(vectors))
        gradient = torch.zeros_like(vectors)
        for rows, places, columns in network.softmax.choices(targets, network.device):
            table = network.table[rows]
            own = vectors[places]
            chosen = torch.arange(len(own), device=own.device), columns
            scores = torch.nn.functional.linear(own, table, network.bias[rows]).log_softmax(1)
            log_probs[places] += scores[chosen]
            errors = scores.exp_()
            errors[chosen] -= 1
            gradient[places] += errors @ table
            errors *= self._row_rates[rows]
            # Without this limit, a word that is rare only in training, as `<unk>` is, would swing.
            errors /= errors.abs().sum(0).clamp(min=1)
            network.table[rows] = table.addmm_(errors.T, own * (-_OUTPUT_RATE / (self._energy + 1e-12)))
            network.bias[rows] -= _BIAS_RATE * errors.sum(0)
        return log_probs, gradient

    @torch.no_grad()
    def _learn_cell(self, gradients: list[Tensor]) -> None:
        warmth = min(1, self._steps / _WARM_UP)
        for weights, gradient, squares, rate in zip(self._weights, gradients, self._squares, self._rates, strict=True):
            squares.lerp_(gradient.square(), 1 / min(self._steps, _STEPS_REMEMBERED))
            weights.addcdiv_(gradient, squares.sqrt().add_(1e-8), value=-rate * warmth)

    @torch.no_grad()
    def _decay(self) -> None:
        network = self._network
        for weights, trained in zip((*self._weights, network.table, network.bias), self._trained, strict=True):
            weights.lerp_(trained, 1 - (1 - _DECAY) ** _STEPS_BETWEEN_DECAYS)
