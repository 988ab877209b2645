"""Tables and JSON on standard output."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreword.model.evaluation import Evaluation


def print_json(record: Mapping[str, Any]) -> None:
    """JSON has no infinity, so it is written as 1e999, which parsers read as one or as their largest number."""

    def written(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{written(name)}: {written(item)}" for name, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(written, value)) + "]"
        if isinstance(value, float) and not math.isfinite(value):
            return "1e999" if value > 0 else "-1e999" if value < 0 else "null"
        return json.dumps(value, ensure_ascii=False)

    print(written(record))


def print_ranked(words: Sequence[tuple[str, float]], measure: str, as_json: bool) -> None:
    for word, value in words:
        if as_json:
            print_json({"word": word, measure: value})
        else:
            print(f"{word}\t{value:.6g}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> None:
    """The first `left` columns are text, and the rest numbers."""
    from rich.cells import cell_len  # Rich's own tables take longer to import than a small text takes to score

    lines = [header] * any(header) + list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (cell + gap if at < left else gap + cell for at, (cell, gap) in enumerate(zip(line, gaps, strict=True)))
        print("  ".join(cells).rstrip())


def _perplexity(value: float) -> str:
    return f"{value:,.2f}" if value < 1e9 else f"{value:.2e}"


def print_evaluations(results: Sequence[tuple[str, "Evaluation"]]) -> None:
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
    columns = len(header) - all(row[1] == row[-1] for row in rows)  # where tokens are words, it says nothing new
    header, rows = header[:columns], [row[:columns] for row in rows]
    if results[0][1].top1_accuracy is not None:
        header += ["top 1", "top 5", "keys saved"]
        for row, (_, result) in zip(rows, results, strict=True):
            row += [f"{share:.1%}" for share in (result.top1_accuracy, result.top5_accuracy, result.keystroke_savings)]
    print_table(header, rows)
    signatures = {result.signature for _, result in results}
    for name, result in results[: 1 if len(signatures) == 1 else None]:
        print(f"signature{'' if len(signatures) == 1 else f' of {name}'}: {result.signature}")
