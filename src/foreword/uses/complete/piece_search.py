"""The likeliest whole words of a model whose tokens are characters or subwords.

The search is best first. A path's probability only falls as it grows, so the search ends once no path on the frontier
can beat the words found. A word's probability is that of its pieces, times that of a word boundary after them.
"""

import heapq
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from foreword.model.backend import Backend
from foreword.model.prediction import sampler
from foreword.model.stepper import State, Stepper
from foreword.runtime.arrays import Doubles, Ints
from foreword.text.pieces import decoded
from foreword.text.spelling.folding import JOINERS, MIN_TYPO_LENGTH, caseless, fold
from foreword.text.wordtable import EOS
from foreword.uses.complete import typed
from foreword.uses.complete.context import Context, ContextTracker
from foreword.uses.complete.piece_index import PieceIndex
from foreword.uses.complete.rescaling import Rescaling
from foreword.uses.complete.word_search import Candidate, with_longer_tokens
from foreword.uses.unspaced import is_unspaced

_MIN_BATCH_SIZE = 8  # paths that are expanded together
_MAX_BATCHES = 16  # beyond one for each byte that was typed

# Some sequence of pieces matches any prefix, so these thresholds decide what counts as a word.
_MIN_RELATIVE_PROB = 3e-3  # of the best word's probability
_MIN_PROB = 1e-10
_MIN_PROB_WITH_TYPO = 1e-7
_MIN_PROB_AS_TYPED = 1e-5  # for offering just the letters that were typed
_TYPO_THRESHOLD = 1e-6  # a typo is suspected if no word is likelier than this
_TYPO_ODDS = 300  # how much likelier a word must be that needs a typo


class _Path(NamedTuple):
    probability: float
    state: State  # before its last piece; or, if it has none, where it starts
    tokens: tuple[int, ...]
    spelling: bytes
    rest: str  # what it has yet to match of the typed letters, folded, with any space that must come first
    allows_typo: bool
    from_start: bool  # whether it begins a new sentence


def suspects_typo(prefix: str, found: Iterable[Candidate]) -> bool:
    """Whether every candidate for the prefix is so unlikely that it may be no word at all."""
    return len(fold(prefix)) >= MIN_TYPO_LENGTH and all(candidate.probability < _TYPO_THRESHOLD for candidate in found)


class PieceFinder:
    def __init__(self, model: Backend, tracker: ContextTracker, pieces: PieceIndex) -> None:
        self._model = model
        self._tracker = tracker
        self._pieces = pieces

    def find(self, context: Context, prefix: str, k: int, rescaling: Rescaling | None) -> list[Candidate]:
        """As `WordFinder.find`, with no rescaling. Words that need a typo come with the others, if far likelier."""
        found = self._search(context, prefix, k, threshold=_MIN_PROB, allows_typo=False)
        if suspects_typo(prefix, found):
            threshold = max(found[0].probability * _TYPO_ODDS if found else 0, _MIN_PROB_WITH_TYPO)
            found = self._search(context, prefix, k, threshold, allows_typo=True) + found
        if self._pieces.has_space(context):
            return [candidate._replace(spaced=True) for candidate in found]
        return found if prefix else with_longer_tokens(self._model, self._tracker, context, found, k)

    def probs(self, context: Context, rescaling: Rescaling | None) -> Doubles:
        return context.probs

    def look_up(self, context: Context, word: str, rescaling: Rescaling | None) -> list[Candidate]:
        """Nothing, since each word would take several steps of the model."""
        return []

    def _search(self, context: Context, prefix: str, k: int, threshold: float, allows_typo: bool) -> list[Candidate]:
        search = _Search(context.stepper, self._pieces, prefix, k, threshold, allows_typo)
        if context.eos_prob < 1:
            search.begin(context, 1.0, from_start=False)
        if context.eos_prob:
            search.begin(self._tracker.next_sentence(context), context.eos_prob, from_start=True)
        return search.run()


