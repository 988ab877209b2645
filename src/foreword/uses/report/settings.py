"""The options of a report."""

from dataclasses import dataclass

from foreword.model.settings import EvalSettings
from foreword.runtime.options import option


@dataclass(frozen=True, kw_only=True)
class ReportSettings(EvalSettings):
    seed: int = option(0, "The same seed gives the same intervals.", at_least=0)
