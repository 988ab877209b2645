"""Finish a CTC recogniser's text: digits, then capitals and punctuation by the corrector, with pauses as evidence."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from foreword.errors import ForewordError, require_extra
from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles
from foreword.text.labels import alphabet_of
from foreword.text.normalize.spoken import language_of
from foreword.uses.correct.correction import Correction
from foreword.uses.correct.settings import Costs
from foreword.uses.decode.files.cues import joined
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.transcript import Transcript, Word
from foreword.uses.unigrams import Unigrams, unigram_probs

_FREQUENT_TOKENS = 100  # of the model, which show its language
_NUMBER_PAUSE = 0.7  # seconds; it parts two numbers

# What a pause of so many seconds adds to the cost of a mark, in log10; in between, the cost is interpolated.
# They follow the likelihood ratios on the development sets of docs/benchmarks.md, as Parakeet punctuates those.
_PAUSES = (0.04, 0.08, 0.15, 0.3, 0.6, 1.2)
_COMMA_COSTS = (0.6, 0.1, -0.9, -1.4, -1.4, -1.2)
_STOP_COSTS = (1.5, 1.0, 0.3, -0.5, -1.4, -2.4)
_FLUENT_GAP = 0.06  # seconds
_FLUENT_SHARE = 0.7  # of a fluent speaker's gaps between words are no longer than that
_PRIOR_GAPS = 5  # fluent ones, so that a few words do not count as hesitant speech


class RestoredTranscript(Transcript):
    """It has only the best text and its words."""

    def __init__(self, words: list[Word]) -> None:
        vars(self).update(words=words, text=joined([word.text for word in words]))


class Restorer:
    def __init__(self, model: Backend, labels: Sequence[str], hotwords: Mapping[str, float], frame_rate: float) -> None:
        alphabet = alphabet_of(labels)
        if alphabet not in (alphabet.lower(), alphabet.upper()):
            raise ForewordError("--restore is for a recogniser of one letter case, and this one has two; leave it out")
        require_extra("alphabet", "text_to_num", "--restore")
        try:
            self._correction = Correction(model, ("case", "punctuation"), (), ())
        except ForewordError as error:
            raise ForewordError(f"--restore runs `correct`, where {error}") from None
        self._frame_rate = frame_rate
        tokens, shares = Unigrams.of(model, unigram_probs(model)).as_text(model.lexicon.rules.tokenizer)
        self._language = language_of(tokens[at] for at in np.argsort(-shares)[:_FREQUENT_TOKENS])
        self._hotwords = HotwordFinder(hotwords)

    def restore(self, transcript: Transcript) -> Transcript:
        words = [word._replace(text=word.text.lower()) for word in transcript.words]
        if language := self._language or language_of([transcript.text]):  # a model of characters shows none
            words = self._with_digits(words, language)
        bare = [word.text for word in words]
        gap_costs = self._pause_costs(words)
        found = list(self._hotwords.in_words(bare))
        for span, _ in found:
            gap_costs[span.start : span.stop - 1] = np.inf
        texts = self._correction.correct([" ".join(bare)], Costs(), [gap_costs])[0].text.split()
        for span, spelling in found:
            for at, spelt in zip(range(span.start, span.stop), spelling.split(), strict=False):
                # A word in lower case may still start a sentence.
                if spelt != spelt.lower() and bare[at].startswith(spelt.lower()):
                    texts[at] = spelt + texts[at][len(spelt) :]
        return RestoredTranscript([word._replace(text=text) for word, text in zip(words, texts, strict=True)])

    def _with_digits(self, words: list[Word], language: str) -> list[Word]:
        from foreword.uses.decode.results.digits import digit_writer

        found = self._hotwords.in_words([word.text for word in words])
        kept = {at for span, _ in found for at in range(span.start, span.stop)}
        return digit_writer(language)(words, kept, _NUMBER_PAUSE * self._frame_rate)

    def _pause_costs(self, words: Sequence[Word]) -> Doubles:
        """For a comma, a full stop and a question mark after each word. The last has no pause to judge by."""
        costs = np.zeros((len(words), 3))
        gaps = np.array([following.start - word.end for word, following in pairwise(words)]) / self._frame_rate
        usual = float(np.quantile(np.append(gaps, [_FLUENT_GAP] * _PRIOR_GAPS), _FLUENT_SHARE))
        pauses = gaps / max(1.0, usual / _FLUENT_GAP)  # a hesitant speaker's mean less
        costs[:-1, 0] = np.interp(pauses, _PAUSES, _COMMA_COSTS)
        costs[:-1, 1:] = np.interp(pauses, _PAUSES, _STOP_COSTS)[:, None]
        return costs
