"""Text as people have it, each form paired with the same words already tokenized."""

import json
import statistics
import string
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Run, foreword, spread, table
from foreword.text.tokenizers import choose_tokenizer

_SENTENCES_A_DOCUMENT = 50
_SENTENCES_A_PARAGRAPH = 6


def _groups(lines: list[str], size: int) -> list[list[str]]:
    return [lines[at : at + size] for at in range(0, len(lines), size)]


def _records(bench: Bench, name: str, texts: list[str]) -> tuple[Path, Path]:
    import pyarrow.parquet

    records = [{"id": at, "url": f"https://example.org/{at}", "text": text} for at, text in enumerate(texts)]
    json_lines = bench.fresh(f"{name}.jsonl")
    json_lines.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), parquet := bench.fresh(f"{name}.parquet"))
    return json_lines, parquet


def _prose(bench: Bench, lines: list[str]) -> Path:
    detokenize = choose_tokenizer("words").detokenize
    sentences = [detokenize(line.split()) for line in lines]
    capitalised = [sentence[:1].upper() + sentence[1:] for sentence in sentences]
    paragraphs = (textwrap.fill(" ".join(group), 72) for group in _groups(capitalised, _SENTENCES_A_PARAGRAPH))
    (path := bench.fresh("prose.txt")).write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    return path


def _row(bench: Bench, work: str, own: Callable[[], Run], tokenized: Callable[[], Run]) -> list[str]:
    own()
    pairs = [(own(), tokenized()) for _ in range(bench.pairs)]
    cells = [
        f"{statistics.median(run.seconds for run in runs):.2f} s, {max(run.peak_mb for run in runs):,.0f} MB"
        for runs in zip(*pairs, strict=True)
    ]
    return [work, *cells, spread([first.seconds / second.seconds for first, second in pairs])]


def text(bench: Bench) -> str:
    plain = bench.text("gutenberg/train.txt")
    lines = plain.read_text(encoding="utf-8").splitlines()
    documents = ["\n".join(group) for group in _groups(lines, _SENTENCES_A_DOCUMENT)]
    forms = []  # the name, the file, the flags that read it, and its words as lines of tokens
    forms.append(("JSON Lines of sentences", _records(bench, "sentences", lines)[0], [], plain))
    forms.append(("Parquet of documents", _records(bench, "documents", documents)[1], [], plain))
    prose = _prose(bench, lines)
    (labels := bench.fresh("labels.json")).write_text(json.dumps([" ", "'", *string.ascii_uppercase]))
    for name, more in [("raw prose", []), ("raw prose with `--alphabet`", ["--alphabet", labels])]:
        flags = ["--tokenizer", "words", *more]
        foreword("tokenize", prose, *flags, "-o", tokenized := bench.fresh(f"tokenized-{len(forms)}.txt"))
        forms.append((name, prose, flags, tokenized))

    def train(path: Path, model: str, *flags: object) -> Run:
        return foreword("train", path, "-o", bench.fresh(model), *flags)

    def use(command: str, path: Path, model: str) -> Run:
        rest = ["out.txt"] if command == "score" else [f"out{path.suffix}", "--max-perplexity", 100]
        return foreword(command, bench.scratch / model, path, "-o", bench.fresh(str(rest[0])), *rest[1:])

    rows = []
    for name, path, flags, tokenized in forms:
        runs = partial(train, path, "own.fw", *flags), partial(train, tokenized, "plain.fw")
        rows.append(_row(bench, f"`train`, {name}", *runs))
        for command in ("score", "filter"):
            runs = partial(use, command, path, "own.fw"), partial(use, command, tokenized, "plain.fw")
            rows.append(_row(bench, f"`{command}`, {name}", *runs))
    return table(["Work", "As it comes", "Already tokenized", "Times as long (range)"], rows)
