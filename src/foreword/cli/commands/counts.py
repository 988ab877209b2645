from collections.abc import Sequence
from typing import Any

import click

from foreword.cli import flags
from foreword.ngram.settings import NgramSettings
from foreword.text.settings import ReadSettings, VocabularySettings


@click.command()
@flags.text_paths
@flags.text_output(default="-")
@flags.of(NgramSettings, ReadSettings, VocabularySettings, without=("smoothing", "add_k", "prune"))
def run(text: Sequence[str], output: str, **options: Any) -> None:
    """Print each n-gram of a text up to --order, with a tab and its count."""
    from foreword.ngram.io.counts_writer import write_counts
    from foreword.ngram.train.counter import count_ngrams
    from foreword.runtime import threads
    from foreword.text.corpus import Corpus
    from foreword.text.training_text import read_training_text

    reading = ReadSettings.pick(options)
    order = NgramSettings.pick(options).order
    with threads.limit(reading.threads):
        read = read_training_text(Corpus.of_files(text, reading), reading, VocabularySettings.pick(options))
        write_counts(output, count_ngrams(read.ids, read.counts, order), read.lexicon.vocabulary)
