"""The stepper of pretrained models.

A state is just the tokens in the window. What the network made of them is kept apart, in a trie of bounded size, and
is computed only when something is scored in that state: for all the states of a call at once.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from foreword.model.stepper import State, Stepper
from foreword.pretrained.network import Network
from foreword.pretrained.tokens import TokenMap
from foreword.pretrained.trees import NO_PARENT, Tree, prefix_trees
from foreword.pretrained.windows import Context, extended
from foreword.runtime.arrays import Doubles
from foreword.text.wordtable import BOS

_MOST_BYTES = 1 << 29  # past this, all is forgotten but what the present call needs
_NODE_BYTES = 400


@dataclass(slots=True, eq=False)
class _Node:
    """The network after a context. Each value is filled in when it is first needed."""

    children: dict[int, "_Node"] = field(default_factory=dict)
    vector: Tensor | None = None
    memory: Tensor | None = None
    log_total: float | None = None


class PretrainedStepper(Stepper):
    def __init__(self, network: Network, tokens: TokenMap) -> None:
        self._network = network
        self._tokens = tokens
        self.start = (tokens.ends.start,)
        self._root = _Node()
        self._new_bytes = 0

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        steps = []  # the index of a token of ours, and a context and a token of the model's
        afters = []
        for index, (state, token) in enumerate(zip(states, tokens, strict=True)):
            context = self.start if token == BOS else state or self.start
            for own in () if token == BOS else self._tokens.own_tokens(token, context == self.start):
                steps.append((index, context, own))
                context = extended(context, [own], self._network.window)
            afters.append(context)
        log10_probs = np.where(np.equal(tokens, BOS), -np.inf, 0.0)
        if steps:
            indices, contexts, own_tokens = zip(*steps, strict=True)
            np.add.at(log10_probs, list(indices), self._log_probs(contexts, own_tokens) / math.log(10))
        return log10_probs, afters

    def state_after(self, state: State, token: int) -> State:
        if token == BOS:
            return self.start
        context = state or self.start
        return extended(context, self._tokens.own_tokens(token, context == self.start), self._network.window)

    def distribution(self, state: State) -> Doubles:
        with self._network.running():
            logits = self._network.output.logits(_vectors(self._read([state or self.start])))
            return self._tokens.our_probs(logits[:, 0].double().softmax(dim=0).cpu().numpy())

    def prepare(self, states: Sequence[State]) -> None:
        with self._network.running():
            self._read([state or self.start for state in states])

    def _log_probs(self, contexts: Sequence[Context], tokens: Sequence[int]) -> Doubles:
        output = self._network.output
        with self._network.running():
            nodes = self._read(contexts)
            if new := [node for node in dict.fromkeys(nodes) if node.log_total is None]:
                for node, log_total in zip(new, output.log_totals(_vectors(new))[0].tolist(), strict=True):
                    node.log_total = log_total
            logits = output.logits_of(_vectors(nodes), self._network.tensor(tokens)).cpu().numpy()
        return np.minimum(logits - np.array([node.log_total for node in nodes]), 0)

    def _read(self, contexts: Sequence[Context]) -> list[_Node]:
        """The node of each context, with its vector."""
        if self._new_bytes > _MOST_BYTES:
            self._keep_only(contexts)
        nodes = {context: self._node_of(context) for context in dict.fromkeys(contexts)}
        unread = [context for context, node in nodes.items() if node.vector is None]
        largest = self._network.largest_tree
        for tree in prefix_trees((context for context in unread if len(context) <= largest), largest, largest):
            self._read_on(tree)
        for tree, vectors in self._network.read(context for context in unread if len(context) > largest):
            for context, path in tree.paths.items():  # no memory can be kept of these, so each is read from its start
                nodes[context].vector = self._kept(vectors[path[-1]])
        return [nodes[context] for context in contexts]

    def _read_on(self, tree: Tree) -> None:
        nodes: list[_Node] = []
        for token, parent in zip(tree.tokens, tree.parents, strict=True):
            nodes.append((self._root if parent == NO_PARENT else nodes[parent]).children[token])
        known = {at: node.memory for at, node in enumerate(nodes) if node.memory is not None}
        if new := [at for at in range(len(tree)) if at not in known]:
            vectors, memories = self._network.read_on(tree, list(known), list(known.values()), new)
            for at, vector, memory in zip(new, vectors, memories, strict=True):
                nodes[at].memory = self._kept(memory)
                nodes[at].vector = self._kept(vector)

    def _node_of(self, context: Context) -> _Node:
        node = self._root
        for token in context:
            if token not in node.children:
                node.children[token] = _Node()
                self._new_bytes += _NODE_BYTES
            node = node.children[token]
        return node

    def _kept(self, row: Tensor) -> Tensor:
        """A copy, so that a node does not keep its whole batch."""
        self._new_bytes += row.nbytes
        return row.clone()

    def _keep_only(self, contexts: Iterable[Context]) -> None:
        old_root = self._root
        self._root = _Node()
        self._new_bytes = 0
        for context in set(contexts):
            old = old_root
            new = self._root
            for token in context:
                if token not in old.children:
                    break
                old = old.children[token]
                new = new.children.setdefault(token, _Node({}, old.vector, old.memory, old.log_total))


def _vectors(nodes: Iterable[_Node]) -> Tensor:
    return torch.stack([node.vector for node in nodes if node.vector is not None])
