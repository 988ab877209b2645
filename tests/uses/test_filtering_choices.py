"""Filtering by lines, seeing a threshold, and what never ranks first."""

import html
import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_records import GOOD, RECORDS, read, stored
from support import FALLBACK, grammar_lines, listing, may_warn

import foreword
from foreword.records import blocks
from foreword.text.rules import TextRules
from foreword.uses.filter.tally import quantiles, tally_of


@pytest.fixture(autouse=True)
def model(here, trigram, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    trigram.save("m.fw")


class Oracle:
    """A classifier whose log-odds of `good` are the number that a text starts with."""

    labels = ("bad", "good")

    def predict_proba(self, texts):
        good = 1 / (1 + np.exp([-float(text.split()[0]) for text in texts]))
        return np.column_stack([1 - good, good])


def by_lines(texts, **options):
    records = [{"text": text} for text in texts]
    done = foreword.filter(Oracle(), records, field="text", lines=True, label="good", **options)
    return [record["text"] for record in done.records]


@given(st.lists(st.lists(st.sampled_from([-7.1, -1.3, 0.7, 5.3]), max_size=20), min_size=1, max_size=20))
def test_a_line_is_judged_with_its_neighbours(pages):
    def total(page, at):
        return sum(value / 3 ** abs(at - other) for other, value in enumerate(page) if abs(at - other) <= 6)

    kept = [[value for at, value in enumerate(page) if total(page, at) > 0] for page in pages]
    assert by_lines("\n".join(map(str, page)) for page in pages) == ["\n".join(map(str, own)) for own in kept if own]


def test_the_kept_lines_stay_as_they_were():
    page = "-9 menu\r\n\r\n 9 one \r\n-9 ad\r\n\r\n9 two\r\n-1 doubtful\r\n9 three\r\n-9 footer\r\n"
    assert by_lines([page, "-9 nothing", ""], rejects="r.jsonl") == [
        " 9 one \r\n\r\n9 two\r\n-1 doubtful\r\n9 three\r\n"
    ]
    assert [record["text"] for record in read("r.jsonl")] == [
        "-9 menu\r\n\r\n-9 ad\r\n\r\n-9 footer\r\n",
        "-9 nothing",
        "",
    ]
    assert by_lines(["1 a\n9 b", "5 c"], min_probability=0.99) == ["9 b", "5 c"]
    assert by_lines(["9 same\n9 same\n9 same\n1 other"], keep=0.5) == ["9 same\n1 other"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_plain_text_keeps_the_empty_lines_between_its_paragraphs(end):
    def written(text):
        return text.replace("\n", end).encode()

    Path("t.txt").write_bytes(written("-9 menu\n\n9 one\n-9 ad\n\n\n9 two\n9 three\n\n-9 footer\n"))
    done = foreword.filter(Oracle(), "t.txt", output="out.txt", lines=True, label="good", rejects="r.txt")
    assert Path("out.txt").read_bytes() == written("9 one\n\n\n9 two\n9 three\n\n")
    assert Path("r.txt").read_bytes() == written("-9 menu\n\n-9 ad\n\n\n-9 footer\n")
    assert (done.lines, done.kept_lines) == (6, 3)
    assert foreword.filter(Oracle(), "t.txt", lines=True, label="good").records == ["9 one", "9 two", "9 three"]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize("output", ["out/", "one"])
def test_lines_by_a_language_model(cli, suffix, output):
    pages = [{"id": str(at), "text": f"dog dog the\n{line}\n{GOOD[at - 1]}\nsees a a"} for at, line in enumerate(GOOD)]
    stored(f"a{suffix}", pages)
    written = f"out/a{suffix}" if output == "out/" else f"one{suffix}"
    flags = ["-o", output if output == "out/" else written, "--lines", "--keep", 0.5]
    assert "kept 10 of 10 records, and 20 of 40 lines" in cli("filter", "m.fw", f"a{suffix}", *flags).err
    assert read(written) == [page | {"text": "\n".join(page["text"].split("\n")[1:3])} for page in pages]


def test_the_recipe_for_lines(cli, here):
    articles = ["\n".join(grammar_lines(3, seed=seed)) for seed in range(12)]
    pages = [
        {"text": f"Home\nSign in\n{article}\nPrivacy and cookies", "article": article.upper()} for article in articles
    ]
    here("p.jsonl", "".join(json.dumps(page) + "\n" for page in pages))
    cli("classify", "train", "p.jsonl", "--lines", "--label-column", "article", "-o", "c.fw", "--epochs", 20)
    cli("filter", "c.fw", "p.jsonl", "--lines", "--label", "keep", "-o", "out.jsonl")
    assert [record["text"] for record in read("out.jsonl")] == articles
    assert (
        "--label-column" in cli("classify", "train", here("t.tsv", "a\tb\n"), "--lines", "-o", "c.fw", fails=True).err
    )


@given(st.lists(st.floats(-1e30, 1e30) | st.just(math.inf), min_size=1, max_size=50))
def test_deciles_have_three_digits(scores):
    expected = [sorted(scores)[math.ceil(len(scores) * tenth / 10) - 1] for tenth in range(1, 10)]
    assert quantiles(tally_of(np.array([*scores, math.nan]))) == pytest.approx(expected, rel=0.0051, abs=0.00051)


@pytest.mark.parametrize("output", ["out/", "one.jsonl"])
@pytest.mark.parametrize("flags", [("--keep", 0.5), ("--max-perplexity", 30), ("--min-perplexity", 30)])
def test_deciles_rejects_and_the_report(cli, trigram, output, flags):
    records = [record | {"text": record["text"] + " <b>" * (at == 1)} for at, record in enumerate(RECORDS)]
    sources = [stored("a.jsonl", records[:7]), stored("b.jsonl", records[7:])]
    scores = trigram.perplexities([record["text"] for record in records])
    ranked = [records[at]["text"] for at in scores.argsort(kind="stable")]
    for _ in range(2):  # the second time, a folder's shards are done already
        err = cli("filter", "m.fw", *sources, "-o", output, *flags, "--rejects", "r.csv", "--report", "r.html").err
        name, _, deciles = err.splitlines()[-1].partition(": ")
        assert name == "deciles of the perplexity"
        assert list(map(float, deciles.split())) == pytest.approx(np.sort(scores)[1:-1:2], rel=0.006)
        kept = read("out/a.jsonl") + read("out/b.jsonl") if output == "out/" else read(output)
        assert read("r.csv") == [record for record in records if record not in kept]
        page = Path("r.html").read_text("utf-8")
        cut = len(kept) if flags[0] != "--min-perplexity" else 20 - len(kept)
        shown = list(map(html.unescape, re.findall("<blockquote[^>]*>(.*?)</blockquote>", page)))
        assert shown == ranked[cut - 5 : cut + 5] + ranked[:5] + ranked[-5:]
        assert sum(map(int, re.findall(r"<title>(\d+)</title></rect>", page))) == 20
        assert page.count('class="cut"') == 1
        assert "<b>" not in page
        Path("r.html").unlink()
        Path("r.csv").unlink()


@pytest.mark.parametrize(
    ("text", "flags", "cuts"), [("", [], 0), ("the cat\n", [], 0), ("\n".join(GOOD), ["--buckets"], 2)]
)
def test_a_report_has_any_number_of_cuts(cli, here, text, flags, cuts):
    cli("filter", "m.fw", Path(here("t.txt", text)).absolute(), "--report", "r.html", *flags)
    assert Path.cwd().name not in Path("r.html").read_text("utf-8")
    assert Path("r.html").read_text("utf-8").count('class="cut"') == cuts


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o x --rejects x", "another output"),
        ("--rejects -", "another output"),
        ("-o out/ --rejects out/r.txt", "another output"),
        ("--rejects x --report x", "another output"),
        ("--min-probability 0.5", "--label"),
        ("--lines", "--keep 1"),
        ("--lines --buckets", "whole records"),
    ],
)
def test_refusals(cli, here, flags, message):
    Path("out").mkdir()
    assert message in cli("filter", "m.fw", here("t.txt", "the cat\n"), *flags.split(), fails=True).err
    assert listing() == ["m.fw", "out", "t.txt"]


