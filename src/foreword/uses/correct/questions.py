"""The words that start questions, in whatever language an n-gram model of words has learnt.

The model sees a question's first word from its last only if the question is short, as `Is it?` and `Why not?` are. So
each word is judged by the odds of a question mark against a full stop, one common word later.
"""

import numpy as np

from foreword.model.stepper import NO_CONTEXT
from foreword.runtime.arrays import LOG10_ZERO, Doubles
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.words import WordList

_FIRST_TOKENS = 300
_SECOND_TOKENS = 70
_LEAST_LIFT = 0.25  # of an opener's odds over the median word's, in log10
_LEAST_SHARE = 1 / 3  # of the highest lift, since a model of more text sets all words further apart


def question_openers(words: WordList) -> set[str]:
    """Their keys. The model must have `?` and `.` as tokens."""
    stepper = words.model.stepper
    seconds = list(_likeliest_words(words, words.log10_unigrams, _SECOND_TOKENS).values())
    firsts = _likeliest_words(words, stepper.distribution(stepper.start), _FIRST_TOKENS)
    if not (firsts and seconds):
        return set()
    log10_odds = np.array([_log10_odds(words, key, token, seconds) for key, token in firsts.items()])
    lifts = log10_odds - np.median(log10_odds)
    least = max(_LEAST_LIFT, _LEAST_SHARE * lifts.max())
    return {key for key, lift in zip(firsts, lifts.tolist(), strict=True) if lift > least}


def _likeliest_words(words: WordList, scores: Doubles, count: int) -> dict[str, int]:
    """The words among so many of the best tokens: by key, the token of the best spelling."""
    found: dict[str, int] = {}
    for token in np.argsort(-scores, kind="stable")[:count].tolist():
        if (key := caseless(words.model.vocabulary[token])) in words.spellings:
            found.setdefault(key, token)
    return found


def _log10_odds(words: WordList, key: str, token: int, seconds: list[int]) -> float:
    """The mean over the second words. A pair counts inside a sentence too, where `is it` has been seen more often."""
    stepper, ids = words.model.stepper, words.model.vocabulary.ids
    at_start = stepper.state_after(stepper.start, token)
    inside = stepper.state_after(NO_CONTEXT, words.tokens.get(key, token))
    rows = []
    for second in seconds:
        log10_prob, after = stepper.advance(at_start, second)
        states = after, stepper.state_after(inside, second)
        rows.append([log10_prob, *(stepper.advance(state, ids[mark])[0] for mark in "?." for state in states)])
    probs = 10 ** np.array(rows).clip(min=LOG10_ZERO)
    odds = (probs[:, 1:3] / probs[:, 3:]).sum(axis=1)
    return float(np.log10(np.average(odds, weights=probs[:, 0])))
