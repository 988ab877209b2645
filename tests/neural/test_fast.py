"""The products and layers of `--precision fast`, against PyTorch's own in float32."""

import weakref

import numpy as np
import pytest
import torch
from fast_products import fast_products
from torch import nn

from foreword.neural.fast import few_rows, int8, products
from foreword.neural.fast.int8 import CalibratedInt8Product, Int8Product
from foreword.neural.fast.layers import converting, fast_copy, sharing_weights

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(products.fastest_product(CPU) is None, reason="this processor keeps to float32")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.inference_mode():
        yield


def relative_error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("make", fast_products())
@pytest.mark.parametrize(("rows", "outputs", "inputs"), [(1, 128, 128), (7, 3, 130), (40, 200, 576)])
def test_a_product_is_close_and_a_row_ignores_the_others(make, rows, outputs, inputs):
    weight, bias = torch.randn(outputs, inputs), torch.randn(outputs)
    batch = torch.randn(rows, inputs) * torch.logspace(-1, 4, rows)[:, None]
    product = make(weight, bias)
    assert relative_error(product(batch), batch @ weight.T + bias) < 0.03
    assert relative_error(product(batch[:1]), product(batch)[:1]) < 0.005


@pytest.mark.skipif(not few_rows._has_only_avx2(), reason="this processor leaves few rows to oneDNN")
@pytest.mark.parametrize(("rows", "outputs", "inputs"), [(1, 32, 2), (3, 1, 130), (16, 129, 576)])
def test_a_layer_that_often_gets_few_rows_packs_its_weights_and_agrees(monkeypatch, rows, outputs, inputs):
    product, batch = Int8Product(torch.randn(outputs, inputs), torch.randn(outputs)), torch.randn(rows, inputs)
    monkeypatch.setattr(few_rows, "is_quicker", lambda *_: False)
    expected = product(batch)
    monkeypatch.setattr(few_rows, "is_quicker", lambda *_: True)
    for _ in range(int8._CALLS_BEFORE_PACKING):
        product(batch)
    assert "_for_few_rows" not in vars(product)
    assert torch.equal(product(batch), expected)
    assert "_for_few_rows" in vars(product)


@pytest.mark.parametrize(("rows", "outputs", "inputs"), [(1, 32, 2), (3, 1, 130), (16, 129, 576)])
def test_packed_weights_give_the_integer_product(rows, outputs, inputs):
    random = np.random.default_rng(0)
    levels, codes = random.integers(-127, 128, (inputs, outputs), np.int8), random.integers(0, 256, (rows, inputs))
    scales, offsets = random.random((2, outputs), np.float32)
    row_scales = random.random((rows, 1), np.float32)
    found = few_rows.PackedWeights.of(levels, scales, offsets).multiply(codes.astype(np.uint8), row_scales)
    assert np.array_equal(found, ((codes @ levels).astype(np.float32) * scales + offsets) * row_scales)


def test_eight_bits_keep_the_small_values_beside_a_huge_one():
    weight, batch = torch.randn(128, 512), torch.randn(4, 512)
    huge = torch.zeros(4, 512)
    huge[0, 17] = 30_000
    found = Int8Product(weight, None)(batch + huge)
    assert relative_error(found - huge @ weight.T, batch @ weight.T) < 0.03


def test_eight_bits_take_zeros_and_do_not_saturate():
    weight = torch.zeros(128, 256)
    weight[1:, :2] = 1  # the rotation makes whole rows of the largest level from these
    batch = torch.zeros(3, 256)
    batch[1, :4] = 1
    batch[2] = -1
    torch.testing.assert_close(Int8Product(weight, None)(batch), batch @ weight.T, atol=0.05, rtol=0)


def test_no_two_neighbouring_weights_overflow_sixteen_bits():
    codes = int8._quantized(torch.randn(500, 128), are_weights=True).codes.astype(int) - 128
    assert abs(codes[:, ::2] + codes[:, 1::2]).max() <= 128
    assert 100 < abs(codes).max() <= 127


