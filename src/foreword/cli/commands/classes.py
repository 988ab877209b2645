from typing import Any

import foreword
from foreword.classes.settings import ClusteringSettings
from foreword.cli.flags import TextOutput, TextPaths, with_flags
from foreword.cli.process import tell
from foreword.text.settings import InputSettings, VocabularySettings


@with_flags(ClusteringSettings, InputSettings, VocabularySettings)
def run(text: TextPaths, output: TextOutput = "-", **options: Any) -> None:
    """Group the words of a text into classes, and write a row of word<TAB>class for each."""
    corpus = foreword.Corpus(*text, encoding=InputSettings.pick(options).encoding)
    labels = foreword.word_classes(corpus, output=output, **options)
    if output != "-":
        tell(f"wrote {output}: {len(labels):,} words in {len(set(labels.values())):,} classes")
