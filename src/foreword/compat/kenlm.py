"""The interface of the `kenlm` module, over any model that Foreword can open."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from foreword.api.load import load
from foreword.compat.steppers import State, stepper_for
from foreword.errors import ForewordError
from foreword.model import backend
from foreword.ngram.settings import MAX_ORDER
from foreword.text.wordtable import UNK

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State"]


class LoadMethod(IntEnum):
    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain(IntEnum):
    ALL, EXPENSIVE, NONE = range(3)


@dataclass(slots=True)
class Config:
    """None of these changes a score. Foreword always maps a binary file, and has no complaint about ARPA."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


def _as_bytes(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected a string, and got {type(text).__name__}")
    return text.encode() if isinstance(text, str) else text


def _order_of(info: dict[str, Any]) -> int:
    """A recurrent network has no order, and reports the highest."""
    if "parts" in info:
        return max(map(_order_of, info["parts"]))
    return info.get("order") or info.get("window", MAX_ORDER - 1) + 1


class Model:
    """Text is split on white space, and no tokenizer of the model's own is applied."""

    def __init__(
        self, path: str | bytes | os.PathLike[str] | backend.LanguageModel, config: Config | None = None
    ) -> None:
        if isinstance(path, backend.LanguageModel):
            self.path, model = b"", path
        else:
            self.path = os.fsencode(Path(os.fsdecode(path)).absolute())
            try:
                model = load(os.fsdecode(path))
            except ForewordError as error:
                raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({error})") from error
        self.order, self._stepper = _order_of(model.info()), stepper_for(model)
        if type(self).BaseScore is Model.BaseScore:  # one call fewer, in decoders' innermost loop
            vars(self)["BaseScore"] = self._stepper.advance

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """log10 P of the words, after `<s>` if `bos`, and with `</s>` if `eos`."""
        return self._stepper.score(sentence.encode() if type(sentence) is str else _as_bytes(sentence), bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))

    def full_scores(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> Iterator[FullScoreReturn]:
        self._stepper.begin(state := State(), bos)
        for word in _as_bytes(sentence).split() + [b"</s>"] * bool(eos):
            yield self.BaseFullScore(state, word.decode(errors="replace"), state)

    def BeginSentenceWrite(self, state: State) -> None:
        self._stepper.begin(state, True)

    def NullContextWrite(self, state: State) -> None:
        self._stepper.begin(state, False)

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """log10 P of the word in one state. The other becomes the state after it."""
        return self._stepper.advance(in_state, word, out_state)

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        log10_prob = self._stepper.advance(in_state, word, out_state)
        return FullScoreReturn(log10_prob, self._stepper.matched(out_state), self._stepper.word_id(word) == UNK)

    def __contains__(self, word: str | bytes) -> bool:
        return self._stepper.word_id(word if type(word) is str else _as_bytes(word).decode(errors="replace")) != UNK

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path or self._stepper.model,)

    def __repr__(self) -> str:
        return f"<Model from {Path(os.fsdecode(self.path)).name or 'memory'}>"


class LanguageModel(Model):
    """The older name."""
