"""Read the file in which a toolkit lists a recogniser's labels."""

import ast
import gzip
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable, Iterable
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from foreword.errors import ForewordError, require_extra
from foreword.records.blocks import read_utf8_lines
from foreword.records.json_records import parse_json
from foreword.records.tables.reader import find_column, find_header, read_table
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.labels.columns import BLANK_NAMES, FAIRSEQ_SPECIALS, PAD_NAMES
from foreword.text.labels.marks import WORD_DELIMITER, is_special
from foreword.text.tokens import SPACE_MARK

MAX_LABELS = 1_000_000
NEMO_CONFIG = "model_config.yaml"
ACCEPTED_FORMATS = (
    "labels are a JSON list, a file with a label on each line, a vocab.json or tokenizer.json, a SentencePiece model, "
    "NeMo's or ESPnet's configuration, a model's folder, or hf:NAME"
)

_KEYS = (  # under which a configuration has its labels. NeMo's `labels` may be left over from another model
    ("aux_ctc", "decoder", "vocabulary"),
    ("decoder", "vocabulary"),
    ("decoder", "params", "vocabulary"),
    ("labels",),  # pyctcdecode's alphabet.json too
    ("token_list",),  # ESPnet 2
    ("char_list",),  # ESPnet 1
)
_LABEL_NAMES = ("label", "token", "symbol", "character")
_ID_NAMES = ("id", "index")
_OVERWRITE = " #fairseq:overwrite"
_NUMBERED = re.compile(rf"(?P<label>.*?)[ \t](?P<number>\d{{1,20}})(?:{_OVERWRITE})?[ \t]*")
_SCORED = re.compile(r"(?P<label>.+)\t-?\d[\d.e+-]*[ \t]*")  # SentencePiece's .vocab
_QUOTED = re.compile(r"""'.*'|".*\"""")
_SPEECHBRAIN = re.compile(rf"(?P<label>{_QUOTED.pattern}) => (?P<number>\d{{1,20}})[ \t]*")
_COMMENT = re.compile(r"# +[^\d\s]")  # in DeepSpeech's alphabet.txt


def read_label_file(path: FilePath) -> list[str]:
    name = files.display_name(path)
    read = _READERS.get(files.plain_suffix(path), _read_text)
    return labels_in(read(path, name), name)


def read_json(path: FilePath, name: str) -> Any:
    return parse_json("\n".join(_lines_of(path)).strip(), name, 1)


def labels_in(parsed: Any, name: str) -> list[str]:
    """The labels in a list, a mapping to their ids, or a configuration."""
    if isinstance(parsed, list) and len(parsed) == 3 and isinstance(parsed[2], dict):  # ESPnet 1's model.json
        parsed = parsed[2]
    if isinstance(parsed, dict):
        parsed = _listed_in(parsed, name)
    if not (isinstance(parsed, list) and all(isinstance(label, str) for label in parsed)):
        raise ForewordError(f"{name} holds no list of labels; {ACCEPTED_FORMATS}")
    if not 2 <= len(parsed) <= MAX_LABELS:
        raise ForewordError(f"{name} has {len(parsed):,} labels, and must have 2 to {MAX_LABELS:,}; {ACCEPTED_FORMATS}")
    return parsed


def _listed_in(mapping: dict[Any, Any], name: str) -> Any:
    if listed := _under_known_keys(mapping) or _under_known_keys(mapping.get("model")):
        return listed
    if all(isinstance(label, str) and str(number).isdecimal() for number, label in mapping.items()):
        return _by_id([(label, int(number)) for number, label in mapping.items()], name)
    ids = ids_in(mapping, name)
    return ids and _by_id(list(ids.items()), name)


def _under_known_keys(config: Any) -> list[Any] | None:
    for keys in _KEYS:
        value = config
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, list) and value:
            return value
    return None


def ids_in(parsed: Any, name: str, language: str | None = None) -> dict[str, int] | None:
    """Each label's id in a vocab.json or a tokenizer.json. MMS's vocab.json has them for each language."""
    if not isinstance(parsed, dict):
        return None
    if isinstance(parsed.get("model"), dict) and "vocab" in parsed["model"]:
        parsed = _ids_of_tokenizer(parsed)
    elif parsed and all(isinstance(value, dict) for value in parsed.values()):
        if language not in parsed and len(parsed) > 1:
            raise ForewordError(
                f"{name} has labels for {len(parsed):,} languages; save those of one in a file, or name a model's "
                "folder whose tokenizer_config.json has a target_lang"
            )
        parsed = parsed.get(language) or next(iter(parsed.values()))
    return parsed if parsed and all(type(value) is int for value in parsed.values()) else None


def _ids_of_tokenizer(tokenizer: dict[str, Any]) -> dict[str, Any]:
    try:
        vocabulary = tokenizer["model"]["vocab"]
        if isinstance(vocabulary, list):  # a unigram model has pieces and their scores
            vocabulary = {piece: number for number, (piece, _) in enumerate(vocabulary)}
        return vocabulary | {added["content"]: added["id"] for added in tokenizer.get("added_tokens") or []}
    except (KeyError, TypeError, ValueError):
        return {}


