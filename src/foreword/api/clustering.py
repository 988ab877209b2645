"""Make word classes."""

from typing import Any

from foreword.classes.clustering import cluster
from foreword.classes.files import write_classes
from foreword.classes.settings import ClusteringSettings
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.text.corpus import Corpus, Source
from foreword.text.settings import InputSettings, ReadSettings, VocabularySettings
from foreword.text.training import read_training_text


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
        files.check_spares(output, [*corpus.paths, words.vocab, words.tokenizer])
    with threads.limit(reading.threads):
        labels = cluster(read_training_text(corpus, reading, words), settings)
    if output is not None:
        write_classes(output, labels)
    return labels
