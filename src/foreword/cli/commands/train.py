import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from foreword.api.kinds import MODELS, TRAINING_SETTINGS
from foreword.cli import flags
from foreword.cli.process import tell
from foreword.errors import ForewordError


@click.command()
@click.pass_obj
@flags.text_paths
@flags.model_output
@click.option("--model", metavar="|".join(MODELS), help="[default: ngram]")
@click.option("--valid", metavar="TEXT", help="Held-out text for neural models (default: a slice of TEXT).")
@flags.scheduler_option
@flags.of(*TRAINING_SETTINGS)
def run(
    started: float,
    text: Sequence[str],
    output: str,
    model: str | None,
    valid: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Train a model on text: one sentence a line, or raw prose with --tokenizer words."""
    from foreword.api.train import trained
    from foreword.model.early_stops import TrainingDiverged, TrainingInterrupted
    from foreword.model.stored_lexicon import output_format
    from foreword.text.corpus import Corpus
    from foreword.text.settings import InputSettings

    kind = (model or "ngram").lower()
    counting = kind in ("ngram", "class") and options["init"] is None
    output_format(output, ngram=counting and kind == "ngram")
    if not counting:
        options["checkpoint"] = options["checkpoint"] or f"{output}.checkpoint"
        if Path(options["checkpoint"]).resolve() == Path(output).resolve():
            raise ForewordError("--checkpoint is deleted when training ends, so it cannot be the output too")
    leading = os.environ.get("RANK", "0") == "0"  # under torchrun, one process writes
    corpus = Corpus(*text, encoding=InputSettings.pick(options).encoding)
    try:
        with trained(started, corpus, model, output, options | {"valid": valid, "scheduler": scheduler}) as made:
            if leading or counting:
                made.save(output)
    except (TrainingInterrupted, TrainingDiverged) as stopped:
        if leading and stopped.model:
            # An unfinished model never takes the place of an older one.
            target = Path(output).with_suffix(".partial.fw") if Path(output).exists() else Path(output)
            stopped.model.save(target)
            tell(f"stopped early; the best model so far is in {target}")
            if isinstance(stopped, TrainingInterrupted):
                tell("to go on, repeat the command with --resume")
        raise
    if leading or counting:
        if not counting and Path(options["checkpoint"]).is_file():
            Path(options["checkpoint"]).unlink()
        tell(f"wrote {output}: {made.kind}, {len(made.vocabulary):,} words")
