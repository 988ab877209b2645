from pathlib import Path
from typing import Annotated, Any

import typer

from foreword.cli.flags import TextPaths, with_flags
from foreword.errors import ForewordError
from foreword.ngram.settings import NgramSettings
from foreword.text.settings import ReadSettings, VocabularySettings


@with_flags(NgramSettings, ReadSettings, VocabularySettings, without=("smoothing", "add_k", "prune"))
def run(
    text: TextPaths,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="A file, compressed as its suffix says.")
    ] = "-",
    **options: Any,
) -> None:
    """Print each n-gram of a text up to --order, with a tab and its count."""
    from foreword.ngram.counting import count_ngrams
    from foreword.ngram.counts_writer import write_counts
    from foreword.runtime import files, threads
    from foreword.text.corpus import Corpus
    from foreword.text.training import read_training_text

    reading, order = ReadSettings.pick(options), NgramSettings.pick(options).order
    files.check_writable(output)
    inputs = [Path(path).resolve() for path in text]
    if Path(output).is_file() and (files.stored_format(output) or Path(output).resolve() in inputs):
        raise ForewordError(f"{output} is a model or an input, and the counts would replace it; name another file")
    with threads.limit(reading.threads):
        read = read_training_text(Corpus(*text, encoding=reading.encoding), reading, VocabularySettings.pick(options))
        write_counts(output, count_ngrams(read.ids, read.counts, order), read.lexicon.vocabulary)
