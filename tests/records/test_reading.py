"""Every way of storing the same texts gives the same model, and the same scores."""

import csv
import gzip
import io
import json
from dataclasses import replace
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, grammar_lines, may_warn, run_process, train_lines

import foreword
from foreword.records import blocks
from foreword.records.json_records import JsonLines

pytestmark = may_warn(FALLBACK)

TEXTS = [*grammar_lines(20, seed=2), 'a "żółw",\tsees\r\nthe \\ dog 😀', "the cat\n\nsees.\n", "", "The dog. A cat"]
FLAT = [{"id": at, "text": text} for at, text in enumerate(TEXTS)]
NESTED = [{"body": 1, "meta": {"body": text}} for text in TEXTS]


def json_lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records).encode()


def table(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "Text"], *enumerate(TEXTS)])
    return text.getvalue().encode()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), stored := io.BytesIO(), row_group_size=7)
    return stored.getvalue()


FILES = {
    "a.jsonl": (json_lines(FLAT), None),
    "a.jsonl.gz": (gzip.compress(json_lines(FLAT, ensure_ascii=False)), None),
    "nested": (json_lines(NESTED), "meta.body"),
    "dotted.jsonl": (json_lines({"a.b": text} for text in TEXTS), "a.b"),
    "list.json": (json.dumps(FLAT, indent=1).encode(), None),
    "indented.json": (json_lines(FLAT, indent=1), None),
    "a.csv": (table(","), None),
    "semicolons.csv": (table(";"), None),
    "a.tsv": (table("\t"), None),
    "a.parquet": (parquet(FLAT), None),
    "part-0": (parquet(NESTED), "meta.body"),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("tokenizer", ["whitespace", "words"])
def test_records_are_read_as_files_would_be(cli, here, name, tokenizer):
    content, field = FILES[name]
    apart = [here(f"{at}.txt", text or "\n") for at, text in enumerate(TEXTS)]
    lm = foreword.train(apart, tokenizer=tokenizer, output="m.fw")
    assert foreword.train(here(name, content), field=field, tokenizer=tokenizer).evaluate(apart) == lm.evaluate(apart)
    own, plain = (lm.evaluate(text, field=field, keep_blank_lines=True) for text in (name, apart))
    assert replace(own, bits_per_byte=0) == replace(plain, bits_per_byte=0)  # a blank line's byte depends on its block
    flags = ["--field", field] if field else []
    expected = [lm.evaluate(path).log10_prob if text else lm.score("") for path, text in zip(apart, TEXTS, strict=True)]
    assert list(map(float, cli("score", "m.fw", name, *flags).out.split())) == pytest.approx(expected, abs=1e-4)
    sums = [0.0] * len(TEXTS)
    for row in cli("score", "m.fw", name, "--tokens", *flags).out.splitlines()[1:]:
        sums[int(row.split("\t")[0]) - 1] -= float(row.split("\t")[3]) * 0.30103
    assert sums == pytest.approx(expected, abs=1e-3)


def test_blank_lines_are_kept_without_a_block_for_each_record(here):
    corpus = foreword.Corpus(here("a.jsonl", json_lines({"text": text} for text in ["a\n", "", "b\r\n\nc"])))
    assert [list(document) for document in corpus.by_lines().documents()] == [["a\n\nb\n\nc\n"]]


KEYS = st.sampled_from(["a", "b", "é"])
VALUES = st.recursive(
    st.text(max_size=12) | st.none() | st.booleans() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
)
DAMAGE = st.lists(st.tuples(st.integers(0, 99), st.sampled_from([*'"\\{}[],:0-e. \t', "", "\\ud83d"])), max_size=2)


@given(st.lists(st.tuples(st.dictionaries(KEYS, VALUES), st.text(), st.booleans(), DAMAGE), min_size=1), st.booleans())
def test_the_fast_path_agrees_with_json(cases, nested):
    written = []
    for others, text, ascii_only, damage in cases:
        line = json.dumps({"z": others, "é": others | {"a": text} if nested else text} | {"y": others})
        line = line if ascii_only else json.dumps(json.loads(line), ensure_ascii=False)
        for at, new in damage:
            line = line[: at % len(line)] + new + line[at % len(line) + 1 :]
        written.append(line)
    for line in written:
        try:
            expected = json.loads(line)["é"]["a"] if nested else json.loads(line)["é"]
            expected.encode()
        except (ValueError, LookupError, TypeError, AttributeError):
            expected = None
        found = JsonLines("f", blocks.Block(1, line.encode(), 1), "é.a" if nested else "é").read()
        assert (found.texts, len(found.faults)) == (([], 1) if expected is None else ([expected], 0))


@may_warn("skipped")
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text": "a b"}\n{"text": "x", "text": 1}', "a.jsonl:2: the field 'text' is 1"),
        ("a.json", b'[{"text": "a b"},\n\n{"body": "x"}]', "a.json: item 2: the record has no field 'text'"),
        ("a.csv", b'id,text\n1,"a\nb"\n2,x,y\n', "a.csv:4: the row has 3 cells"),
        ("a.csv", b'id,text\n1,"x"y\n2,a b', "a.csv:2: the quotes"),
        ("a.tsv", b"id\ttext\n1\t\xe9\n2\ta b", "a.tsv:2: byte 0xE9"),
        ("a.parquet", parquet([{"text": "a b"}, {"text": None}]), "a.parquet: row 2: the field 'text' is null"),
        ("a.txt", b"a b\n\xe9\n", "a.txt:2: byte 0xE9"),
    ],
    ids=range(7),
)
def test_a_bad_record(cli, here, name, content, message):
    assert message in cli("tokenize", here(name, content), fails=True).err
    done = cli("tokenize", name, "--skip-bad")
    assert (done.out.split(), message in done.err, "skipped 1 bad" in done.err) == (["a", "b"], True, True)


