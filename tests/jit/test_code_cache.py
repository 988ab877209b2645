"""When kernels are compiled, and the files that keep them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, command, lacking_kernel

from foreword.jit import code_cache, llvm, numba_version
from foreword.jit.kernels import kernel


def test_two_first_runs_at_once_share_a_cache(here, trigram):
    trigram.save("m.fw")
    options = {"env": lacking_kernel("scan"), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    arguments = command("score", "m.fw", here("text", "the cat"))
    firsts = [process.communicate() for process in [subprocess.Popen(arguments, **options) for _ in range(2)]]
    later = subprocess.run(arguments, **options)
    assert [b"compiling" in said for _, said in firsts] == [True, True]
    assert (later.stderr, {printed for printed, _ in firsts}) == (b"", {later.stdout})
    assert float(later.stdout) == pytest.approx(trigram.score("the cat"))


def test_damaged_or_unwritable_kernel_files_are_passed_over(here, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels")
    code_cache.save("k", code := code_cache.ObjectCode("entry", "environment", b"some\ncode"))
    assert code_cache.load("k") == code
    here("kernels/k", Path("kernels/k").read_bytes()[:-1])
    assert code_cache.load("k") is None
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels/k/below")
    code_cache.save("k", code)
    assert code_cache.load("k") is None


def test_an_edit_to_a_step_or_a_constant_compiles_anew(here, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels")

    def answer(constant, step):
        """Each kernel is new, so it knows of the earlier ones only through the cache on disk."""
        steps = {"__name__": __name__}
        exec(f"from foreword.jit.kernels import inline\nC = {constant}\n@inline\ndef step(x): return {step}", steps)
        return kernel(eval("lambda x: step(x)", {"__name__": __name__, "step": steps["step"]}))(3)

    assert [answer(1, "x + C"), answer(2, "x + C"), answer(2, "x * C")] == [4, 5, 6]
    assert [answer(f"__import__('numpy').int32({number})", "x + C") for number in (1, 2)] == [4, 5]
    assert [answer(f"__import__('numpy').full(4, {number})", "C[x]") for number in (1, 2)] == [1, 2]
    assert (answer(1, "x + C"), len(list(Path("kernels").iterdir()))) == (4, 7)  # the first one was kept, and is used


def test_compiling_that_is_switched_off_is_named(here):
    environment = os.environ | {"NUMBA_CACHE_DIR": "kernels", "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command("train", here("t", "a b"), "-o", "m.fw"), env=environment, capture_output=True)
    assert done.stderr.startswith(b"error: NUMBA_DISABLE_JIT is set")


@pytest.mark.parametrize(
    ("version", "links"), [("0.61.0", True), ("0.68.9", True), ("0.69.0", False), ("1.0", False), ("", False)]
)
def test_only_a_known_numba_is_linked(monkeypatch, version, links):
    monkeypatch.delenv("FOREWORD_PLAIN_NUMBA", raising=False)
    monkeypatch.setattr(numba_version, "version_source", lambda: f'"version": "{version}"'.encode())
    assert numba_version.can_link() == links


def test_plain_numba_does_without_the_linker_and_keeps_its_code(here):
    code = """if True:
        import sys, foreword
        print(foreword.load(sys.argv[1]).vocabulary.table.word_ids(b"the\\n")[0] > 2)
        print("foreword.jit.linker" in sys.modules)
    """
    plain = os.environ | {"FOREWORD_PLAIN_NUMBA": "1", "NUMBA_CACHE_DIR": "kernels"}
    printed = subprocess.check_output([sys.executable, "-c", code, ROOT / "tests/files/format-1/ngram.fw"], env=plain)
    assert printed.split() == [b"True", b"False"]
    assert list(Path("kernels").rglob("*scan*.nbc"))


def test_direct_calls_of_llvm_agree_with_its_binding():
    from llvmlite import binding

    assert llvm.version() == binding.llvm_version_info
    assert llvm.processor() == (binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())
