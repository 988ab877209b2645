"""The `words` tokenizer of format version 1. Stored models were trained with these rules, so they never change."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

_IDEOGRAPH = r"\p{Han}\p{Hiragana}\p{Katakana}"  # written without spaces, so each is a token
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{_IDEOGRAPH}]]+"
_TOKEN = regex.compile(
    rf"<unk>|{_LETTERS}(?:(?:['’-]|(?<=\d)[.,](?=\d)){_LETTERS})*|-{{2,}}|\.{{2,}}|(?=[^\s\ufeff\u200b])\X",
    regex.VERSION1,
)
_ABBREVIATION = r"\b(?:Mr|Mrs|Ms|Messrs|Dr|Prof|St|Sr|Jr|vs|cf|e\.g|i\.e|(?!I)\p{Lu})\."
_BREAK = regex.compile(
    rf"""
      \n [^\S\n]* \n \s*                                       # an empty line
    | [.!?…؟।] (?<!{_ABBREVIATION}) ["'”’»)\]_]* \s+
      (?= ["'“‘„«¿¡(\[_]* [\p{{Lu}}\p{{Lo}}] )                 # a full stop before a capital
    | [。！？] [”’」』）]* \s* (?= [^\s。！？”’」』）] )
    """,
    regex.VERBOSE,
)


def tokenize(text: str) -> list[str]:
    """The sentences of `text`, each with spaces between its tokens."""
    text = unicodedata.normalize("NFC", text)
    ends = [found.end() for found in _BREAK.finditer(text, concurrent=False)]  # handing the GIL over costs more
    pieces = (text[begin:end] for begin, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [" ".join(tokens) for piece in pieces if (tokens := _TOKEN.findall(piece, concurrent=False))]


def whole_sentences(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that end where a sentence does."""
    unfinished: list[str] = []
    for block in blocks:
        end = max((found.end() for found in _BREAK.finditer(block, concurrent=False)), default=0)
        if end:
            yield "".join([*unfinished, block[:end]])
            unfinished.clear()
        unfinished.append(block[end:])
    yield "".join(unfinished)
