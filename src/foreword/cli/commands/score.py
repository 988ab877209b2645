import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.tables import table_output
from foreword.errors import ForewordError, warn
from foreword.runtime import files, progress, threads
from foreword.text.settings import InputSettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend

_LINES_AT_ONCE = 2000  # with --tokens, each token is a few objects


class _Scorer(NamedTuple):
    model: "Backend"
    tokens: bool
    entropy: bool
    pieces: bool

    @property
    def header(self) -> list[str]:
        of_tokens = ["sentence_id", "token_id", "token", "surprisal", "oov", "ngram_length"]
        return of_tokens + ["entropy"] * self.entropy if self.tokens else ["log10_prob"]

    def rows(self, sentences: Sequence[str], first_id: int) -> Iterator[tuple[int, list[str]]]:
        """The rows of output, each with the index of its sentence. `first_id` is the first one's `sentence_id`."""
        from foreword.model.scores import score_sentences, score_words

        if not self.tokens:
            yield from enumerate([f"{score:.6f}"] for score in score_sentences(self.model, sentences).tolist())
            return
        for span in threads.spans(0, len(sentences), _LINES_AT_ONCE):
            scored = score_words(self.model, sentences[span], entropy=self.entropy, pieces=self.pieces)
            for index, words in enumerate(scored, span.start):
                for token_id, word in enumerate(words, 1):
                    cells = [str(first_id + index), str(token_id), word.token, f"{word.surprisal_bits:.6f}"]
                    cells += [f"{word.oov:d}", str(word.ngram_length or "")]
                    yield index, [*cells, f"{word.entropy_bits:.6f}"] if self.entropy else cells


@click.command()
@flags.model_path
@flags.lines_path
@flags.text_output(default="-")
@click.option("--tokens", is_flag=True, help="Print a row for each word, in bits.")
@click.option("--entropy", is_flag=True, help="The same, with the entropy before each word.")
@click.option("--pieces", is_flag=True, help="The same, with subwords or characters apart.")
@click.option("--column", metavar="NAME", type=guard.NO_FILE, help="TEXT is a table; score this column.")
@flags.device_option
@flags.of(InputSettings)
def run(
    model: str,
    text: str,
    output: str,
    tokens: bool,
    entropy: bool,
    pieces: bool,
    column: str | None,
    device: str | None,
    **options: Any,
) -> None:
    """Print the log10 probability of each line, blank ones too, with <s> before it and </s> after."""
    settings = InputSettings.pick(options)
    files.check_readable(text, advice="; to score a sentence, send it to standard input")
    if model == text == files.STANDARD_STREAM:
        raise ForewordError("the model and the text cannot both come from standard input; name a file for one")
    with threads.limit(settings.threads):
        scorer = _Scorer(foreword.load(model, device=device).backend, tokens or entropy or pieces, entropy, pieces)
        if column is None:
            _score_lines(scorer, text, settings.encoding, output)
        else:
            _score_table(scorer, text, column, settings.encoding, output)


def _score_lines(scorer: _Scorer, text: str, encoding: str, output: str) -> None:
    from foreword.text.readers.lines import read_blocks

    if files.plain_suffix(text) in (".csv", ".tsv"):
        warn(f"{text} is read as lines of text; to score one of its columns, pass --column")
    lines_done = bytes_done = 0
    with (
        table_output(output, for_spreadsheet=False) as write,
        progress.bar("Scoring", files.plain_size(text), shown=output != "-" or not sys.stdout.isatty()) as report,
    ):
        write([scorer.header] * scorer.tokens)
        for block in read_blocks(text, encoding, eager=text == files.STANDARD_STREAM):
            lines = block[:-1].split("\n")
            write(cells for _, cells in scorer.rows(lines, lines_done + 1))
            lines_done += len(lines)
            bytes_done += len(block)
            report(bytes_done)


def _score_table(scorer: _Scorer, text: str, column: str, encoding: str, output: str) -> None:
    from foreword.uses.stimuli import read_stimuli

    header, rows, sentences = read_stimuli(text, column, encoding)
    for name in scorer.header:
        while name in header:
            name += "_"
        header.append(name)
    with table_output(output, for_spreadsheet=True) as write:
        write([header])
        write(rows[index] + cells for index, cells in scorer.rows(sentences, 1))
