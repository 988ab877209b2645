"""Filtering into folders, and by a label."""

from pathlib import Path

import pytest
from stored_records import RECORDS, read, stored

import foreword
from foreword.records import blocks


@pytest.fixture(autouse=True)
def model(here, trigram, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    trigram.save("m.fw")


def test_a_shard_for_a_shard_and_going_on(cli):
    names = ["a.jsonl", "b/c.parquet"]
    stored("in/a.jsonl", RECORDS[:5])
    stored("in/b/c.parquet", RECORDS[5:])

    def run(keep=0.5):
        err = cli("filter", "m.fw", "in", "-o", "out", "--keep", keep).err
        together = foreword.filter("m.fw", "in", keep=keep).records
        assert [record for name in names for record in read(f"out/{name}")] == together
        return err.partition("deciles")[0]

    assert run() == "kept 10 of 20 records\n"
    Path("out/b/c.parquet").unlink()
    assert run() == "1 of 2 shards are done already\nkept 10 of 20 records\n"
    assert "done already" not in run(0.2)
    stored("in/b/c.parquet", RECORDS[5::2])  # which changes what stays of the other
    assert "done already" not in run(0.2)
    foreword.mix(["m.fw", "m.fw"], weights=[1, 1]).save("m.fw")
    assert "done already" not in run(0.2)
    for output in ("in", "in/out/", "."):
        assert "is an input" in cli("filter", "m.fw", "in", "-o", output, fails=True).err


def test_buckets_and_the_lower_limit(cli):
    scored = foreword.filter("m.fw", RECORDS, field="text").records
    ranked = [record["id"] for record in sorted(scored, key=lambda record: record["perplexity"])]
    expected = {"head": set(ranked[:6]), "middle": set(ranked[6:12]), "tail": set(ranked[12:])}
    cli("filter", "m.fw", stored("a.jsonl"), "-o", "out", "--buckets")
    assert {name: {record["id"] for record in read(f"out/{name}/a.jsonl")} for name in expected} == expected
    cli("filter", "m.fw", "a.jsonl", "-o", "one.parquet", "--buckets")
    assert all(record["id"] in expected[record["bucket"]] for record in read("one.parquet"))
    least = sorted(record["perplexity"] for record in scored)[10]
    cli("filter", "m.fw", "a.jsonl", "-o", "out", "--min-perplexity", least, "--keep", 0.2)
    assert {record["id"] for record in read("out/a.jsonl")} == set(ranked[10:12])


@pytest.mark.parametrize("kind", ["perceptron", "softmax"])
def test_a_classifiers_label(cli, here, kind):
    foreword.classify.train([("pet", "cat dog"), ("food", "pear fig")] * 20, model=kind).save("c.fw")
    assert cli("filter", "c.fw", here("t", "a cat\na fig\ndog\n"), "--label", "pet").out == "a cat\ndog\n"
    assert "one of 'food', 'pet'" in cli("filter", "c.fw", "t", fails=True).err
    assert "needs a classifier" in cli("filter", "m.fw", "t", "--label", "pet", fails=True).err
