import sys
from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import Device, LinesPath, ModelPath, with_flags
from foreword.errors import ForewordError
from foreword.text.settings import InputSettings


@with_flags(InputSettings)
def run(
    model: ModelPath,
    text: LinesPath = "-",
    tokens: Annotated[bool, typer.Option("--tokens", help="Print a TSV row for each token, in bits.")] = False,
    device: Device = None,
    **options: Any,
) -> None:
    """Print the log10 probability of each line, blank ones too, with <s> before it and </s> after."""
    from foreword.runtime import files, progress, threads
    from foreword.text.lines import read_blocks

    settings = InputSettings.pick(options)
    files.check_readable(text, advice="; to score a sentence, send it to standard input")
    if model == text == files.STANDARD_STREAM:
        raise ForewordError("the model and the text cannot both come from standard input; name a file for one")
    with threads.limit(settings.threads):
        scorer = foreword.load(model, device=device)
        if tokens:
            print("sentence_id\ttoken_id\ttoken\tsurprisal\toov")
        lines_done = bytes_done = 0
        with progress.bar("Scoring", files.plain_size(text), shown=not sys.stdout.isatty()) as report:
            for block in read_blocks(text, settings.encoding, eager=text == files.STANDARD_STREAM):
                lines = block[:-1].split("\n")
                if tokens:
                    sys.stdout.writelines(
                        f"{sentence}\t{index}\t{row.token}\t{row.surprisal_bits:.6f}\t{row.oov:d}\n"
                        for sentence, rows in enumerate(scorer.token_scores(lines), lines_done + 1)
                        for index, row in enumerate(rows, 1)
                    )
                else:
                    sys.stdout.write("".join(f"{score:.6f}\n" for score in scorer.score_many(lines).tolist()))
                sys.stdout.flush()
                lines_done, bytes_done = lines_done + len(lines), bytes_done + len(block)
                report(bytes_done)