def test_classify_predict_reads_records(cli, here):
    foreword.classify.train([("pet", "cat"), ("food", "pear")]).save("c.fw")
    rows = here("r.jsonl", '{"cat": "pear"}\n{"cat": "a\\ncat"}\n')
    assert cli("classify", "predict", "c.fw", rows, "--field", "cat").out == "food\npet\n"


def test_a_star_import_leaves_the_builtin_filter():
    names = {}
    exec("from foreword import *", names)
    assert "filter" not in names
    assert "filter" in dir(foreword)


def test_quotes_in_a_tsv_that_escapes_none(cli, here):
    assert cli("tokenize", here("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n3\t"c" d\n')).out == '"a\nb"\n"c" d\n'


def test_nothing_is_taken_for_words_in_silence(cli, here):
    assert "--field text" in cli("tokenize", here("crawl", '{"text": "a"}\n'), fails=True).err
    assert cli("tokenize", "crawl", "--field", "").out == '{"text": "a"}\n'
    assert run_process("tokenize", "-", "--field", "text", input=Path("crawl").read_bytes()).stdout == b"a\n"
    assert "--field body" in cli("tokenize", here("a.csv", "id,body\n1,a\n"), fails=True).err
    assert "only ['id', 'body']" in cli("tokenize", "a.csv", "--field", "bdy", fails=True).err


@pytest.mark.parametrize(
    "argument", ["d", "d/", "d/**", "d/*", "d/**/*.jsonl*", "file://{}/d", "memory://d", "memory://d/**"]
)
def test_folders_globs_and_urls(cli, here, trigram, argument):
    stored = {
        "d/a.jsonl": b'{"text": "a"}',
        "d/year=1/b.jsonl.gz": gzip.compress(b'{"text": "b"}'),
        **dict.fromkeys(["d/README.md", "d/_SUCCESS", "d/_temporary/c.jsonl", "d/.git/c.jsonl"], b"not data"),
    }
    for name, content in stored.items():
        Path(name).parent.mkdir(exist_ok=True)
        here(name, content)
        fsspec.filesystem("memory").pipe(name, content)
    trigram.save("d/m.fw")
    trigram.save("d/m.arpa.gz")
    argument = argument.format(Path.cwd())
    assert cli("tokenize", argument).out == "a\nb\n"
    if "memory" not in argument:
        assert "is an input" in cli("tokenize", argument, "-o", "d/year=1/b.jsonl.gz", fails=True).err


def test_parquet_at_a_url(trigram):
    fsspec.filesystem("memory").pipe("a.parquet", parquet(FLAT))
    assert trigram.evaluate("memory://a.parquet") == trigram.evaluate(FLAT, field="text")
    with pytest.raises(foreword.ForewordError, match="no file"):
        trigram.evaluate("memory://b.parquet")


@pytest.mark.parametrize("kind", ["iterator", "arrow", "pandas", "datasets"])
def test_records_in_memory(kind):
    makers = {
        "iterator": iter,
        "arrow": pa.Table.from_pylist,
        "pandas": lambda records: pytest.importorskip("pandas").DataFrame(records),
        "datasets": lambda records: pytest.importorskip("datasets").Dataset.from_list(records),
    }
    lm = train_lines(*TEXTS)
    expected = lm.evaluate(foreword.Corpus.from_lines(TEXTS), shannon=True)
    assert lm.evaluate(makers[kind](NESTED), field="meta.body", shannon=True) == expected  # which reads them twice
    kept = foreword.filter(lm, makers[kind](FLAT), field="text", keep=1).records
    assert (kept.to_dict("records") if kind == "pandas" else kept) == FLAT
    with pytest.raises(foreword.ForewordError, match="field="):
        lm.evaluate(makers[kind](FLAT))
