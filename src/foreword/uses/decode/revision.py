"""The second pass of decoding: the models of `--also` judge the close calls of a search."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Doubles
from foreword.uses.comparison import Comparison
from foreword.uses.decode.close_calls import CloseCalls
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import MAX_MARGIN, Alternative, Transcript
from foreword.uses.second_pass import tuning
from foreword.uses.second_pass.candidates import Candidates
from foreword.uses.second_pass.choice import ScoredEdits, Weights
from foreword.uses.second_pass.consensus import consensus
from foreword.uses.second_pass.scoring import SecondPass
from foreword.uses.second_pass.settings import SecondPassSettings

_FULL_DOUBT = 0.2  # the expected share of wrong words from which speech gets all of them


class SecondPassDefaults(NamedTuple):
    """These are the CTC search's. They were chosen on the development sets of docs/benchmarks.md."""

    added_weight: float = 2.0
    added_ngram_weight: float = 0.25  # a short context adds little but its domain, which does harm if that is another
    clear_share: float = 0.25  # of those weights, in clear speech
    clear_cut: float = 0.5  # and the multiple of them that the first model then loses
    word_bonus: float = 1.0  # for each unit of weight that is added


def doubt(transcript: Transcript) -> float:
    """From 0 for speech that the search is sure of, to 1 for unclear speech."""
    wrong = [1 - word.confidence for word in transcript.words]
    return min(1.0, fmean(wrong) / _FULL_DOUBT) if wrong else 1.0


class Reviser:
    """Threads may share it."""

    def __init__(
        self,
        model: Backend | None,
        also: Sequence[Backend],
        hotwords: Collection[str],
        defaults: SecondPassDefaults | None = None,
    ) -> None:
        """`model` is the search's. The `hotwords` stay where the search found them."""
        self._has_model = model is not None
        self._hotwords = HotwordFinder(dict.fromkeys(hotwords if also else (), 1.0))
        self._defaults = defaults = defaults or SecondPassDefaults()
        self.also = len(also)  # how many models; with none, there is no second pass
        self._added = [
            (defaults.added_ngram_weight if model and one.max_order else defaults.added_weight) / len(also)
            for one in also
        ]
        models = [model, *also] if model else also
        self._second_pass = SecondPass([model.for_ranking() for model in models], of_speech=True)

    def weights(self, search: SearchSettings, second: SecondPassSettings, doubt: float = 1.0) -> Weights:
        """Those that were given, or else the defaults. Raises if they do not fit the models.

        In unclear speech a recogniser is too sure of itself, so the further models' weight is added to the first's.
        In clear speech more weight would do harm, so they get little, and the first model makes room for it.
        """
        first, defaults = [], self._added
        if self._has_model:
            first = [search.weight]
            added = [search.trust * weight for weight in self._added]
            given_up = (1 - doubt) * self._defaults.clear_cut * sum(added)
            share = self._defaults.clear_share + doubt * (1 - self._defaults.clear_share)
            defaults = [max(0.0, search.weight - given_up), *(share * weight for weight in added)]
        return Weights(*second.weights(first, self._included(search).penalty, defaults, self._defaults.word_bonus))

    def revise(self, transcript: Transcript, search: SearchSettings, second: SecondPassSettings) -> Transcript:
        if not self.also:
            return transcript
        calls = CloseCalls(transcript, self._hotwords)
        scored = self._second_pass.score([calls.candidates], self._included(search))
        return RevisedTranscript(transcript, calls, scored, self.weights(search, second, doubt(transcript)))

    def tune(
        self,
        decode: Callable[[Any], Transcript],
        utterances: Sequence[Any],
        references: Sequence[str],
        search: SearchSettings,
        compared: Comparison,
    ) -> SecondPassSettings:
        """The weights of all the models, and the penalty, after `decode`, which searches with these settings."""
        if not self.also:
            return SecondPassSettings()
        included = self._included(search)

        def score(utterance: Any) -> tuple[Candidates, ScoredEdits, float]:
            transcript = decode(utterance)
            candidates = CloseCalls(transcript, self._hotwords).candidates
            return candidates, self._second_pass.score([candidates], included), doubt(transcript)

        parts = []
        with progress.bar("Tuning the second pass", len(utterances)) as report:
            for part in threads.stream(score, utterances):
                parts.append(part)
                report(len(parts))
        candidates, scores, doubts = zip(*parts, strict=True)
        scored = ScoredEdits.concatenate(candidates, scores)
        prior = self.weights(search, SecondPassSettings(), fmean(doubts))
        best = tuning.tune(
            scored, tuning.error_changes(candidates, references, compared), fallback=included, prior=prior
        )
        return SecondPassSettings(second_weights=best.lm_weights, second_penalty=best.penalty)

    def warn_if_high_oov_rate(self, texts: Sequence[str]) -> None:
        self._second_pass.warn_if_high_oov_rate(texts, "the transcripts", first_model=int(self._has_model))

    def _included(self, search: SearchSettings) -> Weights:
        """The weights with which the second pass changes nothing."""
        unused = (0.0,) * self.also
        return Weights((search.weight, *unused), search.penalty) if self._has_model else Weights(unused, 0.0)


class RevisedTranscript(Transcript):
    """A transcript with the edits that a second pass chose. It shares the lattice of the first."""

    def __init__(self, first: Transcript, calls: CloseCalls, scored: ScoredEdits, weights: Weights) -> None:
        self._share_lattice_of(first)
        self._first = first
        self._calls = calls
        self._scored = scored
        self._gains = scored.gains(weights)
        self._chosen = consensus(calls.candidates, scored, weights)
        self._path = calls.path(self._chosen)
        self.text = self._text_of(self._path)
        self.score = first.score + float(self._gains[self._chosen].sum())

    def nbest(self, n: int) -> list[Alternative]:
        """`text` comes first, though another may score a little higher."""
        texts = {self.text: self.score}
        for gain, chosen in self._scored.best_combinations(0, self._gains, 2 * n):  # a few spell the same text
            texts.setdefault(self._text_of(self._calls.path(chosen)), self._first.score + gain)
        return list(map(Alternative._make, texts.items()))[:n]

    def _margins(self) -> Doubles:
        """A label that stayed keeps its margin. A new one has its edit's lead over the others for those words."""
        edits = self._calls.candidates.edits
        starts, ends = np.array([(edit.start, edit.end) for edit in edits]).reshape(-1, 2).T
        *of_path, of_end = self._first._margins().tolist()
        margins = dict(zip(self._first.best_path(), of_path, strict=True))
        for index in self._chosen:
            overlapping = (starts <= ends[index]) & (ends >= starts[index])
            overlapping[index] = False
            lead = self._gains[index] - self._gains[overlapping].max(initial=0)
            margins |= dict.fromkeys(self._calls.edit_nodes[index], min(max(0.0, lead), MAX_MARGIN))
        return np.array([*map(margins.__getitem__, self._path), of_end])
