"""JSON, with faults named by file and line."""

import json
from collections.abc import Sequence
from typing import Any

from foreword.errors import ForewordError
from foreword.text.tokens import strip_byte_order_marks


def parse_json(text: str, name: str, line: int) -> Any:
    """Parse `text`, which starts on line `line` of the file `name`. An error names the line at fault."""
    try:
        return json.loads(strip_byte_order_marks(text))
    except json.JSONDecodeError as error:
        at = line + text.rstrip().count("\n", 0, error.pos)
        raise ForewordError(f"{name}:{at}: it is not valid JSON: {error.msg.removesuffix(' at')}") from None
    except (RecursionError, ValueError):
        raise ForewordError(f"{name}:{line}: the JSON is nested too deeply, or has too long a number") from None


def looks_like_json(lines: Sequence[str]) -> bool:
    """Whether the lines start an object with a key, or a list of objects."""
    opening = "".join("".join(line[:100].split()) for line in lines[:50])
    return opening.startswith(('{"', "[{", "[]"))


def json_records(lines: Sequence[str], name: str) -> list[tuple[str, Any]]:
    """The items of a JSON list or of JSON Lines, as (location for error messages, item)."""
    if next(filter(str.strip, lines)).lstrip().startswith("["):
        return [(f"{name}: item {at}", item) for at, item in enumerate(parse_json("\n".join(lines), name, 1), 1)]
    return [(f"{name}:{at}", parse_json(line, name, at)) for at, line in enumerate(lines, 1) if line.strip()]


def string_field(record: Any, field: str, place: str, advice: str) -> str:
    """The string `record[field]`. An error starts with `place`, and gives `advice` if the field is missing."""
    if not isinstance(record, dict):
        raise ForewordError(f"{place}: expected a JSON object, and got {record!r:.60}")
    if field not in record:
        raise ForewordError(f"{place}: the record has no field {field!r}, only {list(record)!s:.100}; {advice}")
    if not isinstance(record[field], str):
        raise ForewordError(f"{place}: the field {field!r} is {json.dumps(record[field]):.60}, which is not a string")
    return record[field]
