"""The words near a typed one, each with the cost of the slips that lead from the word to what was typed.

The cost is -log10 P(typed | word), as in Kernighan, Church and Gale (1990). A depth-first search walks a trie of the
words, and leaves a branch once its likeliest word cannot make up for the edits so far.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import signed
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Array, Bytes, Doubles, Floats, Ints, Mask
from foreword.text.normalize.characters import without_accents
from foreword.text.white_space import NEWLINE
from foreword.uses.decode.search.byte_trie import NOT_FOUND, ROOT, ByteTrie, build_trie, child

MAX_LETTERS = 40  # a longer word is never matched

LOST_APOSTROPHE = 1.5
_STRAY_APOSTROPHE = 3.0
_UNDOUBLED = 2.3  # `acommodate`
_DOUBLED = 3.0  # `ammazing`
_WRONG_ACCENT = 2.5
_SWAPPED = 2.8
_OMITTED = 3.2
_LIKE_SOUND = 3.5
_NEXT_KEY = 3.8  # hit in place of the right one, or as well
_INSERTED = 4.3
_REPLACED = 4.8
_AT_FIRST_LETTER = 0.7  # on top, since people seldom get that one wrong
_SECOND_EDIT = 0.8  # a factor, since one slip makes another likelier

_KEYBOARDS = (("qwertyuiop", "asdfghjkl", "zxcvbnm"), ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"))
_LIKE_SOUNDS = ("aeiouy", "ckq", "cs", "gj", "dt", "bp", "fv", "mn", "ао", "еия")
_OTHER = 255  # the code of any letter that is not among the commonest
_NO_WORD = -1
_BRANCH = np.dtype([("node", np.int32), ("at", np.int32), ("edits", np.int32), ("cost", np.float32)], align=True)


class _Index(NamedTuple):
    trie: ByteTrie
    words: Ints  # the one that ends at each node, or `_NO_WORD`
    log10_probs: Floats  # of each word
    best: Floats  # for each node, the highest of those below it
    replaced: Floats  # [typed, meant]
    next_keys: Mask  # [letter, letter]
    apostrophe: int


class _Query(NamedTuple):
    """Typed words, and for each a row with the best words so far, in order."""

    letters: Bytes
    starts: Ints
    edits: Ints
    floors: Doubles
    is_prefix: bool
    found: Ints
    costs: Floats
    stack: Array


@inline
def _offer(index: _Index, query: _Query, row: int, word: int, cost: float) -> None:
    """Put a word in its place in the row. A full row raises the floor."""
    score = index.log10_probs[word] - cost
    last = query.found.shape[1] - 1
    place = 0
    while place < last and query.found[row, place] != word and query.found[row, place] != _NO_WORD:
        place += 1
    if score < query.floors[row] or (query.found[row, place] == word and query.costs[row, place] <= cost):
        return
    while place and index.log10_probs[query.found[row, place - 1]] - query.costs[row, place - 1] < score:
        query.found[row, place] = query.found[row, place - 1]
        query.costs[row, place] = query.costs[row, place - 1]
        place -= 1
    query.found[row, place] = word
    query.costs[row, place] = cost
    if query.found[row, last] != _NO_WORD:
        query.floors[row] = index.log10_probs[query.found[row, last]] - query.costs[row, last]


@inline
def _push(stack: Array, size: int, node: int, at: int, edits: int, cost: float) -> int:
    branch = stack[size]
    branch.node = node
    branch.at = at
    branch.edits = edits
    branch.cost = cost
    return size + 1


@inline
def _insertion_cost(index: _Index, letters: Bytes, at: int, begin: int) -> float:
    letter = letters[at]
    before = letters[at - 1] if at > begin else NEWLINE
    if letter == index.apostrophe:
        return _STRAY_APOSTROPHE
    if letter == before:
        return _DOUBLED
    return _NEXT_KEY if index.next_keys[letter, before] or index.next_keys[letter, letters[at + 1]] else _INSERTED


@inline
def _omission_cost(index: _Index, letter: int, before: int) -> float:
    if letter == index.apostrophe:
        return LOST_APOSTROPHE
    return _UNDOUBLED if letter == before else _OMITTED


@inline
def _push_edits(index: _Index, query: _Query, row: int, size: int, node: int, at: int, edits: int, cost: float) -> int:
    """Push each branch that starts with an edit."""
    trie, letters, stack = index.trie, query.letters, query.stack
    begin, end = query.starts[row], query.starts[row + 1] - 1
    factor = _SECOND_EDIT if edits else 1.0
    if at + 1 < end and letters[at] != letters[at + 1]:
        swapped = child(trie, child(trie, node, letters[at + 1]), letters[at])
        if swapped != NOT_FOUND:
            size = _push(stack, size, swapped, at + 2, edits + 1, cost + factor * _SWAPPED)
    cost += _AT_FIRST_LETTER if at == begin else 0.0
    if at < end:
        size = _push(stack, size, node, at + 1, edits + 1, cost + factor * _insertion_cost(index, letters, at, begin))
    for longer in range(trie.first_children[node], trie.first_children[node + 1]):
        letter = trie.last_bytes[longer]
        affordable = index.best[longer] - query.floors[row]
        omitted = cost + factor * _omission_cost(index, letter, trie.last_bytes[node])
        if omitted <= affordable:
            size = _push(stack, size, longer, at, edits + 1, omitted)
        replaced = cost + factor * index.replaced[letters[at], letter]
        if at < end and letter != letters[at] and replaced <= affordable:
            size = _push(stack, size, longer, at + 1, edits + 1, replaced)
    return size


@kernel
def _find(index: _Index, query: _Query) -> None:
    for row in range(len(query.edits)):
        end = query.starts[row + 1] - 1
        size = _push(query.stack, 0, ROOT, query.starts[row], 0, 0.0) if query.edits[row] >= 0 else 0
        while size:
            size -= 1
            branch = query.stack[size]
            node, at, edits, cost = signed(branch.node), signed(branch.at), signed(branch.edits), branch.cost
            while node != NOT_FOUND and index.best[node] - cost >= query.floors[row]:
                if at == end and index.words[node] != _NO_WORD:
                    _offer(index, query, row, index.words[node], cost)
                if at == end and query.is_prefix:
                    for longer in range(index.trie.first_children[node], index.trie.first_children[node + 1]):
                        size = _push(query.stack, size, longer, at, edits, cost)
                elif edits < query.edits[row]:
                    size = _push_edits(index, query, row, size, node, at, edits, cost)
                node = child(index.trie, node, query.letters[at]) if at < end else NOT_FOUND
                at += 1


class _Codes(dict[int, int]):
    def __missing__(self, character: int) -> int:
        return _OTHER


class NearWords:
    """An index of distinct words in `caseless` form, and their unigram probabilities. Threads may share it."""

    def __init__(self, words: Sequence[str], log10_probs: Array) -> None:
        lines = "".join(f"{word}\n" for word in words)
        commonest = Counter(lines.replace("\n", "")).most_common(_OTHER - NEWLINE - 1)
        codes = {letter: code for code, (letter, _) in enumerate(commonest, NEWLINE + 1)}
        self._codes = _Codes({ord(letter): code for letter, code in codes.items()} | {NEWLINE: NEWLINE})
        spelt = self._encoded(lines).split(b"\n")[:-1]
        listed = [at for at, word in enumerate(spelt) if len(word) <= MAX_LETTERS and _OTHER not in word]
        built = build_trie(b"".join(spelt[at] + b"\n" for at in listed))
        at_nodes = np.full(len(built.parents), _NO_WORD)
        at_nodes[built.ends] = listed
        log10_probs = np.array(log10_probs, np.float32)
        best = built.subtree_max(log10_probs[listed])
        self._index = _Index(built.trie, at_nodes, log10_probs, best, *_slips(codes), codes.get("'", NEWLINE))
        self._stack_size = 4 * (MAX_LETTERS + 3) * (2 * len(codes) + 2)

    def _encoded(self, lines: str) -> bytes:
        return lines.translate(self._codes).encode("latin-1")

    def find(
        self,
        typed: Sequence[str],
        *,
        limit: int,
        edits: Sequence[int] | None = None,
        floors: Sequence[float] | None = None,
        is_prefix: bool = False,
    ) -> list[list[tuple[int, float]]]:
        """For each typed word, the `limit` words with the highest log10 P less cost, as (position, cost), best first.

        The typed word itself is among them, at no cost. Each may have its own number of `edits`, from 0 to 2, and a
        floor for that score. With `is_prefix`, the rest of a word that starts as was typed costs nothing.
        """
        letters = np.frombuffer(self._encoded("".join(f"{word}\n" for word in typed)), np.uint8)
        starts = np.cumsum([0, *(len(word) + 1 for word in typed)])
        allowed = np.array(list(map(usual_edits, typed)) if edits is None else edits, np.int64).clip(0, 2)
        allowed[np.diff(starts) > MAX_LETTERS + 1] = -1
        lowest = np.full(len(typed), -np.inf) if floors is None else np.array(floors, np.float64)
        found = np.full((len(typed), max(1, limit)), _NO_WORD)
        costs = np.zeros(found.shape, np.float32)
        stack = np.empty(self._stack_size, _BRANCH)
        _find(self._index, _Query(letters, starts, allowed, lowest, is_prefix, found, costs, stack))
        rows = zip(
            found.tolist(), costs.tolist(), (found != _NO_WORD).sum(axis=1).clip(max=limit).tolist(), strict=True
        )
        return [list(zip(words[:count], own_costs, strict=False)) for words, own_costs, count in rows]


def usual_edits(typed: str) -> int:
    """In a short word, one more edit would match nearly anything."""
    return (len(typed) > 1) + (len(typed) > 4)


def _slips(codes: dict[str, int]) -> tuple[Floats, Mask]:
    """The cost of typing each letter for each other, and which keys are neighbours."""
    next_keys = np.zeros((256, 256), bool)
    pairs: list[tuple[str, str]] = []
    for rows in _KEYBOARDS:
        pairs += [pair for row in rows for pair in pairwise(row)]
        for upper, lower in pairwise(rows):
            pairs += [*zip(upper, lower, strict=False), *zip(upper[1:], lower, strict=False)]
    for one, other in pairs:
        if one in codes and other in codes:
            next_keys[codes[one], codes[other]] = next_keys[codes[other], codes[one]] = True
    replaced = np.where(next_keys, _NEXT_KEY, _REPLACED).astype(np.float32)
    for group in _LIKE_SOUNDS:
        for one, other in permutations(filter(codes.__contains__, group), 2):
            replaced[codes[one], codes[other]] = _LIKE_SOUND
    plain = {letter: without_accents(letter) for letter in codes}
    for one, other in permutations(codes, 2):
        if plain[one] == plain[other]:
            replaced[codes[one], codes[other]] = _WRONG_ACCENT
    return replaced, next_keys
