"""`foreword correct`: each record format keeps every byte outside a change; and its reports."""

import base64
import gzip
import hashlib
import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from correcting import LINES
from support import FALLBACK, allowing, may_warn, train_lines

from foreword.records import blocks


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("correct") / "m.fw"
    train_lines(*LINES, order=3, tokenizer="words", split="lines").save(path)
    return path


FILES = {  # `@` stands for the word that is corrected, and `%` for the same typo where it must stay
    "a.txt": "\ufeffWe @ the letter.  \r\n\r\n \n\tI @\u2028it\r```\nWe % the letter.\n\n%\n```\nWe @ the letter.",
    "a.md": "",
    "a.jsonl": '{"n":1.50,"x":{"text":"%"},"text" : "\\ud83d\\ude00 \\/\\u00E9\\nWe @ \\"the\\" letter"}'
    '\r\n\n{"text":"I @ it"}',
    "a.json": '\ufeff [ {"a": ["text", "%"],\n  "text": "We @ the letter"} ,\n\n{"text": "I @ it"}\t]\r\n\r\n',
    "b.json": '{\n "text": "We @ the letter"\n}\n\n{\n "text": "I @ it"\n}',
    "a.csv": '\ufeffid;text;n\r\n"%";"We @ ""the""\r\nletter";=1\r\n;;\r\n; I @ it;\r\nI % it;I @ it;"3"',
    "a.tsv": 'text\tid\n"We @ it\t1\n"I @ it"\t%\n\n',
    "one.csv": "text\nWe @ the letter, too\n",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("block", [16, 1 << 20])
def test_every_other_byte_stays(cli, here, model, monkeypatch, name, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    content = FILES[name].replace("%", "recieved")
    here(name, content.replace("@", "recieved"))
    cli("correct", model, name, "-o", f"out-{name}")
    assert Path(f"out-{name}").read_bytes() == content.replace("@", "received").encode()


@may_warn(".* was skipped as a title")
def test_a_title_an_encoding_and_compression_stay(cli, here, model):
    content = "Notes of the café\nid,note\n1,We recieved the letter\n"
    here("a.csv.gz", gzip.compress(content.encode("cp1252")))
    cli("correct", model, "a.csv.gz", "--field", "note", "--encoding", "cp1252", "-o", "b.csv.gz")
    assert gzip.decompress(Path("b.csv.gz").read_bytes()) == content.replace("recieved", "received").encode("cp1252")


def test_a_cell_that_gains_a_separator_gains_quotes(cli, here, model):
    for header, rest in [("text,id", ",1"), ("text", "")]:
        here("a.csv", f"{header}\nYes we read a lot{rest}\n")
        assert cli("correct", model, "a.csv", "--fix", "punctuation").out == f'{header}\n"Yes, we read a lot."{rest}\n'


def test_a_nested_field_and_its_escapes(cli, here, model):
    here("a.jsonl", '{"body": "the cafe", "m": {"body": "the cafe \\u00df"}}\n{"m.body": "the cafe"}\n')
    assert cli("correct", model, "a.jsonl", "--field", "m.body", "--fix", "accents", "--accent-cost", -2).out == (
        '{"body": "the cafe", "m": {"body": "the caf\\u00e9 \\u00df"}}\n{"m.body": "the café"}\n'
    )


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]
)
def test_parquet_keeps_its_types(cli, model, kind):
    def table(word):
        texts = pa.array([f"We {word} the letter", "We read a lot"], kind)
        return pa.table({"id": pa.array([1, None], pa.int8()), "m": pa.StructArray.from_arrays([texts], ["body"])})

    pq.write_table(table("recieved"), "a.parquet")
    cli("correct", model, "a.parquet", "--field", "m.body", "-o", "b.parquet")
    assert pq.read_table("b.parquet").to_pylist() == table("received").to_pylist()
    assert pq.read_schema("b.parquet") == pq.read_schema("a.parquet")


@pytest.mark.parametrize("output", ["b.wet", "b.wet.gz"])
def test_a_wet_record_gets_its_new_length_and_digest(cli, here, model, output):
    def wet(text):
        digest = base64.b32encode(hashlib.sha1(text.encode()).digest()).decode()
        return (
            "WARC/1.0\r\nWARC-Type: warcinfo\r\nContent-Length: 2\r\n\r\nab\r\n\r\n"
            f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Block-Digest: sha1:{digest}\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n"
        ).encode()

    cli("correct", model, here("a.wet", wet("We read alot.\n")), "-o", output)
    written = Path(output).read_bytes()
    assert (gzip.decompress(written) if output.endswith("gz") else written) == wet("We read a lot.\n")


def test_several_inputs_another_format_and_bad_records(cli, here, model):
    here("a.txt", "We read alot.\n\nWe read")
    assert cli("correct", model, "a.txt", "a.txt").out == "We read a lot.\n\nWe read\nWe read a lot.\n\nWe read"
    here("a.jsonl", '{"id": 1, "text": "We read alot."}\n{"id": 2}\n')
    assert "a.jsonl:2" in cli("correct", model, "a.jsonl", "-o", "b.csv", fails=True).err
    assert not Path("b.csv").exists()
    with pytest.warns(match="skipped a.jsonl:2"):
        cli("correct", model, "a.jsonl", "-o", "b.csv", "--skip-bad")
    assert Path("b.csv").read_bytes() == b"id,text\r\n1,We read a lot.\r\n"


def test_json_has_a_line_for_each_line_of_standard_input(cli, here, model, monkeypatch):
    with Path(here("a.txt", "\nWe read alot.\n")).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        blank, row = map(json.loads, cli("correct", model, "--json").out.splitlines())
    assert blank == {"text": "", "changes": []}
    assert 0.5 < row["changes"][0].pop("confidence") <= 1
    assert row == {"text": "We read a lot.", "changes": [{"start": 8, "end": 12, "typed": "alot", "text": "a lot"}]}


def test_references_keep_and_tune(cli, here, model):
    here("pairs.csv", "Typed;Right\r\nWe read alot.;We read a lot.\r\nwe saw the leter;We saw the letter\r\n")
    here("typed.txt", "We read alot.\nwe saw the leter\n")
    here("right.txt", "We read a lot.\nWe saw the letter\n")
    errors = "word errors in 8 words: 4 before, and 2 after (50.0% removed)\n"
    for given in (
        ["typed.txt", "--references", "right.txt"],
        ["pairs.csv", "--field", "typed", "--references", "pairs.csv"],
    ):
        assert cli("correct", model, *given, "--keep", here("keep.txt", "leter\n")).err == errors
    assert cli("correct", model, "typed.txt", "--tune", "pairs.csv").err.startswith("tuned: --typo-cost ")
    for flags, message in [
        (["--references", here("few.txt", "a\n")], "has 1 texts, and typed.txt has more"),
        (["--references", here("many.txt", "a\nb\nc\n")], "has 3 texts, and the input has 2"),
        (["--tune", "right.txt"], "the columns typed and right"),
        (["--tune", "pairs.csv", "--typo-cost", 1], "give it or them"),
    ]:
        assert message in cli("correct", model, "typed.txt", *flags, "-o", "out.txt", fails=True).err
        assert not Path("out.txt").exists()
