"""Score whole texts with a pretrained model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from foreword.pretrained.network import CausalLM
from foreword.pretrained.tokens import TokenMap
from foreword.pretrained.windows import Context, Window, windows
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Floats, Ids, Mask

_WINDOWS_AT_ONCE = 4096


def score_windows(network: CausalLM, all_windows: Sequence[Window], subset: Mask | None = None) -> Doubles:
    """[1 or 2, target]: log10 P of each target of each window, and that of any token of `subset` in its place."""
    ends = np.cumsum([len(window.targets) for window in all_windows], dtype=np.int64).tolist()
    targets = np.array([target for window in all_windows for target in window.targets])
    target_ranges: dict[Context, list[range]] = defaultdict(list)
    for window, end in zip(all_windows, ends, strict=True):
        target_ranges[window.context].append(range(end - len(window.targets), end))
    scores = np.empty((1 if subset is None else 2, len(targets)))
    contexts = sorted(target_ranges)
    for span in threads.spans(0, len(contexts), _WINDOWS_AT_ONCE):
        with network.running():
            members = None if subset is None else network.tensor(subset)
            for tree, hidden in network.forward(contexts[span]):
                requests = [
                    (path, indices) for context, path in tree.paths.items() for indices in target_ranges[context]
                ]
                at = [place for _, indices in requests for place in indices]
                nodes = [node for path, indices in requests for node in path[-len(indices) :]]
                distinct, inverse = np.unique(nodes, return_inverse=True)
                log_z = network.output.log_normalizers(hidden[distinct], members).cpu().numpy()[:, inverse]
                logits = network.output.logits_of(hidden[nodes], network.tensor(targets[at])).cpu().numpy()
                scores[:, at] = np.vstack([logits, log_z[1:]]) - log_z[0]
    return np.minimum(scores, 0) / math.log(10)


def score_sentences(network: CausalLM, tokens: TokenMap, ids: Ids, subset: Mask | None = None) -> Floats:
    """`score_windows` for each of our ids, given its own sentence so far; 0 for `<s>`."""
    text, firsts, bounds = tokens.to_hf_text(ids)
    all_windows = [
        window
        for begin, end in pairwise(bounds)
        for window in windows((tokens.ends.start,), text[begin + 1 : end], network.window)
    ]
    found = score_windows(network, all_windows, None if subset is None else tokens.to_hf_mask(subset))
    scores = np.zeros((len(found), len(text)))
    scores[:, np.delete(np.arange(len(text)), bounds[:-1])] = found
    return np.vstack([np.add.reduceat(scores[0], firsts), scores[1:, firsts]]).astype(np.float32)


def hidden_states(network: CausalLM, tokens: TokenMap, ids: Ids) -> Floats:
    """The hidden state after each of our ids, in the window that scores the next."""
    text, firsts, bounds = tokens.to_hf_text(ids)
    rows = []
    with network.running():
        for begin, end in pairwise(bounds):
            following = [*text[begin + 1 : end], tokens.ends.end]  # one more, so that the last is read too
            for context, targets in windows((tokens.ends.start,), following, network.window):
                ((_, vectors),) = network.forward([context])
                rows.append(vectors[-len(targets) :].float().cpu().numpy())
    return np.concatenate(rows)[np.append(firsts[1:], len(text)) - 1]
