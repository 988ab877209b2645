"""A Transformer's LM head, run apart from the rest, so that a text's logits are never all in memory at once."""

from typing import Any

import torch
from torch import Tensor

from foreword.neural.fast.products import ProductMaker
from foreword.runtime import threads

_VECTORS_AT_ONCE = 512


class LmHead:
    """`hidden_states` are last hidden states, one for each position. Logarithms are natural."""

    _tokens_at_once = 1024  # so that the logits stay in the processor's cache

    def __init__(self, layer: Any, config: Any) -> None:
        self.weight: Tensor = layer.weight.detach()
        self._bias: Tensor | None = None if layer.bias is None else layer.bias.detach()
        self.scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        self.softcap = getattr(config, "final_logit_softcapping", None)
        self.size = len(self.weight)

    def logits(self, hidden_states: Tensor, tokens: slice = slice(None)) -> Tensor:
        """[token, position]. The product is faster in this order."""
        return self.postprocess(self.weight[tokens] @ hidden_states.T, (tokens, None))

    def logits_of(self, hidden_states: Tensor, tokens: Tensor) -> Tensor:
        """The logit of one token for each position."""
        return self.postprocess(torch.linalg.vecdot(self.weight[tokens], hidden_states), tokens)

    def log_normalizers(self, hidden_states: Tensor, subset: Tensor | None = None) -> Tensor:
        """[1 or 2, position]: the log-sum-exp of the logits of all tokens, and of those in the mask `subset`."""
        everything = torch.ones(self.size, dtype=torch.bool, device=hidden_states.device)
        members = torch.stack([everything] if subset is None else [everything, subset]).float()
        return torch.cat([self._logsumexp(part, members) for part in hidden_states.split(_VECTORS_AT_ONCE)], dim=1)

    def _logsumexp(self, hidden_states: Tensor, members: Tensor) -> Tensor:
        maxima = []
        sums = []
        for span in threads.spans(0, self.size, self._tokens_at_once):
            logits = self.logits(hidden_states, span)
            maxima.append(logits.amax(dim=0, keepdim=True))
            sums.append(members[:, span] @ logits.sub_(maxima[-1]).exp_())
        return (torch.stack(sums).double().log() + torch.stack(maxima)).logsumexp(dim=0)

    def postprocess(self, products: Tensor, index: Any) -> Tensor:
        """Apply the bias, logit scale and soft cap. `index` selects the biases of these products."""
        logits = products if self._bias is None else products.add_(self._bias[index])
        if self.scale != 1:
            logits = logits * self.scale
        return torch.tanh(logits / self.softcap) * self.softcap if self.softcap else logits


class FastLmHead(LmHead):
    """A head whose `logits` come from fast products, one for each block of tokens.

    The mean of the tokens' vectors is taken out, and multiplied in float32. It may move all logits by 100, as in GPT-2,
    and bfloat16 would round them to halves.
    """

    _tokens_at_once = 4096

    def __init__(self, exact: LmHead, make_product: ProductMaker) -> None:
        vars(self).update(vars(exact))
        self._mean = self.weight.mean(dim=0)
        self._blocks = [make_product(block - self._mean, None) for block in self.weight.split(self._tokens_at_once)]

    def logits(self, hidden_states: Tensor, tokens: slice = slice(None)) -> Tensor:
        """`tokens` are whole blocks."""
        start, stop, _ = tokens.indices(self.size)
        blocks = [self._blocks[at // self._tokens_at_once] for at in range(start, stop, self._tokens_at_once)]
        parts = [block(hidden_states) for block in blocks]
        products = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        return self.postprocess(products.T.add_(hidden_states @ self._mean), (tokens, None))
