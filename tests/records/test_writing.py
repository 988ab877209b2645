"""Kept records come through whole, in their own format or in another."""

import datetime as dt
import gzip
import io
import json
import math
from decimal import Decimal
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from stored_records import GOOD, RECORDS, read, stored
from warcio import ArchiveIterator

import foreword
from foreword.classify.labelled import read_labelled
from foreword.classify.settings import DataSettings
from foreword.records import blocks
from foreword.text.word_lists import read_word_list
from foreword.uses.pairs import read_pairs

SUFFIXES = ["jsonl", "json", "csv", "tsv", "parquet"]


@pytest.fixture(autouse=True)
def model(here, trigram, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    trigram.save("m.fw")


def copy(source, output, **options):
    foreword.filter("m.fw", source, output=output, **{"keep": 1} | options)
    return output


@pytest.mark.parametrize(
    ("source", "target"), [pair for pair in product(SUFFIXES, SUFFIXES) if pair != ("jsonl", "json")]
)
def test_every_conversion(cli, trigram, source, target):
    cli("filter", "m.fw", stored(f"in.{source}"), "-o", f"out.{target}", "--keep", 0.5, "--annotate")
    found = read(f"out.{target}")
    expected = [trigram.evaluate([line.split()]).perplexity for line in GOOD]
    assert [float(record.pop("perplexity")) for record in found] == pytest.approx(expected, rel=1e-5)
    assert found == RECORDS[::2]
    cli("filter", "m.fw", f"in.{source}", "-o", f"none.{target}", "--keep", 0)
    assert read(f"none.{target}") == []


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", 'n;text\r\n01; "a\nb"\r\n'), ("a.json", '[\n {\n"text":"a"}\n]\n')]
)
def test_an_unchanged_format_stays_byte_for_byte(cli, here, name, content):
    cli("filter", "m.fw", here(name, content), "-o", f"out-{name}", "--max-perplexity", 1e30)
    assert Path(f"out-{name}").read_bytes() == content.encode()


def test_fields_that_come_late(cli):
    records = [{"text": "a", "n": None}] * 30 + [{"text": "a", "n": 1, "more": {"b": [1.5]}}]
    assert read(stored("a.parquet", records))[-1] == records[-1]
    assert "no column for it" in cli("filter", "m.fw", stored("a.jsonl", records), "-o", "a.csv", fails=True).err
    with pytest.raises(foreword.ForewordError, match="do not fit"):
        stored("b.parquet", [*records, {"text": "a", "n": "one"}])
    assert not Path("b.parquet").exists()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_records_own_perplexity_stays(suffix):
    source = stored(f"in.{suffix}", [{"text": "the cat", "perplexity": "own"}])
    (record,) = read(copy(copy(source, f"once.{suffix}", annotate=True), f"twice.{suffix}", annotate=True))
    assert list(record) == ["text", "perplexity", "perplexity_", "perplexity__"]
    assert (record["perplexity"], record["perplexity_"]) == ("own", record["perplexity__"])
    assert foreword.filter("m.fw", source).records[0]["perplexity"] == "own"


def test_an_own_perplexity_that_comes_late_is_refused():
    with pytest.raises(foreword.ForewordError, match=r"b\.jsonl has its own 'perplexity'"):
        copy([stored("a.jsonl"), stored("b.jsonl", [{"text": "a", "perplexity": 1}])], "c.jsonl", annotate=True)


def test_scores_land_in_their_column(here):
    for content in "id,text,note\n1,a\n2,b,c\n", "text\nwell, a\n", "id,text\n1,a,,\n":
        for record in read(copy(here("in.csv", content), "out.csv", annotate=True)):
            assert float(record["perplexity"]) > 1
            assert None not in record


def test_numbers_that_json_lacks():
    pq.write_table(pa.table({"text": ["NaN a"], "x": [[math.nan, -math.inf, 1.5]]}), "in.parquet")
    assert Path(copy("in.parquet", "out.jsonl")).read_text() == '{"text": "NaN a", "x": [null, -1e999, 1.5]}\n'


def test_nan_is_an_empty_cell():
    assert read(stored("a.csv", [{"text": "a", "x": math.nan}])) == [{"text": "a", "x": ""}]


def test_empty_objects_into_parquet(here):
    record = {"text": "a", "metadata": {}, "more": {"list": [{}], "n": 1}}
    table = pq.read_table(copy(here("in.jsonl", json.dumps(record)), "out.parquet"))
    assert table.to_pylist(maps_as_pydicts="strict") == [record]
    assert read(copy("out.parquet", "back.jsonl")) == [record]
    late = [record] * 30 + [{"text": "a", "metadata": {"n": 1}}]
    assert [own["metadata"] for own in read(stored("late.parquet", late))[-2:]] == [{"n": None}, {"n": 1}]


