from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foreword.cli import flags, guard
from foreword.cli.process import print_stderr
from foreword.errors import ForewordError, warn
from foreword.model.settings import MemorySettings
from foreword.runtime.options import warn_unused_options
from foreword.text.settings import InputSettings, TempSettings

if TYPE_CHECKING:
    from foreword.api.language_model import LanguageModel
    from foreword.model.backend import Backend

_SHOWN = 3


@click.command()
@click.argument("source", metavar="IN", type=guard.MODEL, help="A .fw, ARPA or KenLM file.")
@click.argument(
    "target", metavar="OUT", type=guard.MODEL_OUTPUT_OR_FOLDER, help="The suffix picks the format; - writes ARPA."
)
@click.option("--compact", is_flag=True, help="Store n-grams or a network in 8 bits or fewer, in a .fw or .trie file.")
@click.option("--labels", metavar="LABELS", help="Also write a .lexicon and a .tokens file for flashlight, beside OUT.")
@flags.of(InputSettings, MemorySettings, TempSettings)
def run(source: str, target: str, compact: bool, labels: str | None, **options: Any) -> None:
    """Write a model in another format: .fw, KenLM's .bin or .trie, or .arpa, perhaps with .gz, .bz2, .xz or .zst.

    An ARPA file of any size is converted within --memory. A pretrained model, fine-tuned or not, can also be written as
    a folder that transformers loads.
    """
    from foreword.api.language_model import LanguageModel
    from foreword.api.load import verified_backend
    from foreword.registry.formats import FW, names_folder, output_format
    from foreword.registry.opening import is_arpa, warn_if_irregular
    from foreword.runtime import files
    from foreword.runtime.disk import Scratch

    encoding = InputSettings.pick(options).encoding
    memory = MemorySettings.pick(options).memory
    is_folder = names_folder(target) and not (compact or labels)
    output = None if is_folder else output_format(target, compact=compact)
    if labels and (output is FW or files.is_stream(target)):
        raise ForewordError("--labels makes files for flashlight; name an OUT that it reads: .bin, .trie or .arpa")

    def save(model: "Backend") -> None:
        if labels:
            _save_with_lexicon(LanguageModel(model), source, target, compact, labels)
        else:
            LanguageModel(model).save(target, compact=compact)

    if not is_arpa(source):
        warn_unused_options(options, InputSettings.names(), "a model that is not ARPA")
        save(verified_backend(source, encoding, "cpu"))
        return
    from foreword.ngram.io.arpa_conversion import ArpaConversion

    output = output_format(target, kind="ngram", compact=compact)
    files.refuse_all_but_model(target)
    scratch = Scratch(TempSettings.pick(options).temp, target)
    with ArpaConversion(source, encoding, memory, scratch, partial(warn_if_irregular, source)) as conversion:
        if labels:
            save(conversion.model_for(output, compact=compact))
        else:
            output.write_from_arpa(conversion, target, compact=compact)


def _save_with_lexicon(model: "LanguageModel", source: str, target: str, compact: bool, labels: str) -> None:
    from foreword.runtime import files
    from foreword.text.labels import read_labels
    from foreword.text.wordtable import MARKERS
    from foreword.uses.flashlight import LEXICON_START, TOKENS_START, decoder_files

    lexicon_path = Path(target).with_suffix(".lexicon")
    tokens_path = Path(target).with_suffix(".tokens")
    for path in (lexicon_path, tokens_path):
        files.refuse_unsafe_output(path, [source, labels])
    files.refuse_other_sort(lexicon_path, "a lexicon for flashlight", LEXICON_START.match)
    files.refuse_other_sort(tokens_path, "a list of tokens", TOKENS_START.match)
    lexicon, tokens, left_out = decoder_files(model.backend.lexicon, read_labels(labels))
    with files.writing_plain(lexicon_path) as lexicon_file, files.writing_plain(tokens_path) as tokens_file:
        lexicon_file.write(lexicon.encode())
        tokens_file.write(tokens.encode())
        model.save(target, compact=compact)
    words = len(model.vocabulary) - len(MARKERS)
    if left_out:
        examples = ", ".join(f"{word!r:.40}" for word in left_out[:_SHOWN])
        warn(
            f"the lexicon leaves out {len(left_out):,} of {words:,} words, which the labels cannot spell, such as "
            f"{examples}; training with --alphabet LABELS makes the text fit them"
        )
    print_stderr(f"wrote {target}, {tokens_path} and {lexicon_path}: {words - len(left_out):,} words")
