"""Write spoken numbers in digits. text2num finds them, and a number is kept only if it reads back as it was said."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from text_to_num import Token, find_numbers

from foreword.text.normalize.numbers.speller import LANGUAGES
from foreword.text.normalize.spoken import SpokenForm
from foreword.uses.decode.transcript import Word

_LEAST_IN_DIGITS = 10  # as most style guides have it, unless a unit or a scale follows
_LEAST_GROUPED = 10_000
_SMALL_SCALES = ("hundred", "thousand")
_CENTURIES = ("18", "19", "20")


class _Token(Token):  # type: ignore[misc]
    def __init__(self, text: str, *, is_apart: bool = False, is_barred: bool = False) -> None:
        self._text = text
        self.is_apart = is_apart
        self._is_barred = is_barred

    def text(self) -> str:
        return self._text

    def nt_separated(self, previous: Token) -> bool:
        return self.is_apart

    def not_a_number_part(self) -> bool:
        return self._is_barred


class DigitWriter:
    """For one of the `LANGUAGES`."""

    def __init__(self, code: str) -> None:
        language = LANGUAGES[code](code)
        self._code = code
        self._spoken = SpokenForm(code)
        self._separator = "," if language.decimal_mark == "." else "."
        self._percent = language.units["%"].plural.lower().split()
        large = (noun for noun in language.scales.values() if noun.singular not in (language.thousand, *_SMALL_SCALES))
        self._large_scales = {form.lower() for noun in large for form in (noun.singular, noun.plural)}

    def __call__(self, words: Sequence[Word], kept: set[int], pause_frames: float) -> list[Word]:
        """The words are in lower case, and those at the places in `kept` stay. So long a pause ends a number."""
        texts = [word.text for word in words]
        tokens = []
        for at, word in enumerate(words):
            follows_pause = at > 0 and word.start - words[at - 1].end >= pause_frames
            ends_amount = word.text in self._large_scales and not self._has_number(texts[at + 1 : at + 2])  # 86 million
            tokens.append(_Token(word.text, is_apart=follows_pause, is_barred=at in kept or ends_amount))
        written: list[Word] = []
        done = 0
        for start, end, digits in self._numbers(tokens, texts):
            if start >= done and self._spoken(digits) == self._spoken(" ".join(texts[start:end])):
                confidence = min(word.confidence for word in words[start:end])
                written += [*words[done:start], Word(digits, words[start].start, words[end - 1].end, confidence)]
                done = end
        return [*written, *words[done:]]

    def _numbers(self, tokens: list[_Token], texts: list[str]) -> Iterator[tuple[int, int, str]]:
        """Where each starts and ends, and its digits. Of two that start at one word, the better comes first."""
        for number in find_numbers(tokens, self._code, 0):
            if number.end < len(texts) and texts[number.end] in _SMALL_SCALES:  # four hundred and | five hundred
                tokens[number.end - 1].is_apart = True
        for run in self._runs(find_numbers(tokens, self._code, 0), tokens):
            start, end, digits = run[0].start, run[-1].end, "".join(number.text for number in run)
            if len(run) > 1:  # a year; or else a time, a range or a code, which stays in words
                if run[0].text in _CENTURIES and not self._is_amount(texts, end):
                    yield start, end, digits[:2] + digits[2:].zfill(2)
                continue
            number = run[0]
            if texts[start] in _SMALL_SCALES:
                if end == start + 1 or texts[start - 1 : start] != ["a"]:
                    continue
                start -= 1  # a hundred and five
            if digits.isdecimal() and number.value >= _LEAST_GROUPED:
                digits = f"{int(digits):,}".replace(",", self._separator)
            if self._is_percent(texts, end):
                yield start, end + len(self._percent), f"{digits}%"
            if number.value >= _LEAST_IN_DIGITS or number.value % 1 or self._is_amount(texts, end):
                yield start, end, digits

    def _runs(self, numbers: list[Any], tokens: list[_Token]) -> list[list[Any]]:
        """The numbers, grouped where neither a pause nor a word parts them, other than `point` or `oh`."""
        runs: list[list[Any]] = []
        for number in numbers:
            between = [token.text() for token in tokens[runs[-1][-1].end : number.start]] if runs else None
            if between in ([], ["point"], ["oh"]) and not tokens[number.start].is_apart:
                runs[-1].append(number)
            else:
                runs.append([number])
        return runs

    def _has_number(self, texts: list[str]) -> bool:
        return bool(find_numbers([_Token(text) for text in texts], self._code, 0))

    def _is_percent(self, texts: list[str], end: int) -> bool:
        return texts[end : end + len(self._percent)] == self._percent

    def _is_amount(self, texts: list[str], end: int) -> bool:
        """Whether a scale or `percent` follows the number that ends there."""
        return self._is_percent(texts, end) or not self._large_scales.isdisjoint(texts[end : end + 1])


digit_writer = cache(DigitWriter)
