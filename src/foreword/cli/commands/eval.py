from collections.abc import Sequence
from typing import Any

import click

import foreword
from foreword.cli import flags
from foreword.cli.output import print_evaluations, print_json, print_table
from foreword.errors import ForewordError
from foreword.model.settings import EvalSettings
from foreword.runtime import threads
from foreword.runtime.options import warn_of_idle
from foreword.text.settings import InputSettings


@click.command()
@flags.model_paths
@click.option("--text", multiple=True, metavar="TEXT", help="The text; repeat the flag for more files.")
@click.option("--pairs", multiple=True, metavar="FILE", help="Or minimal pairs: good<TAB>bad, or BLiMP's JSON Lines.")
@click.option("--shannon", is_flag=True, help="Add next-word accuracy and keystroke savings.")
@flags.json_switch
@flags.device_option
@flags.scheduler_option
@flags.of(EvalSettings)
def run(
    models: Sequence[str],
    text: Sequence[str],
    pairs: Sequence[str],
    shannon: bool,
    as_json: bool,
    device: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Measure each model's perplexity on a text, or how often it prefers the good sentence of a pair."""
    settings = EvalSettings.pick(options)
    options |= {"shannon": shannon, "scheduler": scheduler}
    with threads.limit(settings.threads):
        if text and not pairs:
            _on_text(models, foreword.Corpus.of_files(text, settings), as_json, device, options)
        elif pairs and not text:
            warn_of_idle(options, InputSettings.names(), "--pairs")
            _on_pairs(models, pairs, as_json, device, settings.encoding)
        else:
            raise ForewordError("give either --text TEXT, for perplexity, or --pairs FILE; each other path is a model")


def _on_pairs(models: Sequence[str], paths: Sequence[str], as_json: bool, device: str | None, encoding: str) -> None:
    from foreword.uses.pairs import judge, read_pairs

    pairs = [pair for path in paths for pair in read_pairs(path, encoding)]
    rows = []
    for path in models:
        result = judge(_load_beside_pairs(path, device, encoding).backend, pairs)
        for name, part in [(path, result), *((f"  {name}", part) for name, part in result.get("groups", {}).items())]:
            rows.append([name, f"{part['accuracy']:.2%}", f"{part['pairs']:,}", f"{part['ties']:,}"])
        if as_json:
            print_json({"model": path, **result})
    if not as_json:
        print_table(["model", "accuracy", "pairs", "ties"], rows)


def _load_beside_pairs(path: str, device: str | None, encoding: str) -> "foreword.LanguageModel":
    """Open a model. In `--pairs a b`, the second file is taken for one."""
    from foreword.uses.pairs import holds_pairs

    try:
        return foreword.load(path, device=device)
    except ForewordError:
        if holds_pairs(path, encoding):
            raise ForewordError(f"{path} holds pairs, and is not a model; put --pairs before each such file") from None
        raise


def _on_text(
    models: Sequence[str],
    corpus: "foreword.Corpus",
    as_json: bool,
    device: str | None,
    options: dict[str, Any],
) -> None:
    from foreword.uses.unknown_words import warn_unless_comparable

    if len(models) > 1 and options["scheduler"] is None:
        corpus = corpus.rereadable()
    results = []
    lexicons = []
    for path in models:
        model = foreword.load(path, device=device)
        result = model.evaluate(corpus, **options)
        results.append((path, result))
        lexicons.append(model.backend.lexicon)
        if as_json:
            print_json({"model": path, **result.as_dict()})
    if not as_json:
        print_evaluations(results)
    warn_unless_comparable(lexicons)
