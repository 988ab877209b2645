"""Find the numbers of a sentence, and read each by the first rule that matches it."""

import re

from foreword.text.normalize.base import UNK_PLACEHOLDER
from foreword.text.normalize.numbers.amounts import Amounts
from foreword.text.normalize.numbers.context import Match, text_after, text_before
from foreword.text.normalize.numbers.currencies import CURRENCY_OF, CURRENCY_SIGNS
from foreword.text.normalize.numbers.language import DASH, GAP, Language, Reading, any_of, rule
from foreword.text.normalize.numbers.languages.dutch import Dutch
from foreword.text.normalize.numbers.languages.english import English
from foreword.text.normalize.numbers.languages.french import French
from foreword.text.normalize.numbers.languages.german import German
from foreword.text.normalize.numbers.languages.italian import Italian
from foreword.text.normalize.numbers.languages.others import OtherLanguage
from foreword.text.normalize.numbers.languages.portuguese import Portuguese
from foreword.text.normalize.numbers.languages.spanish import Spanish
from foreword.text.normalize.numbers.version1 import LiteralSpeller

LANGUAGES: dict[str, type[Language]] = {
    "en": English,
    "de": German,
    "es": Spanish,
    "fr": French,
    "it": Italian,
    "nl": Dutch,
    "pt": Portuguese,
}

_OTHER_NUMERALS = "²³¹¼-¾⁰⁴-⁹⅐-ↂ①-⒛"
# A digit, or a Roman numeral of two letters or more. Plain ranges come first, since `re` skips to those quickly.
_NUMERAL = re.compile(
    r"[0-9IVX²-¾\u0660-\U0001fbf9]"
    rf"(?:(?<=[\d{_OTHER_NUMERALS}])|(?<=[IVX])(?<!\w.)[IVX]{{1,6}}(?=(?:e|ème)?\b))"
)
_MAX_PREFIX = 16  # characters that a rule may take before the first digit
_UNMATCHED = re.compile(r"\w+(?:[^\s\w]\w+)*|.")
_PHONE_NUMBER = (
    r"(?:\+?1[-. ])?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}|\+\d{1,3}(?:[-. ]\d{2,8}){2,5}|0\d{1,4}(?:[- ]\d{2,8}){1,4}"
)
_OPERATORS = "=+×÷<>~≈±≤≥^§°%√"
_UNCLEAR_BEFORE = re.compile(
    rf"(?:[{_OPERATORS}/{CURRENCY_SIGNS}]{GAP}?|[\w\[\\@#&]|\w[.,:]|\d{GAP}?[x*:]{GAP}|\d{GAP}[.,]{GAP})\Z"
)
_UNCLEAR_AFTER = re.compile(
    rf"{GAP}?[{_OPERATORS}/′″]|[\\@#{CURRENCY_SIGNS}]|\.[^\W\d]|{GAP}@"
    rf"|{GAP}?(?:{DASH}|[x*]){GAP}?[{CURRENCY_SIGNS}]?\d"  # a range that no rule took
    rf"|{GAP}?[,.] \d{{3}}\b"  # 5, 000
    rf"|{GAP}[b-df-hj-np-tvwz](?![\w'’-])"  # a unit of one letter
)
_CURRENCY_BEFORE = re.compile(rf"\b{any_of(CURRENCY_OF)}{GAP}\Z")  # one that has no name in this language
_CURRENCY_AFTER = re.compile(rf"{GAP}{any_of(CURRENCY_OF)}(?!\w|{GAP}?\d)")
_MORE_DIGITS = re.compile(rf"{GAP}\d(?!\d?:\d\d)")
_STRAY_SIGN = re.compile(f"[{CURRENCY_SIGNS}]")
_DIGIT = rf"[\d{_OTHER_NUMERALS}]"
_SIGN = rf"[%％°{CURRENCY_SIGNS}]"
# In any language: digits with their separators, a sign on either side, and a case ending, as in Turkish 5'te.
_ANY_NUMBER = re.compile(
    rf"(?:{_SIGN}{GAP}?)?{_DIGIT}(?:(?:[^\s\w]|{GAP})?{_DIGIT})*(?:[-'’:][^\W\d]{{1,4}}\b|{GAP}?{_SIGN})?"
    r"|\b[IVX]{2,7}\b"
)


def with_numbers_unknown(line: str) -> str:
    """The line with the unknown word in the place of each number."""
    return _ANY_NUMBER.sub(f" {UNK_PLACEHOLDER} ", line)