def test_what_rows_have_in_common_with_the_sample_is_not_rounded():
    weight, bias = torch.randn(128, 256), torch.randn(128)
    sample, frames = (torch.randn(100, 256) + 20 * torch.randn(100, 3) @ torch.randn(3, 256)).split(50)
    product = CalibratedInt8Product(weight, bias, sample)
    assert relative_error(product(frames), frames @ weight.T + bias) < 0.003
    assert relative_error(product(frames[:1]), product(frames)[:1]) < 1e-4
    assert torch.equal(product(0 * frames), bias.expand(50, -1))


def test_calibration_evens_out_inputs_and_survives_a_poor_sample():
    sizes = torch.logspace(-1, 1, 256)
    weight, rows = torch.randn(128, 256) / sizes, torch.randn(100, 256) * sizes
    expected = rows[50:] @ weight.T
    plain = relative_error(Int8Product(weight, None)(rows[50:]), expected)
    assert relative_error(CalibratedInt8Product(weight, None, rows[:50])(rows[50:]), expected) < 0.25 * plain
    for poor in (torch.zeros(16, 256), torch.ones(16, 256)):
        assert relative_error(CalibratedInt8Product(weight, None, poor)(rows[50:]), expected) < 1.2 * plain


def test_bfloat16_takes_any_number_of_rows_in_few_shapes(monkeypatch):
    if products.fastest_product(CPU) is not products.packed_bfloat16:
        pytest.skip("this processor has no bfloat16")
    shapes = set()
    linear = torch.ops.mkldnn._linear_pointwise.default
    monkeypatch.setattr(
        torch.ops.mkldnn._linear_pointwise, "default", lambda rows, *rest: shapes.add(len(rows)) or linear(rows, *rest)
    )
    weight, rows = torch.randn(16, 128), torch.randn(256, 128)
    product = products.packed_bfloat16(weight, None)
    assert all(relative_error(product(rows[:count]), rows[:count] @ weight.T) < 0.01 for count in range(1, 257))
    assert len(shapes) == 48


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_a_layer_that_runs_is_converted_and_gives_up_its_float32_weight(monkeypatch, has_bfloat16):
    if not has_bfloat16:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    with torch.inference_mode(False):
        layers = nn.ModuleList([nn.Conv1d(128, 128, 3, stride=2), nn.Linear(128, 128), nn.Linear(128, 128)])

    def run(signals):
        return layers[1](layers[0](signals).transpose(1, 2))

    signals = torch.randn(2, 128, 50)
    expected = run(signals)
    weights = [weakref.ref(layer.weight) for layer in layers]
    with converting(layers):
        run(torch.randn(1, 128, 99))
    assert 0 < relative_error(run(signals), expected) < 0.03
    assert [weight() is None for weight in weights] == [True, True, False]


@pytest.mark.parametrize("make", fast_products())
@pytest.mark.parametrize(
    ("layer", "length", "tolerance"),
    [
        (lambda: nn.Conv1d(128, 130, 3, stride=2), 5500, 0.03),
        (lambda: nn.Conv1d(1, 16, 10, stride=5, bias=False), 2574, 1e-5),
        (lambda: nn.Conv1d(8, 12, 64, padding=32, groups=2), 5, 1e-5),
        (lambda: nn.Conv1d(8, 8, 65, padding=3, groups=4, bias=False), 188, 1e-5),
        (lambda: nn.Conv1d(8, 8, 3, dilation=2), 20, 1e-5),
        (lambda: nn.GroupNorm(4, 8), 20, 1e-5),
    ],
)
def test_a_layer_of_a_recogniser(make, layer, length, tolerance):
    exact = layer()
    signals = torch.randn(2, getattr(exact, "in_channels", 8), length)
    before = exact(signals)
    assert relative_error(sharing_weights(fast_copy(exact, make))(signals), before) < tolerance
    assert torch.equal(exact(signals), before)


def test_eight_bits_are_chosen_without_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert products.fastest_product(CPU) is Int8Product
    assert products.fastest_product(CPU, torch.randn(1, 128)) is Int8Product
    assert products.fastest_product(CPU, torch.randn(50, 128)).func is CalibratedInt8Product
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    assert products.fastest_product(CPU) is None
