"""Run a Hugging Face causal language model with tree attention where it can, and else on padded batches."""

import copy
import inspect
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foreword.errors import ForewordError
from foreword.neural import devices
from foreword.neural.fast.layers import fast_copy
from foreword.neural.fast.products import fastest_product, is_worth_converting
from foreword.pretrained.changes import apply
from foreword.pretrained.kv_buffer import KvBuffer
from foreword.pretrained.output import FastLmHead, LmHead
from foreword.pretrained.trees import Tree, prefix_trees
from foreword.pretrained.windows import Context
from foreword.runtime import threads
from foreword.runtime.arrays import Array
from foreword.runtime.pretrained import Pretrained, quietly
from foreword.store import Bundle

_WINDOW_NAMES = ("max_position_embeddings", "n_positions", "max_seq_len", "context_length")
_LOCAL_WINDOW_NAMES = ("sliding_window", "window_size", "attention_chunk_size")
_DEFAULT_WINDOW = 2048
_MAX_WINDOW = 4096  # attention and its masks grow with the square
_TARGET_TREE_SIZE = 256
_BATCH_TOKENS = {"cpu": 256, "cuda": 8192}  # on a CPU, a larger batch loses more to padding than it gains
_CALL_ERRORS = (TypeError, ValueError, RuntimeError, LookupError, AttributeError)  # how a model refuses its inputs
_MEMORY_ADVICE = "name a smaller model, or pass --device cpu if it is on a GPU"

_NETWORKS: "weakref.WeakSet[CausalLM]" = weakref.WeakSet()


def _unlock_all() -> None:
    """A forked process lacks the thread that may have held a lock."""
    for network in _NETWORKS:
        network.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_all)


def _config_sizes(config: Any, names: Sequence[str]) -> list[int]:
    sizes = (getattr(config, name, None) for name in names)
    return [size for size in sizes if isinstance(size, int) and size > 1]


def _not_causal(source: Pretrained) -> ForewordError:
    return ForewordError(
        f"{source.name} is a {source.config.model_type} model that does not predict text from left to right; name a "
        "causal language model, such as hf:openai-community/gpt2"
    )


def _cannot_run(source: Pretrained, cause: str) -> ForewordError:
    return ForewordError(
        f"{source.name} is a {source.config.model_type} model, which Foreword cannot run on text ({cause}); name one "
        "of another architecture"
    )


def auto_class_of(source: Pretrained) -> str:
    """The class that loads it. Another sort of model is refused by its configuration, with no weights downloaded."""
    from transformers.models.auto import modeling_auto

    config = source.config
    is_masked = any(name.endswith("ForMaskedLM") for name in config.architectures or ())
    if config.is_encoder_decoder or is_masked:
        raise _not_causal(source)
    if config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForCausalLM"
    if config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    raise _not_causal(source)


def backbone_of(model: Any) -> Any:
    """The model without its LM head. In a multimodal model, that is only the text decoder."""
    if model.base_model is model:  # as in Llama 4, which looks for its base model under another name
        return getattr(model, "model", model)
    return model.get_decoder() if model.config.get_text_config() is not model.config else model.base_model


def load_model(source: Pretrained, changes: Bundle) -> Any:
    """The model as transformers has it, with any changes that fine-tuning made."""
    model = source.network(auto_class_of(source))
    apply(changes, backbone_of(model))
    return model


