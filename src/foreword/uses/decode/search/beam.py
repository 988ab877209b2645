"""The search kernel. Each frame, every hypothesis stays as it is or gains a label, and the best of them go on."""

from typing import Any

import numpy as np

from foreword.jit.instructions import signed, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Doubles, Floats
from foreword.text.wordtable import EOS
from foreword.uses.decode.search.byte_trie import NOWHERE
from foreword.uses.decode.search.pruning import clear_slots, end_frame, slot_for
from foreword.uses.decode.search.records import MOST_SYMBOLS, Search, Symbols
from foreword.uses.decode.search.text_scores import Scoring, add_symbol, future_key, step_boundary
from foreword.uses.decode.search.transitions import Transitions, answer_in_kernel, has_room, mix

DONE, NEEDS_ANSWERS, NEEDS_TRANSITIONS, NEEDS_NODES = range(4)
_LARGEST_GAIN = 300.0  # so that no total overflows or becomes 0


@inline
def _choose_symbols(search: Search, symbols: Symbols, probs: Floats) -> int:
    """List the symbols that are likely enough to try, and return their number."""
    tried = search.tried
    count = 0
    least = search.least_prob
    for column in range(len(probs)):
        if probs[column] < least or column == symbols.blank:
            continue
        for symbol in (signed(column), symbols.seconds[column]):
            if symbol >= 0:
                at = count
                while at and probs[symbols.columns[tried[at - 1]]] < probs[column]:
                    tried[at] = tried[at - 1]
                    at -= 1
                tried[at] = symbol
                count = min(count + 1, MOST_SYMBOLS)
        if count == MOST_SYMBOLS:
            least = probs[symbols.columns[tried[count - 1]]]
    return count


@inline
def _stay(search: Search, symbols: Symbols, probs: Floats) -> None:
    """Each hypothesis keeps its text through a blank, or through its last label again."""
    progress = search.progress[0]
    best = 0.0
    for index in range(progress.live):
        hypothesis = search.hypotheses[index]
        hypothesis.blank_before = hypothesis.blank
        hypothesis.voiced_before = hypothesis.voiced
        total = hypothesis.blank + hypothesis.voiced
        repeated = total if hypothesis.column == symbols.space else hypothesis.voiced  # two spaces are one
        hypothesis.voiced = repeated * probs[unsigned(hypothesis.column)]
        hypothesis.blank = total * probs[symbols.blank]
        if hypothesis.voiced > hypothesis.blank:
            search.nodes[hypothesis.node].last_frame = progress.frame
        best = max(best, hypothesis.blank + hypothesis.voiced)
    progress.best = best
    progress.candidates = progress.live


@inline
def _add_alignments(search: Search, parent: Any, extended: Any, mass: float) -> None:
    """Add the alignments that reach `extended` from `parent` in this frame."""
    progress = search.progress[0]
    extended.voiced += mass * np.exp(min(extended.text_score - parent.text_score, _LARGEST_GAIN))
    progress.best = max(progress.best, extended.blank + extended.voiced)
    node = search.nodes[extended.node]
    acoustic = np.log(mass) + progress.log_scale - parent.text_score
    node.acoustic = np.logaddexp(node.acoustic, acoustic)
    if acoustic > node.peak:
        node.peak = acoustic
        node.first_frame = node.last_frame = progress.frame


@inline
def _try_new(
    search: Search, symbols: Symbols, scoring: Scoring, known: Transitions, parent: int, symbol: int, mass: float
) -> None:
    """Make a candidate of a hypothesis with one more symbol, unless it is too unlikely or must wait."""
    progress = search.progress[0]
    search.hypotheses[progress.candidates] = search.hypotheses[parent]
    new = search.hypotheses[progress.candidates]
    gain = add_symbol(scoring, known, new, symbol)
    if np.isnan(gain):
        waiting = search.waiting[progress.waiting]
        waiting.parent = parent
        waiting.symbol = symbol
        waiting.mass = mass
        progress.waiting += 1
        return
    gain = max(-_LARGEST_GAIN, min(gain, _LARGEST_GAIN))
    new.voiced = mass * np.exp(gain)
    column = symbols.columns[symbol]
    if new.voiced < progress.best * progress.least_share or (symbol != column and new.letters == NOWHERE):
        return
    new.blank = 0
    new.text_score += gain
    new.prefix = mix(new.prefix, symbol)
    new.future = future_key(known, new, column)
    new.symbol = symbol
    new.column = column
    progress.best = max(progress.best, new.voiced)
    progress.candidates += 1


