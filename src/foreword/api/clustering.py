"""Make word classes."""

from typing import Any

from foreword.classes.clustering import cluster
from foreword.classes.settings import ClusteringSettings
from foreword.runtime import threads
from foreword.runtime.options import refuse_unknown
from foreword.text.corpus import Corpus, Source
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.training import read_training_text


def word_classes(text: Source, **options: Any) -> dict[str, str]:
    """The class of each word of a text, commonest word first. Options are the flags of `foreword classes`."""
    refuse_unknown(options, ClusteringSettings.names() + ReadSettings.names() + VocabularySettings.names())
    settings, reading = ClusteringSettings.pick(options), ReadSettings.pick(options)
    with threads.limit(reading.threads):
        corpus = Corpus.of(text, reading.encoding)
        return cluster(read_training_text(corpus, reading, VocabularySettings.pick(options)), settings)
