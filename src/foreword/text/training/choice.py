"""Choose the text rules: from the user's options or, where they name no tokenizer, by looking at the text."""

import logging
from dataclasses import replace

from foreword.errors import ForewordError
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon, text_blocks
from foreword.text.normalize import NUMBERS_VERSION, Normalizer
from foreword.text.normalize.base import LOWER
from foreword.text.rules import TextRules
from foreword.text.settings import TokenizerSettings, VocabularySettings
from foreword.text.splits import SPLITS
from foreword.text.tokenizers import Tokenizer, WhitespaceTokenizer, WordTokenizer, choose_tokenizer, names_file
from foreword.text.training.layout import has_broken_sentences, is_untokenized
from foreword.text.training.sample import sample_of


class ModelPath(str):
    """A value of --vocab or --tokenizer that names a model. `registry.opening.open_named_models` gives its lexicon."""

    lexicon: Lexicon


def named_tokenizer(value: str) -> Tokenizer:
    return value.lexicon.rules.tokenizer if isinstance(value, ModelPath) else choose_tokenizer(value)


def choose_rules(
    settings: TokenizerSettings, corpus: Corpus, like: TextRules | None = None
) -> tuple[TextRules, Corpus]:
    """The rules, and the corpus to go on with, since a pipe that was looked at cannot be opened again.

    With no --tokenizer, they follow `like`, the rules of a model that the new one must agree with, or else the text.
    """
    normalize = _normalizer(settings)
    if like is not None and (normalize.steps, normalize.alphabet) == (like.normalize.steps, like.normalize.alphabet):
        normalize = like.normalize.fresh_copy()  # with its version of the number rules
    if settings.tokenizer is None:
        if like is None:
            return _detect_rules(settings, normalize, corpus)
        return _inherited(settings, normalize or like.normalize.fresh_copy(), like), corpus
    rules = TextRules(named_tokenizer(settings.tokenizer), normalize, settings.split or "")
    if not rules.tokenizer.must_learn:
        return rules, corpus
    if corpus.tokenized:
        raise ForewordError(
            f"--tokenizer {settings.tokenizer} learns from text, and lists of tokens are not split again; "
            "pass foreword.Corpus.from_lines(...)"
        )
    corpus = corpus.rereadable()
    unsplit = TextRules(WhitespaceTokenizer(), rules.normalize.fresh_copy(), rules.split).for_training()
    tokenizer = rules.tokenizer.fitted(map(unsplit.tokenize, text_blocks(corpus, unsplit)))
    return replace(rules, tokenizer=tokenizer), corpus


def _detect_rules(settings: TokenizerSettings, normalize: Normalizer, corpus: Corpus) -> tuple[TextRules, Corpus]:
    pretokenized = TextRules(WhitespaceTokenizer(), normalize, settings.split or "")
    if corpus.tokenized:
        return pretokenized, corpus
    passages, corpus = sample_of(corpus)
    if not is_untokenized(passages):
        return pretokenized, corpus
    # A normaliser that drops the punctuation leaves nothing to split off, and such a model mixes with a transcript's.
    needs_words = not normalize or is_untokenized(list(map(normalize.fresh_copy(), passages)))
    if needs_words and not settings.rules_are_stored:
        logging.getLogger("foreword").info(
            "the text is raw prose, but the output cannot store a tokenizer, so the punctuation stays attached to the "
            "words; to split it off pass --tokenizer words, or for a speech decoder --alphabet LABELS"
        )
        return pretokenized, corpus
    split = settings.split or ("sentences" if has_broken_sentences(passages) else "lines")
    rules = TextRules(WordTokenizer() if needs_words else WhitespaceTokenizer(), normalize, split)
    if rules != pretokenized:
        note = "the text is raw prose, so it is read with --tokenizer %s --split %s"
        logging.getLogger("foreword").info(note, rules.tokenizer.name, split)
    return rules, corpus


def _inherited(settings: TokenizerSettings, normalize: Normalizer, like: TextRules) -> TextRules:
    """A model's rules, but for those that the options set."""
    if settings.split and SPLITS[like.split].finds_words:  # its tokenizer works with no other split
        return TextRules(WordTokenizer(), normalize, settings.split)
    return TextRules(like.tokenizer, normalize, settings.split or like.split, knows_capital_unk=like.knows_capital_unk)


def input_files(settings: VocabularySettings) -> list[str]:
    """The files that the options name, which no output may replace."""
    named = [settings.vocab, settings.alphabet]
    if settings.tokenizer is not None and names_file(settings.tokenizer):
        named.append(settings.tokenizer)
    return [path for path in named if isinstance(path, str)]


def _normalizer(settings: TokenizerSettings) -> Normalizer:
    steps: list[str] = []
    if settings.normalize:
        from foreword.text.normalize.steps import checked_step

        steps = [checked_step(str(step)) for step in settings.normalize]
    if settings.lowercase and LOWER not in steps:
        steps.append(LOWER)
    if LOWER in steps and "upper" in steps:
        raise ForewordError("--normalize has upper, and the text is lower-cased too; ask for one letter case")
    if settings.alphabet is None:
        return Normalizer(tuple(steps), "", NUMBERS_VERSION)
    from foreword.text.labels import alphabet_of

    return Normalizer(tuple(steps), alphabet_of(settings.alphabet), NUMBERS_VERSION)
