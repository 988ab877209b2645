"""Rerank n-best lists."""

import os
from typing import Unpack

from foreword.api.language_model import LanguageModel
from foreword.api.load import load
from foreword.api.options import RescoringOptions
from foreword.errors import warn
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import lists_options, refuse_unknown
from foreword.uses.rescore.job import Rescored, Rescoring
from foreword.uses.rescore.nbest import Nbest, References
from foreword.uses.rescore.settings import RescoringSettings


@lists_options(RescoringSettings)
def rescore(
    model: LanguageModel | FilePath,
    nbest: Nbest,
    *,
    references: References | None = None,
    tune: Nbest | None = None,
    tune_references: References | None = None,
    output: FilePath | None = None,
    costs: bool = False,
    device: str | None = None,
    **options: Unpack[RescoringOptions],
) -> Rescored:
    """Choose each utterance's best hypothesis, with the weight and the penalty that are given or that suit `tune`.

    N-best lists are a file, a folder, or a list or dict with each utterance's hypotheses, as texts or (text, score).
    References are a file, a dict, or a list in the same order. `output` gets the choices, or with `costs` each -ln P.
    """
    refuse_unknown(options, RescoringSettings.names())
    settings = RescoringSettings.pick(options)
    if output is not None:
        inputs = [model, nbest, references, tune, tune_references]
        files.refuse_unsafe_output(output, [path for path in inputs if isinstance(path, str | os.PathLike)])
    with threads.limit(settings.threads):
        backend = (model if isinstance(model, LanguageModel) else load(model, device=device)).backend
        done = Rescoring(backend, nbest, settings, references=references, tune=tune, tune_references=tune_references)
    if not costs and tune is None and settings.weight is None:
        warn("the model's weight is 1, which may not suit the first pass's scale; fit it with --tune")
    result = done.summary()
    if output is not None:
        with files.writing(output) as stream:
            stream.writelines(line.encode() for line in result.lines(costs=costs))
    return result