@inline
def _extend(search: Search, symbols: Symbols, scoring: Scoring, known: Transitions, probs: Floats, tried: int) -> None:
    """Each hypothesis gains each of the frame's symbols. If that text is in the beam already, the two add up."""
    progress = search.progress[0]
    hypotheses = search.hypotheses
    slots = clear_slots(search, progress.live)
    for index in range(progress.live):
        slot = slot_for(search, slots, hypotheses[index].prefix)
        search.slots[slot] = hypotheses[index].prefix
        search.slots[slot + 1] = index
    for index in range(progress.live):
        parent = hypotheses[index]
        total = parent.blank_before + parent.voiced_before
        for at in range(tried):
            symbol = search.tried[at]
            column = symbols.columns[unsigned(symbol)]
            least = progress.best * progress.least_share
            if total * probs[unsigned(column)] < least:
                break
            mass = (parent.blank_before if column == parent.column else total) * probs[unsigned(column)]
            if mass <= least or column == parent.column == symbols.space:
                continue
            slot = slot_for(search, slots, mix(parent.prefix, symbol))
            if search.slots[slot]:
                _add_alignments(search, parent, hypotheses[search.slots[slot + 1]], mass)
            else:
                _try_new(search, symbols, scoring, known, index, symbol, mass)


@inline
def _retry(search: Search, symbols: Symbols, scoring: Scoring, known: Transitions) -> None:
    progress = search.progress[0]
    count = progress.waiting
    progress.waiting = 0
    for at in range(count):
        waiting = search.waiting[at]
        _try_new(search, symbols, scoring, known, signed(waiting.parent), signed(waiting.symbol), waiting.mass)


@kernel
def read_frames(
    tables: Any, search: Search, symbols: Symbols, scoring: Scoring, known: Transitions, probs: Floats, first: int
) -> int:
    """Read `probs`, whose first row is frame `first`. Unless it returns `DONE`, meet its need and call it again."""
    progress = search.progress[0]
    while progress.frame - first < len(probs):
        if progress.waiting:
            if not answer_in_kernel(tables, known):
                return NEEDS_ANSWERS
            if not has_room(known, progress.waiting):
                return NEEDS_TRANSITIONS
            _retry(search, symbols, scoring, known)
        else:
            frame = probs[progress.frame - first]
            tried = _choose_symbols(search, symbols, frame)
            if not has_room(known, progress.live * tried):
                return NEEDS_TRANSITIONS
            if progress.nodes + progress.live * tried > len(search.nodes):
                return NEEDS_NODES
            _stay(search, symbols, frame)
            if tried:
                _extend(search, symbols, scoring, known, frame, tried)
        if not progress.waiting:
            end_frame(search)
    return DONE


@kernel
def final_scores(
    tables: Any, search: Search, symbols: Symbols, scoring: Scoring, known: Transitions, scores: Doubles
) -> int:
    """Write each hypothesis's score if the utterance ends here. It returns as `read_frames` does."""
    progress = search.progress[0]
    while True:
        if not answer_in_kernel(tables, known):
            return NEEDS_ANSWERS
        if not has_room(known, progress.live):
            return NEEDS_TRANSITIONS
        for index in range(progress.live):
            search.hypotheses[progress.live] = search.hypotheses[index]
            ended = search.hypotheses[progress.live]
            gain = add_symbol(scoring, known, ended, symbols.end) - scoring.hotwords.advanced[ended.hotword]
            if not np.isnan(gain):
                gain += scoring.weights.weight * step_boundary(known, ended, EOS)
            scores[index] = np.log(ended.blank + ended.voiced) + progress.log_scale + gain
        if not known.counts[0].questions:
            return DONE
