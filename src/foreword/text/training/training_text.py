"""Read a training text, and choose its tokenizer and its vocabulary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints
from foreword.runtime.disk import DiskArray, Spool, chunks
from foreword.runtime.files import FilePath
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon, check_sentences, text_blocks, tokenize_block
from foreword.text.normalize import OnAmbiguous
from foreword.text.rules import TextRules
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.spelling.usual import SpellingSample
from foreword.text.tokens import split_on_spaces
from foreword.text.training.choice import ModelPath, choose_rules
from foreword.text.training.ids import count_ids, renumber
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, CAPITAL_UNK, EOS, MARKERS, UNK, Scanned, WordTable

_MAX_USUAL_SENTENCE_TOKENS = 1000
_MAX_USUAL_WORD_BYTES = 30  # on average


@dataclass(frozen=True, eq=False, repr=False)
class TrainingText:
    """A text as ids, in memory or in a temporary file, with the lexicon that gave them."""

    lexicon: Lexicon
    stored: Ids | DiskArray

    @property
    def ids(self) -> Ids:
        """All the ids, in memory."""
        return self.stored[:]

    @cached_property
    def counts(self) -> Ints:
        """How often each word of the vocabulary occurs."""
        size = len(self.lexicon.vocabulary)
        return sum((count_ids(chunk, size) for chunk in chunks(self.stored)), np.zeros(size, np.int64))


class LocalBlock(NamedTuple):
    """A block of text encoded with a vocabulary of its own, so that threads need no lock for new words."""

    text: str
    scanned: Scanned
    spellings: bytes
    counts: Ints

    @classmethod
    def of(cls, text: str, tokenized: bytes, keep_blank: bool) -> Self:
        table = WordTable(capacity=min(len(text), 1 << 15))
        scanned = table.scan(tokenized, grow=True, keep_blank=keep_blank)
        return cls(text, scanned, table.spellings, count_ids(scanned.ids, table.size))


BlockReader = Callable[[Corpus, TextRules, ReadSettings], Iterable[LocalBlock]]


def _sentence_blocks(corpus: Corpus, rules: TextRules, reading: ReadSettings) -> Iterable[LocalBlock]:
    def scan(block: str) -> LocalBlock:
        return LocalBlock.of(block, tokenize_block(block, corpus, rules), reading.keep_blank_lines)

    return threads.stream(scan, text_blocks(corpus, rules))


BlockCallback = Callable[[Spool, int], None]
"""Called after each block, with the ids so far and the number of different words. It may spill the ids, or raise."""


class LexiconBuilder:
    """Chooses the text rules, adds up the words of the text's blocks in their order, and then picks the vocabulary."""

    def __init__(
        self, corpus: Corpus, reading: ReadSettings, settings: VocabularySettings, rules: TextRules | None = None
    ) -> None:
        """Without `rules`, they are as the settings say."""
        words, model_rules = ([], None) if settings.vocab is None else _read_words(settings.vocab, reading.encoding)
        if rules is None:
            rules, corpus = choose_rules(settings, corpus, model_rules)
        self.corpus = corpus  # to read in place of the one given, since a pipe may have been looked at
        self.rules = rules
        self.sample = SpellingSample(rules.normalize)
        self.table = WordTable()
        self._settings = settings
        self._listed = []
        if settings.vocab is not None:
            self._listed = _normalized_words(words, rules)
            self.table.scan(Vocabulary.of(self._listed).spellings, grow=True)
        self._counts = np.zeros(self.table.size, np.int64)  # with room for more words
        self._stray_markers = self._word_bytes = 0

    @property
    def counts(self) -> Ints:
        """How often each word of the table has occurred."""
        return self._counts[: self.table.size]

    def add(self, spellings: bytes, counts: Ints, stray_markers: int, word_bytes: int) -> Ids:
        """Add the words of a block that has a vocabulary of its own. Returns the id of each in the table."""
        table_ids = self.table.word_ids(spellings, grow=self._settings.vocab is None)
        table_ids[: len(MARKERS)] = range(len(MARKERS))
        if len(self._counts) < self.table.size:
            self._counts = np.pad(self._counts, (0, self.table.size + self.table.size // 4 - len(self._counts)))
        np.add.at(self._counts, table_ids, counts)
        self._stray_markers += stray_markers
        self._word_bytes += word_bytes
        return table_ids

    def finish(self) -> tuple[Lexicon, Ids]:
        """The lexicon, and the id that it gives each word of the table. Raises if the text is of no use."""
        counts = self.counts
        tokens = int(counts.sum() - counts[BOS] - counts[EOS])
        check_sentences(self.corpus, tokens, self._stray_markers)
        _warn_if_unsegmented(self.corpus, self.rules, int(counts[BOS]), tokens, self._word_bytes)
        if self._settings.vocab is not None and not counts[len(MARKERS) :].any():
            raise wrong_word_list("text", self._settings.vocab, self._listed)
        vocabulary, final_ids = _choose_vocabulary(self.table, counts, self._settings)
        usual_spellings = self.sample.spellings(lambda word: self.rules.tokenizer.can_encode(word, vocabulary))
        return Lexicon(self.rules, vocabulary, usual_spellings), final_ids


def read_training_text(
    corpus: Corpus,
    reading: ReadSettings,
    settings: VocabularySettings,
    watch: BlockCallback = lambda ids, words: None,
    *,
    rules: TextRules | None = None,
    blocks: BlockReader = _sentence_blocks,
    on_ambiguous: OnAmbiguous = "drop",
) -> TrainingText:
    """Encode a corpus, by `rules` or else as the settings say, and choose its vocabulary."""
    builder = LexiconBuilder(corpus, reading, settings, rules)
    spool = Spool(np.uint32)
    training = builder.rules.for_training(on_ambiguous)
    for block in blocks(builder.corpus, training, reading):
        builder.sample.take(block.text)
        table_ids = builder.add(block.spellings, block.counts, block.scanned.stray_markers, block.scanned.word_bytes)
        renumber(block.scanned.ids, table_ids)
        spool.append(block.scanned.ids)
        watch(spool, builder.table.size)
    training.normalize.report_dropped()
    lexicon, final_ids = builder.finish()
    ids = spool.finish()

    def give_final_ids(span: slice) -> None:
        renumber(chunk := ids[span], final_ids)
        ids[span] = chunk  # for a `DiskArray`, whose slice is a copy

    threads.each(give_final_ids, threads.spans(0, len(ids)))
    return TrainingText(lexicon, ids)


def listed_words(path: FilePath, encoding: str, rules: TextRules) -> list[str]:
    """The words of a word list or of a model, normalised by the rules."""
    words, _ = _read_words(path, encoding)
    return _normalized_words(words, rules)


def _read_words(path: FilePath, encoding: str) -> tuple[list[str], TextRules | None]:
    """The words of a word list, or the words and the text rules of a model."""
    if isinstance(path, ModelPath):
        return list(path.lexicon.vocabulary), path.lexicon.rules
    from foreword.text.word_lists import read_word_list

    return read_word_list(path, encoding), None


def _normalized_words(words: list[str], rules: TextRules) -> list[str]:
    own_copy = replace(rules, normalize=rules.normalize.fresh_copy())
    return split_on_spaces(own_copy.normalize_tokens("\n".join(words)))


def wrong_word_list(owner: str, path: FilePath, listed: list[str]) -> ForewordError:
    """The error for a list that has no word of the `owner`, a text or a model. It shows how the list was read."""
    first = next((word for word in listed if word not in MARKERS), None)
    shown = "" if first is None else f", whose first word was read as {first!r:.60}"
    return ForewordError(f"no word of the {owner} is in {path}{shown}; check that it is the right word list")


def _warn_if_unsegmented(corpus: Corpus, rules: TextRules, sentences: int, tokens: int, word_bytes: int) -> None:
    if sentences == 1 and (tokens > _MAX_USUAL_SENTENCE_TOKENS or not corpus.tokenized):
        advice = (
            "put one sentence on each line, or pass --split sentences to find them"
            if rules.keeps_lines
            else "finding sentences joins lines that end in no stop, so if each line is one, pass --split lines"
        )
        warn(f"{corpus.name} is one sentence of {tokens:,} tokens; {advice}")
    if word_bytes > _MAX_USUAL_WORD_BYTES * tokens and not corpus.tokenized:
        finer = "words or chars" if rules.tokenizer.pretokenized else "chars or bpe:8000"
        warn(
            f"the tokens of {corpus.name} average {word_bytes // tokens:,} bytes; "
            f"for text that is written without spaces, pass --tokenizer {finer}"
        )


def read_with_lexicon(corpus: Corpus, reading: ReadSettings, lexicon: Lexicon, watch: BlockCallback) -> TrainingText:
    """Encode a corpus with the rules and the vocabulary of an existing model."""
    spool = Spool(np.uint32)
    training = replace(lexicon, rules=lexicon.rules.for_training())
    stray_markers = 0
    encode = partial(training.encode_block, corpus, reading.keep_blank_lines)
    for encoded in threads.stream(encode, text_blocks(corpus, lexicon.rules)):
        stray_markers += encoded.stray_markers
        spool.append(encoded.ids)
        watch(spool, len(lexicon.vocabulary))
    training.rules.normalize.report_dropped()
    check_sentences(corpus, spool.size, stray_markers)
    return TrainingText(lexicon, spool.finish())


def _choose_vocabulary(table: WordTable, counts: Ints, settings: VocabularySettings) -> tuple[Vocabulary, Ids]:
    """The words to keep, by frequency and then by first appearance; and the new id of each word of the table."""
    ranked = np.argsort(-counts[len(MARKERS) :], kind="stable") + len(MARKERS)
    if not settings.keeps_capital_unk:
        ranked = ranked[ranked != table.word_ids(CAPITAL_UNK)[0]]
    kept = ranked[counts[ranked] >= (settings.min_count or 0)][: settings.max_vocab]
    if counts[ranked].any() and not counts[kept].any():
        raise ForewordError(
            f"no word occurs {settings.min_count} times or more; lower --min-count, or the first number of --prune"
        )
    kept = np.concatenate([np.arange(len(MARKERS)), kept])
    new_ids = np.full(table.size, UNK, np.uint32)
    new_ids[kept] = np.arange(len(kept))
    return Vocabulary(table.spellings_of(kept)), new_ids
