"""Outputs that are streams, files that change under a model, and what a killed process leaves."""

import gzip
import mmap
import os
import shutil
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import listing

import foreword
from foreword.runtime import files
from foreword.runtime.disk import DiskArray, Scratch
from foreword.runtime.files import lease, mapping

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX streams and signals")


@pytest.fixture
def large(monkeypatch):
    """Every model counts as large."""
    monkeypatch.setattr(mapping, "SMALL_BYTES", 0)


@posix
@pytest.mark.parametrize("suffix", ["", ".fw", ".arpa", ".arpa.gz", ".arpa.bz2", ".arpa.xz", ".arpa.zst"])
def test_a_model_is_added_to_a_descriptors_file(here, trigram, suffix):
    with Path(here("log", "earlier\n")).open("ab") as log:
        Path(f"link{suffix}").symlink_to(f"/dev/fd/{log.fileno()}")
        trigram.save(f"link{suffix}")
    earlier, _, model = Path("log").read_bytes().partition(b"\n")
    assert earlier == b"earlier"
    assert foreword.load(here(f"m{suffix}", model)).score("the cat") == pytest.approx(trigram.score("the cat"))


@posix
def test_what_is_written_by_name_reaches_a_stream_too(here):
    with Path(here("log", "earlier\n")).open("ab") as log, files.replacing(f"/dev/fd/{log.fileno()}") as temporary:
        temporary.write_text("a plot")
    assert Path("log").read_text() == "earlier\na plot"


@posix
def test_a_named_pipe_gets_a_whole_fw_file(here, trigram):
    os.mkfifo("pipe.fw")
    for model in (trigram, foreword.classify.train([("b", "x"), ("a", "y")])):
        with ThreadPoolExecutor() as reader:
            received = reader.submit(Path("pipe.fw").read_bytes)
            model.save("pipe.fw")
        model.save("file.fw")
        assert received.result() == Path("file.fw").read_bytes()


@posix
def test_a_compressed_stream_that_is_cut_short_does_not_look_whole(here):
    def fail():
        with files.writing("link.gz") as stream:
            stream.write(os.urandom(1 << 20))
            raise KeyboardInterrupt

    with Path("log").open("wb") as log:
        Path("link.gz").symlink_to(f"/dev/fd/{log.fileno()}")
        with pytest.raises(KeyboardInterrupt):
            fail()
    with pytest.raises(EOFError):
        gzip.decompress(Path("log").read_bytes())


@posix
@pytest.mark.skipif(not shutil.which("xz"), reason="needs xz on PATH")
def test_an_interruption_kills_the_compressor(here):
    programs = []

    def fail():
        with files.writing("out.xz") as stream:
            programs.append(stream._stream.process)
            stream.write(b"text")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (programs[0].returncode, listing()) == (-signal.SIGKILL, [])


@pytest.fixture
def windows(monkeypatch, large):
    """A file cannot be replaced while it is mapped, and there are no leases."""
    monkeypatch.setattr(lease, "_LOCAL_FILE_SYSTEMS", set())
    inodes = weakref.WeakKeyDictionary()
    real_replace = Path.replace

    class Recorded(mmap.mmap):
        def __init__(self, descriptor, *arguments, **options):
            inodes[self] = descriptor >= 0 and os.fstat(descriptor).st_ino

    def replace(source, target):
        if target.exists() and target.stat().st_ino in inodes.values():
            raise PermissionError(13, "Access is denied")
        return real_replace(source, target)

    monkeypatch.setattr(mmap, "mmap", Recorded)
    monkeypatch.setattr(Path, "replace", replace)


@pytest.mark.parametrize(
    "line", ["prune a.fw --size 50% -o a.fw", "convert a.fw a.fw --compact", "mix a.fw a.fw --weights 1 1 -o a.fw"]
)
def test_a_model_replaces_itself_on_windows(cli, trigram, windows, line):
    trigram.save("a.fw")
    cli(*line.split())
    assert foreword.load("a.fw").info() != trigram.info()
    assert listing() == ["a.fw"]


def test_and_from_python(here, texts, trigram, lstm, windows):
    trigram.save("a.fw")
    foreword.prune("a.fw", size="50%").save("a.fw")
    lstm.save("b.fw")
    foreword.train(texts["valid"], init="b.fw", valid=texts["test"], epochs=1, output="b.fw")
    assert listing() == ["a.fw", "b.fw"]


def test_work_that_cannot_replace_a_file_in_use_is_kept(here, trigram, windows):
    trigram.save("a.fw")
    in_use = foreword.load("a.fw", mmap=True)
    with pytest.raises(foreword.ForewordError, match=r"cannot replace .* the output is in .*new-"):
        in_use.save("a.fw", compact=True)
    assert foreword.load(listing()[1]).score("the cat") == pytest.approx(trigram.score("the cat"), abs=0.5)


@pytest.mark.parametrize("later", [lambda: files.writing("other"), lambda: Scratch(".")], ids=["output", "scratch"])
def test_what_a_kill_leaves_is_cleared_and_nothing_else(here, later):
    code = """if True:
        from foreword.runtime import disk, files
        with disk.Scratch(".") as scratch, files.writing("m.fw"):
            (scratch.folder / "part").touch()
            print(flush=True)
            input()
    """
    kept = [here(".m.fw.part.fw", "a user's"), here("foreword-00000000-999999999-00000000", "another machine's")]

    def remaining():
        with later():
            pass
        return set(listing()) - {"other"}

    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert len(remaining()) == len(kept) + 2
        writer.kill()
    assert remaining() == set(kept)


@pytest.mark.parametrize("use", [lambda array: array[:], lambda array: array.extended(np.arange(3))])
@pytest.mark.parametrize("delete", [DiskArray.delete, lambda array: shutil.rmtree(Path(array.path).parent)])
def test_temporary_files_that_are_deleted_in_mid_run_are_named_as_the_cause(here, use, delete):
    def run():
        with Scratch(".") as scratch:
            array = DiskArray.of(scratch.folder, np.arange(3))
            delete(array)
            use(array)

    with pytest.raises(foreword.ForewordError, match=r"were deleted while they were in use.*--temp"):
        run()
    assert not listing()


def test_a_missing_input_is_not_taken_for_a_temporary_file(here):
    with pytest.raises(FileNotFoundError), Scratch(".") as scratch, files.replacing("out"):
        (scratch.folder.parent / "missing").read_text()


def test_an_output_whose_temporary_file_is_deleted_stays_as_it_was(here):
    here("out", "old")
    with pytest.raises(foreword.ForewordError, match="was deleted while"), files.replacing("out") as temporary:
        temporary.unlink()
    assert Path("out").read_text() == "old"
