"""The text rules that a user's options ask for."""

from dataclasses import replace

from foreword.errors import ForewordError
from foreword.text.corpus import Corpus
from foreword.text.lexicon import text_blocks
from foreword.text.normalize import LOWER, Normalizer
from foreword.text.rules import TextRules
from foreword.text.settings import TokenizerSettings, VocabularySettings
from foreword.text.tokenizers import WhitespaceTokenizer, choose_tokenizer, names_file


def choose_rules(settings: TokenizerSettings, corpus: Corpus) -> tuple[TextRules, Corpus]:
    """The rules, and the corpus to go on with: a tokenizer that learns from it must leave it to be read again."""
    rules = TextRules(choose_tokenizer(settings.tokenizer), _normalizer(settings), settings.split or "")
    if not rules.tokenizer.must_learn:
        return rules, corpus
    if corpus.tokenized:
        raise ForewordError(
            f"--tokenizer {settings.tokenizer} learns from text, and lists of tokens are not split again; "
            "pass foreword.Corpus.from_lines(...)"
        )
    corpus = corpus.rereadable()
    unsplit = TextRules(WhitespaceTokenizer(), rules.normalize.fresh_copy(), rules.split)
    tokenizer = rules.tokenizer.fitted(map(unsplit.tokenize, text_blocks(corpus, unsplit)))
    return replace(rules, tokenizer=tokenizer), corpus


def files_named(settings: VocabularySettings) -> list[str]:
    """The files that the options name, which no output may replace."""
    named = [settings.vocab, settings.alphabet, settings.tokenizer if names_file(settings.tokenizer) else None]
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
        return Normalizer(tuple(steps))
    from foreword.text.labels import alphabet_of

    return Normalizer(tuple(steps), alphabet_of(settings.alphabet))
