"""The manual's examples run, and its links lead somewhere."""

import functools
import re
import shlex
import signal
import socket
import sys
import types
from pathlib import Path

import pytest
from docs_files import ON_DEMAND, write_text_files
from support import FALLBACK, MIXED_VOCABULARIES, NEVER_IMPROVED, NOT_COMPARABLE, ROOT, may_warn

PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block that has a file's name after its language is that file.
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
HEAD = "tcp://head:8786"
SHOWN_WARNINGS = (MIXED_VOCABULARIES, NOT_COMPARABLE, "a KenLM binary cannot record", "ARPA cannot record")
# These come of tiny texts and random networks.
STAND_IN_WARNINGS = (
    FALLBACK,
    NEVER_IMPROVED,
    "a model got next to no weight",
    "made .* classes",
    "even with no model nearly all words are wrong",
    "the model made the text worse",
)


def blocks_of(page):
    return BLOCK.findall(page.read_text("utf-8"))


def has_examples(page):
    return any(language in ("bash", "python") for language, _, _ in blocks_of(page))


class Shell:
    """Runs a line of an example in this process, with any training cut short. A server is called directly."""

    def __init__(self, cli, monkeypatch):
        self.cli = cli
        self.monkeypatch = monkeypatch
        self.app = None

    def run(self, line):
        program, *words = shlex.split(re.sub(r"--(minutes|epochs) \S+", "--epochs 1", line), comments=True)
        getattr(self, program)(*words)

    def pip(self, verb, target):
        extras = re.findall(r"\w+", target)
        assert verb == "install"
        assert all(f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text("utf-8") for extra in extras)

    def foreword(self, *words):
        if words[0] == "serve":
            self.monkeypatch.setattr("uvicorn.Server.run", lambda server, _: setattr(self, "app", server.config.app))
            self.monkeypatch.setattr("foreword.web.server._listen", listen_on_loopback)
            self.monkeypatch.setattr(signal, "signal", lambda *_: None)
        if "<" not in words:
            return self.cli(*words)
        with Path(words[-1]).open() as stdin, self.monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stdin)
            assert self.cli(*words[:-2]).out
        return None

    def echo(self, text, pipe, program, *words):
        assert (pipe, program) == ("|", "foreword")
        Path("echoed").write_text(f"{text}\n", encoding="utf-8")
        self.foreword(*words, "<", "echoed")

    def torchrun(self, *words):
        """As its only process. The tests of training start several."""
        self.foreword(*words[words.index("foreword") + 1 :])

    def dask(self, role, *_):
        """The fixture `scheduler` stands in for both."""
        assert role in ("scheduler", "worker")

    def curl(self, url, *words):
        from fastapi.testclient import TestClient

        options = dict(zip(words[::2], words[1::2], strict=True))
        with TestClient(self.app) as client:
            answer = client.post(url, headers=[options["-H"].split(": ")], content=options["-d"])
        assert answer.status_code == 200


def listen_on_loopback(*_):
    return socket.create_server(("127.0.0.1", 0))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A function that gives the path of what a writer of `ON_DEMAND` makes. Pages share it."""

    @functools.cache
    def make(write, name):
        write(path := tmp_path_factory.mktemp("made") / name)
        return path

    return make


@pytest.fixture
def scheduler():
    """The address of a cluster of one worker, in this process."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@may_warn(*SHOWN_WARNINGS, *STAND_IN_WARNINGS)
@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, here, made, monkeypatch, request):
    write_text_files()
    blocks = blocks_of(page)
    for name, write in ON_DEMAND.items():
        if any(name in content for _, _, content in blocks):
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).symlink_to(made(write, Path(name).name))
    shell = Shell(cli, monkeypatch)
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))  # so that it can be pickled
    for language, file_name, content in blocks:
        if HEAD in content:
            content = content.replace(HEAD, request.getfixturevalue("scheduler")).replace("/shared/", "shared/")
        if file_name:
            here(file_name, content)
        elif language == "python":
            exec(re.sub(r"epochs=\d+", "epochs=1", content), vars(module))
        elif language == "bash":
            for line in content.splitlines():
                shell.run(line)


def test_no_example_is_passed_over():
    """Only the benchmarks' commands, which take hours, are marked `sh`."""
    languages = {
        language
        for page in PAGES
        if "benchmarks" not in str(page.relative_to(ROOT))
        for language, _, _ in blocks_of(page)
    }
    assert languages <= {"bash", "python", "text", "csv"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub("[,']", "", heading.lower()).replace(" ", "-") for heading in headings], path
