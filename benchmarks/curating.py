"""The curator's jobs, on real web text: quality, boilerplate, repeats and contamination."""

import json
import random
import re
import shutil
import statistics
from collections import Counter
from pathlib import Path

import numpy as np

import foreword as library
from benchmarks.bench import Bench, Unavailable, foreword, run, table
from benchmarks.jobs import _written, lines_of
from benchmarks.ngram import corpus

_FOLDS = 4
_PLANTED = 40
_PLANTED_WORDS = 15
_LINE = "Click here to find out more about all of the offers that we have for you today."


def _records(path: Path) -> list[dict]:
    return [json.loads(line) for line in lines_of(path) if line]


def _fasttext_scores(bench: Bench, train: list[dict], test: list[dict]) -> np.ndarray:
    """The probability of the label 1, with the settings that fastText's tutorial ends on."""
    if not shutil.which("fasttext"):
        raise Unavailable("it needs fastText's program on PATH")

    def words(record: dict) -> str:
        return " ".join(re.findall(r"\w+|\S", record["text"].lower()))

    labelled = _written(bench, "labelled.txt", (f"__label__{record['label']} {words(record)}" for record in train))
    model = bench.fresh("fasttext.bin")
    settings = "-lr", 1, "-epoch", 25, "-wordNgrams", 2, "-thread", 1
    run("fasttext", "supervised", "-input", labelled, "-output", model.with_suffix(""), *settings)
    printed = run("fasttext", "predict-prob", model, _written(bench, "unlabelled.txt", map(words, test)), 2).out
    return np.array(re.findall(r"__label__1 (\S+)", printed), float)


def quality(bench: Bench) -> str:
    train, test = (_records(bench.text(f"web/quality.{part}.jsonl")) for part in ("train", "test"))
    is_good = np.array([str(record["label"]) == "1" for record in test])
    good, bad = (library.train([r for r in train if str(r["label"]) == label], field="text") for label in "10")
    books = library.train(corpus(bench), order=3, tokenizer="words")
    classifier = library.classify.train(bench.text("web/quality.train.jsonl"))
    network = library.classify.train(bench.text("web/quality.train.jsonl"), model="mlp")

    def scores(model, name: str, **options) -> np.ndarray:
        return np.array([r[name] for r in library.filter(model, test, field="text", annotate=True, **options).records])

    def auc(higher_is_better: np.ndarray, rows: np.ndarray) -> float:
        own, labels = higher_is_better[rows], is_good[rows]
        return float(np.mean((own[labels, None] > own[~labels]) + (own[labels, None] == own[~labels]) / 2))

    lengths = np.array([len(record["text"].split()) for record in test])
    methods = {
        "a classifier": scores(classifier, "label_probability", label="1", min_probability=0),
        "a classifier with `--model mlp`": scores(network, "label_probability", label="1", min_probability=0),
        "fastText": _fasttext_scores(bench, train, test),
        "the good documents' 5-gram `--against` the bad ones'": -scores(good, "cross_entropy_difference", against=bad),
        "length alone, in words": lengths,
        "perplexity under the good documents' 5-gram": -scores(good, "perplexity"),
        "perplexity under a trigram of the gutenberg text": -scores(books, "perplexity"),
    }
    resamples = np.random.default_rng(0).integers(len(test), size=(1000, len(test)))
    rows = []
    for name, values in methods.items():
        low, high = np.percentile([auc(values, resample) for resample in resamples], [2.5, 97.5])
        rows.append([name, f"**{auc(values, np.arange(len(test))):.3f}** ({low:.2f} to {high:.2f})"])
    return table(["Ranked by", "AUC (95% interval)"], rows)


def _f1(kept: str, article: str) -> float:
    ours, right = (Counter(re.findall(r"\w+", text.lower())) for text in (kept, article))
    return 200 * (ours & right).total() / (ours.total() + right.total())


def _f1s_of_lines(train: list[dict], test: list[dict]) -> list[list[float]]:
    """For each test page: with all lines, with each judged alone, and with --lines."""
    classifier = library.classify.train([(page["article"], page["text"]) for page in train], lines=True)
    found = []
    for page in test:
        alone = library.filter(classifier, library.Corpus.from_lines(page["text"]), label="keep").records
        together = library.filter(classifier, [page], field="text", label="keep", lines=True).records
        texts = page["text"], "\n".join(alone), "".join(record["text"] for record in together)
        found.append([_f1(text, page["article"]) for text in texts])
    return found


def boilerplate(bench: Bench) -> str:
    train, test = (_records(bench.text(f"web/pages.{part}.jsonl")) for part in ("train", "test"))
    validated = []
    for fold in range(_FOLDS):
        validated += _f1s_of_lines([page for at, page in enumerate(train) if at % _FOLDS != fold], train[fold::_FOLDS])
    means = np.column_stack([np.mean(validated, axis=0), np.mean(_f1s_of_lines(train, test), axis=0)])
    names = "all lines", "by a classifier, each line alone", "by that classifier, with `--lines`"
    rows = [[name, *(f"{mean:.1f}" for mean in own)] for name, own in zip(names, means, strict=True)]
    return table(["Kept", "F1, cross-validated on `pages.train`", "On `pages.test`"], rows)


def repeats(bench: Bench) -> str:
    lines = lines_of(corpus(bench))
    documents = (json.dumps({"text": "\n".join(lines[at : at + 20])}) for at in range(0, len(lines), 20))
    texts = {
        "the gutenberg text, twenty sentences a document": _written(bench, "books.jsonl", documents),
        "one line a million times": _written(bench, "line.txt", [_LINE] * 1_000_000),
    }
    rows = []
    for name, text in texts.items():
        commands = [
            ("train", text, "--model", "unbounded", "-o", bench.scratch / "index.fw"),
            *(("dedup", text, *flags, "-o", bench.scratch / f"once{text.suffix}") for flags in ([], ["--passages"])),
        ]
        runs = [[foreword(*command).seconds for command in commands] for _ in range(bench.pairs)]
        rows.append([name, *(f"{statistics.median(run[at] / run[0] for run in runs):.1f}" for at in (1, 2))])
    return table(["Time, as a multiple of building the index", "`dedup`", "With `--passages`"], rows)


def contamination(bench: Bench) -> str:
    draw = random.Random(0)
    sources = (record["text"].split() for record in _records(bench.text("web/quality.test.jsonl")))
    long_enough = [words for words in sources if len(words) >= 4 * _PLANTED_WORDS]
    passages = [" ".join(words[_PLANTED_WORDS : 2 * _PLANTED_WORDS]) for words in draw.sample(long_enough, _PLANTED)]
    hosts = [record["text"] for record in _records(bench.text("web/quality.train.jsonl"))]
    changes = {
        "as they are": str,
        "in lower case": str.lower,
        "in lower case, with each mark deleted": lambda text: re.sub(r"[^\w\s]", "", text.lower()),
        "in lower case, with a space for each mark": lambda text: re.sub(r"[^\w\s]", " ", text.lower()),
    }
    rows = []
    for name, change in changes.items():
        planted = [f"{host} {change(passage)} {host}" for host, passage in zip(hosts, passages, strict=False)]
        documents = [{"text": text} for text in planted + hosts[_PLANTED:]]
        matches = library.overlap(library.Corpus.from_lines(passages), documents, field="text").matches
        found = sum(match["row"] == match["found_row"] for match in matches)
        rows.append([name, f"{found} of {_PLANTED}", len(matches) - found])
    return table(["Planted passages", "Found", "Other documents flagged"], rows)
