"""The spoken form of a text, in which two ways to write the same speech are equal.

It is only for comparing texts. No model stores these rules, so they may change.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable

import regex

from foreword.text.normalize.numbers.language import checked_language, word_list, word_set
from foreword.text.normalize.numbers.speller import NumberSpeller

_COMMON_WORDS = {  # of each language that has number rules
    "en": word_set("the and of to that it you we is was this for with have are they he she not be in a i"),
    "de": word_set("der die das und ist nicht ein eine ich wir sie es zu mit von den auf für sind hat um in"),
    "es": word_set("el la los las de que y en un una es por con para no se del su lo al a"),
    "fr": word_set("le la les des de et est un une que dans pour pas il je nous du en ce sur à a"),
    "it": word_set("il la di che e è un una per non con sono del della le gli si da lo in a i"),
    "nl": word_set("de het een en van is niet dat ik zijn op te met voor we er je ze in"),
    "pt": word_set("o os as de que e é um uma não do da em para com no na se por a"),
}
_MIN_COMMON_SHARE = 0.1  # of a text's words; a language's own list has three times that
_FEW_WORDS = 30  # so short a text may have no common word

_NOT_SPEECH = re.compile(r"\[[^\[\]]{0,60}\]|<[^<>\s]{0,60}>")  # [laughter], <unk>
_INVISIBLE = regex.compile(r"(?!\u200b)\p{Cf}")
_DOTTED_LETTERS = re.compile(r"\b[A-Za-z](?:\.[A-Za-z]\b)+")  # U.S.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'[\p{L}\p{M}\p{N}]+)*")
_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))

_ONES = word_list("one two three four five six seven eight nine")
_TEENS = word_list("eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
_TENS = word_list("twenty thirty forty fifty sixty seventy eighty ninety")
_DIGIT = f"(?:{'|'.join(_ONES)})"
_TEEN = f"(?:{'|'.join(_TEENS)})"
_TEN_TO_99 = f"(?:ten|{_TEEN}|{'|'.join(_TENS)})"
_SCALE = "(?:hundred|thousand|million|billion|trillion)"
_NUMBER = f"(?:zero|{_DIGIT}|{_TEN_TO_99}|{_SCALE})"
_CURRENCY = "(?:dollar|euro|pound)"

_ENGLISH_WORDS = {
    **dict.fromkeys(word_list("uh um uhm umm er erm hmm hm mhm mm mmm"), ""),
    "mr": "mister", "mrs": "missus", "dr": "doctor", "prof": "professor", "st": "saint", "jr": "junior",
    "sr": "senior", "vs": "versus", "etc": "et cetera", "etcetera": "et cetera", "ok": "okay", "alright": "all right",
    "won't": "will not", "can't": "can not", "cannot": "can not", "shan't": "shall not", "ain't": "aint",
    "let's": "let us", "gonna": "going to", "wanna": "want to", "gotta": "got to", "nought": "zero",
}  # fmt: skip
_PRONOUN = "(it|he|she|that|there|here|what|who|where|how)"


def _as_hundreds(found: re.Match[str]) -> str:
    """`one thousand five hundred` becomes `fifteen hundred`."""
    thousands, hundreds = _ONES.index(found[1]), _ONES.index(found[2])
    return f"{_TENS[thousands - 1]} {_ONES[hundreds]} hundred" if thousands else f"{_TEENS[hundreds]} hundred"


def _as_acronym(found: re.Match[str]) -> str:
    """`s a p` becomes `sap`. `i i think` is a stutter."""
    letters = found[0].split()
    return found[0] if set(letters) in ({"a"}, {"i"}) else "".join(letters)


_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [  # in order; each pattern ends with a word
    (r"n't", " not"),
    (r"'re", " are"),
    (r"'ve", " have"),
    (r"'ll", " will"),
    (r"'m", " am"),
    (rf"\b{_PRONOUN}'s (been|got)", r"\1 has \2"),
    (rf"\b{_PRONOUN}'s", r"\1 is"),
    (r"\bper cent", "percent"),
    (rf"\ba ({_SCALE})", r"one \1"),
    (rf"\b({_SCALE}) and(?= (?:{_DIGIT}|{_TEN_TO_99})\b)", r"\1"),
    (rf"\b({_NUMBER}|point) oh?(?= (?:{_DIGIT}|oh?)\b)", r"\1 zero"),
    (rf"\b({_NUMBER} point|zero) oh?", r"\1 zero"),
    (r"\bzero point", "point"),
    (rf"\b({_DIGIT}) thousand ({_DIGIT}) hundred", _as_hundreds),
    (rf"\b({_TEEN}) hundred ({_TEN_TO_99})", r"\1 \2"),  # these four give a year one reading
    (rf"\b({_TEEN}) zero ({_DIGIT})", r"\1 hundred \2"),
    (rf"\btwo thousand ({_TEN_TO_99})", r"twenty \1"),
    (rf"\btwenty zero ({_DIGIT})", r"two thousand \1"),
    (rf"\b({_NUMBER} {_CURRENCY})s", r"\1"),
    (rf"\b({_CURRENCY})(?: and)?((?: {_NUMBER}){{1,2}}) (?:cents?|pence)", r"\1\2"),
    (r"(?<!\S)[a-z](?: [a-z](?!\S))+", _as_acronym),
]
_ENGLISH_RULES = [(re.compile(rf"{pattern}(?![\w'])"), replacement) for pattern, replacement in _REWRITES]


def language_of(texts: Iterable[str]) -> str:
    """The code of the texts' language, by their common words. It is empty if that has no number rules."""
    words = _plain_words(" ".join(texts)[:100_000])
    counts = {code: sum(word in common for word in words) for code, common in _COMMON_WORDS.items()}
    best = max(counts, key=counts.__getitem__)
    if counts[best] > _MIN_COMMON_SHARE * len(words):
        return best
    return "en" if len(words) < _FEW_WORDS and all(map(str.isascii, words)) else ""


class SpokenForm:
    """Drops letter case, punctuation and notes such as `[noise]`, and spells out numbers if `language` is given."""

    def __init__(self, language: str) -> None:
        code = checked_language(language) if language else ""
        self._spell = NumberSpeller(code) if code else str
        self._is_english = code.startswith("en")

    def __call__(self, text: str) -> str:
        words = _plain_words(self._spell(_NOT_SPEECH.sub(" ", text)))
        return _english(words) if self._is_english else " ".join(words)


def _plain_words(text: str) -> list[str]:
    text = _INVISIBLE.sub("", text).translate(_APOSTROPHES)
    text = _DOTTED_LETTERS.sub(lambda letters: letters[0].replace(".", ""), text)
    return _WORD.findall(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()))


def _english(words: list[str]) -> str:
    """Drops hesitations, expands abbreviations and contractions, and gives each number one reading."""
    text = " ".join(filter(None, (_ENGLISH_WORDS.get(word, word) for word in words)))
    for pattern, replacement in _ENGLISH_RULES:
        text = pattern.sub(replacement, text)
    return text
