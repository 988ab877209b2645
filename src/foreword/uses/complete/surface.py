"""The surface form of a model's word: its usual case and accents, and the spaces around it."""

from functools import cached_property, lru_cache

from foreword.text.lexicon import Lexicon
from foreword.text.prose.spacing import QUOTATION_MARKS, is_cjk, is_spaceless, spaced
from foreword.text.prose.word_breaks import split_words
from foreword.text.spelling import usual
from foreword.text.spelling.folding import APOSTROPHES, caseless, fold
from foreword.text.tokens import split_on_spaces
from foreword.uses.complete import typed

CLOSING_MARKS = (*",.;:!?)]”»…", "--", "—", "...")  # common ones that take no space before them


def capitalised(word: str) -> str:
    return word[0].title() + word[1:] if word.islower() or word[1:2] == "'" else word


def as_typed(word: str, prefix: str) -> str:
    """The word with the capitals, accents and apostrophes that were typed. After two capitals, all are."""
    if not prefix or (prefix.isascii() and prefix.isalpha() and prefix.islower()):  # the usual case
        return word
    if prefix.isupper() and sum(map(str.isupper, prefix)) > 1:
        word = word.upper()
    letters = list(capitalised(word) if prefix[:1].isupper() else word)
    for at, (own, given) in enumerate(zip(word, prefix, strict=False)):
        if fold(own) != fold(given):
            break
        if given != fold(given) and (own == fold(own) or own in APOSTROPHES):
            letters[at] = given
    return "".join(letters)


class SurfaceForms:
    def __init__(self, lexicon: Lexicon, *, model_predicts_spaces: bool) -> None:
        self._model_predicts_spaces = model_predicts_spaces
        self._rules = lexicon.rules
        self._usual = usual.unpack(lexicon.usual_spellings)
        self._loses_case = usual.loses_case(lexicon.rules.normalize)
        self.restores_capitals = self._loses_case and not "".join(self._usual.values()).islower() and bool(self._usual)

    def usual_form(self, word: str) -> str:
        """The usual spelling of a word that the model offers. Punctuation may be attached to it."""
        if self._usual and not word.isalnum() and len(parts := typed.WORD.findall(word)) == 1 and parts[0] != word:
            return word.replace(parts[0], self.usual_form(parts[0]))
        form = self._usual.get(caseless(word))
        if self._loses_case:
            return form or word.lower()
        return as_typed(form.lower(), word) if form else word

    @cached_property
    def reads_spaces(self) -> bool:
        """Whether a space before a comma makes a difference to the model. If so, the model says where spaces go."""
        return self._rules.tokenize_context("a,") != self._rules.tokenize_context("a ,")

    def spaces_around(self, before: str, word: str, model_has_space: bool) -> tuple[bool, bool]:
        """Whether a space belongs between the text `before` and the word, and whether one belongs after the word."""
        last = before.rstrip()[-1:]
        if last.isascii() and last.isalnum() and word.isascii() and word.isalnum():  # the usual case
            return True, True
        space_before, space_after = self._usual_spaces(before, word, model_has_space)
        if is_cjk(last) or is_cjk(word[0]):  # 卡拉OK and 2024年 have none, and only a model of pieces knows better
            space_before &= model_has_space and self._model_predicts_spaces
        touches_cjk = is_cjk(before[-1:]) and not space_before
        return space_before, space_after and not touches_cjk

    def _usual_spaces(self, before: str, word: str, model_has_space: bool) -> tuple[bool, bool]:
        last = before.rstrip()[-1:]
        follows_model = self.reads_spaces and not any(map(_is_wide, last + word[0]))
        if follows_model and not self._model_predicts_spaces:
            return True, True
        tokens = [*_deciding_tokens(before), word]
        *_, own, following = spaced([*tokens, word[-1] if is_spaceless(word[-1]) else "a"], len(tokens))
        in_prose = own.startswith(" "), following.startswith(" ")
        return (model_has_space, in_prose[1]) if follows_model and word not in QUOTATION_MARKS else in_prose


@lru_cache(1)
def _deciding_tokens(text: str) -> tuple[str, ...]:
    """The tokens on which the next space depends: the quotation marks, and the last."""
    text = typed.from_last_opening_quote(text)  # earlier ones may not pair up, as the text may start in a quotation
    tokens = split_on_spaces(split_words(text + "\n"))
    if typed.ends_in_closing_quote(text):  # even if none opened
        return tuple(tokens[-2:-1])
    return *(token for token in tokens[:-1] if token in QUOTATION_MARKS), *tokens[-1:]


def _is_wide(character: str) -> bool:
    return is_spaceless(character) or character in typed.WIDE_MARKS