@pytest.mark.parametrize(
    "values",
    [
        [1.5, False],
        [{"a": [0.5, True]}],
        [1.5] * 40 + [False],
        ["a", b"b"],
        [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 12)],
    ],
)
def test_mixed_types_are_not_converted(values):
    with pytest.raises(foreword.ForewordError, match="do not fit"):
        stored("a.parquet", [{"text": "a", "x": value} for value in values])


@pytest.mark.parametrize("depth", [40, 900, 990, 5000])
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_deep_record_is_written_or_refused(here, depth, suffix):
    here("in.jsonl", '{"text": "a", "x": ' + '{"a": ' * depth + "1" + "}" * depth + "}\n")
    if suffix != "parquet" and depth <= 900:
        assert Path(copy("in.jsonl", f"out.{suffix}", annotate=True)).read_text().count("{") >= depth
    else:
        with pytest.raises(foreword.ForewordError, match="nested"):
            copy("in.jsonl", f"out.{suffix}")


def test_shards_whose_schemas_differ():
    pq.write_table(pa.table({"text": ["a"], "url": [None], "n": [1]}), "a.parquet")
    pq.write_table(pa.table({"n": [2.5], "text": ["b"], "url": ["u"], "new": [True]}), "b.parquet")
    assert read(copy(["a.parquet", "b.parquet"], "out.parquet")) == [
        {"text": "a", "url": None, "n": 1, "new": None},
        {"text": "b", "url": "u", "n": 2.5, "new": True},
    ]


def test_decimals_do_not_become_floats():
    pq.write_table(pa.table({"text": ["a"], "price": [Decimal("0.12345678901234567890")]}), "a.parquet")
    pq.write_table(pa.table({"text": ["b"], "price": [2.5]}), "b.parquet")
    with pytest.raises(foreword.ForewordError, match="'price' mixes decimals and floats"):
        copy(["a.parquet", "b.parquet"], "out.parquet")


def test_a_time_keeps_its_nanoseconds():
    pq.write_table(pa.table({"text": ["a"], "at": pa.array([3_600_123_456_789], pa.time64("ns"))}), "a.parquet")
    assert read(copy("a.parquet", "out.jsonl")) == [{"text": "a", "at": "01:00:00.123456789"}]


def test_string_view():
    schema = pa.schema({"id": pa.string_view(), "text": pa.string_view()})
    pq.write_table(table := pa.Table.from_pylist(RECORDS, schema), "in.parquet")
    assert read(copy("in.parquet", "out.parquet", keep=0.5)) == RECORDS[::2]
    assert pq.read_schema("out.parquet") == schema
    assert foreword.filter("m.fw", table, field="text", keep=0.5).records == RECORDS[::2]


@pytest.mark.parametrize(
    "times",
    [
        pa.array([dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), None], "timestamp[us]"),
        pa.array([1_600_000_000_123_456_789, 1, None], "timestamp[ns]"),
    ],
)
def test_int96_timestamps(times):
    table = pa.table({"text": ["a"] * 3, "at": times, "nested": pa.StructArray.from_arrays([times], ["at"])})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.read_table(copy("in.parquet", "out.parquet")).equals(table)


def test_int96_timestamps_that_no_unit_holds_are_refused():
    times = {"late": pa.array([dt.datetime(9999, 1, 1)], "timestamp[us]"), "fine": pa.array([1], "timestamp[ns]")}
    table = pa.table({"text": ["a"], **times})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(foreword.ForewordError, match="INT96 timestamps with nanoseconds"):
        copy("in.parquet", "out.parquet")


def test_small_tables_are_read_from_parquet():
    columns = {
        "label": [0, 1],
        "text": ["a, b", "c"],
        "word": ["x", ","],
        "good": ["a b", "c d"],
        "bad": ["b a", "d c"],
    }
    pq.write_table(pa.table(columns), "in.parquet")
    assert read_labelled("in.parquet", DataSettings())[1:3] == (["0", "1"], ["a, b", "c"])
    assert read_word_list("in.parquet") == ["x", ","]
    assert [pair.bad for pair in read_pairs("in.parquet", "utf-8")] == ["b a", "d c"]


@pytest.mark.parametrize("codec", ["zstd", "gzip", "lz4", "snappy", "none"])
def test_the_codec_stays(codec):
    pq.write_table(pa.Table.from_pylist(RECORDS), "in.parquet", compression=codec)
    own, copied = (pq.read_metadata(name).row_group(0).column(1) for name in ("in.parquet", copy("in.parquet", "o.pq")))
    assert copied.compression == own.compression


