"""From what has been typed to suggestions, for any kind of model and any tokenizer."""

import heapq
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.model.prediction import sampler
from foreword.text.spelling.folding import MIN_TYPO_LENGTH, caseless, fold
from foreword.text.vocabulary import encode_utf8
from foreword.text.wordtable import EOS
from foreword.uses.complete import typed
from foreword.uses.complete.blocking import blocklist
from foreword.uses.complete.context import Context, ContextTracker
from foreword.uses.complete.piece_index import PieceIndex
from foreword.uses.complete.piece_search import PieceFinder, suspects_typo
from foreword.uses.complete.rescaling import Rescaler, Rescaling
from foreword.uses.complete.slips import Slip, Slips
from foreword.uses.complete.surface import CLOSING_MARKS, SurfaceForms, as_typed, capitalised
from foreword.uses.complete.text_model import TextModel, TextModels, with_words_of
from foreword.uses.complete.typography import matching_quote
from foreword.uses.complete.user_model import UserModel
from foreword.uses.complete.word_search import Candidate, WordFinder
from foreword.uses.unspaced import is_unspaced

_FIRST_PAGE = 5  # suggestions
_EXTRA_CANDIDATES = 6  # since some differ only in case, or are marks
_EXTRA_WITH_USER_MODEL = 10
_PROBABILITY = attrgetter("probability")
_MARK_RANKS = 5  # the marks among this many of the likeliest tokens are offered after a whole word
_MIN_MARK_PROB = 0.2  # after a space: a mark takes one key to type, so an unlikely one leaves its place to a word
_SLIPS_PER_SUGGESTION = 4
_MAX_CORRECTIONS = 2  # ahead of the words that start as was typed
_MAX_CORRECTED_PROB = 0.01  # no correction is sought if a word that fits is likelier
_USUAL_SLIP_PROB = 1e-3  # for a word that the spelling channel lacks
_TYPO_SHARE = 0.1  # what a word that seems a typo keeps of its probability; its correction gets the rest
_MAX_EXTENDED_LENGTH = 4  # characters of a script without spaces


class Suggestion(NamedTuple):
    """Taking it makes the text `typed[: len(typed) - replaces] + text`."""

    text: str
    replaces: int
    probability: float  # of the word, given the text before it
    space_after: bool  # whether a keyboard should add a space


class _Request(NamedTuple):
    end_of_text: str
    earlier: str  # this and `paragraph` are what the model reads
    paragraph: str
    unfinished: str  # what `text_model` has not counted
    text_model: TextModel
    user_model: UserModel | None


class _Word(NamedTuple):
    """The word that is being typed."""

    request: _Request
    context: Context
    prefix: str
    is_fragment: bool  # whether it stands alone, with no capital, and so gets none


