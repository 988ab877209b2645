"""Shannon's game: guess each word of a sentence from those before it."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from foreword.api.language_model import LanguageModel
from foreword.errors import ForewordError
from foreword.records.blocks import in_blocks
from foreword.text.corpus import Corpus
from foreword.text.prose.sentence_breaks import sentence_lines, sentence_lines_of_each
from foreword.text.tokens import strip_markers
from foreword.uses.complete import typed
from foreword.web import clients
from foreword.web.writing import Cursor, finish_sentence

MIN_WORDS = 5
MAX_WORDS = 20
MAX_CHARACTERS = 200
MAX_SENTENCES = 10_000
_SAMPLING_ATTEMPTS = 30
_CANDIDATES = 5, 50  # 50 suggestions are asked for only if the first 5 are all punctuation
_MAX_LINES_PER_SENTENCE = 8  # on average, in wrapped text
_BLOCK_CHARACTERS = 1 << 20
_DASH = re.compile(r"--+|\.\.\.+|[—–…]+")  # or an ellipsis: it parts two words, as a space does


@dataclass(frozen=True)
class Round:
    words: list[str]  # in a script without spaces, characters
    gaps: list[str]  # what stands after each
    author: str | None  # the model that generated the sentence, if one did
    guesses: dict[str, list[str]]  # each model's, for each word


def read_sentences(corpus: Corpus) -> list[str]:
    # Blocks are joined, since a short one, such as a last line with no line end, would not show the text's layout.
    groups = (group for document in corpus.documents() for group in in_blocks(document, len, _BLOCK_CHARACTERS))
    blocks = (strip_markers("".join(group)) for group in groups)
    found = (" ".join(sentence.split()) for block in blocks for sentence in _sentences(block))
    if not (sentences := list(islice(filter(_playable, found), MAX_SENTENCES))):
        raise ForewordError(
            f"{corpus.name} has no sentence of {MIN_WORDS} to {MAX_WORDS} words and at most {MAX_CHARACTERS} "
            "characters, as the game needs; give --text another file"
        )
    return sentences


def _sentences(block: str) -> list[str]:
    """Lines are split if most end in a stop. If not, they are joined where the text has stops, or else kept whole."""
    lines = [line for line in block.split("\n") if line.strip()]
    if lines and 2 * sum(bool(typed.last_terminator(line)) for line in lines) >= len(lines):
        return sentence_lines_of_each(lines)[0].split("\n")
    terminated = [sentence for sentence in sentence_lines(block).split("\n") if typed.last_terminator(sentence)]
    return terminated if len(lines) <= _MAX_LINES_PER_SENTENCE * len(terminated) else lines


def new_round(models: Mapping[str, LanguageModel], sentences: Sequence[str]) -> Round:
    """A round on one of `sentences`, or if there are none, on one that the first model generates."""
    author = None if sentences else next(iter(models))
    sentence = random.choice(sentences) if author is None else _sampled_sentence(models[author])
    spans = _unit_spans(sentence)
    starts = [0, *(start for start, _ in spans[1:])]  # the first word takes any dash before it
    words = [sentence[start:end] for start, (_, end) in zip(starts, spans, strict=True)]
    gaps = [sentence[end:start] for (_, end), start in zip(spans, [*starts[1:], None], strict=True)]
    guesses = {name: [guess(lm, sentence[:start]) for start in starts] for name, lm in models.items()}
    return Round(words, gaps, author, guesses)


def _unit_spans(text: str) -> list[tuple[int, int]]:
    return [unit.span() for unit in typed.UNIT.finditer(_DASH.sub(lambda dash: " " * len(dash[0]), text))]


def _units(text: str) -> list[str]:
    return [text[start:end] for start, end in _unit_spans(text)]


def guess(model: LanguageModel, context: str) -> str:
    """The likeliest next word that is not punctuation."""
    clients.raise_if_disconnected()
    words = (found.text for k in _CANDIDATES for found in model.complete(context, k) if typed.is_word(found.text))
    return next((unit for word in words for unit in _units(word)), "")


def _sampled_sentence(model: LanguageModel) -> str:
    samples = (finish_sentence(model, Cursor("")).text for _ in range(_SAMPLING_ATTEMPTS))
    if (sentence := next(filter(_playable, samples), None)) is None:
        raise ForewordError(
            f"the first model generated no sentence of {MIN_WORDS} to {MAX_WORDS} words; "
            "start the server with --text FILE"
        )
    return sentence


def _playable(line: str) -> bool:
    return (
        len(line) <= MAX_CHARACTERS
        and MIN_WORDS <= sum(map(typed.is_word, _units(line))) <= MAX_WORDS
        and "<unk>" not in line
    )
