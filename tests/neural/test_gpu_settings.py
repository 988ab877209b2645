"""What the GPU path asks of PyTorch, as far as it shows without a GPU."""

import pickle
import pickletools
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
from support import ROOT

import foreword
from foreword.neural import devices
from foreword.neural.cells.base import Architecture, cell_class
from foreword.neural.device_names import if_present
from foreword.neural.train import cuda_graphs

CUDA = torch.device("cuda")

# PyTorch cannot return these settings to their first state, so they are tried in a process of their own.
TF32_SETTINGS = """
import torch
from foreword.neural.devices import full_float32

backends = torch.backends
read = torch._C._get_fp32_precision_getter

def state():
    return [read("generic", "all"), *(read("cuda", op) for op in ("all", "rnn", "conv", "matmul"))]

def check():
    before = state()
    with full_float32(torch.device("cuda")):
        assert "tf32" not in [read("cuda", op) for op in ("rnn", "conv", "matmul")]
        assert not backends.cuda.matmul.allow_tf32
    assert state() == before

check()
assert backends.cudnn.allow_tf32
for owner in backends, backends.cudnn, backends.cudnn.rnn, backends.cudnn.conv, backends.cuda.matmul:
    for value in "ieee", "tf32", "none":
        owner.fp32_precision = value
        check()
for allowed in True, False:
    backends.cudnn.allow_tf32 = allowed
    check()
    assert backends.cudnn.allow_tf32 == allowed
for allowed in True, False:
    backends.cuda.matmul.allow_tf32 = allowed
    check()
    assert backends.cuda.matmul.allow_tf32 == allowed
for products in "high", "medium", "highest":
    torch.set_float32_matmul_precision(products)
    check()
    assert torch.get_float32_matmul_precision() == products
"""


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
def test_scoring_turns_tf32_off_however_it_was_set():
    done = subprocess.run([sys.executable, "-c", TF32_SETTINGS], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr


def test_before_pytorch_2_9_and_with_threads_that_overlap(monkeypatch):
    allowed = [True]
    flags = SimpleNamespace(_get_cudnn_allow_tf32=lambda: allowed[-1], _set_cudnn_allow_tf32=allowed.append)
    old_torch = SimpleNamespace(backends=SimpleNamespace(), _C=flags, get_float32_matmul_precision=lambda: "highest")
    monkeypatch.setattr(devices.tf32, "torch", old_torch)
    first = devices.full_float32(CUDA)
    first.__enter__()
    with devices.full_float32(CUDA):
        first.__exit__(None, None, None)
        assert allowed == [True, False]
    assert allowed == [True, False, True]


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_recurrent_layers_run_outside_the_autocast_of_a_gpu(name, monkeypatch):
    cell = cell_class(name)(Architecture(cell=name, width=4, layers=2, window=1, direct=False))
    seen = []

    def forward(inputs, state):
        seen.append(torch.is_autocast_enabled("cuda"))
        return inputs, inputs

    for layer in cell.layers:
        monkeypatch.setattr(layer, "forward", forward)
    torch.set_autocast_enabled("cuda", True)
    try:
        cell(SimpleNamespace(device=CUDA), (), lambda kept: kept)
        assert (seen, torch.is_autocast_enabled("cuda")) == ([False, False], True)
    finally:
        torch.set_autocast_enabled("cuda", False)


def test_a_pickle_opens_where_its_gpu_is_missing(lstm, trigram, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(lstm.backend, "device", "cuda:0")
    for lm in lstm, foreword.mix([trigram, lstm], weights=[1, 1]):
        assert b"cuda:0" in pickle.dumps(lm)
        for copy in pickle.loads(pickle.dumps(lm)), foreword.LanguageModel(pickle.loads(pickle.dumps(lm.backend))):
            assert copy.score("the cat") == pytest.approx(lm.score("the cat"), abs=1e-4)


@pytest.mark.parametrize("name", ["lstm", "auto"])
def test_so_does_a_pickle_of_the_first_release(name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    saved = (ROOT / f"tests/files/pickles-1/{name}.pickle").read_bytes()
    unframed = b"".join(pickle_steps(saved))
    on_gpu = unframed.replace(b"\x8c\x03cpu", b"\x8c\x06cuda:0")
    assert on_gpu != unframed
    assert pickle.loads(on_gpu).score("a b") == pickle.loads(saved).score("a b")


def pickle_steps(saved):
    """The bytes of each instruction, without the frames, whose lengths an edit would make wrong."""
    steps = list(pickletools.genops(saved))
    ends = [start for _, _, start in steps[1:]] + [len(saved)]
    return [saved[start:end] for (code, _, start), end in zip(steps, ends, strict=True) if code.name != "FRAME"]


def test_a_pickle_keeps_its_gpu_where_that_is_present(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert list(map(if_present, ["cpu", "cuda:1", "cuda:2"])) == ["cpu", "cuda:1", None]


def test_a_step_is_captured_with_its_own_gpu_as_the_current_one(monkeypatch):
    cuda = MagicMock()
    monkeypatch.setattr(cuda_graphs, "torch", SimpleNamespace(cuda=cuda))
    step = cuda_graphs.GraphedStep(lambda group: group, SimpleNamespace(device="cuda:1"))
    for _ in range(cuda_graphs._WARMUP_RUNS + 1):
        step([torch.ones(1)])
    calls = [name for name, _, _ in cuda.mock_calls]
    cuda.device.assert_called_once_with("cuda:1")
    assert "CUDAGraph().register_generator_state" in calls[calls.index("device().__enter__") :]
    assert calls.index("graph().__exit__") < calls.index("device().__exit__")