class Completer:
    def __init__(self, model: Backend) -> None:
        model.vocabulary.require_spellings()
        model = model.for_ranking()
        self.model = model
        self.tracker = ContextTracker(model)
        self.pieces = PieceIndex(model.lexicon) if model.lexicon.rules.tokenizer.splits_words else None
        self.surface = SurfaceForms(model.lexicon, model_predicts_spaces=bool(self.pieces))
        self._text_models = TextModels(None if self.pieces else Rescaler(model))
        self._finder = PieceFinder(model, self.tracker, self.pieces) if self.pieces else WordFinder(model, self.tracker)

    @cached_property
    def _slips(self) -> Slips:
        return Slips(self.model)

    def window(self, text: str) -> tuple[str, str]:
        """The end of `text` that the model reads: what comes before the last line or paragraph, and then that."""
        if not isinstance(text, str):
            raise ForewordError(f"expected the text that has been typed, and got {text!r:.60}")
        earlier, paragraph = self.tracker.window(text)
        encode_utf8(earlier + paragraph)  # for its message
        return earlier, paragraph

    def complete(
        self, text: str, k: int, user_model: UserModel | None = None, blocked: Iterable[str] | None = None
    ) -> list[Suggestion]:
        """Every search is bounded by the number that it is asked for.

        So that the order does not depend on `k`, searches of fixed, doubling sizes each add what they find anew.
        """
        sampler.check_k(k)
        earlier, paragraph = self.window(text)
        unwanted = blocklist(blocked)
        seen = set()
        offered: list[Suggestion] = []
        with self._text_models.after(text) as (text_model, unfinished):
            request = _Request(text[-typed.MIN_CONTEXT :], earlier, paragraph, unfinished, text_model, user_model)
            size = _FIRST_PAGE
            while True:
                page = self._page(request, size)
                for row in page:
                    if (key := caseless(row.text)) in seen:
                        continue
                    seen.add(key)
                    if not unwanted.blocks(paragraph[: len(paragraph) - row.replaces], row.text):
                        is_out_of_order = offered and row.probability > offered[-1].probability
                        offered.append(row._replace(probability=offered[-1].probability) if is_out_of_order else row)
                if len(offered) >= k or len(page) < size:
                    return offered[:k]
                size *= 2

    def _page(self, request: _Request, k: int) -> list[Suggestion]:
        """The best `k` suggestions for the first prefix that has any."""
        paragraph = request.paragraph
        for prefix, typo in self._prefixes(paragraph):
            before = paragraph[: len(paragraph) - len(prefix)]
            context = self.tracker.context_after(request.earlier, before)
            word = _Word(request, context, prefix, is_fragment=prefix[:1].islower() and not before.strip())
            if found := self._despite_typo(word, k) if typo else self._as_begun(word, k):
                worthwhile = [row for row in found.values() if not self._is_unlikely_mark(row, context)]
                ranked = heapq.nlargest(k, worthwhile or found.values(), key=_PROBABILITY)
                if prefix[:1].islower() and request.text_model.starts_with_capitals:
                    ranked = [self._without_capital(row, request.text_model) for row in ranked]
                if context.starts_sentence and not word.is_fragment:
                    ranked = [self._opening_sentence(row, prefix, request) for row in ranked]
                words = [self._suggestion(candidate, before, prefix) for candidate in ranked]
                return heapq.nlargest(k, words + self._marks_after(words, request), key=_PROBABILITY)
        return []

    def _as_begun(self, word: _Word, k: int) -> dict[str, Candidate]:
        """The likeliest words that start as was typed, by their caseless forms, and any corrections that beat them."""
        request, context, prefix, _ = word
        rows = self._finder.find(context, prefix, k + self._extra_candidates(request), request.text_model.rescaling)
        found = self._merge_variants(context, prefix, rows)
        allows_typo = bool(self.pieces and found and suspects_typo(prefix, found.values()))
        found = self._interpolated(word, found, 2 * k, allows_typo)
        found = with_words_of(request.unfinished.removesuffix(prefix), found, prefix, k)
        return self._with_corrections(word, found) if found and _may_have_typo(prefix) else found

    def _with_corrections(self, word: _Word, found: dict[str, Candidate]) -> dict[str, Candidate]:
        """A correction must beat every word that fits, so that it seldom takes a place when nothing was mistyped."""
        best = max(map(_PROBABILITY, found.values()))
        if best < _MAX_CORRECTED_PROB:
            slips = self._slips.of_prefix(word.prefix, _SLIPS_PER_SUGGESTION * _FIRST_PAGE)
            better = [(key, row) for key, row in self._mistyped(word, slips).items() if row.probability > best]
            found = found | dict(heapq.nlargest(_MAX_CORRECTIONS, better, key=lambda pair: pair[1].probability))
        return found if self.pieces or not word.prefix[1:].islower() else self._with_best_doubted(word, found)

    def _with_best_doubted(self, word: _Word, found: dict[str, Candidate]) -> dict[str, Candidate]:
        """If the likeliest word is itself a typo, of the training text or the typist, its correction goes ahead."""
        key, best = max(found.items(), key=lambda pair: pair[1].probability)
        may_be_name = not (best.word.islower() or (word.context.starts_sentence and best.tokens))
        if may_be_name or not (slip := self._slips.of_typo(key)):
            return found
        for meant, row in self._mistyped(word, [slip]).items():
            probability = found.get(meant, row).probability + (1 - _TYPO_SHARE) * best.probability
            found[meant] = row._replace(probability=probability)
            found[key] = best._replace(probability=_TYPO_SHARE * best.probability)
        return found

    def _despite_typo(self, word: _Word, k: int) -> dict[str, Candidate]:
        """For a prefix that no word has. Some slip is then certain, so only their odds count."""
        slips = self._slips.of_prefix(word.prefix, _SLIPS_PER_SUGGESTION * k)
        likeliest = max([_USUAL_SLIP_PROB, *map(_PROBABILITY, slips)])
        found = self._mistyped(word, slips, from_counts=2 * k)
        return {key: row._replace(probability=row.probability / likeliest) for key, row in found.items()}

    def _mistyped(self, word: _Word, slips: list[Slip], from_counts: int = 0) -> dict[str, Candidate]:
        """Each word with the probability that it comes next and is typed so."""
        probs = self._finder.probs(word.context, word.request.text_model.rescaling)
        found, slip_probs = {}, {}
        for slip in slips:
            rows = [Candidate(form, probs.item(token), True, (token,)) for form, token in slip.forms]
            for key, row in self._merge_variants(
                word.context, "", sorted(rows, key=_PROBABILITY, reverse=True)
            ).items():
                found[key], slip_probs[key] = row, slip.probability
        return {
            key: row._replace(probability=row.probability * slip_probs.get(key, _USUAL_SLIP_PROB))
            for key, row in self._interpolated(word, found, from_counts, typo=True).items()
            if row.probability
        }

    def _interpolated(
        self, word: _Word, found: dict[str, Candidate], from_counts: int, typo: bool
    ) -> dict[str, Candidate]:
        """The model's candidates, and that many more from each table of the text's and the user's counts."""
        request, context, prefix, is_fragment = word
        readers = (request.text_model, request.end_of_text), (request.user_model, request.paragraph)
        counted = [(own, own.contexts_after(text.removesuffix(prefix))) for own, text in readers if own]
        for own, contexts in counted if from_counts else ():
            for key in own.likeliest(contexts, prefix, from_counts, typo):
                if key not in found:
                    found[key] = self._looked_up(context, key, request.text_model.rescaling)
        if is_fragment and not self.pieces:
            found = {key: self._in_commonest_case(row) for key, row in found.items()}
        for own, contexts in counted:
            found = own.interpolate(found, contexts)
        return found

    def _extra_candidates(self, request: _Request) -> int:
        """How many more words to ask of the model than are shown. With pieces, each one lengthens the search."""
        if self.pieces:
            return _EXTRA_WITH_USER_MODEL if request.user_model else 0
        return _EXTRA_WITH_USER_MODEL if request.user_model or request.text_model else _EXTRA_CANDIDATES

    def _is_unlikely_mark(self, candidate: Candidate, context: Context) -> bool:
        """Only a model of words is asked, since it also offers the marks after a whole word."""
        if candidate.word not in CLOSING_MARKS or self.pieces or self.surface.reads_spaces:
            return False
        return context.after_space and candidate.probability < _MIN_MARK_PROB

    def _looked_up(self, context: Context, word: str, rescaling: Rescaling | None) -> Candidate:
        """The model's candidate for a caseless word. If there is none, it has no spelling and a probability of 0."""
        if not (forms := self._finder.look_up(context, word, rescaling)):
            return Candidate("", 0.0)
        word, _, spaced, tokens = forms[0]
        return Candidate(self.surface.usual_form(word), sum(map(_PROBABILITY, forms)), spaced, tokens)

    def _in_commonest_case(self, candidate: Candidate) -> Candidate:
        if not candidate.word:
            return candidate
        return candidate._replace(word=self.surface.usual_form(self.tracker.commonest_case(candidate.word)))

    def _without_capital(self, candidate: Candidate, text_model: TextModel) -> Candidate:
        """Someone who types capitals, and began a word without one, means the word that has none, if there is one."""
        lower = candidate.word.lower()
        in_model = not self.surface.restores_capitals and lower in self.model.vocabulary
        return candidate._replace(word=lower) if in_model or text_model.has_spelling(lower) else candidate

    def _prefixes(self, paragraph: str) -> Iterator[tuple[str, bool]]:
        """Each prefix to try, in order, and whether to allow a typo in it."""
        prefixes = list(typed.word_prefixes(paragraph, self.tracker.pretokenized))
        yield from ((prefix, False) for prefix in prefixes)
        yield from ((prefix, True) for prefix in prefixes if _may_have_typo(prefix))

    def _merge_variants(self, context: Context, prefix: str, candidates: list[Candidate]) -> dict[str, Candidate]:
        """Merge words that differ only in case, or in an accent that was typed. The likeliest spelling is kept."""
        found: dict[str, Candidate] = {}
        for candidate in candidates:
            word = self.surface.usual_form(self._extended(context, candidate))
            key = caseless(word if prefix.isascii() else as_typed(word, prefix))
            if first := found.get(key):
                found[key] = first._replace(probability=first.probability + candidate.probability)
            else:
                found[key] = candidate if word == candidate.word else candidate._replace(word=word)
        return found

    def _extended(self, context: Context, candidate: Candidate) -> str:
        """In a script without spaces, extend a single character greedily while the next has a probability over 0.5."""
        word = candidate.word
        if len(word) > 1 or not is_unspaced(word) or not candidate.tokens or self.tracker.pretokenized:
            return word
        stepper = context.stepper
        state = (self.tracker.next_sentence(context) if context.eos_prob > 0.5 else context).state
        tokens = candidate.tokens
        while len(word) < _MAX_EXTENDED_LENGTH:
            for token in tokens:
                state = stepper.state_after(state, token)
            probs = stepper.distribution(state)
            best = int(probs.argmax())
            piece = self.model.lexicon.rules.tokenizer.spelling(self.model.vocabulary[best]).decode(errors="replace")
            if best <= EOS or probs[best] <= 0.5 or not all(map(is_unspaced, piece)):
                break
            word += piece
            tokens = (best,)
        return word

    def _opening_sentence(self, candidate: Candidate, prefix: str, request: _Request) -> Candidate:
        """The candidate with a capital, unless it is the word of a model that predicts letter case itself."""
        user_model = request.user_model
        from_text = not (candidate.tokens or prefix) and request.text_model.starts_with_capitals
        if from_text or self.surface.restores_capitals or (user_model and user_model.starts_with_capitals):
            return candidate._replace(word=capitalised(candidate.word))
        return candidate

    def _marks_after(self, words: list[Suggestion], request: _Request) -> list[Suggestion]:
        """If one of the words has been typed in full, the marks that may follow, each with the probability of both.

        With pieces that would take a second search.
        """
        earlier, paragraph = request.earlier, request.paragraph
        whole = next((word for word in words if word.replaces and word.text == paragraph[-word.replaces :]), None)
        if self.pieces or not whole:
            return []
        following = self._finder.find(self.tracker.context_after(earlier, paragraph), "", _MARK_RANKS, None)
        return [
            self._suggestion(Candidate(mark.word, whole.probability * mark.probability), paragraph, "")
            for mark in following
            if mark.word in CLOSING_MARKS
        ]

    def _suggestion(self, candidate: Candidate, before: str, prefix: str) -> Suggestion:
        word = as_typed(candidate.word, prefix)
        word = matching_quote(before, word)
        space_before, space_after = self.surface.spaces_around(before, word, candidate.spaced)
        text, replaces = (word, len(prefix)) if prefix else joined(before, word, space_before)
        return Suggestion(text, replaces, candidate.probability, space_after)


def _may_have_typo(prefix: str) -> bool:
    return len(fold(prefix)) >= MIN_TYPO_LENGTH and bool(typed.WORD.fullmatch(prefix)) and not prefix.isdigit()


def joined(before: str, text: str, with_space: bool) -> tuple[str, int]:
    """What to insert, and how many characters to replace, to put `text` after `before` with or without a space."""
    kept = before.rstrip(" ")
    if not kept or kept[-1].isspace():
        return text, 0
    if with_space:
        return (" " + text if kept == before else text), 0
    return text, 0 if typed.is_word(text[0]) else len(before) - len(kept)
