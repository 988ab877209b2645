"""A search's n-best list as pyctcdecode reports them: each with its words' frames, and with two scores."""

import math
from typing import NamedTuple

from foreword.runtime.arrays import Array
from foreword.uses.decode.beam_search import text_score
from foreword.uses.decode.search.transitions import TransitionCache
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import ALTERNATIVES, Transcript, word_spans

WordFrames = tuple[str, tuple[int, int]]
"""A word, its first frame, and the frame after its last."""


class Beam(NamedTuple):
    text: str
    text_frames: list[WordFrames]
    logit_score: float  # ln P(text | audio)
    lm_score: float  # that, and what the model, the word bonus and the hotwords add


def best_beams(
    space: SearchSpace, settings: SearchSettings, transcript: Transcript, prune_logp: float | None
) -> list[Beam]:
    """The ten best texts, or those whose score less the best is at least `prune_logp`; no more than the beam holds."""
    count = min(settings.beam, ALTERNATIVES) if prune_logp is None else settings.beam
    min_score = -math.inf if prune_logp is None else transcript.score + prune_logp
    cache = TransitionCache(space.stepper)
    beams = []
    for (text, score), nodes in transcript.best_paths(count, min_score):
        of_text = text_score(space, settings, cache, nodes["symbol"])
        beams.append(Beam(text, _word_frames(space, nodes), score - of_text, score))
    return beams


def _word_frames(space: SearchSpace, nodes: Array) -> list[WordFrames]:
    spellings = list(map(space.spellings.plain.__getitem__, nodes["symbol"].tolist()))
    first_frames = nodes["first_frame"].tolist()
    last_frames = nodes["last_frame"].tolist()
    words = []
    end = 0
    for spelling, first, last in word_spans(spellings):
        start = max(first_frames[first], end)
        end = max(start, last_frames[last]) + 1
        words.append((spelling.decode(errors="replace"), (start, end)))
    return words