def test_a_least_probability():
    texts = foreword.Corpus.from_lines(["-1 a", "1 b", "3 c"])
    assert foreword.filter(Oracle(), texts, label="good", min_probability=0.2).kept == 3
    done = foreword.filter(Oracle(), texts, label="good", min_probability=0.9)
    assert (done.records, done.deciles[4]) == (["3 c"], 0.731)
    assert foreword.filter(Oracle(), [{"text": " "}], field="text", label="bad").records == []


@may_warn(FALLBACK, "the model was not trained")
def test_repetition_and_emptiness_rank_last(trigram):
    best = min(GOOD, key=lambda line: trigram.perplexities([line])[0])
    junk = [{"text": text} for text in ("", "\n".join([best] * 60), ". . .")]
    records = junk + RECORDS[:7]
    general = foreword.train([line.split()[::-1] for line in GOOD], order=2)
    for options in ({}, {"against": general}):
        assert foreword.filter(trigram, records, field="text", keep=0.7, **options).records == RECORDS[:7]
    scored = foreword.filter(trigram, records, field="text", buckets=True, annotate=True).records
    assert [record["bucket"] for record in scored[:3]] == ["tail"] * 3
    assert [record["perplexity"] for record in scored[:2]] == pytest.approx([math.inf, *trigram.perplexities([best])])
    as_ccnet = foreword.filter(trigram, records, field="text", ccnet=True).records
    ranked = sorted(range(10), key=lambda at: as_ccnet[at]["perplexity"])
    assert max(record["perplexity"] for record in as_ccnet) < math.inf
    for count in range(1, 10):
        found = foreword.filter(trigram, records, field="text", ccnet=True, keep=count / 10).records
        assert found == [records[at] for at in sorted(ranked[:count])]


