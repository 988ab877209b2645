"""What the page's Write view shows and inserts. The page itself holds no rules about spaces or words."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from foreword.api.language_model import LanguageModel
from foreword.model.settings import SamplingSettings
from foreword.model.token_rows import TokenScore
from foreword.text.spelling.folding import caseless
from foreword.text.tokens import SPACE_MARK
from foreword.uses.complete import typed
from foreword.uses.complete.blocking import blocklist
from foreword.uses.complete.finishing import finish
from foreword.uses.complete.surface import CLOSING_MARKS
from foreword.uses.unspaced import is_unspaced
from foreword.web import clients

_MAX_WORDS = 60
_MAX_PIECES = 200
_FINISHING_ATTEMPTS = 5  # to find an ending with no blocked word
_VISIBLE_SPACE = "␣"

_CLITIC = r"['’](?:s|d|m|t|ll?|ve?|re?)?(?!\p{L})"  # or the start of one, or a closing quotation mark
_HYPHEN = r"-(?! )"
_EITHER_WAY_QUOTES = '"“«'  # each opens in one place or language, and closes in another
_SINGLE_CLOSING_MARKS = "".join(mark for mark in CLOSING_MARKS if len(mark) == 1)


class Cursor(NamedTuple):
    before: str
    after: str = ""
    typed_here: int = 0  # characters, since the cursor came to stand before `after`

    def rest_of_word(self, suggestion: str = "") -> str:
        """The letters after the cursor that belong to the word before it.

        A word that was begun just in front of another is a word of its own, unless the `suggestion` ends in the other.
        """
        begun = next(typed.word_prefixes(self.before[-2 * typed.MAX_WORD_LENGTH :], False), "")
        word = typed.WORD.match(begun + self.after) if begun else None
        if not word or not (rest := word[0][len(begun) :]):
            return ""
        if caseless(suggestion).endswith(caseless(rest)):
            return rest
        letters = typed.PART.findall(rest)[0]
        return letters if typed.is_word(letters) and len(begun) > self.typed_here else ""


@dataclass(frozen=True)
class Edit:
    text: str
    replaces: int  # code points before the cursor
    replaces_after: str = ""  # the text after it that goes too
    space_unless: str | None = None  # a space follows, unless this JavaScript pattern matches the start of what does


@dataclass(frozen=True)
class Bar:
    label: str
    probability: float
    prefix: str  # the typed letters that it completes
    edit: Edit


def bars(model: LanguageModel, cursor: Cursor, k: int, blocked: Set[str]) -> list[Bar]:
    """`complete`, with the space after each word. Inside a word, the whole of that is replaced, and no mark fits."""
    text = cursor.before
    is_inside_word = bool(cursor.rest_of_word())
    found = []
    for row in model.complete(text, k, blocked):
        if row.replaces or not is_inside_word:
            cut = len(text) - row.replaces
            rest = cursor.rest_of_word(row.text) if row.replaces else ""
            space_unless = _without_space(model, text[:cut] + row.text) if row.space_after else None
            edit = Edit(row.text, row.replaces, rest, space_unless)
            found.append(Bar(row.text.strip(), row.probability, text[cut:].strip(), edit))
    return found


def _without_space(model: LanguageModel, text: str) -> str:
    """The pattern of all that takes no space after `text`: as on a phone, it takes back the one that was added."""
    surface = model._completer.surface
    if surface.spaces_around("a", ",", False)[0]:
        return r"\s"
    _, paragraph = model._completer.window(text)
    closing = "".join(mark for mark in _EITHER_WAY_QUOTES if not surface.spaces_around(paragraph, mark, False)[0])
    marks = re.sub(r"[]\\]", r"\\\g<0>", _SINGLE_CLOSING_MARKS + closing)
    return rf"[\s{marks}]|{_CLITIC}|{_HYPHEN}"


def finish_sentence(model: LanguageModel, cursor: Cursor, blocked: Set[str] = frozenset()) -> Edit:
    """From inside a word, the sentence goes on after the whole of it. The text that follows stays."""
    completer = model._completer
    max_tokens = _MAX_PIECES if completer.pieces else _MAX_WORDS
    settings = SamplingSettings(temperature=0.7, top_p=0.9, max_tokens=max_tokens)
    rest = cursor.rest_of_word()
    text = cursor.before + rest
    following = cursor.after[len(rest) :]
    for _ in range(_FINISHING_ATTEMPTS):
        found = finish(completer, text, settings, before_token=clients.raise_if_disconnected)
        kept = text[: len(text) - found.replaces]
        if not blocklist(blocked).blocks(kept, found.text):
            break
    else:
        return Edit("", 0)
    ending = found.text
    if following.startswith(CLOSING_MARKS) and ending and ending[-1] == typed.last_terminator(ending):
        ending = ending[:-1].rstrip()  # the mark that is there takes the place of the stop
    is_spaced = following and ending and completer.surface.spaces_around(kept[-1:], ending[-1], True)[1]
    space_unless = _without_space(model, kept + ending) if is_spaced else None
    return Edit(kept[len(cursor.before) :] + ending, max(0, found.replaces - len(rest)), rest, space_unless)


def word_scores(model: LanguageModel, text: str) -> list[TokenScore]:
    """The score of each word, without the last `</s>`. In a script without spaces, a word would be a whole clause."""
    rows = model.score_tokens(text, pieces=any(map(is_unspaced, text)))[:-1]
    return [row._replace(token=row.token.strip(SPACE_MARK) or _VISIBLE_SPACE) for row in rows]
