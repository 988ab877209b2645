"""A speech recogniser's labels: what each column of its output stands for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from foreword.errors import ForewordError
from foreword.runtime import files, hub
from foreword.runtime.files import FilePath
from foreword.text.readers.jsonlines import parse_json
from foreword.text.readers.lines import read_utf8_lines
from foreword.text.tokens import BYTE_OF_CODE_POINT, BYTE_PIECE, SPACE_MARK

Labels: TypeAlias = FilePath | Sequence[str]

MOST_LABELS = 1_000_000
WORD_DELIMITER = "|"
INNER_MARK = "##"
BYTE_LEVEL_SPACE = "Ġ"

_FORMS = "labels are a JSON list, a Hugging Face vocab.json, a tokens.txt with a label on each line, or hf:NAME"
_SPECIAL = re.compile(r"<.+>|\[.+\]|#\d+|⁇")  # such as <pad>, [UNK] and Kaldi's #0
_LABEL_AND_ID = re.compile(r"(?P<label>.*?)[ \t](?P<id>\d+)[ \t]*")


def read_labels(source: Labels) -> list[str]:
    """The labels in the order of their ids: from a list, a file, a model's folder or `hf:NAME`."""
    if not isinstance(source, str | os.PathLike):
        return _in_order(source if isinstance(source, dict) else list(source), "the labels")
    if hub.is_named(source) or Path(source).is_dir():
        source = hub.model_file(source, "vocab.json", extra="alphabet")
    name = files.display_name(source)
    lines = list(read_utf8_lines(source, "save the labels as UTF-8"))
    text = "\n".join(lines).strip()
    if files.plain_suffix(source) == ".json" or re.match(r'\[\s*["\]]|\{\s*"', text):
        return _in_order(parse_json(text, name, 1), name)
    rows = [_LABEL_AND_ID.fullmatch(line) for line in lines if line.strip()]
    if rows and all(rows):
        return _by_id([(row["label"].strip(" \t") or " ", int(row["id"])) for row in rows if row], name)
    return _in_order([line.strip(" \t") or " " for line in lines if line], name)


def _in_order(parsed: Any, name: str) -> list[str]:
    if isinstance(parsed, dict) and isinstance(parsed.get("labels"), list):  # pyctcdecode's alphabet.json
        parsed = parsed["labels"]
    if isinstance(parsed, dict) and parsed and all(isinstance(value, dict) for value in parsed.values()):
        if len(parsed) > 1:
            raise ForewordError(f"{name} has labels for {len(parsed):,} languages; save those of one in a file")
        (parsed,) = parsed.values()
    if isinstance(parsed, dict) and all(type(value) is int for value in parsed.values()):
        return _by_id(list(parsed.items()), name)
    if not (isinstance(parsed, list) and all(isinstance(label, str) for label in parsed)):
        raise ForewordError(f"{name} holds no list of labels; {_FORMS}")
    if not 2 <= len(parsed) <= MOST_LABELS:
        raise ForewordError(f"{name} has {len(parsed):,} labels, and must have 2 to {MOST_LABELS:,}; {_FORMS}")
    return parsed


def _by_id(pairs: list[tuple[str, int]], name: str) -> list[str]:
    labels = {number: label for label, number in pairs}
    if missing := [number for number in range(len(pairs)) if number not in labels]:
        raise ForewordError(f"{name} has {len(pairs):,} labels, and none has the id {missing[0]}; ids run from 0")
    return _in_order([labels[number] for number in range(len(labels))], name)


def is_special(label: str) -> bool:
    """Whether the label spells no text, as the blank does not."""
    return not label or bool(_SPECIAL.fullmatch(label))


def spellings(labels: Sequence[str]) -> list[bytes]:
    """The UTF-8 text that each label adds, with a space where it starts or ends a word. Empty for a special one."""
    plain = [label for label in labels if not is_special(label)]
    byte_level = any(label.startswith(BYTE_LEVEL_SPACE) and len(label) > 1 for label in plain)
    marks_inner = any(label.startswith(INNER_MARK) and label.strip("#") for label in plain) and not byte_level
    has_space = any(" " in label or SPACE_MARK in label for label in plain)

    def spelling(label: str) -> bytes:
        if found := BYTE_PIECE.fullmatch(label):
            return bytes.fromhex(found[1])
        if label.lower() == "<space>" or (label == WORD_DELIMITER and not (byte_level or marks_inner or has_space)):
            return b" "
        if is_special(label):
            return b""
        if byte_level:
            return bytes(BYTE_OF_CODE_POINT.get(ord(character), ord(" ")) for character in label)
        if marks_inner:
            return (label.removeprefix(INNER_MARK) if label.startswith(INNER_MARK) else " " + label).encode()
        return label.replace(SPACE_MARK, " ").encode(errors="replace")

    return list(map(spelling, labels))


def alphabet_of(source: Labels) -> str:
    """The characters that the labels spell, sorted."""
    labels = [label for label in read_labels(source) if not is_special(label)]
    characters = set(b" ".join(spellings(labels)).decode(errors="ignore"))
    if not any(map(str.isalpha, characters)):
        raise ForewordError(f"the labels of --alphabet have no letters; {_FORMS}")
    return "".join(sorted(character for character in characters if not character.isspace()))