def test_page_checksums_are_checked_and_written(here):
    pq.write_table(pa.table({"text": ["the cat"]}), "in.parquet", compression="none", write_page_checksum=True)
    for name in "in.parquet", copy("in.parquet", "out.parquet"):
        with pytest.raises(foreword.ForewordError, match=r"damaged.*checksum"):
            foreword.train(here("bad.parquet", Path(name).read_bytes().replace(b"cat", b"car", 1)))


@pytest.mark.parametrize(("source", "target"), [("parquet", "parquet"), ("parquet", "jsonl"), ("jsonl", "jsonl")])
def test_hive_partitions(source, target):
    names = [f"run=1/year=2020/site=a%2Fb/0.{source}", f"run=1/year=2021/site=__HIVE_DEFAULT_PARTITION__/0.{source}"]
    for name in names:
        stored(name, [{"text": "a"}])
    expected = [{"text": "a", "year": 2020, "site": "a/b"}, {"text": "a", "year": 2021, "site": None}]
    for argument in "run=1", "run=1/*/*/*", names:
        assert read(copy(argument, f"out.{target}")) == expected
    assert read(copy(names[0], f"out.{target}")) == [{"text": "a"}]
    assert read(copy("run=1", "out/") + names[0].removeprefix("run=1/")) == [{"text": "a"}]


def warc(kind, content, url=""):
    headers = f"WARC/1.0\r\nWARC-Type: {kind}\r\n" + (f"WARC-Target-URI: {url}\r\n" if url else "")
    return f"{headers}Content-Length: {len(content.encode())}\r\n\r\n{content}\r\n\r\n".encode()


PAGES = [f"{record['text']}\n\nWARC/1.0\né\n" for record in RECORDS]
WET = [warc("warcinfo", "a: b\r\n"), *(warc("conversion", page, f"u/{at}") for at, page in enumerate(PAGES))]


@pytest.mark.parametrize("name", ["a.wet", "a.warc.wet.gz", "crawl"])
def test_wet_files_are_read(here, name):
    here(name, b"".join(map(gzip.compress if name.endswith(".gz") else bytes, WET)))
    assert [text for texts in foreword.Corpus(name).records() for text in texts] == PAGES
    found = read(copy(name, "out.jsonl"))
    assert [(record["url"], record["text"]) for record in found] == [(f"u/{at}", own) for at, own in enumerate(PAGES)]


def test_wet_files_are_written(here):
    here("a.wet", b"".join(WET))
    assert Path(copy("a.wet", "half.wet", keep=0.5)).read_bytes() == b"".join([WET[0], *WET[1::2]])
    archive = ArchiveIterator(io.BytesIO(Path(copy("a.wet", "b.warc.wet.gz", annotate=True)).read_bytes()))
    _, *found = ((record.rec_headers["perplexity"], record.raw_stream.read().decode()) for record in archive)
    assert [page for score, page in found if float(score) > 1] == PAGES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"".join(WET)[:-9], "cut short"),
        (b"".join(WET) + WET[1][:20], "cut short"),
        (b"some text\n", "damaged"),
        (WET[0] + warc("response", "<html>", "u"), "WARC of response records"),
        (WET[1].replace("é".encode(), b"\xe9a"), "row 1: byte 0xE9"),
    ],
    ids=range(5),
)
def test_a_bad_wet_file(here, content, message):
    with pytest.raises(foreword.ForewordError, match=message):
        foreword.train(here("a.wet", content))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "column",
    [
        pa.array([None], pa.float64()),  # as pandas writes an empty column
        pa.array([None], pa.int32()),  # as DuckDB does
        pa.array(["a"], pa.string_view()),
        pa.array(["a"]).dictionary_encode(),
    ],
)
def test_shards_that_store_a_column_differently(column, order):
    columns = [column, pa.array(["b"])][::order]
    for at, own in enumerate(columns):
        pq.write_table(pa.table({"text": ["a"], "x": own}), f"in{at}.parquet")
    found = pq.read_table(copy("in*.parquet", "out.parquet"))
    assert found["x"].to_pylist() == [own[0].as_py() for own in columns]


@pytest.mark.parametrize(("library", "maker"), [("pyarrow", "table"), ("pandas", "DataFrame"), ("polars", "DataFrame")])
def test_each_librarys_table_gives_whole_records(trigram, library, maker):
    make = getattr(pytest.importorskip(library), maker)
    copy(make({"text": ["a"], "tags": [[1, 2]]}), "out.jsonl", field="text")
    assert read("out.jsonl") == [{"text": "a", "tags": [1, 2]}]
    assert foreword.rescore(trigram, make({"id": ["u"], "input": [["a"]]}), weight=1).best == {"u": "a"}