def _by_id(pairs: list[tuple[str, int]], name: str) -> list[str]:
    labels = {number: label for label, number in pairs}
    if missing := [number for number in range(len(pairs)) if number not in labels]:
        raise ForewordError(f"{name} has {len(pairs):,} labels, and none has the id {missing[0]}; ids run from 0")
    return [labels[number] for number in range(len(labels))]


def _lines_of(path: FilePath) -> list[str]:
    return list(read_utf8_lines(path, "save the labels as UTF-8"))


def _read_text(path: FilePath, name: str) -> Any:
    """A label on each line, perhaps with its id, its count or its score."""
    lines = _lines_of(path)
    text = "\n".join(lines).strip()
    if re.match(r'\[\s*["\]]|\{\s*"', text):
        return parse_json(text, name, 1)
    if header := find_header(lines, name, _LABEL_NAMES, _ID_NAMES):
        label, number = (find_column(header.names, names) or 0 for names in (_LABEL_NAMES, _ID_NAMES))
        lines = [f"{row.cells[label]} {row.cells[number]}" for row in read_table(lines, header, name)]
    lines = [line for line in lines if line and not _COMMENT.match(line)]
    filled = [line for line in lines if line.strip(" \t")]
    if rows := _all_match(_SPEECHBRAIN, takewhile(lambda line: not line.startswith("==="), filled)):
        return _by_id([(_literal(row["label"]), int(row["number"])) for row in rows], name)
    if rows := _all_match(_NUMBERED, filled):
        pairs = [(row["label"].strip(" \t") or " ", int(row["number"])) for row in rows]
        return _numbered(pairs, name, overwrites=_OVERWRITE in text)
    if rows := _all_match(_SCORED, filled):
        return [row["label"] for row in rows]
    if _all_match(_QUOTED, filled):  # Tensor2Tensor's
        return [line[1:-1] for line in filled]
    labels = [line.strip(" \t") or " " for line in lines]
    has_other_space = any(label in (WORD_DELIMITER, "<space>") or SPACE_MARK in label for label in labels)
    while has_other_space and labels[-1] == " ":  # a stray last line
        labels.pop()
    return labels


def _all_match(pattern: re.Pattern[str], lines: Iterable[str]) -> list[re.Match[str]]:
    """Each line's match, or none unless all lines match."""
    matches = list(map(pattern.fullmatch, lines))
    return list(filter(None, matches)) if all(matches) else []


def _literal(quoted: str) -> Any:
    try:
        return ast.literal_eval(quoted)
    except (SyntaxError, ValueError):
        return None


def _numbered(pairs: list[tuple[str, int]], name: str, *, overwrites: bool) -> list[str]:
    """Kaldi's and icefall's numbers are ids from 0, and ESPnet 1's from 1. fairseq's are counts, real or made up."""
    labels = [label for label, _ in pairs]
    numbers = [number for _, number in pairs]
    has_blank = any(label.lower() in BLANK_NAMES for label in labels)
    has_special = any(map(is_special, labels))
    if sorted(numbers) == list(range(len(pairs))) or has_blank:
        return _by_id(pairs, name)
    is_named_as_fairseq = Path(name).name.startswith("dict.") and not has_special
    if sorted(numbers) == list(range(1, len(pairs) + 1)) and not is_named_as_fairseq:
        return [*_by_id([("<blank>", 0), *pairs], name), "<eos>"]
    ascend = all(first < second for first, second in pairwise(numbers))
    has_pad = any(label.lower() in PAD_NAMES for label in labels)
    if (ascend or (has_pad and 0 in numbers)) and not (is_named_as_fairseq or overwrites):
        return _by_id(pairs, name)  # which names the missing id
    return [special for special in FAIRSEQ_SPECIALS if overwrites or special not in labels] + labels


def _read_yaml(path: FilePath, name: str) -> Any:
    return _parse_yaml("\n".join(_lines_of(path)), name)


def _parse_yaml(text: str | bytes, name: str) -> Any:
    """`BaseLoader` builds no objects, and leaves labels such as `no` and `1` as strings."""
    require_extra("alphabet", "yaml", name)
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ForewordError(f"{name} is not valid YAML ({' '.join(str(error).split()):.200})") from None


def _read_nemo(path: FilePath, name: str) -> Any:
    """A .nemo file is a tar archive. Only its configuration is read."""
    files.check_readable(path)
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if Path(member.name).name == NEMO_CONFIG and (config := archive.extractfile(member)):
                    return _parse_yaml(config.read(), name)
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError):
        raise ForewordError(f"{name} is damaged, or is not a NeMo model; download it again") from None
    return None


def _read_sentencepiece(path: FilePath, name: str) -> list[str]:
    files.check_readable(path)
    require_extra("subwords", "sentencepiece", name)
    import sentencepiece

    try:
        model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    except (OSError, RuntimeError):
        raise ForewordError(f"{name} is not a SentencePiece model; {ACCEPTED_FORMATS}") from None
    return [model.id_to_piece(number) for number in range(model.get_piece_size())]


_READERS: dict[str, Callable[[FilePath, str], Any]] = {  # by suffix; any other file is text
    ".json": read_json,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".nemo": _read_nemo,
    ".model": _read_sentencepiece,
    ".ckpt": _read_sentencepiece,  # SpeechBrain's tokenizer.ckpt
}
