"""The options of a report."""

from foreword.model.settings import EvalSettings
from foreword.runtime.options import option, settings_class


@settings_class
class ReportSettings(EvalSettings):
    seed: int = option(0, "The same seed gives the same intervals.", at_least=0)
