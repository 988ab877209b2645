"""Training on a cluster gives the file and the messages that one process gives.

The cluster here is a stand-in that pickles each task and runs it twice, as after a worker's death. The real one is in
tests/runtime/test_cluster.py.
"""

import asyncio
import gzip
import inspect
import io
import json
import os
import random
import sys
from collections import Counter
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import FALLBACK, ROOT, grammar_lines, listing, may_warn

import foreword
from foreword import store
from foreword.ngram.train import job
from foreword.ngram.train.memory_bound import NgramMemoryBound
from foreword.ngram.trie import plain
from foreword.records import blocks
from foreword.runtime import cluster
from foreword.runtime.disk import DiskArray
from foreword.text.spelling import usual
from foreword.text.training import cluster_text

pytestmark = may_warn(FALLBACK)


def copied(value):
    return cloudpickle.loads(cloudpickle.dumps(value))


class Client:
    """What `Cluster` needs of `distributed.Client`."""

    def __init__(self):
        self.tasks = Counter()  # by the name of their function

    def nthreads(self):
        return {"worker": 2}

    def run(self, function, *arguments, on_error="raise"):
        if inspect.iscoroutinefunction(function):
            return {"worker": asyncio.run(function(*arguments))}
        if "dask_worker" in inspect.signature(function).parameters:
            return {"worker": (None, 2)}
        return {"worker": function(*arguments)}

    def submit(self, function, *arguments, pure):
        if not arguments:
            return copied(function())
        shared, item = arguments
        self.tasks[getattr(shared, "func", shared).__name__] += 1
        function(shared, copied(item))
        result = copied(function(shared, copied(item)))
        return SimpleNamespace(result=lambda timeout: result)


@pytest.fixture
def client(monkeypatch):
    """All limits are small enough for a text of a few kilobytes to meet them."""
    client = Client()
    monkeypatch.setattr(cluster, "connect", lambda scheduler: nullcontext(scheduler and cluster.Cluster(client)))
    monkeypatch.setattr(cluster_text, "MIN_SHARE_BYTES", 600)
    monkeypatch.setattr(job, "_TASKS_PER_THREAD", 1)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 400)
    monkeypatch.setattr(usual, "_FULLY_SAMPLED", 1000)
    monkeypatch.setattr(usual, "_SAMPLING_INTERVAL", 4)
    monkeypatch.setattr(usual, "_MAX_CHARACTERS", 1500)
    monkeypatch.setattr(store, "SECTION_BYTES", 10_000)
    return client


@pytest.fixture
def assert_same(cli, client):
    """Compare a command's results with and without the cluster. Returns what it printed."""

    def run(*arguments, output="m.fw", before=lambda: None):
        results = []
        for flags in ([], ["--scheduler", "stand-in"]):
            before()
            printed = cli("train", *arguments, "--order", 3, "-o", output, *flags).err
            results.append((Path(output).read_bytes(), printed, listing()))
            Path(output).unlink()
        assert results[0] == results[1]
        return printed

    return run


def lines(seed, count=60):
    """Sentences with capitals, numbers, and many rare words, whose ids depend on the order of the text."""
    draw = random.Random(seed)
    ends = ["", "Zoë", "ZOË", "has 12 toys", "call 555-1234", "on 3/4/5", "<unk>"]
    return [
        f"{line.capitalize()} {draw.choice(ends)} {draw.choice('wW')}{''.join(draw.choices('abcdé', k=3))}."
        for line in grammar_lines(count, seed)
    ]


def text(seed, count=60):
    return "".join(line + "\n" for line in lines(seed, count))


def prose(seed):
    """Paragraphs whose sentences run over the ends of lines."""
    paragraphs = (" ".join(lines(seed + at, 4)).split() for at in range(25))
    return "\n\n".join("\n".join(" ".join(own[at : at + 5]) for at in range(0, len(own), 5)) for own in paragraphs)


def records(seed):
    return "".join(json.dumps({"text": line.replace(" ", "\n", 1)}) + "\n" for line in lines(seed, 100))


def wet_record(page):
    return f"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: {len(page.encode())}\r\n\r\n{page}\r\n\r\n"


