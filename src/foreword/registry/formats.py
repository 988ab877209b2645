"""`FORMATS`: every kind of model file. A new one is a module of its own, and a row here."""

import os
import re
from pathlib import Path

from foreword.errors import ForewordError
from foreword.model.storage.file_format import Format
from foreword.neural.export.onnx_format import OnnxFormat
from foreword.ngram.io.arpa_format import ArpaFormat
from foreword.ngram.kenlm.binary_format import ProbingFormat, TrieFormat
from foreword.registry.fw_format import FwFormat
from foreword.runtime import files
from foreword.runtime.files import FilePath

FW = FwFormat()
ARPA = ArpaFormat()
FORMATS: dict[str, Format] = {
    "fw": FW,
    "kenlm": ProbingFormat(),
    "kenlm-trie": TrieFormat(),
    "arpa": ARPA,
    "onnx": OnnxFormat(),
}
_SUFFIX = re.compile(r"\.[^\W\d]\w*")  # the dot of a version or a size, as in Qwen2.5-0.5B, starts none


def format_starting(head: bytes) -> Format | None:
    """The format whose magic bytes a file's first bytes have, if any."""
    return next((row for row in FORMATS.values() if row.magic.search(head)), None)


def input_format(path: FilePath) -> Format:
    """The format in which to read a model. A pipe or a compressed file shows no magic bytes, and is taken for ARPA."""
    return format_starting(files.head_of(path)) or ARPA


def names_folder(output: FilePath) -> bool:
    """Whether the name of a model's output asks for a folder: it ends in a slash, or has no suffix."""
    ends_in_slash = os.fspath(output).endswith(("/", os.sep))
    has_suffix = _SUFFIX.fullmatch(Path(output).suffix)
    return (ends_in_slash or not has_suffix) and not (files.is_url(output) or files.is_stream(output))


def output_format(path: FilePath, *, kind: str | None = None, compact: bool = False) -> Format:
    """The format that an output's name asks for. Raises unless a model of this `kind` can be written there."""
    files.check_writable(path)
    written = [row for row in FORMATS.values() if row.suffixes]
    found = next((row for row in written if row.claims(path)), None)
    if found is None:
        advice = ", or ".join(row.suffix_advice() for row in written)
        advice += "; `convert` writes a folder, but only of a pretrained model" if names_folder(path) else ""
        raise ForewordError(f"cannot tell a format from the name {os.fspath(path)!r}; end it {advice}")
    if kind is not None and not found.holds(kind):
        raise ForewordError(found.wrong_kind_message(path))
    if compact and not found.compacts:
        suffixes = " or ".join(row.suffixes[0] for row in written if row.compacts)
        raise ForewordError(f"this format has no --compact form; end the name {os.fspath(path)!r} in {suffixes}")
    return found
