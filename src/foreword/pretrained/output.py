"""A Transformer's output layer, apart from the rest, so that no text needs all its logits in memory at once."""

from typing import Any

import torch
from torch import Tensor

from foreword.runtime import threads

_VECTORS_AT_ONCE = 512
_TOKENS_AT_ONCE = 1024  # with those, the logits stay in the processor's cache


class OutputLayer:
    """A vector is the network's last hidden state at one position. Logarithms are natural."""

    def __init__(self, layer: Any, config: Any) -> None:
        self._weight: Tensor = layer.weight.detach()
        self._bias: Tensor | None = None if layer.bias is None else layer.bias.detach()
        self._scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        self._cap = getattr(config, "final_logit_softcapping", None)
        self.size = len(self._weight)

    def logits(self, vectors: Tensor, tokens: slice = slice(None)) -> Tensor:
        """[token, vector]. The product is quicker this way round."""
        return self._finished(self._weight[tokens] @ vectors.T, (tokens, None))

    def logits_of(self, vectors: Tensor, tokens: Tensor) -> Tensor:
        """The logit of one token for each vector."""
        return self._finished(torch.linalg.vecdot(self._weight[tokens], vectors), tokens)

    def log_totals(self, vectors: Tensor, subset: Tensor | None = None) -> Tensor:
        """[1 or 2, vector]: the log of the sum of exp(logit) over all tokens, and over those of the mask `subset`."""
        everything = torch.ones(self.size, dtype=torch.bool, device=vectors.device)
        members = torch.stack([everything] if subset is None else [everything, subset]).float()
        return torch.cat([self._log_sums(part, members) for part in vectors.split(_VECTORS_AT_ONCE)], dim=1)

    def _log_sums(self, vectors: Tensor, members: Tensor) -> Tensor:
        peaks = []
        sums = []
        for span in threads.spans(0, self.size, _TOKENS_AT_ONCE):
            logits = self.logits(vectors, span)
            peaks.append(logits.amax(dim=0, keepdim=True))
            sums.append(members[:, span] @ logits.sub_(peaks[-1]).exp_())
        return (torch.stack(sums).double().log() + torch.stack(peaks)).logsumexp(dim=0)

    def _finished(self, products: Tensor, index: Any) -> Tensor:
        """`index` picks the biases that go with the products."""
        logits = products if self._bias is None else products.add_(self._bias[index])
        if self._scale != 1:
            logits = logits * self._scale
        return torch.tanh(logits / self._cap) * self._cap if self._cap else logits
