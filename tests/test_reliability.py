"""Damaged files, killed commands, other processes, and input past the limits."""

import multiprocessing
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fuzzing
import pytest
from support import FALLBACK, command, grammar_lines, may_warn, run_process

import foreword

CASES = dict.fromkeys(["fw", "arpa", "kenlm", "nbest"], 300) | dict.fromkeys(fuzzing.RECORD_FORMATS, 150)


@pytest.fixture(scope="module")
def fuzzer():
    """One process for all the readers, which a crash, a hang or a runaway allocation ends."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("reader", [name for name in fuzzing.READERS if name != "fine-tuned"])
def test_damaged_files_are_refused_or_work(fuzzer, tmp_path, reader):
    outcomes = fuzzer.submit(fuzzing.fuzz_within_limits, reader, CASES.get(reader, 100), tmp_path).result()
    assert min(outcomes["worked"], outcomes["refused"]) > (5 if CASES.get(reader) == 300 else 2)


def test_damaged_fine_tuned_models_are_refused_or_work(here):
    """This runs here, where PyTorch is already imported."""
    pytest.importorskip("transformers")
    outcomes = fuzzing.fuzz("fine-tuned", 30)
    assert min(outcomes["worked"], outcomes["refused"]) > 2


@may_warn(FALLBACK)
@pytest.mark.parametrize(
    "line", ["train text -o out.fw", "convert big.fw out.arpa", "prune big.fw --size 50% -o out.fw"]
)
def test_a_killed_command_leaves_the_old_model_or_the_new(here, line):
    foreword.train(here("text", "\n".join(grammar_lines(60_000, seed=0)))).save("big.fw")
    output, draw = Path(line.split()[-1]), random.Random(0)
    run_process(*line.split(), check=True)
    began = time.monotonic()
    run_process(*line.split(), check=True)
    seconds, new, found = time.monotonic() - began, output.read_bytes(), set()
    for attempt in range(8):
        output.write_bytes(b"old")
        with subprocess.Popen(command(*line.split()), stderr=subprocess.DEVNULL) as process:
            if attempt % 2:
                time.sleep(draw.uniform(0, seconds))
            while not (attempt % 2 or process.poll() is not None or list(Path().glob(".out*"))):
                pass  # until it writes
            process.kill()
        found.add(output.read_bytes())
        for temporary in Path().glob(".out*"):
            temporary.unlink()
    assert b"old" in found <= {b"old", new}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_pool_forked_after_threads_have_worked(here, texts, trigram, lstm):
    foreword.mix([trigram, lstm], weights=[1, 1]).save("m.fw")
    code = """if True:
        import foreword, multiprocessing, sys
        lm, lines = foreword.load("m.fw"), open(sys.argv[1]).readlines() * 8
        def total(_):
            return lm.score_many(lines).sum() + lm.score_many(lines[:1000]).sum()
        expected = total(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*(abs(found / expected - 1) < 1e-6 for found in pool.map_async(total, range(2)).get(60)))
    """
    threaded = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", code, texts["train"]], env=threaded) == b"True True\n"