def parquet(seed):
    pq.write_table(pa.table({"text": lines(seed, 100)}), stream := io.BytesIO(), row_group_size=10)
    return stream.getvalue()


@pytest.mark.parametrize(
    "flags",
    [
        "--tokenizer whitespace --keep-blank-lines",
        "--tokenizer words --lowercase",
        "--tokenizer words --split lines --normalize accents,numbers,punctuation",
        "--alphabet labels.json",
        "--tokenizer chars --smoothing katz",
        "--tokenizer bpe:60",
        f"--tokenizer {ROOT}/tests/files/format-2/huggingface.fw",
        f"--vocab {ROOT}/tests/files/format-1-prose/words.fw",
        "--vocab words",
        "--max-vocab 20",
        "--min-count 2 --prune 0 1",
    ],
    ids=lambda flags: flags.replace(str(ROOT), ""),
)
@may_warn("left out", "the alphabet lacks", ".* has <s> or </s> inside a line")
def test_text_options(here, client, assert_same, flags):
    here("labels.json", json.dumps(["", " ", *"abcdefghijklmnopqrstuvwxy"]))
    here("words", "the\ncat\nunseen\n")
    small = [here("a", "\n\nThe <s> Cat sat.\n\n"), here("empty", ""), here("b", text(1, 8).rstrip())]
    assert_same(*small, here("c", prose(2)), here("d.gz", gzip.compress(text(3, 20).encode())), *flags.split())
    assert client.tasks["count_lines"] > 3


