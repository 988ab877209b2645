"""A command ends cleanly, whatever is done to its streams, its disk or itself."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import command, listing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and signals")


@pytest.fixture
def shell(here, trigram):
    """Run a command on m.fw and the text t, after `setup` and with the redirections in its line."""
    trigram.save("m.fw")
    here("t", "the cat\n")

    def run(line, setup=":"):
        done = subprocess.run(["sh", "-c", f'{setup}; exec "$@" {line}', "sh", *command()], capture_output=True)
        said = [row for row in done.stderr.decode().splitlines() if not row.startswith("compiling")]
        return done.returncode, done.stdout.decode(), said

    return run


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score m.fw t >&-", "standard output is closed"),
        ("info m.fw >&-", "standard output is closed"),
        ("score m.fw <&-", "standard input is closed"),
        ("query m.fw <&-", "standard input is closed"),
        ("score m.fw /dev/stdin <&-", "/dev/stdin is closed"),
        ("score m.fw t -o /dev/fd/7", "/dev/fd/7 is closed"),
    ],
)
def test_a_closed_stream_is_named(shell, line, message):
    status, _, (said,) = shell(line)
    assert (status, message in said) == (1, True)


def test_an_exit_handler_that_came_before_the_program_still_runs(shell, here):
    here("sitecustomize.py", "import atexit; atexit.register(print, 'saved')")
    status, printed, _ = shell("info m.fw", setup='export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"')
    assert (status, printed.splitlines()[-1]) == (0, "saved")


def test_a_closed_stream_that_is_not_needed_does_no_harm(shell):
    assert shell("convert m.fw m.arpa.xz <&- >&- 2>&-") == (0, "", [])
    assert shell("check m.arpa.xz")[0] == 0
    assert shell("info nothing 2>&-") == (1, "", [])


@pytest.mark.parametrize("name", ["o.fw", "o.arpa", "o.arpa.gz", "o.arpa.bz2", "o.arpa.xz", "o.arpa.zst"])
def test_a_full_disk_is_named(shell, name):
    old = Path("m.fw").read_bytes()
    Path(name).write_bytes(old)
    status, _, said = shell(f"convert m.fw {name}", setup="ulimit -f 1")
    assert (status, said) == (1, [f"error: {name}: File too large; free some room, or write to another disk"])
    assert (Path(name).read_bytes(), listing()) == (old, ["m.fw", name, "t"])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_message(shell):
    status, _, (said,) = shell("info m.fw > /dev/full")
    assert (status, "No space left" in said) == (1, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("module", ["click", "numpy"])
def test_a_stop_during_an_import_is_quiet(here, module, stop):
    """The stand-in does what compiled modules do, and makes any failure of its import an `ImportError`."""
    code = f"""if True:
        import signal, sys
        class Finder:
            def find_spec(self, name, *_):
                if name == {module!r}:
                    try:
                        signal.raise_signal({stop:d})
                    except BaseException as error:
                        raise ImportError("a bad install") from error
        sys.meta_path.insert(0, Finder())
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from foreword.cli.main import main
        main()
    """
    os.mkfifo("never")
    done = subprocess.run([sys.executable, "-c", code, "counts", "never"], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


STOP_AT_IMPORT = """
import os, signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == os.environ["STOP_AT"]:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Finder())
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def stopped_at(module, here, *arguments):
    here("sitecustomize.py", STOP_AT_IMPORT)
    paths = os.pathsep.join([os.getcwd(), *sys.path])  # noqa: PTH109
    environment = os.environ | {"STOP_AT": module, "PYTHONPATH": paths}
    return subprocess.run([sys.executable, *arguments], capture_output=True, timeout=120, env=environment)


@pytest.mark.parametrize("program", [["-m", "foreword"], ["foreword"]])
@pytest.mark.parametrize("module", ["foreword.old_pickles", "foreword.cli.main", "foreword.cli.signals"])
def test_ctrl_c_before_the_handlers_are_set_is_quiet(here, program, module):
    here("foreword", "from foreword.cli.main import main\nmain()\n")
    done = stopped_at(module, here, *program, "info", "--help")
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_a_program_that_imports_foreword_keeps_its_interrupt(here):
    here("own.py", "import foreword.cli.main\n")
    for program in (["own.py", "foreword"], ["-m", "own", "foreword"]):
        assert b"KeyboardInterrupt" in stopped_at("foreword.cli.main", here, *program).stderr


def test_an_interrupt_that_python_wraps_in_another_error_is_quiet():
    code = """if True:
        import signal
        from foreword.cli import main, process
        class Field:
            def __set_name__(self, *_):
                signal.raise_signal(signal.SIGTERM)
        process._call = lambda *_: type("Made", (), {"field": Field()})
        main.main()
    """
    done = subprocess.run([sys.executable, "-c", code, "info"], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, b"")