class NumberSpeller:
    """A step for one language of num2words. It gives the best reading of every number."""

    def __init__(self, code: str) -> None:
        self._fallback = LiteralSpeller(code)
        known = LANGUAGES.get(code.partition("_")[0])
        self._language = language = (known or OtherLanguage)(code)
        self._rules = language.rules()
        self._has_rules = bool(self._rules or known)
        if known:
            self._rules = [rule(_PHONE_NUMBER, self._phone_number), *self._rules, *Amounts(language).rules()]
        currency = rf"{any_of(CURRENCY_OF)}{GAP}?[-−]?"
        self._prefixes = [
            re.compile(rf"(?<!\w)(?:{language.prefixes}|\()\Z"),
            re.compile(rf"(?:(?<![^\s(])[-−–+])?(?:(?<!\w){currency}\.?|(?<![\w.])\.)?\Z"),
            re.compile(r"(?<!\w)[A-Za-z]{0,5}['’]?\Z"),
        ]
        self._rate = re.compile(rf" ?/ ?(?={any_of(language.periods)}\b)")

    def __call__(self, text: str) -> str:
        return self.spell_lines(text)[0]

    def spell_lines(self, text: str) -> tuple[str, dict[int, str]]:
        """The text spelt out; and by the index of each line that has one, the number whose reading is a guess."""
        parts, ambiguous = [], {}
        done = index = 0
        while numeral := _NUMERAL.search(text, done):
            start = text.rfind("\n", done, numeral.start()) + 1
            end = text.find("\n", numeral.start())
            end = len(text) if end < 0 else end
            index += text.count("\n", done, start)
            line, first_ambiguous = self._spell_line(text[start:end])
            parts += [text[done:start], line]
            if first_ambiguous:
                ambiguous[index] = first_ambiguous
            done = end
        return self._fallback("".join([*parts, text[done:]])), ambiguous

    def has_rules_for(self, line: str) -> bool:
        """False if the line's language has no rules, or is not the speller's. Then none of its numbers can be read."""
        return self._has_rules and not self._language.is_foreign(line)

    def _spell_line(self, line: str) -> tuple[str, str]:
        """The line spelt out, and its first ambiguous number, if any. What no rule matches is left as it is."""
        parts, ambiguous, done = [], [], 0
        while numeral := _NUMERAL.search(line, done):
            start, end, (words, sure) = self._read_at(line, done, numeral.start())
            parts += [line[done:start], words]
            if not sure:
                ambiguous.append(line[start:end])
            done = end
        spelt = "".join([*parts, line[done:]])
        ambiguous += _STRAY_SIGN.findall(spelt)
        if not ambiguous and self._language.is_foreign(line):
            ambiguous = [word for word in line.split() if _NUMERAL.search(word)]
        return spelt, ambiguous[0] if ambiguous else ""

    def _read_at(self, line: str, done: int, digit: int) -> tuple[int, int, Reading]:
        """The start, the end and the reading of the number whose first digit is at `digit`."""
        prefixes = (prefix.search(line, max(done, digit - _MAX_PREFIX), digit) for prefix in self._prefixes)
        for start in sorted({digit, *(prefix.start() for prefix in prefixes if prefix)}):
            for pattern, read in self._rules:
                found = pattern.match(line, start)
                if found and found.end() > digit and (reading := read(found)):
                    return start, *self._in_context(found, reading)
        unmatched = _UNMATCHED.match(line, digit)
        assert unmatched is not None
        return digit, unmatched.end(), Reading(unmatched[0], sure=False)

    def _in_context(self, found: Match, reading: Reading) -> tuple[int, Reading]:
        """The end and the reading, which is a guess if the number is part of something that no rule took."""
        language, before, after = self._language, text_before(found), text_after(found)
        if not language.has_spaces:
            return found.end(), reading
        words = f" {reading.words}" if before[-1:].isalnum() else reading.words
        has_currency = _CURRENCY_BEFORE.search(before[-6:]) or _CURRENCY_AFTER.match(after)
        sure = reading.sure and not (has_currency or _UNCLEAR_BEFORE.search(before[-4:]))
        if rate := self._rate.match(after):
            return found.end() + rate.end(), Reading(f"{words} {language.per} ", sure)
        in_row = found[0].isdecimal() and _MORE_DIGITS.match(after)
        return found.end(), Reading(words, sure and not (in_row or _UNCLEAR_AFTER.match(after)))

    def _phone_number(self, found: Match) -> Reading:
        """Speakers group the digits in many ways, so this is a guess."""
        plus = f"{self._language.plus} " if found[0].startswith("+") else ""
        return Reading(plus + self._language.digits(re.sub(r"\D", "", found[0])), sure=False)
