from typing import Any

from foreword.cli.flags import TextOutput, TextPaths, with_flags
from foreword.ngram.settings import NgramSettings
from foreword.text.settings import ReadSettings, VocabularySettings


@with_flags(NgramSettings, ReadSettings, VocabularySettings, without=("smoothing", "add_k", "prune"))
def run(
    text: TextPaths,
    output: TextOutput = "-",
    **options: Any,
) -> None:
    """Print each n-gram of a text up to --order, with a tab and its count."""
    from foreword.ngram.counting import count_ngrams
    from foreword.ngram.counts_writer import write_counts
    from foreword.runtime import files, threads
    from foreword.text.corpus import Corpus
    from foreword.text.training import read_training_text

    reading, order = ReadSettings.pick(options), NgramSettings.pick(options).order
    files.check_spares(output, text)
    with threads.limit(reading.threads):
        read = read_training_text(Corpus(*text, encoding=reading.encoding), reading, VocabularySettings.pick(options))
        write_counts(output, count_ngrams(read.ids, read.counts, order), read.lexicon.vocabulary)
