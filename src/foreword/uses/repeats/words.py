"""Find the words of texts where they stand, and hash their letters.

A run of letters x₀ x₁ ... hashes to Σ xᵢ Bⁱ modulo 2⁶⁴, as in Karp and Rabin. Letters are case-folded and decomposed,
and nothing else enters the sum, so `E-mail`, `e mail` and `email` hash alike. B is odd, and so has an inverse, by which
the hash of any run of words follows from two prefix sums.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
import xxhash

from foreword.jit.kernels import HASH_MIX, kernel
from foreword.runtime.arrays import Ids, Ints, Mask
from foreword.text.code_points import CODE_POINTS, to_codes

WORD = 3
"""The length of a word. An ideograph has the length 2, and a letter of another script without spaces the length 1."""

_UNSEEN, _SPACE, _PUNCTUATION, _INVISIBLE, _MARK, _LETTER, _IDEOGRAPH, _UNSPACED = range(8)
_KINDS = {  # a character is of the first that it matches
    _SPACE: regex.compile(r"[\p{White_Space}\p{Cc}\u200b]"),
    _INVISIBLE: regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0307]"),  # lower-casing İ leaves that dot behind
    _MARK: regex.compile(r"\p{M}"),
    _IDEOGRAPH: regex.compile(r"[\p{Ideographic}\p{Emoji_Presentation}]"),
    _PUNCTUATION: regex.compile(r"[^\p{L}\p{N}]|\u02bc"),
    _UNSPACED: regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]"),
    _LETTER: regex.compile(r"."),
}
_OTHER, _DIGIT, _SIGN, _BETWEEN_DIGITS = range(4)
_ROLES = {  # in arithmetic
    _DIGIT: regex.compile(r"\d"),
    _SIGN: regex.compile(r"(?![|~])[\p{Sm}\p{Sc}%^]"),
    _BETWEEN_DIGITS: regex.compile(r"[-*/.,:]"),
    _OTHER: regex.compile(r"(?s)."),
}
_HYPHEN = ord("-")
_MODULUS = 1 << 64

_CHARACTERS = np.zeros((CODE_POINTS, 5), np.int64)
"""For each character that has been seen: its kind, the hash of its n letters, Bⁿ, B⁻ⁿ and its role."""


def _look_up(code: int) -> None:
    character = chr(code)
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).upper().casefold())
    kept = (letter for letter in letters if _kind_of(letter) >= _MARK)
    values = [xxhash.xxh3_64_intdigest(letter.encode()) for letter in kept]
    total = sum(value * HASH_MIX**at for at, value in enumerate(values)) % _MODULUS
    powers = pow(HASH_MIX, len(values), _MODULUS), pow(HASH_MIX, -len(values), _MODULUS)
    role = next(role for role, pattern in _ROLES.items() if pattern.match(character))
    _CHARACTERS[code, 1:] = np.array([total, *powers, role], np.uint64).view(np.int64)
    _CHARACTERS[code, 0] = _kind_of(character)  # last, since other threads take it to mean that the row is ready


def _kind_of(character: str) -> int:
    return next(kind for kind, pattern in _KINDS.items() if pattern.match(character))


@kernel
def _scan(codes: Ids, characters: Ints, spans: Ints, prefixes: Ints, lengths: Ints) -> int:
    """Fill the arrays of `Words` and `Sums`, and return the number of words."""
    count = total = 0
    power = inverse = 1
    in_word = False
    last = _SPACE  # the kind of the last character that was a space or started a word
    lengths[0, :] = 0
    for at in range(len(codes)):
        code = codes[at]
        kind = characters[code, 0]
        if kind <= _PUNCTUATION:
            in_word = False
            last = _SPACE if kind == _SPACE else last
        elif kind >= _LETTER or (kind == _MARK and in_word):
            if kind > _LETTER or (kind == _LETTER and not (in_word and last == _LETTER)):
                length = 1 if kind == _UNSPACED else 2 if kind == _IDEOGRAPH else WORD
                spans[count, 0] = at
                prefixes[count, 0] = total
                prefixes[count, 1] = inverse
                lengths[count + 1, 0] = lengths[count, 0] + length
                lengths[count + 1, 1] = lengths[count, 1] + (0 if kind == last == _LETTER else length)
                count += 1
                in_word = True
                last = kind
            spans[count - 1, 1] = at + 1
            total += characters[code, 1] * power
            power *= characters[code, 2]
            inverse *= characters[code, 3]
    prefixes[count, 0] = total
    prefixes[count, 1] = inverse
    return count


@kernel
def _hash_arithmetic(codes: Ids, characters: Ints, begins: Ints, ends: Ints, hashes: Ints) -> None:
    for text in range(len(begins)):
        total = digits = marks = 0  # `marks` hashes those that will count if a digit comes next
        follows_digit, follows_space = False, True
        for at in range(begins[text], ends[text] - 1):
            code = int(codes[at])
            role = characters[code, 4]
            is_minus = code == _HYPHEN and follows_space and characters[codes[at + 1], 4] == _DIGIT
            follows_space = characters[code, 0] == _SPACE
            if role == _BETWEEN_DIGITS and (follows_digit or is_minus):
                marks = marks * HASH_MIX + code
            elif not follows_space:
                if role == _SIGN or (role == _DIGIT and marks):
                    total = (total * HASH_MIX + (code if role == _SIGN else marks)) * HASH_MIX + digits
                follows_digit = role == _DIGIT
                digits += follows_digit
                marks = 0
        hashes[text] = total


class Words(NamedTuple):
    """The words of several texts, numbered through. Any punctuation ends a word."""

    joined: str  # the texts, each with a line end
    offsets: Ints  # where each text starts in `joined`, and the last ends
    firsts: Ints  # each text's first word, and then the number of words
    spans: Ints  # for each word, where it starts and ends in `joined`
    lengths: Ints  # for each text: the length of its words, and that if only a space were to end a word

    @property
    def counts(self) -> Ints:
        """The number of words in each text."""
        return np.diff(self.firsts)

    def arithmetic_hashes(self, texts: Ints) -> Ints:
        """For some texts, a hash of their signs and of the marks between their digits, and of where those stand."""
        hashes = np.empty(len(texts), np.int64)
        _hash_arithmetic(to_codes(self.joined), _CHARACTERS, self.offsets[texts], self.offsets[texts + 1], hashes)
        return hashes

    def runs(self, text: int, chosen: Mask) -> Ints:
        """For each run of chosen words in a text: its first word, and the one after its last."""
        begin, stop = self.firsts[text : text + 2].tolist()
        runs: Ints = begin + np.flatnonzero(np.diff(chosen[begin:stop], prepend=False, append=False))
        return runs.reshape(-1, 2)


def count_chosen(chosen: Mask, firsts: Ints) -> Ints:
    """The number of chosen words in each text. `firsts` is as in `Words`."""
    return np.diff(np.flatnonzero(chosen).searchsorted(firsts))


class Sums(NamedTuple):
    """Prefix sums, with a row for each word and one for the end."""

    prefixes: Ints  # the hash of the n letters before it, and B⁻ⁿ
    lengths: Ints  # of the words before it, counted both ways as in `Words`


def words_of(texts: Sequence[str]) -> tuple[Words, Sums]:
    joined = "\n".join([*texts, ""])
    codes = to_codes(joined)
    occurs = np.zeros(int(codes.max(initial=0)) + 1, np.bool_)
    occurs[codes] = True
    present = np.flatnonzero(occurs)
    for code in present[_CHARACTERS[present, 0] == _UNSEEN].tolist():
        _look_up(code)
    spans, prefixes, lengths = (np.empty((len(codes) + 1, 2), np.int64) for _ in range(3))
    count = _scan(codes, _CHARACTERS, spans, prefixes, lengths)
    offsets = np.append(0, np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1))
    firsts = spans[:count, 0].searchsorted(offsets)
    words = Words(joined, offsets, firsts, spans[:count], np.diff(lengths[firsts], axis=0))
    return words, Sums(prefixes[: count + 1], lengths[: count + 1])
