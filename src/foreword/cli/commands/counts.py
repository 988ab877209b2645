from collections.abc import Sequence
from typing import Any

import click

import foreword
from foreword.cli import flags
from foreword.ngram.settings import NgramSettings
from foreword.text.settings import ReadSettings, VocabularySettings


@click.command()
@flags.text_paths
@flags.text_output(default="-")
@flags.of(NgramSettings, ReadSettings, VocabularySettings, without=("smoothing", "add_k", "prune"))
def run(text: Sequence[str], output: str, **options: Any) -> None:
    """Print each n-gram of a text up to --order, with a tab and its count."""
    foreword.counts(text, output=output, **options)
