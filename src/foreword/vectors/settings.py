"""The options of testing word vectors."""

from dataclasses import dataclass

from foreword.runtime.options import option
from foreword.text.settings import InputSettings


@dataclass(frozen=True, kw_only=True)
class JudgingSettings(InputSettings):
    max_vocab: int | None = option(None, "Use only this many of the commonest words.", at_least=1)
