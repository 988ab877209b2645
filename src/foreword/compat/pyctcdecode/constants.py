"""Foreword's defaults, in pyctcdecode's units."""

import math

from foreword.uses.decode.hotwords import default_weight
from foreword.uses.decode.settings import SearchSettings

_DEFAULTS = SearchSettings()

DEFAULT_ALPHA = _DEFAULTS.weight / math.log(10)
DEFAULT_BETA = -_DEFAULTS.penalty
DEFAULT_UNK_LOGP_OFFSET = -10.0
DEFAULT_BEAM_WIDTH = _DEFAULTS.beam
DEFAULT_HOTWORD_WEIGHT = round(default_weight(10))
DEFAULT_PRUNE_LOGP = None  # the ten best texts; listing a hundred takes far longer than the search
DEFAULT_PRUNE_BEAMS = False
DEFAULT_MIN_TOKEN_LOGP = -5.0
DEFAULT_SCORE_LM_BOUNDARY = True

UNK_PENALTY_PER_OFFSET = _DEFAULTS.unk_penalty / DEFAULT_UNK_LOGP_OFFSET
"""pyctcdecode's offset is all that an unknown word pays. Here it also pays for its spelling, so it needs less."""
