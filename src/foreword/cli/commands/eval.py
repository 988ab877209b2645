import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

import foreword
from foreword.cli import flags
from foreword.cli.output import print_evaluations, print_json, print_table
from foreword.errors import ForewordError
from foreword.model.settings import EvalSettings, PenaltySettings
from foreword.runtime.options import warn_unused_options
from foreword.text.settings import InputSettings, SourceSettings


@click.command()
@flags.model_paths
@click.option("--text", multiple=True, metavar="TEXT", help="The text; repeat the flag for more files.")
@click.option(
    "--pairs",
    multiple=True,
    metavar="FILE",
    help="Or minimal pairs, as good<TAB>bad or BLiMP's JSON Lines: a file, a folder or a glob.",
)
@click.option("--shannon", is_flag=True, help="Add next-word accuracy and keystroke savings.")
@click.option("--best", is_flag=True, help="Print each line of the text after the model that finds it likeliest.")
@flags.json_option
@flags.device_option
@flags.precision_option
@flags.scheduler_option
@flags.of(EvalSettings, PenaltySettings)
def run(
    models: Sequence[str],
    text: Sequence[str],
    pairs: Sequence[str],
    shannon: bool,
    best: bool,
    as_json: bool,
    device: str | None,
    precision: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Measure each model's perplexity on a text, or how often it prefers the good sentence of a pair."""
    settings = EvalSettings.pick(options)
    unk_penalty = options.pop("unk_penalty")
    if unk_penalty is not None and not pairs:
        raise ForewordError("--unk-penalty is for --pairs; a perplexity scores each unknown word as <unk>")
    options |= {"shannon": shannon, "scheduler": scheduler}
    if text and best and not pairs:
        warn_unused_options(options, SourceSettings.names(), "--best")
        _best_of_each_line(models, foreword.Corpus.of_files(text, settings), as_json, device, precision)
    elif text and not pairs:
        _evaluate_text(models, foreword.Corpus.of_files(text, settings), as_json, device, precision, options)
    elif pairs and not text:
        warn_unused_options(options | {"best": best}, InputSettings.names(), "--pairs")
        _evaluate_pairs(models, pairs, as_json, device, precision, settings.encoding, unk_penalty)
    else:
        raise ForewordError("give either --text TEXT, for perplexity, or --pairs FILE; each other path is a model")


def _evaluate_pairs(
    models: Sequence[str],
    paths: Sequence[str],
    as_json: bool,
    device: str | None,
    precision: str | None,
    encoding: str,
    unk_penalty: float | None,
) -> None:
    from foreword.uses.pairs import read_all_pairs

    pairs = read_all_pairs(paths, encoding)
    rows = []
    for path in models:
        result = _load_model(path, device, precision, encoding).evaluate_pairs(pairs, unk_penalty=unk_penalty)
        for name, part in [(path, result), *((f"  {name}", part) for name, part in result.groups.items())]:
            rows.append([name, f"{part.accuracy:.2%}", f"{part.pairs:,}", f"{part.ties:,}"])
        if as_json:
            print_json({"model": path, **result.as_dict()})
    if not as_json:
        print_table(["model", "accuracy", "pairs", "ties"], rows)


def _load_model(path: str, device: str | None, precision: str | None, encoding: str) -> "foreword.LanguageModel":
    """Open a model. In `--pairs a b`, the second file is taken for one."""
    from foreword.uses.pairs import holds_pairs

    try:
        return foreword.load(path, device=device, precision=precision)
    except ForewordError:
        if holds_pairs(path, encoding):
            raise ForewordError(f"{path} holds pairs, and is not a model; put --pairs before each such file") from None
        raise


def _evaluate_text(
    models: Sequence[str],
    corpus: "foreword.Corpus",
    as_json: bool,
    device: str | None,
    precision: str | None,
    options: dict[str, Any],
) -> None:
    if len(models) == 1:
        _print_results(
            models, [foreword.load(models[0], device=device, precision=precision).evaluate(corpus, **options)], as_json
        )
        return
    from foreword.uses.joint_vocabulary import Coverage, joint_perplexity, log10_shares
    from foreword.uses.oov import warn_unless_comparable

    if options["scheduler"] is None:
        corpus = corpus.rereadable()
    results = []
    coverages = []
    for path in models:
        model = foreword.load(path, device=device, precision=precision)
        results.append(model.evaluate(corpus, **options))
        coverages.append(Coverage.of(model.backend))
    shared = zip(results, log10_shares(coverages), strict=True)
    results = [replace(result, perplexity_joint=joint_perplexity(result, share)) for result, share in shared]
    _print_results(models, results, as_json)
    warn_unless_comparable([coverage.lexicon for coverage in coverages])


def _print_results(models: Sequence[str], results: Sequence["foreword.Evaluation"], as_json: bool) -> None:
    named = list(zip(models, results, strict=True))
    if as_json:
        for path, result in named:
            print_json({"model": path, **result.as_dict()})
    else:
        print_evaluations(named)


def _best_of_each_line(
    models: Sequence[str], corpus: "foreword.Corpus", as_json: bool, device: str | None, precision: str | None
) -> None:
    """`foreword.compare`, printed a batch at a time."""
    from foreword.api.compare import Comparison, comparable_models
    from foreword.uses.documents import scored_batches

    for lines, perplexities in scored_batches(
        comparable_models(models, device, precision).perplexities, corpus, corpus.settings
    ):
        best = Comparison(list(models), perplexities).best
        if as_json:
            for line, name, row in zip(lines, best, perplexities.tolist(), strict=True):
                print_json({"best": name, "perplexities": dict(zip(models, row, strict=True)), "text": line})
        else:
            sys.stdout.write("".join(f"{name or ''}\t{line}\n" for name, line in zip(best, lines, strict=True)))
