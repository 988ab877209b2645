"""Training in parts gives the model that training in memory gives."""

import errno
import gc
import re
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FALLBACK, PRUNED_BARE, corpora, in_parts, listing, may_warn, start_stoppable

import foreword
from foreword.ngram.train.memory_bound import NgramMemoryBound
from foreword.ngram.train.partitioned import word_tallies
from foreword.ngram.train.smoothings import SMOOTHINGS
from foreword.ngram.trie import plain
from foreword.runtime import disk, memory


def assert_same(ours, theirs):
    assert ours.info() == theirs.info()
    for name, array in theirs.backend.pack().arrays.items():
        np.testing.assert_array_equal(ours.backend.pack().arrays[name], array, name)


@may_warn(FALLBACK, PRUNED_BARE)
@settings(max_examples=120)
@given(
    corpora,
    st.integers(1, 7),
    st.sampled_from(list(SMOOTHINGS)),
    st.sampled_from([(), (), (0, 0, 1), (0, 1), (0, 1, 3), (1, 1)]),
    st.sampled_from([2, 5, 12, 40, 1000]),
    st.integers(1, 3),
)
def test_many_tiny_parts_give_the_same_arrays(text, order, smoothing, prune, rows, threads):
    options = {"order": order, "smoothing": smoothing, "prune": prune[:order], "threads": threads}
    text = [*text[:12], ["a", "a"]]
    with in_parts(rows), mock.patch.object(disk, "_CHUNK_ITEMS", 16):
        parted = foreword.train(text, **options)
    assert_same(parted, foreword.train(text, **options))


@may_warn(FALLBACK)
@pytest.mark.parametrize("name", ["m.fw", "m.arpa"])
@pytest.mark.parametrize("flags", [[], ["--prune", 0, 1], ["--vocab", "words"]])
def test_the_files_are_the_same(cli, here, texts, name, flags):
    here("words", "the\ncat\nunseen\n")
    cli("train", texts["train"], "-o", f"whole-{name}", *flags)
    with in_parts(700):
        assert "counted in parts" in cli("train", texts["train"], "-o", name, "--memory", "1G", *flags).err
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()
    assert listing() == [name, f"whole-{name}", "words"]


@may_warn(FALLBACK)
def test_a_model_from_python_keeps_its_file_only_while_it_lives(here, texts, trigram):
    with in_parts(5000):
        assert_same(foreword.train(texts["train"], order=3, output="m.fw"), trigram)
        lm = foreword.train(texts["train"], order=3, temp=".")
    assert lm.score("the cat") == trigram.score("the cat")
    del lm
    gc.collect()
    assert listing() == ["m.fw"]


@may_warn(FALLBACK)
def test_wide_offsets(cli, here, texts, trigram, monkeypatch):
    trigram.save("narrow.arpa")
    monkeypatch.setattr(plain, "MAX_NODES", 100)
    with in_parts(5000):
        cli("train", texts["train"], "-o", "m.fw", "--order", 3)
        cli("train", texts["train"], "-o", "m.arpa", "--order", 3)
    wide = foreword.load("m.fw")
    assert wide.backend.trie.children.dtype == np.int64
    assert wide.evaluate(texts["test"]) == trigram.evaluate(texts["test"])
    assert wide.predict("the cat") == trigram.predict("the cat")
    assert Path("m.arpa").read_bytes() == Path("narrow.arpa").read_bytes()
    assert "limited to 100" in cli("prune", "m.fw", "-o", "p.fw", "--size", "10%", fails=True).err


@may_warn(FALLBACK)
def test_wide_counts(texts, trigram, monkeypatch):
    monkeypatch.setattr(word_tallies, "NO_NODE", 0)
    with in_parts(1000):
        assert_same(foreword.train(texts["train"], order=3), trigram)


@pytest.fixture
def refused(cli, here, texts):
    def run(*flags, text=texts["train"]):
        here("m.fw", "the older model")
        before, error = listing(), cli("train", text, "-o", "m.fw", *flags, fails=True).err
        assert (listing(), Path("m.fw").read_text(), error.count("error:")) == (before, "the older model", 1)
        return error

    return run


def test_a_bound_that_is_too_small(refused, here):
    assert "--memory 100M is too small for Foreword" in refused("--memory", "100M")
    text = here("many", "\n".join(map(str, range(100_000))))
    assert "too small for the vocabulary: its first 100,002 words" in refused("--memory", "270M", text=text)
    assert "with its unit" in refused("--memory", "2000")
    assert "--temp is 'nowhere'" in refused("--temp", "nowhere")


@may_warn("the disk of .* may take about")
def test_a_full_disk(refused, monkeypatch):
    opened = []

    def filling(path, mode, **options):
        opened.append(path)
        if len(opened) > 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        return open(path, mode, **options)  # noqa: PTH123 - Path.open takes no opener

    with in_parts(5000):
        with mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(free=1000)):
            assert "the temporary files will take over 1M" in refused()
        monkeypatch.setattr("foreword.runtime.disk.open", filling, raising=False)
        with mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(free=400_000)):
            assert re.search("(?s)may take about.*no room for the temporary files", refused())


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_stopped_run_leaves_nothing(here, stop):
    text = np.random.default_rng(0).integers(1000, size=(60_000, 10)).astype(str)
    here("text", "\n".join(map(" ".join, text.tolist())))
    with start_stoppable("train", "text", "-o", "m.fw", "--memory", "265M", "--order", 9) as process:
        while len(list(Path().glob("foreword-*/*"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
    assert (process.returncode, listing()) == (130, ["text"])


def test_container_limits(tmp_path):
    for name, content in {
        "proc/self/cgroup": "4:memory:/hidden\n1:cpu:/\n0::/job/step\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
        "sys/fs/cgroup/memory/memory.stat": "cache 4000\ntotal_rss 100\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.stat": "anon 1\n",
        "sys/fs/cgroup/job/memory.max": "900\n",
        "sys/fs/cgroup/job/memory.stat": "anon 200\nfile 600\nshmem 50\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert list(memory.cgroup_free_bytes(tmp_path)) == [4900, 650]
    assert list(memory.cgroup_free_bytes(tmp_path / "elsewhere")) == []


def test_the_default_bound_follows_what_is_available(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_free_bytes", lambda: [1 << 30])
    assert 1 << 29 < NgramMemoryBound.of(None).size <= 1 << 30
