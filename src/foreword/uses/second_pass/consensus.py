"""Choose the edits with the fewest expected word errors, and not the likeliest text (Mangu, Brill and Stolcke 2000).

Where many close calls agree on a word, together they may outweigh a best text that lacks it.
"""

import math
from collections import defaultdict

import numpy as np

from foreword.runtime.arrays import Doubles
from foreword.uses.second_pass.candidates import Candidates, joined
from foreword.uses.second_pass.choice import Schedule, ScoredEdits, Weights
from foreword.uses.word_errors import word_distance

_MIN_POSTERIOR = 0.003  # a less likely edit is not taken for what may have been said


def consensus(candidates: Candidates, scored: ScoredEdits, weights: Weights) -> list[int]:
    """The indices of the edits to make in one utterance, from left to right.

    The totals are scaled down to count the models' ln P once in all, as is usual for a lattice's posteriors.
    """
    temperature = max(1.0, sum(weights.lm_weights) / math.log(10))
    posteriors = edit_posteriors(scored.schedule, scored.gains(weights) / temperature)
    return scored.choose(_expected_savings(candidates, posteriors))[0]


def edit_posteriors(schedule: Schedule, gains: Doubles) -> Doubles:
    """For each edit of one utterance, the probability of all the texts that have it. The gains are in nats."""
    steps = list(zip(gains[schedule.edits].tolist(), schedule.compatible.tolist(), strict=True))
    forward = [0.0]  # the log of the sum over the texts whose edits all come before each place
    for gain, before in steps:
        forward.append(np.logaddexp(forward[-1], forward[before] + gain))
    reached = [0.0] * len(steps) + [1.0]  # the probability that a walk back from the end passes each place
    posteriors = np.zeros(len(steps))
    for place, (gain, before) in reversed(list(enumerate(steps))):
        taken = reached[place + 1] * math.exp(forward[before] + gain - forward[place + 1])
        posteriors[schedule.edits[place]] = taken
        reached[before] += taken
        reached[place] += reached[place + 1] - taken
    return posteriors


def _expected_savings(candidates: Candidates, posteriors: Doubles) -> Doubles:
    """How many word errors each edit takes away, on average over what may have been said."""
    words, edits = candidates
    sizes = [word_distance(joined(words[edit.start : edit.end]), joined(edit.words)) for edit in edits]
    likely: defaultdict[int, list[int]] = defaultdict(list)  # the edits that touch each boundary between words
    for index in np.flatnonzero(posteriors > _MIN_POSTERIOR).tolist():
        for boundary in range(edits[index].start, edits[index].end + 1):
            likely[boundary].append(index)
    savings = -np.array(sizes, float)  # if nothing there was misheard, each change is an error
    for index, edit in enumerate(edits):
        for said in {other for boundary in range(edit.start, edit.end + 1) for other in likely[boundary]}:
            span = min(edit.start, edits[said].start), max(edit.end, edits[said].end)
            errors = word_distance(candidates.edited(edits[said], *span), candidates.edited(edit, *span))
            savings[index] += posteriors[said] * (sizes[index] + sizes[said] - errors)
    return savings