def test_a_short_text_is_repetitive_too(trigram):
    texts = ["the the the the", "The cat. The cat. The cat.", "zyx qwv zyx jjk"]
    assert foreword.filter(trigram, foreword.Corpus.from_lines(texts), keep=0.3).records == texts[2:]


@may_warn(FALLBACK)
def test_against_tokenizes_once(monkeypatch):
    models = [foreword.train([[word, "<unk>"]], order=2) for word in "ab"]
    calls = []
    tokenize = TextRules.tokenize_documents
    monkeypatch.setattr(TextRules, "tokenize_documents", lambda *given: calls.append(given) or tokenize(*given))
    assert foreword.filter(models[0], [{"text": "a b c"}], field="text", against=models[1]).kept == len(calls) == 1


def test_a_dataframe_comes_back_as_one():
    frame = pd.DataFrame(RECORDS, index=range(40, 0, -2)).assign(n=np.int8(1), kind=pd.Categorical(["x"] * 20))
    expected = foreword.filter("m.fw", RECORDS, field="text", keep=0.5, annotate=True).records
    found = foreword.filter("m.fw", frame, field="text", keep=0.5, annotate=True).records
    assert found[["id", "text", "perplexity"]].to_dict("records") == expected
    pd.testing.assert_frame_equal(found.drop(columns="perplexity"), frame.loc[found.index])
    assert (
        foreword.filter("m.fw", pl.DataFrame(RECORDS), field="text", keep=0.5, annotate=True).records.to_dicts()
        == expected
    )
    assert foreword.filter("m.fw", frame[:0], field="text", keep=0.5).records.shape == (0, 4)
