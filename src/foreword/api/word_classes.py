"""Make word classes."""

from typing import Any

from foreword.classes.files import write_classes
from foreword.classes.methods import cluster
from foreword.classes.settings import ClusteringSettings
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.text.corpus import Corpus, Source
from foreword.text.settings import InputSettings, ReadSettings, VocabularySettings
from foreword.text.training_text import read_training_text


def word_classes(text: Source, *, output: FilePath | None = None, **options: Any) -> dict[str, str]:
    """The class of each word of a text, commonest word first. Options are the flags of `foreword classes`."""
    refuse_unknown(options, ClusteringSettings.names() + InputSettings.names() + VocabularySettings.names())
    settings, reading, words = (
        ClusteringSettings.pick(options),
        ReadSettings.pick(options),
        VocabularySettings.pick(options),
    )
    corpus = Corpus.of(text, reading.encoding)
    if output is not None:
        files.refuse_unsafe_output(output, [*corpus.paths, words.vocab, words.tokenizer])
    with threads.limit(reading.threads):
        labels = cluster(read_training_text(corpus, reading, words), settings)
    if output is not None:
        write_classes(output, labels)
    return labels
