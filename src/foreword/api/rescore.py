"""Rerank n-best lists."""

import os
from collections.abc import Iterable
from typing import Unpack

from foreword.api.language_model import LanguageModel
from foreword.api.load import listed_models, loaded
from foreword.errors import ForewordError, warn
from foreword.registry.options import RescoringOptions
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.uses.rescore.job import Rescored, rescore_lists
from foreword.uses.rescore.nbest import Nbest, References
from foreword.uses.rescore.settings import RescoringSettings


@takes_options(RescoringSettings)
def rescore(
    model: LanguageModel | FilePath,
    nbest: Nbest,
    *,
    also: LanguageModel | FilePath | Iterable[LanguageModel | FilePath] = (),
    references: References | None = None,
    tune: Nbest | None = None,
    tune_references: References | None = None,
    output: FilePath | None = None,
    costs: bool = False,
    device: str | None = None,
    precision: str | None = None,
    **options: Unpack[RescoringOptions],
) -> Rescored:
    """Choose each utterance's best hypothesis, with the weight and the penalty that are given or that suit `tune`.

    N-best lists are a file, a folder, or a list or dict with each utterance's hypotheses, as texts or (text, score).
    References are a file, a dict, or a list in the same order. `output` gets the choices, or with `costs` each -ln P.
    `also` adds models, each with a weight of its own.
    """
    settings = RescoringSettings.pick(options)
    models = [model, *listed_models(also)]
    given = settings.given_weights(len(models))
    if costs and len(models) > 1:
        raise ForewordError("--costs are those of one model; leave out --also, and run it for each")
    if output is not None:
        inputs = [*models, nbest, references, tune, tune_references]
        files.refuse_unsafe_output(output, [path for path in inputs if isinstance(path, str | os.PathLike)])
    with threads.limit(settings.threads):
        backends = [loaded(one, device, precision).backend for one in models]
        result = rescore_lists(
            backends,
            nbest,
            settings,
            kept_forms=[one._text_forms if isinstance(one, LanguageModel) else {} for one in models],
            for_costs=costs,
            references=references,
            tune=tune,
            tune_references=tune_references,
        )
    if not costs and tune is None and given is None and not result.changed and result.hypotheses > result.utterances:
        warn(
            f"nothing changed at the default weight of {', '.join(f'{weight:g}' for weight in result.weights)}, which "
            "is small if the lists are few or unlike the model's text; fit it with --tune, or give --weight"
        )
    if output is not None:
        with files.writing(output) as stream:
            stream.writelines(line.encode() for line in result.lines(costs=costs))
    return result
