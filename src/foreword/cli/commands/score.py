import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.tables import table_output
from foreword.errors import ForewordError, warn
from foreword.model.settings import PenaltySettings
from foreword.runtime import files, threads
from foreword.text.settings import SourceSettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.model.token_rows import TokenScore
    from foreword.records.batch import Batch

_LINES_PER_BATCH = 2000  # with --tokens, each token is a few objects
_EMPTY_LINE = re.compile(r"\n\s*\n")


class _RowScorer(NamedTuple):
    model: "Backend"
    tokens: bool
    entropy: bool
    pieces: bool
    space_correction: bool | None

    @property
    def header(self) -> list[str]:
        of_tokens = ["sentence_id", "token_id", "token", "surprisal", "oov", "ngram_length"]
        return of_tokens + ["entropy"] * self.entropy if self.tokens else ["log10_prob"]

    def rows(
        self, texts: Sequence[str], first_id: int, *, are_records: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        """The rows of output, each with the index of its line or record. `first_id` is the first `sentence_id`."""
        from foreword.model.scores import score_documents, score_sentences

        if not self.tokens:
            scores = (
                score_documents(self.model, texts).log10_probs if are_records else score_sentences(self.model, texts)
            )
            yield from enumerate([f"{score:.6f}"] for score in scores.tolist())
            return
        for span in threads.spans(0, len(texts), _LINES_PER_BATCH):
            scored = self._words_of_records(texts[span]) if are_records else self._words(texts[span])
            for index, words in enumerate(scored, span.start):
                yield from ((index, cells) for cells in self._cells(first_id + index, words))

    def rows_in_groups(
        self, texts: Sequence[str], groups: Sequence[tuple[str, ...]], join: str | None
    ) -> Iterator[tuple[int, list[str]]]:
        """`rows` for texts that each follow the earlier ones of their group."""
        from foreword.uses.regions import score_regions

        scored = score_regions(
            self.model,
            texts,
            groups,
            join=join,
            entropy=self.entropy,
            pieces=self.pieces,
            space_correction=self.space_correction,
        )
        for index, words in enumerate(scored):
            if self.tokens:
                yield from ((index, cells) for cells in self._cells(index + 1, words))
            else:
                bits = sum(word.surprisal_bits for word in words)
                yield index, [f"{bits:.6f}", f"{any(word.oov for word in words):d}"]

    def _cells(self, sentence_id: int, words: Sequence["TokenScore"]) -> Iterator[list[str]]:
        for token_id, word in enumerate(words, 1):
            cells = [str(sentence_id), str(token_id), word.token, f"{word.surprisal_bits:.6f}"]
            cells += [f"{word.oov:d}", str(word.ngram_length or "")]
            yield [*cells, f"{word.entropy_bits:.6f}"] if self.entropy else cells

    def _words(self, lines: Sequence[str]) -> list[list["TokenScore"]]:
        from foreword.model.scores import score_words

        return score_words(
            self.model, lines, entropy=self.entropy, pieces=self.pieces, space_correction=self.space_correction
        )

    def _words_of_records(self, texts: Sequence[str]) -> Iterator[list["TokenScore"]]:
        """Each line or, in prose, each paragraph is scored apart. Blank ones count only if there is nothing else."""
        from foreword.records.blocks import with_plain_line_ends
        from foreword.text.tokens import strip_markers

        plain = (strip_markers(with_plain_line_ends(text)) for text in texts)
        lines_by_record = [
            text.split("\n") if self.model.lexicon.rules.keeps_lines else _EMPTY_LINE.split(text) for text in plain
        ]
        scored = iter(self._words([line for lines in lines_by_record for line in lines]))
        for lines in lines_by_record:
            own = list(islice(scored, len(lines)))
            yield [word for words in own if len(words) > 1 for word in words] or own[0]


@click.command()
@flags.model_path
@click.argument("text", nargs=-1, type=guard.TEXT, help=flags.SOURCES_HELP)
@flags.text_output(default="-")
@click.option("--tokens", is_flag=True, help="Print a row for each word, in bits.")
@click.option("--entropy", is_flag=True, help="The same, with the entropy before each word.")
@click.option("--pieces", is_flag=True, help="The same, with subwords or characters apart.")
@click.option("--column", metavar="NAME", type=guard.NO_FILE, help="TEXT is a table; score this column.")
@click.option(
    "--group",
    multiple=True,
    metavar="NAME",
    type=guard.NO_FILE,
    help="Its rows are words or regions, and those that agree in this column are one text; it may be repeated.",
)
@click.option(
    "--join",
    metavar="TEXT",
    type=guard.NO_FILE,
    help="Put this between a group's rows (default: a space where the script and the marks have one).",
)
@click.option(
    "--space-correction/--no-space-correction",
    default=None,
    help="Charge a word of subwords for the space after it, not that before (default: for pretrained models).",
)
@flags.device_option
@flags.precision_option
@flags.of(SourceSettings, PenaltySettings)
def run(
    model: str,
    text: Sequence[str],
    output: str,
    tokens: bool,
    entropy: bool,
    pieces: bool,
    column: str | None,
    group: Sequence[str],
    join: str | None,
    space_correction: bool | None,
    device: str | None,
    precision: str | None,
    **options: Any,
) -> None:
    """Print the log10 probability of each record, or of each line, blank ones too, with <s> before and </s> after."""
    settings = SourceSettings.pick(options)
    unk_penalty = PenaltySettings.pick(options).unk_penalty
    text = text or [files.STANDARD_STREAM]
    advice = "; to score a sentence, send it to standard input"
    paths = [member for path in text for member in files.texts_of(path, advice)]
    if model == files.STANDARD_STREAM and model in text:
        raise ForewordError("the model and the text cannot both come from standard input; name a file for one")
    if column is not None and (len(paths) > 1 or settings.field is not None or settings.skip_bad):
        raise ForewordError("--column prints one whole table again; give it one file, and no --field or --skip-bad")
    if group and column is None:
        raise ForewordError("--group divides the rows of a table; name the column of its words with --column")
    if join is not None and not group:
        raise ForewordError(
            "--join goes between the rows of a group; name the column that tells them apart with --group"
        )
    tokens = tokens or entropy or pieces
    if space_correction and (pieces or not (tokens or group)):
        warn("--space-correction moves bits between whole words, so it needs --tokens or --group, and no --pieces")
    backend = foreword.load(model, device=device, precision=precision).backend.with_unk_penalty(unk_penalty)
    scorer = _RowScorer(backend, tokens, entropy, pieces, space_correction)
    if column is None:
        _score_sources(scorer, paths, settings, output)
    else:
        _score_table(scorer, str(paths[0]), column, group, join, settings.encoding, output)


def _score_sources(scorer: _RowScorer, paths: Sequence[files.FilePath], settings: SourceSettings, output: str) -> None:
    from foreword.records.batch import Faults
    from foreword.records.parts import FilePart

    def prepare(batch: "Batch") -> tuple[list[str], bool, list[str], list[list[str]] | None]:
        """Its texts, whether they are records, its faults, and its rows unless they must be numbered."""
        texts, found = batch.aligned(settings.skip_bad)
        are_records = not batch.is_running_text
        if scorer.tokens and texts:
            return texts, are_records, found, None
        rows = [cells for _, cells in scorer.rows(texts, 1, are_records=are_records)] if texts else []
        return texts, are_records, found, rows

    done = 0
    faults = Faults()
    with table_output(output, for_spreadsheet=False) as write:
        write([scorer.header] * scorer.tokens)
        for path in paths:
            eager = path == files.STANDARD_STREAM
            part = FilePart(path, files.display_name(path), settings.encoding, settings.field, eager, output == "-")
            batches = part.batches()
            for texts, are_records, found, rows in map(prepare, batches) if eager else threads.stream(prepare, batches):
                faults.note(found, settings.skip_bad)
                numbered = (cells for _, cells in scorer.rows(texts, done + 1, are_records=are_records))
                write(numbered if rows is None else rows)
                done += len(texts)
    faults.report()


def _score_table(
    scorer: _RowScorer, text: str, column: str, group: Sequence[str], join: str | None, encoding: str, output: str
) -> None:
    from foreword.uses.stimuli import looks_like_regions, read_stimuli

    stimuli = read_stimuli(text, column, encoding, group)
    header, rows, texts, groups = stimuli
    if not group and looks_like_regions(stimuli, column):
        warn(
            f"the column {column!r} seems to hold words or regions, and each row is scored as a sentence of its own; "
            "to score it after the rows before it, pass --group with the column that names the item"
        )
    scored = scorer.rows_in_groups(texts, groups, join) if group else scorer.rows(texts, 1)
    for name in ["surprisal", "oov"] if group and not scorer.tokens else scorer.header:
        while name in header:
            name += "_"
        header.append(name)
    with table_output(output, for_spreadsheet=True) as write:
        write([header])
        # A missing sentence has no score. An empty region has 0 bits.
        write(rows[index] + (cells if group or texts[index] else [""] * len(cells)) for index, cells in scored)