@pytest.mark.parametrize(
    ("name", "content", "flags", "is_cut"),
    [
        ("lines", text(0, 150), "--split lines", True),
        ("windows", "\ufeff" + prose(0).replace("\n", "\r\n"), "--split sentences", True),
        ("a.jsonl", records(0), "--split sentences", True),
        ("a.jsonl", records(0), "--split lines --keep-blank-lines", True),
        ("no-paragraphs", prose(0).replace("\n\n", "\n"), "--split sentences", False),
        ("only-cr", text(0, 150).replace("\n", "\r"), "--split lines", False),
        ("wide", text(0).encode("utf-16"), "--encoding utf-16", False),
        ("a.gz", gzip.compress(text(0, 300).encode()), "", False),
        ("unnamed-gzip", gzip.compress(text(0, 300).encode()), "", False),
        ("a.json", json.dumps([{"text": line} for line in lines(0, 100)], indent=1), "", False),
        ("a.csv", "id,text\n" + "".join(f'1,"{line}\nAnd more."\n' for line in lines(0)), "--field text", False),
        ("a.parquet", parquet(0), "", False),
        ("a.wet", "".join(map(wet_record, lines(0, 100))), "", False),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_one_large_file_is_shared_out(here, client, assert_same, name, content, flags, is_cut):
    assert_same(here(name, content), "--lowercase", *flags.split())
    assert client.tasks["encode"] > 3
    assert (client.tasks["count_lines"] > 3, client.tasks["copy_all"]) == (is_cut, not is_cut)


def test_small_files_are_taken_together(here, client, assert_same):
    assert_same(*(here(str(seed), text(seed, 3)) for seed in range(30)), "--lowercase")
    assert 3 < client.tasks["encode"] < 15


def test_urls(here, client, assert_same):
    system = fsspec.filesystem("memory")
    system.pipe({"/shared/a.txt": text(0).encode(), "/shared/b.txt.gz": gzip.compress(text(1).encode())})
    try:
        assert_same("memory://shared/", here("c", text(2)))
        assert_same("memory://shared/a.txt")
    finally:
        system.rm("/shared", recursive=True)
    assert client.tasks["copy_all"]


def test_standard_input(here, client, assert_same, monkeypatch):
    def pipe():
        reading, writing = os.pipe()
        with os.fdopen(writing, "w", encoding="utf-8") as file:
            file.write(prose(1))
        monkeypatch.setattr(sys, "stdin", stack.enter_context(os.fdopen(reading)))

    with ExitStack() as stack:
        assert_same(here("a", text(0, 5)), "-", here("b", text(2, 5)), "--lowercase", before=pipe)
    assert client.tasks["encode"] > 3


@pytest.mark.parametrize(
    "source",
    [
        lambda: (line.split() for line in lines(0)),
        lambda: [[len(word) for word in line.split()] for line in lines(0)],
        lambda: foreword.Corpus.from_lines(lines(0)),
        lambda: [{"body": line} for line in lines(0)],
    ],
    ids=["tokens", "ids", "lines", "records"],
)
def test_text_in_memory(here, client, source):
    field = "body" if isinstance(source(), list) and isinstance(source()[0], dict) else None
    foreword.train(source(), field=field, output="alone.fw")
    foreword.train(source(), field=field, scheduler=client).save("cluster.fw")
    assert Path("cluster.fw").read_bytes() == Path("alone.fw").read_bytes()


def test_arpa_and_wide_offsets(here, assert_same, monkeypatch):
    assert_same(here("a", text(0)), output="m.arpa")
    expected = foreword.train("a").score_many(lines(1))
    monkeypatch.setattr(plain, "MAX_NODES", 100)
    wide = foreword.train("a", output="m.fw", scheduler="stand-in")
    assert wide.backend.trie.children.dtype == "int64"
    assert list(wide.score_many(lines(1))) == list(expected)


def test_files_that_only_the_head_has(cli, here, client, monkeypatch):
    async def of_another_machine(paths):
        return [None if path.endswith(".fw") else (1, 1) for path in paths]  # it has other files of these names

    monkeypatch.setattr(cluster, "_fingerprints", of_another_machine)
    sources = here("a", text(0)), here("b", text(1)), "--lowercase"
    cli("train", *sources, "-o", "alone.fw")
    assert "not all workers can open a and 1 more" in cli("train", *sources, "-o", "m.fw", "--scheduler", "x").err
    assert Path("m.fw").read_bytes() == Path("alone.fw").read_bytes()
    assert listing() == ["a", "alone.fw", "b", "m.fw"]


@may_warn("skipped", "notes is read as lines")
def test_bad_lines_are_named_by_their_number_in_the_file(cli, here, client, assert_same):
    good = text(0, 50).encode()
    bad = here("a.txt", good.replace(b"\n", b"\r\n") + b"x\ry\n" + b"\xff\n" + good + b"\xfe\n")
    others = here("b.jsonl", records(1) + "{\n"), here("c.txt.gz", gzip.compress(b"\xff\n")), here("notes", "a b\n")
    printed = assert_same(bad, *others, "--skip-bad", "--field", "text", "--tokenizer", "whitespace")
    for part in ("a.txt:53:", "a.txt:104:", "b.jsonl:101:", "c.txt.gz:1:", "4 bad in all", "notes is read as lines"):
        assert part in printed
    flags = "--tokenizer", "whitespace", "-o", "m.fw", "--scheduler", "x"
    assert "error: a.txt:53: byte 0xFF" in cli("train", bad, *flags, fails=True).err
    assert "holds no sentences" in cli("train", here("blank", "\n \n"), *flags, fails=True).err


@pytest.fixture
def refused(cli, here, client):
    def run():
        here("m.fw", "the older model")
        error = cli("train", here("a", text(0)), "-o", "m.fw", "--scheduler", "x", fails=True).err
        assert (listing(), Path("m.fw").read_text()) == (["a", "m.fw"], "the older model")
        return error

    return run


def test_a_disk_that_loses_writes_is_found(refused, monkeypatch):
    write = DiskArray.__setitem__

    def write_a_stale_block(place, span, items):
        write(place, span, items)
        with Path(place.path).open("r+b") as file:
            file.seek(place.start * place.itemsize)
            file.seek(-8, os.SEEK_CUR)
            file.write(bytes(8))

    monkeypatch.setattr(DiskArray, "__setitem__", write_a_stale_block)
    assert "lost data when several workers wrote to one file" in refused()


def test_too_many_parts_are_refused(refused, monkeypatch):
    monkeypatch.setattr(job, "MAX_PARTS", 4)
    monkeypatch.setattr(NgramMemoryBound, "rows", lambda *_: 100)
    assert "more than 4 parts; give each thread more memory" in refused()
