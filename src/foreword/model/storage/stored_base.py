"""Find the pretrained base that a stored model names. Its hash tells it from others, so a folder may have moved."""

from pathlib import Path

from foreword.errors import ForewordError
from foreword.runtime import hub
from foreword.runtime.pretrained import Pretrained


def find_base(name: str, revision: str | None, weights_hash: str, *, near: Path | None, extra: str) -> Pretrained:
    """`near` is the folder of the model's file, if it came from one."""
    places = [name] if hub.is_named(name) else _places(Path(name), near)
    found = list(filter(hub.is_model, places))
    if not found:
        raise ForewordError(
            f"this model needs the Transformer that was in the folder {name}; put it back there, or beside the "
            f"model's file as {Path(name).name}"
        )
    for place in found:
        source = Pretrained(place, extra=extra, revision=revision)
        if source.weights_hash == weights_hash:
            return source
    raise ForewordError(
        f"the weights of {found[0]} are not those with which this model was saved; put those back, or make the model "
        "again"
    )


def _places(folder: Path, near: Path | None) -> list[str]:
    """Where the folder was, and then each end of its path, such as `models/base`, under `near` and under `.`."""
    roots = [near, Path()] if near else [Path()]
    moved = (root.joinpath(*folder.parts[start:]) for root in roots for start in range(1, len(folder.parts)))
    return list(dict.fromkeys(str(place.absolute()) for place in (folder, *moved)))
