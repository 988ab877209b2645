import gc
import itertools
import os
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from support import FALLBACK, allowing, grammar_lines, reissue_warnings

import foreword
from foreword.cli import process

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Imports and compiling make millions of objects that stay. By default, the collector spends a tenth of a run on them.
gc.set_threshold(200_000)


def pytest_configure(config):
    if hasattr(config, "workerinput") and sys.platform != "win32":
        from turns import Turns

        config.pluginmanager.register(Turns(Path(config.option.basetemp).parent))


def pytest_collection_finish():
    gc.freeze()


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, and a function that writes files in it."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def cli(capsys, here):
    """Run a command in this process. Unless `fails`, it must succeed; if so, it must say why in one line.

    A warning that it prints fails the test, unless the test expects it: see `support.may_warn`.
    """

    def run(name, *arguments, fails=False):
        capsys.readouterr()
        status = process.run(
            name, [os.fspath(a) if isinstance(a, Path) else str(a) for a in arguments], time.monotonic()
        )
        result = Result(status, *capsys.readouterr())
        assert bool(status) == fails, result
        assert "Traceback" not in result.err
        reissue_warnings(result.err)
        return result

    return run


@pytest.fixture
def steady_clock(monkeypatch):
    """Each reading of the clock takes 20 ms, so that `--minutes` buys the same work on any machine, however busy."""
    readings = itertools.count(time.monotonic(), 0.02)
    monkeypatch.setattr(time, "monotonic", lambda: next(readings))


@pytest.fixture(scope="session")
def texts(tmp_path_factory):
    """Paths of made-up training, validation and test text."""
    folder = tmp_path_factory.mktemp("texts")
    for seed, (name, size) in enumerate([("train", 1500), ("valid", 150), ("test", 150)]):
        (folder / name).write_text("\n".join(grammar_lines(size, seed)) + "\n", encoding="utf-8")
    return {name: str(folder / name) for name in ("train", "valid", "test")}


@pytest.fixture(scope="session")
@allowing(FALLBACK)
def trigram(texts):
    return foreword.train(texts["train"], order=3)


@pytest.fixture(scope="session")
def lstm(texts):
    return foreword.train(texts["train"], model="lstm", valid=texts["valid"], epochs=2, width=32)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, through Playwright; or Firefox, with FOREWORD_BROWSER=firefox."""
    name = os.environ.get("FOREWORD_BROWSER", "chromium")
    if not (program := shutil.which(name) or shutil.which(f"{name}-esr")):
        pytest.skip(f"needs {name} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if name == "firefox":  # the system's own build is driven through WebDriver BiDi
            launched = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
            launched = playwright.chromium.launch(executable_path=program, args=quiet)
        yield launched
        launched.close()
