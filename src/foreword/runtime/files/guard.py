"""The guard that keeps an output from taking an input's place."""

import os
from collections.abc import Iterable

from foreword.errors import ForewordError
from foreword.runtime import hub, magic
from foreword.runtime.files.finding import files_of
from foreword.runtime.files.inputs import head_of
from foreword.runtime.files.outputs import check_writable
from foreword.runtime.files.paths import FilePath, display_name, identity, is_stream
from foreword.runtime.files.remote import localised


def refuse_unsafe_output(path: FilePath, inputs: Iterable[FilePath | None], *, writes_model: bool = False) -> None:
    """Raise if `path` cannot be written, is one of the inputs, or is a model that text would replace."""
    check_writable(path)
    refuse_writing_to_input(path, inputs)
    if not (writes_model or is_stream(path)) and magic.starts_a_model(head_of(path)):
        raise ForewordError(f"{path} is a model, and the output would replace it; name another file")


def refuse_writing_to_input(path: FilePath, inputs: Iterable[FilePath | None]) -> None:
    """Raise if `path` is one of the inputs by any name: its own, a link's, or that of a redirected stream."""
    if (target := identity(path, "output")) is None:
        return
    for argument in map(hub.name_of, filter(None, inputs)):  # hf:FOLDER is that folder
        for file in files_of(argument, nested=True):
            if identity(file, "input") == target and not _is_model_among_texts(file, argument):
                raise ForewordError(_refusal(path, file))


def _is_model_among_texts(file: FilePath, argument: FilePath) -> bool:
    """A model that lies in a folder of texts is not one of them."""
    return file != localised(argument) and magic.starts_a_model(head_of(file))


def _refusal(path: FilePath, file: FilePath) -> str:
    if is_stream(path):
        stream = display_name(path, "output")
        return f"{stream} goes to a file that is an input ({display_name(file)}); send it to another file"
    alias = "" if os.fspath(file) == os.fspath(path) else f" ({display_name(file)})"
    return f"{path} is an input{alias}, and the output would replace it; name another file"
