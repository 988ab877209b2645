"""Score the candidates of a first pass with each model."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Mask
from foreword.uses.oov import SAMPLED_SENTENCES, warn_if_high_oov_rate
from foreword.uses.second_pass.candidates import Candidates
from foreword.uses.second_pass.choice import Schedule, ScoredEdits, Weights
from foreword.uses.second_pass.text_form import TextForm
from foreword.uses.unspaced import with_word_ends

_LOG10_IMPOSSIBLE = -1e4  # stands for minus infinity, which no weight could scale
_TEXTS_PER_BATCH = 1 << 11


class SecondPass:
    """Threads may share it."""

    def __init__(
        self, models: Sequence[Backend], of_speech: bool = False, forms: Sequence[TextForm] | None = None
    ) -> None:
        """`forms` are those of the models, if the caller keeps them."""
        self.models = models
        self._forms = forms or [TextForm(model, of_speech) for model in models]

    def score(self, utterances: Sequence[Candidates], included: Weights | None = None) -> ScoredEdits:
        """`included` are the weights of any terms that the first pass's scores already hold. They are taken out."""
        numbers: dict[str, int] = {}  # of each text that is to be read
        rows = [
            (numbers.setdefault(before, len(numbers)), numbers.setdefault(after, len(numbers)), is_final)
            for one in utterances
            for before, after, is_final in map(one.excerpts, one.edits)
        ]
        before, after, is_final = np.array(rows, np.int64).reshape(-1, 3).T
        texts = list(numbers)
        scores = np.array([self.log10_probs(model, texts) for model in range(len(self.models))])
        lengths = word_counts(texts)
        first_pass = np.array([edit.score for one in utterances for edit in one.edits], float)
        log10_probs = scores[:, after, is_final] - scores[:, before, is_final]
        words = lengths[after] - lengths[before]
        if included:
            first_pass -= np.array(included.lm_weights) @ log10_probs - included.penalty * words
        return ScoredEdits(Schedule.of(utterances), first_pass, log10_probs, words)

    def log10_probs(self, model: int, texts: Sequence[str], wanted: Mask | None = None) -> Doubles:
        """[text, 2], without its last `</s>` and with it. All the texts decide the form, and the `wanted` are read."""
        in_form = self._forms[model](texts)
        return _log10_probs(self.models[model], in_form if wanted is None else list(compress(in_form, wanted)))

    def warn_if_high_oov_rate(self, texts: Sequence[str], name: str, first_model: int = 0) -> None:
        for model, form in zip(self.models[first_model:], self._forms[first_model:], strict=True):
            if not model.open_vocabulary:
                warn_if_high_oov_rate(model, form(texts[:SAMPLED_SENTENCES]), name)


def word_counts(texts: Sequence[str]) -> Doubles:
    return np.array([len(with_word_ends(text).split()) for text in texts], float)


def _log10_probs(model: Backend, texts: Sequence[str]) -> Doubles:
    """`_score` on all threads. The texts are sorted, since a network computes a prefix once for each batch."""
    distinct = sorted(set(texts))
    batches = (distinct[span] for span in threads.spans(0, len(distinct), _TEXTS_PER_BATCH))
    scores = np.concatenate([np.zeros((0, 2)), *threads.stream(partial(_score, model), batches)])
    rows = {text: row for row, text in enumerate(distinct)}
    return np.maximum(scores[[rows[text] for text in texts]], _LOG10_IMPOSSIBLE)


def _score(model: Backend, texts: Sequence[str]) -> Doubles:
    """[text, 2]: log10 P of each text, without its last `</s>` and with it."""
    encoded = model.lexicon.encode_sentences(texts)
    log10_probs = model.score_ids(encoded.ids).astype(np.float64)
    lasts = np.append(encoded.starts[1:], len(log10_probs)) - 1
    of_ends = log10_probs[lasts]
    log10_probs[lasts] = 0
    of_words = np.add.reduceat(log10_probs, encoded.starts)
    of_words += encoded.sum_over_oov(model.log10_shares_of_unk(encoded.unknown))
    return np.column_stack([of_words, of_words + of_ends])
