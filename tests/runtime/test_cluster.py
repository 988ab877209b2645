"""A real scheduler and three worker processes, on loopback."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest
from support import FALLBACK, ROOT, grammar_lines, listing, may_warn

import foreword
from foreword.runtime import cluster
from foreword.text.training import cluster_text


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A client, and the workers' processes."""
    folder = tmp_path_factory.mktemp("dask")
    dask, shared = (
        [sys.executable, "-m", "dask"],
        ["--scheduler-file", "s.json", "--host", "127.0.0.1", "--no-dashboard"],
    )
    shared += ["--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *shared, "--nthreads", "1", "--no-nanny"]
    commands = [[*dask, "scheduler", *shared, "--port", "0"], worker, worker, worker]
    processes = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with distributed.Client(scheduler_file=folder / "s.json", set_as_default=False) as client:
            client.wait_for_workers(3, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def client(started):
    return started[0]


@may_warn(FALLBACK)
def test_training_gives_the_same_file(cli, client, texts):
    cli("train", texts["train"], "-o", "local.fw")
    cli("train", texts["train"], "-o", "dask.fw", "--scheduler", client.scheduler.address)
    assert Path("dask.fw").read_bytes() == Path("local.fw").read_bytes()
    assert listing() == ["dask.fw", "local.fw"]


@may_warn(FALLBACK)
def test_the_examples_of_the_manual(cli, here, client):
    page = (ROOT / "docs/scaling.md").read_text("utf-8")
    page = page.replace("tcp://head:8786", client.scheduler.address).replace("/shared/", "")
    here("text", "the cat sat\nthe dog ran\n")
    here("held-out", "the cat ran\n")
    trained, evaluated = (
        cli(*line.split()) for line in re.findall(r"^foreword (.* --scheduler .*)", page, re.MULTILINE)
    )
    assert "wrote model.fw" in trained.err
    assert "perplexity" in evaluated.out
    (code,) = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    exec(code, names := {})
    assert "cat" in names["lm"].vocabulary


@may_warn(FALLBACK)
@pytest.mark.parametrize("model", ["ngram", "unbounded"])
def test_a_doubtful_number_is_left_out(cli, here, client, model):
    text = here("t", "the cat has 2 toys\ncall 555-1234 now\ntwo toys\n")
    flags = "--model", model, "--normalize", "numbers", "--scheduler", client.scheduler.address
    assert "left out 1 of 3 sentences" in cli("train", text, *flags, "-o", "m.fw").err
    assert sorted(list(foreword.load("m.fw").vocabulary)[3:]) == ["cat", "has", "the", "toys", "two"]


def test_an_unbounded_model_gives_the_same_answers(client, texts):
    local, shared = (foreword.train(texts["train"], model="unbounded", scheduler=where) for where in (None, client))
    assert shared.info()["shards"] > 1
    assert shared.evaluate(texts["test"]) == local.evaluate(texts["test"])
    assert shared.find("the cat sees a old dog", k=99) == local.find("the cat sees a old dog", k=99) != []


def test_eval_of_many_files(cli, here, client, texts, trigram):
    paths = [texts["test"], here("empty", ""), texts["valid"]]
    trigram.save("m.fw")
    expected = trigram.evaluate(paths, shannon=True).as_dict()
    for lm in (trigram, foreword.load("m.fw")):
        assert lm.evaluate(paths, shannon=True, scheduler=client).as_dict() == pytest.approx(expected)
    flags = "--text", texts["test"], "--scheduler", client.scheduler.address
    assert json.loads(cli("eval", "m.fw", *flags, "--json").out)["tokens"] == trigram.evaluate(texts["test"]).tokens
    assert "--context sentence" in cli("eval", "m.fw", *flags, "--cache", 5, fails=True).err
    assert "bad:1: byte 0xFF" in cli("eval", "m.fw", *flags, "--text", here("bad", b"\xff"), fails=True).err


@may_warn("skipped bad.1")
@pytest.mark.parametrize("flags", [["--keep", 0.4, "--annotate"], ["--max-perplexity", 6]])
def test_filter_of_many_files(cli, here, client, texts, trigram, flags):
    trigram.save("m.fw")
    arguments = "filter", "m.fw", texts["test"], here("bad", b"\xff\n\nthe cat"), texts["valid"], "--skip-bad", *flags
    local = cli(*arguments)
    assert local.out
    assert cli(*arguments, "--scheduler", client.scheduler.address) == local


def test_shards_of_records(cli, here, client, trigram):
    trigram.save("m.fw")
    Path("in").mkdir()
    for seed, suffix in enumerate(["jsonl", "parquet", "csv"]):
        records = [{"body": line} for line in grammar_lines(20, seed)]
        foreword.filter(trigram, records, field="body", output=f"in/a.{suffix}", keep=1)
    local = trigram.evaluate("in", field="body").log10_prob
    assert trigram.evaluate("in", field="body", scheduler=client).log10_prob == pytest.approx(local)
    foreword.filter("m.fw", "in", field="body", output="out", keep=0.4, scheduler=client)
    written = foreword.filter("m.fw", "out", field="body", keep=1).records
    assert written == foreword.filter("m.fw", "in", field="body", keep=0.4).records


def test_dedup_and_the_lines_of_shards(here, client, trigram):
    Path("in").mkdir()
    for seed in range(3):
        pages = ("\n".join(grammar_lines(3, seed + at)) for at in range(4))
        here(f"in/{seed}.jsonl", "".join(json.dumps({"text": page}) + "\n" for page in pages))
    local = foreword.dedup("in", passages=True, length=6)
    assert 0 < local.kept < local.read
    assert foreword.dedup("in", passages=True, length=6, scheduler=client) == local
    foreword.dedup("in", "out/", passages=True, length=6, scheduler=client)
    assert foreword.filter(trigram, "out", keep=1).records == local.records
    local = foreword.filter(trigram, "in", lines=True, keep=0.5, rejects="local.jsonl")
    done = foreword.filter(trigram, "in", output="out", lines=True, keep=0.5, rejects="dask.jsonl", scheduler=client)
    assert (done.deciles, foreword.filter(trigram, "out", keep=1).records) == (local.deciles, local.records)
    assert Path("dask.jsonl").read_bytes() == Path("local.jsonl").read_bytes()


def test_records_that_workers_skip_are_named(here, client, trigram):
    here("a.jsonl", '{"text": "the cat"}\n{"text": null}\n')
    with pytest.warns(foreword.ForewordWarning, match=r"skipped .*a\.jsonl:2"):
        assert trigram.evaluate("a.jsonl", skip_bad=True, scheduler=client).sentences == 1


@may_warn(FALLBACK)
def test_training_on_records(here, client):
    lines = grammar_lines(300, 0)
    here("a.jsonl", "".join(f'{{"text": "{line}"}}\n' for line in lines))
    on_workers = foreword.train("a.jsonl", scheduler=client)
    assert on_workers.score_many(lines) == pytest.approx(foreword.train("a.jsonl").score_many(lines))


@may_warn(FALLBACK)
def test_workers_are_killed_while_they_read_and_write(here, started, monkeypatch):
    client, workers = started
    here("text", "\n".join(grammar_lines(2000, seed=1)))
    victims = {"encode": workers[0], "join_children": workers[1]}
    stream = cluster.Cluster.stream

    def kill_after_one_result(self, function, items):
        for result in stream(self, function, items):
            if victim := victims.pop(getattr(function, "__name__", None), None):
                victim.kill()
            yield result

    monkeypatch.setattr(cluster.Cluster, "stream", kill_after_one_result)
    monkeypatch.setattr(cluster_text, "MIN_SHARE_BYTES", 1000)
    foreword.train("text", output="dask.fw", scheduler=client)
    foreword.train("text", output="local.fw")
    assert not victims
    assert Path("dask.fw").read_bytes() == Path("local.fw").read_bytes()
    assert listing() == ["dask.fw", "local.fw", "text"]


def test_an_unreachable_scheduler(cli, here, texts, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTING_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        error = cli("train", texts["train"], "-o", here("m.fw", "older"), "--scheduler", address, fails=True).err
    assert error.startswith(f"error: cannot reach a scheduler at {address}")
    assert (listing(), Path("m.fw").read_text(), error.count("\n")) == (["m.fw"], "older", 1)


@may_warn(FALLBACK)
def test_a_scheduler_file(cli, here, client, texts):
    here("s.json", json.dumps({"address": client.scheduler.address}))
    assert foreword.train(texts["test"], order=2, temp=".", scheduler=Path("s.json")).info()["order"] == 2
    for content in ("{}", "text", "[1]"):
        error = cli("train", texts["test"], "-o", "m.fw", "--scheduler", here("wrong", content), fails=True).err
        assert "a file that a scheduler wrote" in error


def test_a_worker_with_another_version_is_refused(client, texts, monkeypatch):
    monkeypatch.setattr(foreword, "__version__", "0.0.1")
    with pytest.raises(foreword.ForewordError, match=r"lacks Foreword 0\.0\.1"):
        foreword.train(texts["test"], scheduler=client)


def test_losing_the_last_worker_is_told(here, started, caplog, monkeypatch):
    client, workers = started
    monkeypatch.setattr(cluster, "_WORKER_CHECK_SECONDS", 0.1)
    joined = cluster.Cluster(client)
    for worker in workers:
        worker.kill()
    command = [*workers[0].args[:5], here("s.json", json.dumps({"address": client.scheduler.address}))]
    with subprocess.Popen(command + workers[0].args[6:], stderr=subprocess.DEVNULL) as late:
        try:
            with caplog.at_level("INFO", "foreword"):
                assert list(joined.stream(abs, [-1, -2])) == [1, 2]
        finally:
            late.kill()
    assert "waiting for a worker" in caplog.text