class _Search:
    def __init__(
        self, stepper: Stepper, pieces: PieceIndex, prefix: str, k: int, threshold: float, allows_typo: bool
    ) -> None:
        self._stepper = stepper
        self._pieces = pieces
        self._prefix = prefix
        self._joined = "" if allows_typo else _through_last_joiner(caseless(prefix))
        self._k = k
        self._threshold = threshold
        self._allows_typo = allows_typo
        self._frontier: list[tuple[float, int, _Path]] = []
        self._tie_breaker = count()
        self._words: dict[str, Candidate] = {}
        self._counted: set[tuple[bool, tuple[int, ...]]] = set()

    def begin(self, context: Context, probability: float, from_start: bool) -> None:
        key = fold(self._prefix)
        if not key:
            rests = [""]
        elif self._pieces.needs_space(context):
            rests = [" " + key]
        else:
            rests = [" " + key, key]
        for rest in rests:
            path = _Path(probability, context.state, (), b"", rest, self._allows_typo, from_start)
            if rest:
                self._match(path, context.state, context.probs)
            else:
                self._add_best(path, context.state, context.probs, self._pieces.first_ids(context))

    def run(self) -> list[Candidate]:
        batch_size = max(_MIN_BATCH_SIZE, self._k)
        for _ in range(_MAX_BATCHES + len(self._prefix.encode())):
            batch: list[_Path] = []
            while self._frontier and len(batch) < batch_size and -self._frontier[0][0] > self._threshold:
                batch.append(heapq.heappop(self._frontier)[-1])
            if not batch:
                break
            states = [self._stepper.state_after(path.state, path.tokens[-1]) for path in batch]
            self._stepper.prepare(states)
            for path, state in zip(batch, states, strict=True):
                if path.probability <= self._threshold:  # it has risen since
                    break
                probs = self._stepper.distribution(state)
                if path.rest:
                    self._match(path, state, probs)
                else:
                    self._extend(path, state, probs)
        ranked = sorted(self._words.values(), key=lambda found: -found.probability)
        return [found for found in ranked[: self._k] if found.probability >= self._threshold]

    def _match(self, path: _Path, state: State, probs: Doubles) -> None:
        """Extend a path by the pieces that agree with what was typed."""
        pending = decoded(path.spelling)[1]
        for piece in self._pieces.matching_partial(pending, path.rest, self._prefix, probs):
            self._add(path, state, piece, probs.item(piece))
        if pending:
            return
        rests = [path.rest]
        if path.allows_typo:
            space = " " * path.rest.startswith(" ")
            edits = (rest for rest in self._pieces.single_edits(path.rest) if rest.rfind(" ") == len(space) - 1)
            rests += filter(str.strip, edits)
        min_prob = self._threshold / path.probability
        for rest in rests:
            for piece in self._pieces.matching(rest)[0]:
                if probs.item(piece) > min_prob:
                    variant = path._replace(rest=rest, allows_typo=path.allows_typo and rest == path.rest)
                    self._add(variant, state, piece, probs.item(piece))
        longer = [self._pieces.matching(rest)[1] for rest in (rests[1:] if path.allows_typo else rests)]
        if longer:
            self._add_best(path._replace(rest="", allows_typo=False), state, probs, np.unique(np.concatenate(longer)))

    def _extend(self, path: _Path, state: State, probs: Doubles) -> None:
        """End a path that has matched all that was typed, and extend it too."""
        text, pending = decoded(path.spelling)
        if not (text.strip() or pending):
            self._add_best(path, state, probs, self._pieces.after_space)
            return
        self._add_best(path, state, probs, self._pieces.inner)
        if not pending:
            self._add_word(path, text, 1 - float(probs[self._pieces.inner].sum()))

    def _add_best(self, path: _Path, state: State, probs: Doubles, pieces: Ints) -> None:
        piece_probs = probs[pieces]
        likely = np.flatnonzero(piece_probs > self._threshold / path.probability)
        if len(likely) > 2 * self._k:
            likely = likely[sampler.best(piece_probs[likely], 2 * self._k)]
        for piece, prob in zip(pieces[likely].tolist(), piece_probs[likely].tolist(), strict=True):
            self._add(path, state, piece, prob)

    def _add(self, before: _Path, state: State, piece: int, prob: float) -> None:
        probability = before.probability * prob
        if not probability > self._threshold or piece <= EOS:
            return
        spelling = before.spelling + self._pieces.spellings[piece]
        text, pending = decoded(spelling)
        word = text.strip(" ")
        if "\ufffd" in text or len(word) > typed.MAX_WORD_LENGTH or not self._has_typed_joiners(word):
            return
        rest = before.rest and before.rest[len(fold(text[len(decoded(before.spelling)[0]) :])) :]
        path = _Path(probability, state, (*before.tokens, piece), spelling, rest, before.allows_typo, before.from_start)
        grows = not word or (not text.endswith(" ") and _is_word_prefix(word))
        if grows or pending:
            heapq.heappush(self._frontier, (-probability, next(self._tie_breaker), path))
        elif not rest:  # punctuation, a piece that ends its word, or one of a script without spaces
            self._add_word(path, text, 1.0)

    def _has_typed_joiners(self, word: str) -> bool:
        """Whether the word so far has an apostrophe or a hyphen wherever one was typed."""
        pairs = zip(self._joined, word, strict=False)
        return not self._joined or all(own in JOINERS for letter, own in pairs if letter in JOINERS)

    def _add_word(self, path: _Path, text: str, boundary_prob: float) -> None:
        word = text.strip(" ")
        is_whole = typed.WORD.fullmatch(word) or not typed.is_word(word) or any(map(is_unspaced, word))
        if (
            not is_whole
            or len(word) < len(self._joined)
            or (self._allows_typo and path.allows_typo)
            or not boundary_prob > 0
        ):
            return
        if path.probability * boundary_prob < _MIN_PROB_AS_TYPED and caseless(word) == caseless(self._prefix):
            return
        if (path.from_start, path.tokens) in self._counted:  # several edits may lead to one word
            return
        self._counted.add((path.from_start, path.tokens))
        spaced = text.startswith(" ") or path.from_start
        found = self._words.get(word) or Candidate(word, 0.0, spaced, path.tokens)
        self._words[word] = found._replace(probability=found.probability + path.probability * boundary_prob)
        best = heapq.nlargest(self._k, (found.probability for found in self._words.values()))
        self._threshold = max(self._threshold, best[0] * _MIN_RELATIVE_PROB, best[-1] * (len(best) == self._k))


def _is_word_prefix(word: str) -> bool:
    return (word.isascii() and word.isalnum()) or bool(typed.WORD.fullmatch(word + "a"))


def _through_last_joiner(prefix: str) -> str:
    return prefix[: max(map(prefix.rfind, JOINERS)) + 1]
