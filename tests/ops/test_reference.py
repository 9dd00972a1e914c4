"""GridSample's reference, checked against exact arithmetic, ONNX Runtime and small known cases."""

import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gscheck
from gscheck.backends.onnx_runtimes.ort import OrtBackend
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from tests.support.cases import ROW, line
from tests.support.exact import exact_grid_sample

PATHS = [
    {"mode": mode, "padding_mode": padding, "align_corners": aligned}
    for mode, padding, aligned in itertools.product(MODES, PADDINGS, (0, 1))
]
each_path = pytest.mark.parametrize("attrs", PATHS, ids=lambda attrs: "-".join(map(str, attrs.values())))


@each_path
@settings(max_examples=20)
@given(sizes=st.lists(st.integers(1, 5), min_size=1, max_size=3), seed=st.integers(0, 999))
def test_agrees_with_exact_fractions(attrs, sizes, seed):
    """Sixteenths make every position exact, ties included, so the results must be equal to the last bit."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-99, 100, (2, 2, *sizes)).astype(np.float32)
    output_sizes = [3] + [1] * (len(sizes) - 1)
    grid = (rng.integers(-80, 81, (2, *output_sizes, len(sizes))) / 16).astype(np.float32)
    expected = exact_grid_sample(x, grid, **attrs).astype(np.float64).astype(np.float32)
    np.testing.assert_array_equal(gscheck.grid_sample(x, grid, **attrs), expected)


@each_path
def test_float64_with_four_axes_agrees_with_exact_fractions(attrs):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(1, 1, 2, 3, 4, 5))
    grid = rng.uniform(-1.3, 1.3, (1, 1, 2, 1, 2, 4))
    expected = exact_grid_sample(x, grid, **attrs).astype(np.float64)
    np.testing.assert_allclose(gscheck.grid_sample(x, grid, **attrs), expected, rtol=0, atol=1e-13)


@each_path
@pytest.mark.parametrize("sizes", [(5, 7), (3, 4, 5)])
def test_agrees_with_onnx_runtime(attrs, sizes):
    if attrs["mode"] == "cubic" and len(sizes) == 3:
        sizes = (9, 4)  # ONNX Runtime has no 5-D cubic.
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2, 17, *sizes)).astype(np.float32)
    grid = rng.uniform(-3, 3, (2, *[6] * len(sizes), len(sizes))).astype(np.float32)
    y = gscheck.grid_sample(x, grid, **attrs)
    call = Call(
        op="GridSample",
        opset=Opset(20),
        attrs=attrs,
        keywords=attrs,
        input_names=("x", "g"),
        inputs=(x, grid),
        outputs=(Tensor("y", "float32", y.shape),),
    )
    np.testing.assert_allclose(y, OrtBackend("", {}).run(call)[0], atol=2e-5)


@pytest.mark.parametrize("far", [1e7, 1e9, 2.0**33, 2.0**70, 3e38])
@pytest.mark.parametrize("mode", MODES)
def test_far_coordinates_are_simply_outside(mode, far):
    x, grid = line(ROW, [far, -far])
    assert gscheck.grid_sample(x, grid, mode=mode).ravel().tolist() == [0, 0]
    assert gscheck.grid_sample(x, grid, mode=mode, padding_mode="border").ravel().tolist() == [80, 10]
    fives = np.full_like(x, 5)
    assert gscheck.grid_sample(fives, grid, mode=mode, padding_mode="reflection").ravel().tolist() == [5, 5]


@each_path
def test_nonfinite_coordinates_give_zero_or_an_edge_pixel(attrs):
    y = gscheck.grid_sample(*line(ROW, [np.nan, np.inf, -np.inf]), **attrs)
    assert y.ravel().tolist() == ([0, 0, 0] if attrs["padding_mode"] == "zeros" else [10, 80, 10])


@pytest.mark.parametrize("mode", MODES)
def test_a_tap_outside_or_without_weight_ignores_infinite_pixels(mode):
    y = gscheck.grid_sample(*line([np.inf, 2, 3, np.nan], [-5, 5, -0.25]), mode=mode)
    assert y.ravel().tolist() == [0, 0, 2]


@pytest.mark.parametrize("grid_type", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("x_type", ["float16", ml_dtypes.bfloat16, "float64", "int8", "uint8", "int32", "uint64"])
def test_output_has_the_type_of_x(x_type, grid_type):
    x, grid = line(ROW, [-0.125, 0.375], x_type)
    y = gscheck.grid_sample(x, grid.astype(grid_type))
    assert y.dtype == x.dtype
    assert y.ravel().tolist() == [25, 50]


def test_nearest_keeps_64_bit_integers_exact():
    y = gscheck.grid_sample(*line([2**63 - 1, 2**53 + 1], [-0.5, 0.5], np.int64), mode="nearest")
    assert y.ravel().tolist() == [2**63 - 1, 2**53 + 1]


def test_cubic_overshoot_saturates_an_integer():
    y = gscheck.grid_sample(*line([0, 0, 255, 255], [-0.5, 0.5], np.uint8), mode="cubic", padding_mode="border")
    assert y.ravel().tolist() == [0, 255]


@pytest.mark.parametrize(
    ("x_shape", "grid_shape", "y_shape"),
    [
        ((0, 1, 2, 2), (0, 2, 2, 2), (0, 1, 2, 2)),
        ((1, 0, 2, 2), (1, 2, 2, 2), (1, 0, 2, 2)),
        ((1, 1, 2, 2), (1, 0, 3, 2), (1, 1, 0, 3)),
        ((1, 1, 0, 2), (1, 2, 3, 2), (1, 1, 2, 3)),
    ],
)
@pytest.mark.parametrize("padding", PADDINGS)
def test_empty_tensors(x_shape, grid_shape, y_shape, padding):
    result = gscheck.grid_sample(np.ones(x_shape, "f4"), np.zeros(grid_shape, "f4"), padding_mode=padding)
    np.testing.assert_array_equal(result, np.zeros(y_shape, "f4"), strict=True)


@pytest.mark.parametrize(("batch", "channels", "points"), [(3, 5, 40_000), (9_000, 3, 7), (2, 70, 3_000)])
def test_outputs_of_many_blocks_agree_with_numpy_interp(batch, channels, points):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(batch, channels, 6))
    grid = rng.uniform(-1, 1, (batch, points, 1))
    y = gscheck.grid_sample(x, grid, align_corners=1)
    for n, c in [(0, 0), (batch // 2, 1), (batch - 1, channels - 1)]:
        np.testing.assert_allclose(y[n, c], np.interp(grid[n, :, 0], np.linspace(-1, 1, 6), x[n, c]), atol=1e-12)


def test_memory_use_does_not_grow_with_the_number_of_taps():
    x, grid = np.ones((1, 8, 4, 4, 4), "f4"), np.zeros((1, 50, 50, 50, 3), "f4")
    tracemalloc.start()
    y = gscheck.grid_sample(x, grid, mode="cubic")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * y.nbytes / 4  # That is a quarter of what the 64 taps would take.


@pytest.mark.parametrize(
    ("grid", "attrs", "message"),
    [
        (np.zeros((1, 1, 1, 3), "f4"), {}, "3 coordinates"),
        (np.zeros((1, 1, 1, 2), "i4"), {}, "does not take int32"),
        (np.zeros((1, 1, 1, 2), "f4"), {"mode": "lanczos"}, "lanczos"),
    ],
)
def test_invalid_inputs_are_refused(grid, attrs, message):
    with pytest.raises(ValueError, match=message):
        gscheck.grid_sample(np.zeros((1, 1, 2, 2), "f4"), grid, **attrs)


@each_path
def test_a_point_has_the_same_bits_among_few_points_and_among_many(attrs):
    """The taps of few points are read in one step, and those of many are read one by one."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 3, 4, 5, 6))
    x[0, 0, 1, 2, 3] = np.inf
    grid = rng.integers(-24, 25, (1, 1, 1, 3000, 3)) / 20
    few = gscheck.grid_sample(x, grid[..., :20, :], **attrs)
    np.testing.assert_array_equal(few, gscheck.grid_sample(x, grid, **attrs)[..., :20])