class CausalLM:
    """Call its methods, and those of its `output`, inside `running`."""

    def __init__(self, source: Pretrained, changes: Bundle, device: str | None) -> None:
        self.device = devices.choose_device(device)
        self.lock = threading.Lock()
        _NETWORKS.add(self)
        config = source.config.get_text_config()
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # the same function, in one pass
        self.window = min(next(iter(_config_sizes(config, _WINDOW_NAMES)), _DEFAULT_WINDOW), _MAX_WINDOW)
        # The most nodes in a branching tree, or 0. A tree mask would override sliding-window attention.
        self.max_tree_size = min([self.window, *_config_sizes(config, _LOCAL_WINDOW_NAMES)])
        with devices.running(_MEMORY_ADVICE):
            model = load_model(source, changes).to(self.device)
        self.parameters = sum(parameter.numel() for parameter in model.parameters())
        if (output_layer := model.get_output_embeddings()) is None:
            raise _cannot_run(source, "it has no output layer")
        self.output = LmHead(output_layer, config)
        self.backbone = backbone_of(model)
        takes_cache = "cache" in inspect.signature(self.backbone.forward).parameters
        self._cache_argument = "cache" if takes_cache else "past_key_values"  # by the version of transformers
        self._kv_buffer = KvBuffer()
        try:
            with self.running(), quietly():
                self._self_test(model, source)
        except ForewordError:
            raise
        except _CALL_ERRORS as error:
            raise _cannot_run(source, f"{error!s:.100}") from None

    @cached_property
    def fast(self) -> "CausalLM":
        """A copy for `--precision fast`. It shares the float32 weights, and adds its own."""
        make_product = fastest_product(self.device)
        if make_product is None or not is_worth_converting(*self.output.weight.shape):
            return self
        clone = copy.copy(self)
        clone.lock = threading.Lock()
        clone._kv_buffer = KvBuffer()
        _NETWORKS.add(clone)
        with self.running():
            clone.backbone = fast_copy(self.backbone, make_product)
            clone.output = FastLmHead(self.output, make_product)
        return clone

    @contextmanager
    def running(self) -> Iterator[None]:
        """One thread at a time runs the network, on the cores of all. That bounds memory, and leaves no core idle."""
        cores = min(threads.count_of_job(), torch.get_num_threads())
        with (
            self.lock,
            threads.limit(cores),
            devices.running(_MEMORY_ADVICE),
            devices.full_float32(self.device),
            torch.inference_mode(),
        ):
            yield

    def tensor(self, values: Sequence[Any] | Array) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self.device)

    def forward(self, contexts: Iterable[Context]) -> Iterator[tuple[Tree, Tensor]]:
        """Pack the contexts into trees, and yield each with its nodes' hidden states."""
        for batch in self.batches(contexts, _BATCH_TOKENS[self.device.type]):
            yield from zip(batch, self.forward_batch(batch), strict=True)

    def batches(self, contexts: Iterable[Context], tokens: int) -> Iterator[list[Tree]]:
        """Pack the contexts into trees, and those into batches of up to about that many tokens."""
        trees = sorted(prefix_trees(contexts, _TARGET_TREE_SIZE, self.max_tree_size), key=len)
        batch: list[Tree] = []
        for tree in trees:
            is_full = (len(batch) + 1) * len(tree) > tokens
            if batch and (is_full or len(tree) > self.max_tree_size > 0):
                yield batch
                batch = []
            batch.append(tree)
        if batch:
            yield batch

    def forward_cached(
        self, tree: Tree, known: list[int], kv_rows: list[Tensor], new: list[int]
    ) -> tuple[Tensor, Tensor]:
        """The hidden states and KV rows of a tree's `new` nodes, given the KV rows of the `known` ones."""
        cache = self._kv_buffer.cache_of(kv_rows, len(new))
        hidden_states = self.backbone(
            input_ids=self.tensor([tree.tokens])[:, new],
            position_ids=self.tensor([tree.depths])[:, new],
            attention_mask=self._additive_mask(tree.ancestry()[new][None, :, known + new]),
            use_cache=True,
            **{self._cache_argument: cache},
        ).last_hidden_state[0]
        return hidden_states, self._kv_buffer.new_rows(cache, len(known))

    def forward_batch(self, trees: list[Tree]) -> list[Tensor]:
        """Padding is on the right, where no node attends to it. So chains need only the model's own causal mask."""
        size = max(map(len, trees))
        inputs = {"input_ids": self.tensor([tree.tokens + tree.tokens[-1:] * (size - len(tree)) for tree in trees])}
        if not all(tree.is_chain for tree in trees):
            mask = np.tile(np.eye(size, dtype=bool), (len(trees), 1, 1))
            for row, tree in zip(mask, trees, strict=True):
                row[: len(tree), : len(tree)] = tree.ancestry()
            inputs["attention_mask"] = self._additive_mask(mask)
            inputs["position_ids"] = self.tensor([tree.depths + [0] * (size - len(tree)) for tree in trees])
        else:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        hidden = self.backbone(**inputs, use_cache=False).last_hidden_state
        return [hidden_states[: len(tree)] for hidden_states, tree in zip(hidden, trees, strict=True)]

    def _additive_mask(self, mask: Array) -> Tensor:
        """Turn a boolean [batch, query, key] mask into an additive one."""
        return torch.where(self.tensor(mask)[:, None], 0.0, torch.finfo(torch.float32).min)

    def _self_test(self, model: Any, source: Pretrained) -> None:
        """Check our forward passes against the model's own, since transformers has hundreds of architectures."""
        first, *others = (self.output.size * share // 8 for share in range(1, 6))
        contexts = [(first, *others[:2]), (first, *others[2:])]
        logits = model(input_ids=self.tensor(contexts), use_cache=False).logits
        expected = logits[:, -1].T

        def agrees(found: Tensor, reference: Tensor) -> bool:
            return bool((found - reference).abs().max() <= 1e-3 * reference.std())

        if not logits.isfinite().all():
            raise ForewordError(f"the scores of {source.name} are not numbers; its weights are damaged")
        if not agrees(logits[0, 0], logits[1, 0]):
            raise _not_causal(source)
        chains = self.forward_batch(list(prefix_trees(contexts, 0, 0)))
        if not agrees(self.output.logits(torch.stack([hidden[-1] for hidden in chains])), expected):
            raise _cannot_run(source, "its output layer is unusual")
        (tree,) = prefix_trees(contexts, _TARGET_TREE_SIZE, _TARGET_TREE_SIZE)
        try:
            _, kv_rows = self.forward_cached(tree, [], [], [0, 1, 3])
            stepped, _ = self.forward_cached(tree, [0, 1, 3], list(kv_rows), [2, 4])
            whole = self.forward_batch([tree])[0][[2, 4]]
            supports_trees = all(agrees(self.output.logits(hidden), expected) for hidden in (stepped, whole))
        except _CALL_ERRORS:  # it takes no such mask or cache
            supports_trees = False
        if not supports_trees:
            self.max_tree_size = 0
