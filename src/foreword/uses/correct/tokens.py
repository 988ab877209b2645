"""The tokens by which a model reads words and marks, whatever form its training text had."""

import re
from collections.abc import Sequence

from foreword.text.prose.word_breaks import split_words
from foreword.text.tokens import strip_markers
from foreword.text.wordtable import EOS, UNK
from foreword.uses.correct.words import WordList

_LOG10_STRAY_MARK = -3.3  # a rarer comma or stop is no sign that the model's text had them as tokens
_CLITIC = re.compile(r"(?i)(.+?)(n't|'\w+)")  # which the Penn Treebank splits off
_MOST_TOKENS = 16  # of one chunk; the middle of a longer one bears on nothing around it


class TokenReader:
    def __init__(self, words: WordList) -> None:
        self._words = words
        self._rules = words.model.lexicon.rules
        self._normalize = self._rules.normalize.fresh_copy()
        self._ids = words.model.vocabulary.ids
        self._reads_marks = True
        self._reads_marks = self.knows_mark(",") or self.knows_mark(".")

    def knows_mark(self, mark: str) -> bool:
        (tokens,) = self.of_marks([mark])
        if self._words.has_pieces:
            return bool(tokens) and UNK not in tokens
        return len(tokens) == 1 and self._words.log10_unigrams[tokens[0]] > _LOG10_STRAY_MARK

    def of_words(self, texts: Sequence[str], *, first: bool) -> list[list[int]]:
        """The tokens of each text, as the `first` of a sentence or after a space."""
        listed = {} if self._words.has_pieces else self._words.tokens
        others = [text for text in dict.fromkeys(texts) if text not in listed]
        read = dict(zip(others, self._read(others, first), strict=True))
        return [[listed[text]] if text in listed else read[text] for text in texts]

    def _read(self, texts: Sequence[str], first: bool) -> list[list[int]]:
        lines = self._normalized(texts)
        if self._words.has_pieces:
            pieces = self._rules.tokenizer.tokens_of_words(lines, first=first)
            found = [self._words.model.word_ids(own) if line else [] for line, own in zip(lines, pieces, strict=True)]
        else:
            found = [self._word_ids(line.split()) for line in split_words("\n".join([*lines, ""])).split("\n")[:-1]]
        half = _MOST_TOKENS // 2
        return [ids if len(ids) <= _MOST_TOKENS else ids[:half] + ids[-half:] for ids in found]

    def of_marks(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens that each text adds to the word before it."""
        if not self._reads_marks:
            return [[] for _ in texts]
        if not self._words.has_pieces:
            return self.of_words(texts, first=False)
        word, *marked = self.of_words(["a", *(f"a{text}" for text in texts)], first=True)
        return [tokens[len(word) :] for tokens in marked]

    def _normalized(self, texts: Sequence[str]) -> list[str]:
        lines = self._normalize(strip_markers("".join(f"{text}\n" for text in texts))).split("\n")[:-1]
        return [self._words.letter_case(line.strip()) for line in lines]

    def _word_ids(self, tokens: Sequence[str]) -> list[int]:
        """A mark that the model lacks is left out. So is the hyphen of a compound that it lacks."""
        ids: list[int] = []
        for token in tokens:
            is_mark = not (token[0].isalnum() or token[-1].isalnum())
            if known := self._id(token):
                ids += [known] if self._reads_marks or not is_mark else []
            elif not is_mark:
                clitic = _CLITIC.fullmatch(token) if "'" in token else None
                parts = list(map(self._id, clitic.groups() if clitic else token.split("-")))
                ids += parts if all(parts) else [UNK]
        return ids

    def _id(self, token: str) -> int:
        found = self._ids.get(token) or self._words.tokens.get(token, UNK)
        return found if found > EOS else UNK
