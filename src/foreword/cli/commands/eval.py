from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import AsJson, Device, ModelPaths, with_flags
from foreword.cli.printing import print_evaluations, print_json
from foreword.errors import warn
from foreword.model.settings import EvalSettings


@with_flags(EvalSettings)
def run(
    models: ModelPaths,
    text: Annotated[list[str], typer.Option(metavar="TEXT", help="The text; repeat the flag for more files.")],
    as_json: AsJson = False,
    device: Device = None,
    **options: Any,
) -> None:
    """Measure each model's perplexity on a text."""
    from foreword.runtime import threads

    settings = EvalSettings.pick(options)
    corpus = foreword.Corpus(*text, encoding=settings.encoding)
    if len(models) > 1:
        corpus = corpus.rereadable()
    results, lexicons = [], set()
    for path in models:
        with threads.limit(settings.threads):
            model = foreword.load(path, device=device)
        results.append((path, result := model.evaluate(corpus, **options)))
        lexicons.add((model.lexicon.tokenizer, model.vocabulary.digest))
        if as_json:
            print_json({"model": path, **result.as_dict()})
    if not as_json:
        print_evaluations(results)
    if len(lexicons) > 1:
        warn(
            "the models have different vocabularies or tokenizers, so their perplexities do not compare: "
            "a smaller vocabulary scores better by calling more words unknown; train them with one --vocab, "
            "or across tokenizers compare bits per byte, if few words are unknown"
        )
