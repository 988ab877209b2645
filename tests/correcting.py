"""A small made-up text for the corrector's tests, and the search's plain twin."""

import itertools
import math
from collections import defaultdict

from foreword.text.wordtable import EOS
from foreword.uses.correct.search.lattice import AT_START, SAME_PLACE

_WHO = ["I", "We", "They", "You", "Anna", "The team", "My friend"]
_DID = [
    "got it from the store",
    "heard it from the team",
    "took it from the shelf",
    "filled in the form",
    "will install the package",
    "received the letter",
    "went to London on Monday",
    "met Dr. Weber in Paris",
    "read a lot",
    "sat in the café",
    "saw something new",
    "didn't know the answer",
    "lost your key",
    "said you're right",
    "contributed eighty six million",
]
LINES = [
    *(f"{who} {did}." for who in _WHO for did in _DID),
    *(f"Yes, {who} {did}." for who in ("I", "we", "they") for did in _DID),
    *(f"{ask} you see {what}?" for ask in ("Did", "Can") for what in ("the letter", "Anna", "London", "it", "a lot")),
]


def all_paths(model, table, lattice):
    """Each path through a row of slots: its probability, and its steps as (slot, option, place)."""
    rows = [table.options[table.firsts[kind] : table.firsts[kind + 1]] for kind in lattice.kinds]

    def from_slot(first, state, place, sentence):
        """`sentence` has the options since the last one ended, less those that stay in the same place."""
        asks = sentence[0]["asks"] if sentence else 0
        sentence_costs = table.sentence_costs[asks, : len(sentence) + 1][-1]
        if first == len(rows):
            yield 0.0, []
        for last in range(first, len(rows)):
            for index, option in enumerate(rows[last]):
                total = -float(option["cost_at_start" if place == AT_START else "cost"])
                total -= lattice.gap_costs[last, option["mark"]] + sentence_costs[option["mark"]]
                if option["span"] != last + 1 - first or total == -math.inf:
                    continue
                after = state
                for token in table.tokens[option["first_token"] :][: option["tokens"]].tolist():
                    log10_prob, after = model.stepper.advance(after, token)
                    total += log10_prob
                    after = model.stepper.start if token == EOS else after
                next_place = place if option["leads_to"] == SAME_PLACE else int(option["leads_to"])
                longer = {AT_START: [], SAME_PLACE: sentence}.get(option["leads_to"], [*sentence, option])
                for rest, steps in from_slot(last + 1, after, next_place, longer):
                    yield total + rest, [(last, index, place), *steps]

    paths = list(from_slot(0, model.stepper.start, AT_START, []))
    total = sum(10**score for score, _ in paths)
    return [(10**score / total, steps) for score, steps in paths], rows


def plain_search(model, table, lattice):
    """The posterior of each step, and for each path's options the number of slots that it expects to get right."""
    paths, rows = all_paths(model, table, lattice)
    posteriors, shares = defaultdict(float), defaultdict(float)
    for prob, steps in paths:
        for slot, index, place in steps:
            posteriors[slot, index, place] += prob
            shares[slot, rows[slot][index]["group"], place] += prob
    expected = {
        tuple((slot, index) for slot, index, _ in steps): sum(
            rows[slot][index]["span"] * shares[slot, rows[slot][index]["group"], place] for slot, index, place in steps
        )
        for _, steps in paths
    }
    return posteriors, expected


def within_edits(word, letters, edits):
    """All strings that as many deletions, insertions, replacements or swaps lead to, each at another place."""
    if not edits:
        return {word}
    found = {word}
    for at in range(len(word) + 1):
        head, rest = word[:at], word[at:]
        made = [(letter, rest[skipped:]) for letter, skipped in itertools.product(["", *letters], (0, 1))]
        for new, tail in [*made, (rest[1:2] + rest[:1], rest[2:])]:
            found |= {head + new + other for other in within_edits(tail, letters, edits - 1)}
    return found
