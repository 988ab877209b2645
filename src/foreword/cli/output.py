"""Tables and JSON on standard output."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreword.model.evaluation import Evaluation


def json_text(value: Any) -> str:
    """One line of JSON. Infinity, which JSON lacks, is 1e999: parsers read it as that or as their largest number."""
    from foreword.records.json_records import as_json

    return as_json(value, "the results")


def print_json(record: Mapping[str, Any]) -> None:
    print(json_text(record))


def print_ranked(words: Sequence[tuple[str, float]], measure: str, as_json: bool) -> None:
    """Print a line for each (word, value): tab-separated, or as JSON with the value under the key `measure`."""
    for word, value in words:
        if as_json:
            print_json({"word": word, measure: value})
        else:
            print(f"{word}\t{value:.6g}")


def _width(text: str) -> int:
    """In a terminal's cells. Importing even this part of Rich takes longer than scoring a small text."""
    if text.isascii() and text.isprintable():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> None:
    """Print aligned columns. The first `left` are text, set flush left, and the rest numbers, set flush right."""
    lines = [header, *rows] if any(header) else rows
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = (" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (cell + pad if at < left else pad + cell for at, (cell, pad) in enumerate(zip(line, pads, strict=True)))
        print("  ".join(cells).rstrip())


def _perplexity(value: float) -> str:
    return f"{value:,.2f}" if value < 1e9 else f"{value:.2e}"


def print_evaluations(results: Sequence[tuple[str, "Evaluation"]]) -> None:
    """Print a table of perplexities with a row for each (model name, evaluation), and then the signatures."""
    header = ["model", "perplexity", "known only", "tokens", "unknown", "bits/byte", "per word"]
    rows = [
        [
            name,
            _perplexity(result.perplexity),
            _perplexity(result.perplexity_known),
            f"{result.tokens:,}",
            f"{result.oov:,} ({result.oov_rate:.2%})",
            f"{result.bits_per_byte:.3f}",
            _perplexity(result.perplexity_per_word),
        ]
        for name, result in results
    ]
    if all(row[1] == row[-1] for row in rows):  # where tokens are words, "per word" says nothing new
        header = header[:-1]
        rows = [row[:-1] for row in rows]
    if any(result.perplexity_joint not in (None, result.perplexity) for _, result in results):
        header.append("joint vocabulary")
        for row, (_, result) in zip(rows, results, strict=True):
            row.append(_perplexity(result.perplexity_joint or result.perplexity))
    if results[0][1].top1_accuracy is not None:
        header += ["top 1", "top 5", "keys saved"]
        for row, (_, result) in zip(rows, results, strict=True):
            row += [f"{share:.1%}" for share in (result.top1_accuracy, result.top5_accuracy, result.keystroke_savings)]
    print_table(header, rows)
    signatures = {result.signature for _, result in results}
    if len(signatures) == 1:
        print(f"signature: {signatures.pop()}")
    else:
        for name, result in results:
            print(f"signature of {name}: {result.signature}")
