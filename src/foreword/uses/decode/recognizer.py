"""Run a Hugging Face CTC model on audio."""

from collections.abc import Iterator

from foreword.runtime.arrays import Array


class Recognizer:
    labels: list[str]
    frame_rate: float

    def __init__(self, name: str, device: str | None) -> None:
        raise NotImplementedError

    def frames(self, path: str) -> Iterator[Array]:
        raise NotImplementedError
