from typing import Any

import foreword
from foreword.classes.settings import ClusteringSettings
from foreword.cli.flags import TextOutput, TextPaths, with_flags
from foreword.cli.process import tell
from foreword.text.settings import InputSettings, VocabularySettings


@with_flags(ClusteringSettings, InputSettings, VocabularySettings)
def run(text: TextPaths, output: TextOutput = "-", **options: Any) -> None:
    """Group the words of a text into classes, and write a row of word<TAB>class for each."""
    from foreword.classes.files import write_classes
    from foreword.runtime import files

    files.check_spares(output, text)
    labels = foreword.word_classes(foreword.Corpus(*text, encoding=InputSettings.pick(options).encoding), **options)
    write_classes(output, labels)
    if output != files.STANDARD_STREAM:
        tell(f"wrote {output}: {len(labels):,} words in {len(set(labels.values())):,} classes")
