"""A search's best texts as pyctcdecode reports them: each with its words' frames, and with two scores."""

import math
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Ints
from foreword.uses.decode.engine import Engine
from foreword.uses.decode.search.transitions import ModelCache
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
    engine: Engine, settings: SearchSettings, transcript: Transcript, prune_logp: float | None
) -> list[Beam]:
    """The ten best texts, or those whose score less the best is at least `prune_logp`; no more than the beam holds."""
    most = min(settings.beam, ALTERNATIVES) if prune_logp is None else settings.beam
    least_score = -math.inf if prune_logp is None else transcript.score + prune_logp
    cache = ModelCache(engine.fit.stepper)
    beams = []
    for (text, score), nodes in transcript.best_paths(most, least_score):
        text_score = _text_score(engine, settings, cache, nodes["symbol"])
        beams.append(Beam(text, _word_frames(engine, nodes), score - text_score, score))
    return beams


def _word_frames(engine: Engine, nodes: Array) -> list[WordFrames]:
    spellings = list(map(engine.fit.spellings.plain.__getitem__, nodes["symbol"].tolist()))
    first_frames = nodes["first_frame"].tolist()
    last_frames = nodes["last_frame"].tolist()
    words = []
    end = 0
    for spelling, first, last in word_spans(spellings):
        start = max(first_frames[first], end)
        end = max(start, last_frames[last]) + 1
        words.append((spelling.decode(errors="replace"), (start, end)))
    return words


def _text_score(engine: Engine, settings: SearchSettings, cache: ModelCache, symbols: Ints) -> float:
    """What a text adds to ln P(text | audio), which is its whole score on frames that spell it with certainty."""
    columns = np.full(2 * len(symbols), engine.labels.blank)
    columns[::2] = engine.fit.symbols.columns[symbols]
    search = engine.search(settings, cache)
    for span in engine.labels.spans(columns):
        certain = np.zeros((span.stop - span.start, len(engine.labels.labels)), np.float32)
        certain[np.arange(len(certain)), columns[span]] = 1
        search.read(certain)
    return float(search.lattice()[2].max())
