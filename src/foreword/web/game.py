"""Shannon's game: guess each word of a sentence from those before it."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from foreword.api.language_model import LanguageModel
from foreword.errors import ForewordError
from foreword.text.corpus import Corpus
from foreword.text.tokens import SPACE_MARK, strip_markers
from foreword.text.wordtable import EOS, MARKERS

FEWEST_WORDS, MOST_WORDS = 5, 20
MOST_CHARACTERS = 200
MOST_SENTENCES = 10_000
_MOST_PIECES = 20  # of one guess
_DRAWS = 30
_CANDIDATES = 50


@dataclass(frozen=True)
class Round:
    words: list[str]
    author: str | None  # the model that made the sentence up, if one did
    guesses: dict[str, list[str]]  # each model's, for each word


def read_sentences(corpus: Corpus) -> list[str]:
    blocks = (block for document in corpus.documents() for block in document)
    lines = (line for block in blocks for line in strip_markers(block).split("\n"))
    if not (sentences := list(islice(filter(_playable, lines), MOST_SENTENCES))):
        raise ForewordError(
            f"{corpus.name} has no line of {FEWEST_WORDS} to {MOST_WORDS} words and at most {MOST_CHARACTERS} "
            "characters, as the game needs; give --text a file with a sentence a line"
        )
    return sentences


def deal(models: Mapping[str, LanguageModel], sentences: Sequence[str]) -> Round:
    """A round on one of `sentences`, or if there are none, on one that the first model makes up."""
    author = None if sentences else next(iter(models))
    words = (random.choice(sentences) if author is None else _made_up(models[author])).split()
    contexts = ["".join(f"{word} " for word in words[:known]) for known in range(len(words))]
    return Round(words, author, {name: [guess(lm, context) for context in contexts] for name, lm in models.items()})


def guess(model: LanguageModel, context: str) -> str:
    """The likeliest next word that is not punctuation. A model of pieces spells it greedily."""
    rules = model.backend.lexicon.rules
    tokenizer = rules.tokenizer
    tokens = rules.tokenize_context(context)
    ranked = model.predict(tokens, k=_CANDIDATES, prefix=rules.word_start(""))
    pieces = [token for token, _ in ranked if token == SPACE_MARK or (token != MARKERS[EOS] and _is_word(token))][:1]
    while tokenizer.splits_words and 0 < len(pieces) < _MOST_PIECES:
        piece, _ = next(iter(model.predict(tokens + pieces, k=1)), (SPACE_MARK, 0))
        if piece == MARKERS[EOS] or piece.startswith(SPACE_MARK):
            break
        pieces.append(piece)
    return tokenizer.detokenize(pieces)


def _made_up(model: LanguageModel) -> str:
    drawn = (model.generate(top_p=0.9, max_tokens=MOST_CHARACTERS) for _ in range(_DRAWS))
    if (sentence := next(filter(_playable, drawn), None)) is None:
        raise ForewordError(
            f"the first model made up no sentence of {FEWEST_WORDS} to {MOST_WORDS} words; "
            "start the server with --text FILE"
        )
    return sentence


def _playable(line: str) -> bool:
    return (
        len(line) <= MOST_CHARACTERS
        and FEWEST_WORDS <= sum(map(_is_word, line.split())) <= MOST_WORDS
        and "<unk>" not in line
    )


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))
