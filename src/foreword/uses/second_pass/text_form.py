"""Put a text into the form that a model was trained on: its letter case, its punctuation and its numbers."""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from foreword.model.backend import Backend
from foreword.text.normalize.base import NUMBERS
from foreword.text.spelling.usual import loses_case
from foreword.text.tokens import split_on_spaces
from foreword.uses.unigrams import Unigrams, unigram_probs

_OUTER_MARKS = '.,;:!?"…¡¿«»“”„'  # they come off a word's ends, so `3.5` keeps its own
_UNSPACED_MARKS = re.compile("[。、，！？；：]")
_STRAY_MARKS = 0.005  # the share of punctuated tokens that a model of unpunctuated text may have
_STRAY_HYPHENS = 0.001
_NUMBER_WORD = re.compile(r"(?<!\S)[^\w\s]*\d\S*")  # `Q4` is a name
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
_COMMON_WORDS = 100  # that show a model's language


def number_spelling(model: Backend, unigrams: Unigrams) -> Callable[[str], str]:
    """Spells out a text's numbers, if the model's own text has them more often in words than in digits."""
    from foreword.text.normalize.numbers.speller import NumberSpeller
    from foreword.text.normalize.spoken import language_of

    words, shares = unigrams
    commonest = [words[at] for at in (-shares).argsort()[:_COMMON_WORDS].tolist()]
    own = [step.partition(":")[2] for step in model.lexicon.rules.normalize.steps if step.startswith(NUMBERS)]
    language = next(iter(own), "") or language_of(commonest) or "en" * all(map(str.isascii, commonest))
    if not language:
        return str
    spell = NumberSpeller(language)
    names = {spell(digit) for digit in "23456789"}
    if unigrams.share(str.isdigit) > unigrams.share(lambda word: word.lower() in names):
        return str
    return lambda text: _NUMBER_WORD.sub(lambda found: spell(found[0]).replace("-", " "), text)


class TextForm:
    """What the model's own text rules do is left to them."""

    def __init__(self, model: Backend, of_speech: bool = False) -> None:
        """In texts `of_speech`, digits and hyphens are only the recogniser's way of writing, and may be changed."""
        self._of_speech = of_speech
        self._model = model
        self._rules = model.lexicon.rules

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """The texts come from one source. If they have both letter cases, a model that has both sees theirs."""
        if not self._model.vocabulary.has_spellings:  # so nothing shows how its text was written
            return list(texts)
        if self._of_speech and re.search(r"[\d-]", "".join(texts)):
            texts = list(map(self._as_spoken, texts))
        everything = "".join(texts)
        recase = self._recasing(everything)
        drops_marks = any(map(_is_mark, set(everything))) and self._lacks_punctuation
        if recase in (str, str.lower, str.upper) and not drops_marks:
            return list(map(recase, texts))

        @cache
        def in_form(word: str) -> str:
            if not drops_marks or recase(word) in self._model.vocabulary:  # as `st.` may be
                return recase(word)
            return recase(_UNSPACED_MARKS.sub("", word).strip(_OUTER_MARKS))

        return [" ".join(filter(None, map(in_form, split_on_spaces(text)))) for text in texts]

    def _as_spoken(self, text: str) -> str:
        text = self._spell_numbers(text)
        return _HYPHEN.sub(" ", text) if self._lacks_hyphens else text

    def _recasing(self, text: str) -> Callable[[str], str]:
        is_lower = text == text.lower()
        is_upper = text == text.upper()
        if (is_lower and is_upper) or loses_case(self._rules.normalize):
            return str
        if self._letter_case is str and (is_lower or is_upper):
            return self._truecased
        return self._letter_case

    def _truecased(self, word: str) -> str:
        """A word's commonest spelling. A model of pieces gets lower case: guessing its capitals gained nothing."""
        return self._commonest_spellings.get(word.lower(), word.lower())

    @cached_property
    def _unigrams(self) -> Unigrams:
        return Unigrams.of(self._model, unigram_probs(self._model)).as_text(self._rules.tokenizer)

    @cached_property
    def _spell_numbers(self) -> Callable[[str], str]:
        return number_spelling(self._model, self._unigrams)

    @cached_property
    def _lacks_hyphens(self) -> bool:
        return self._lacks_punctuation and self._unigrams.share(lambda token: "-" in token) < _STRAY_HYPHENS

    @cached_property
    def _letter_case(self) -> Callable[[str], str]:
        return self._unigrams.letter_case()

    @cached_property
    def _commonest_spellings(self) -> dict[str, str]:
        if self._rules.tokenizer.splits_words:
            return {}
        words, shares = self._unigrams
        return {words[at].lower(): words[at] for at in shares.argsort(kind="stable").tolist()}

    @cached_property
    def _lacks_punctuation(self) -> bool:
        """Whether marks reach the model, though its text had none."""
        if "," not in self._rules.normalize.fresh_copy()("a, a"):
            return False
        return self._unigrams.share(lambda token: _is_mark(token[-1:])) < _STRAY_MARKS


def _is_mark(character: str) -> bool:
    return bool(character) and (character in _OUTER_MARKS or bool(_UNSPACED_MARKS.match(character)))
