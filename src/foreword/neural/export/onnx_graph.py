"""A network's step function as an ONNX graph, with the inputs that sherpa-onnx gives a recurrent model.

In: `x` [batch, tokens], and `h0` and `c0` [layers, batch, width]. Out: `log_prob` [batch, vocabulary], the natural
logarithms for the token after the last, and `next_h0` and `next_c0`. Only an LSTM uses `c0`.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from foreword.errors import ForewordError
from foreword.neural.architecture import Architecture, WordClasses
from foreword.neural.backend import NeuralModel
from foreword.neural.cpu.network import in_floats
from foreword.runtime.arrays import Array
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_OPSET = 13
_IR_VERSION = 7  # the one that came with that opset, so that old runtimes open the file
_LARGEST_BYTES = 2_000_000_000  # protobuf's limit
_END = np.iinfo(np.int64).max
_RECURRENCES = {  # the operator, PyTorch's number of each of its gates, and its attributes
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "rnn": ("RNN", [0], {}),
}


class _Graph:
    """Each call adds an operator. An input is the name of a value, or else a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def several(self, operator: str, outputs: list[str], *inputs: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [name or f"value{len(self.nodes)}.{at}" for at, name in enumerate(outputs)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        return self.several(operator, [name], *inputs, **attributes)[0]


def _recurrent(add: _Graph, shape: Architecture, arrays: Mapping[str, Array], sequence: str) -> str:
    operator, order, attributes = _RECURRENCES[shape.cell]
    states = ["h0", "c0"] if shape.cell == "lstm" else ["h0"]
    afters = []
    for depth in range(shape.layers):
        own = (arrays[f"cell.layers.{depth}.{name}_l0"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        inputs, recurrence, *biases = (
            np.concatenate(np.array(np.split(part, len(order)))[order])[None] for part in own
        )
        before = [add("Gather", state, [depth]) for state in states]
        arguments = sequence, inputs, recurrence, np.hstack(biases), "", *before
        outputs, *after = add.several(
            operator, [""] * (1 + len(states)), *arguments, hidden_size=shape.width, **attributes
        )
        sequence = add("Squeeze", outputs, [1])
        afters.append(after)
    for state, parts in zip(states, zip(*afters, strict=True), strict=True):
        add("Concat", *parts, axis=0, name=f"next_{state}")
    return add("Gather", sequence, -1)


def _feedforward(add: _Graph, shape: Architecture, arrays: Mapping[str, Array], sequence: str) -> str:
    """`h0` holds the last window - 1 embeddings."""
    recent = add("Slice", add("Concat", "h0", sequence, axis=0), [-shape.window], [_END])
    add("Slice", recent, [1], [_END], name="next_h0")
    hidden = window = add("Flatten", add("Transpose", recent, perm=[1, 0, 2]))

    def linear(name: str, vectors: str) -> str:
        return add("Gemm", vectors, arrays[f"cell.{name}.weight"], arrays[f"cell.{name}.bias"], transB=1)

    for depth in range(shape.layers):
        hidden = linear(f"layers.{depth}", hidden)
        twice_below = add("Add", add("Erf", add("Mul", hidden, np.float32(0.5**0.5))), np.float32(1))
        hidden = add("Mul", add("Mul", hidden, np.float32(0.5)), twice_below)
    hidden = linear("output", hidden)
    return add("Gemm", window, arrays["cell.direct.weight"], hidden, transB=1) if shape.direct else hidden


def _by_class(add: _Graph, logits: str, classes: WordClasses) -> str:
    """ln P(class) + logit - ln of the sum within the class, which for a class of one word is that logit."""
    of_classes = add("LogSoftmax", add("Gather", logits, classes.class_rows, axis=1))
    totals = [add("ReduceLogSumExp", add("Gather", logits, group, axis=1), axes=[1]) for group in classes.groups]
    totals.append(add("Gather", logits, classes.class_rows[len(classes.groups) :], axis=1))
    offsets = add("Gather", add("Sub", of_classes, add("Concat", *totals, axis=1)), classes.class_of, axis=1)
    return add("Add", offsets, add("Slice", logits, [0], [len(classes.class_of)], [1]))


def step_function(model: NeuralModel) -> ModelProto:
    """The ids are a subword tokenizer's own, as a recogniser has them; or else those of the model's vocabulary."""
    shape = model.architecture
    arrays = in_floats(model.weights).arrays
    if sum(array.nbytes for array in arrays.values()) > _LARGEST_BYTES:
        raise ForewordError("an ONNX file holds at most 2 GB; train with a lower --width or --max-vocab")
    tokens = model.lexicon.rules.tokenizer.all_tokens() or list(model.vocabulary)
    tokens += [MARKERS[EOS]] * (MARKERS[EOS] not in tokens)
    own_ids = np.array(model.vocabulary.ids_of(tokens))
    add = _Graph()
    table = add.constant(arrays["table"])
    read_ids = add("Gather", np.where(own_ids == BOS, EOS, own_ids), add("Transpose", "x"))
    sequence = add("Gather", table, read_ids)
    is_recurrent = shape.cell in _RECURRENCES
    hidden = (_recurrent if is_recurrent else _feedforward)(add, shape, arrays, sequence)
    if shape.cell != "lstm":
        add("Identity", "c0", name="next_c0")
    logits = add("Gemm", hidden, table, arrays["bias"], transB=1)
    log_probs = (
        _by_class(add, logits, WordClasses(arrays["classes"])) if "classes" in arrays else add("LogSoftmax", logits)
    )
    unknown = own_ids == UNK  # the tokens that training never saw share the probability of <unk>
    shares = np.where(unknown, -np.log(max(1, unknown.sum())), 0).astype(np.float32)
    add("Add", add("Gather", log_probs, own_ids, axis=1), shares, name="log_prob")
    layers = shape.layers if is_recurrent else shape.window - 1
    about = {
        "model_type": "rnnlm",
        "num_layers": layers,
        "hidden_size": shape.width,
        "vocab_size": len(tokens),
        "sos_id": tokens.index(MARKERS[EOS]),
        "eos_id": tokens.index(MARKERS[EOS]),
        "tokenizer": model.lexicon.rules.signature,
        "vocabulary": json.dumps(tokens, ensure_ascii=False),
    }
    return _as_model(add, about)


def _as_model(graph: _Graph, about: dict[str, Any]) -> ModelProto:
    def floats(name: str, *shape: Any) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    state = about["num_layers"], "batch", about["hidden_size"]
    ids = helper.make_tensor_value_info("x", TensorProto.INT64, ["batch", "tokens"])
    inputs = [ids, floats("h0", *state), floats("c0", *state)]
    outputs = [floats("log_prob", "batch", about["vocab_size"]), floats("next_h0", *state), floats("next_c0", *state)]
    made = helper.make_model(
        helper.make_graph(graph.nodes, "step", inputs, outputs, graph.constants),
        producer_name="foreword",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(made, {name: str(value) for name, value in about.items()})
    return made
