"""The rounding bound admits every correct kernel, and is tight enough to reject sloppy ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.core.tensor import Tolerance
from gscheck.judge.compare import distance
from gscheck.ops.gridsample.draws import draw_small
from gscheck.ops.gridsample.expectation import GridSampleExpectation
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.sampling.rounding import LOST_DRIFT
from tests.benchmarks.soundness import NUMPY_KERNELS, check, check_at_the_limits
from tests.support import black_box, needs
from tests.support.cases import GRID_SAMPLE, ROW, accepts, criterion_for, expectation_of, line, row_case
from tests.support.exact import exact_grid_sample


@pytest.mark.parametrize(
    "name",
    [*NUMPY_KERNELS, "ort", *(pytest.param(name, marks=pytest.mark.slow) for name in ("torch", "webgpu"))],
)
@pytest.mark.slow
def test_no_correct_kernel_is_blamed(name):
    backend = needs.backend(name) if name in ("torch", "webgpu") else name
    run = check(backend, 200)
    assert [(result.case, result.message) for result in run.failing] == []
    assert run.counts()["pass"] > 90


@pytest.mark.parametrize("name", NUMPY_KERNELS)
@pytest.mark.slow
def test_no_correct_kernel_is_blamed_for_huge_infinite_or_subnormal_values(name):
    run = check_at_the_limits(name, 200)
    assert [(result.case, result.message) for result in run.failing] == []
    assert run.counts()["pass"] > 150


@pytest.mark.slow
def test_run_passes_a_kernel_that_interpolates_by_difference(cli, write):
    cases = [row_case("overflow", xs=[-0.725]), row_case("infinite", xs=[-0.5])]
    cases[0]["inputs"]["x"]["data"]["values"] = [-1e38, 3e38, 0, 0]
    cases[1]["inputs"]["x"]["data"]["values"] = ["Infinity", 1, 0, 0]
    results = cli.results(write(cases), "-b", f"py:{needs.ROOT}/tests/support/correct_kernels.py:by_difference")
    assert [result["status"] for result in results.values()] == ["pass", "pass"]


def test_a_difference_that_overflows_may_give_a_nonfinite_value_but_no_other():
    # The weighted sum is far from overflow, because the huge pixel has little weight.
    criterion = criterion_for(*line([-1e38, 3e38], [-0.9] * 4), align_corners=1)
    assert accepts(criterion, [-8e37, np.inf, np.nan, -7e37]) == [True, True, True, False]
    same_sign = criterion_for(*line([1e38, 3e38], [-0.9] * 2), align_corners=1)
    assert accepts(same_sign, [np.inf, np.nan]) == [False, False]


def test_an_infinite_pixel_with_weight_may_give_nan():
    criterion = criterion_for(*line([np.inf, 1], [0] * 4), align_corners=1, pin=[np.inf] * 4)
    assert accepts(criterion, [np.inf, np.nan, -np.inf, 1]) == [True, True, False, False]
    assert accepts(criterion_for(*line([np.inf, 1], [-0.5]), mode="nearest"), [np.nan]) == [False]


def drawn(seed, **options):
    """A random call, its expectation, and all the elements of its output."""
    call = GRID_SAMPLE.call(draw_small(np.random.default_rng(seed), **options))
    expectation = expectation_of(call)
    return call, expectation, np.arange(expectation.values.size)


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
def test_the_exact_value_lies_inside_the_bound(seed):
    call, expectation, elements = drawn(seed, ordinary=True)
    x, grid = call.present_inputs
    # Exact arithmetic is slow, so only the first three points of the first row and channel are checked.
    first_row = (slice(1),) * (grid.ndim - 2)
    first_points = grid[(*first_row, slice(3))]
    exact = exact_grid_sample(x[:1, :1], first_points, **call.keywords).astype(np.float64).ravel()
    accepted = expectation.accepted_range(elements[: len(exact)], open_answers=True)
    with np.errstate(over="ignore"):
        assert accepted.admits(exact.astype(x.dtype)).all()


@given(seed=st.integers(0, 10**6))
def test_the_cheap_tests_agree_with_the_bound(seed):
    _, expectation, elements = drawn(seed)
    elements = elements[~expectation.open_mask().ravel() & np.isfinite(expectation.values.ravel())]
    values = expectation.values.flat[elements]
    accepted = expectation.accepted_range(elements, open_answers=True)
    assert (accepted.spread(values) <= expectation.widest_error()).all()
    sure = expectation.sure_relative_error * abs(values.astype(np.float64))
    assert (distance(accepted.low[0], values) >= sure).all()
    assert (distance(accepted.high[0], values) >= sure).all()


def ordinary_inputs():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1, 4, 16, 16)).astype("f4"), rng.uniform(-1, 1, (1, 32, 32, 2)).astype("f4")


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "largest_median"), [("linear", 2e-5), ("cubic", 5e-5)])
def test_the_bound_is_tight(mode, padding, largest_median):
    x, grid = ordinary_inputs()
    attrs = {"mode": mode, "padding_mode": padding, "align_corners": 0}
    criterion = criterion_for(x, grid, auto=True, **attrs)
    accepted = criterion.expectation.accepted_range(np.arange(criterion.expected.size), open_answers=False)
    assert np.median(accepted.spread(criterion.expected)) < largest_median
    for sloppy in (black_box.fixed_point_weights, black_box.float16_positions):
        assert criterion.compare(sloppy(x, grid, **attrs)).wrong_count > 3000
    assert criterion.compare(black_box.correct(x, grid, **attrs)).wrong_count == 0


def test_a_tie_must_go_to_even_only_where_it_is_exact():
    assert accepts(criterion_for(*line(ROW, [-0.5, -0.5]), mode="nearest"), [10, 20]) == [True, False]
    # This position is 0.5 too, but only after rounding.
    inexact_tie = criterion_for(*line([10, 20, 40], [-1 / 3] * 3), mode="nearest")
    assert accepts(inexact_tie, [10, 20, 40]) == [True, True, False]


def test_a_miss_inside_the_bound_fails_and_is_explained():
    criterion = criterion_for(*line(ROW, [0.1]), tolerance=Tolerance(0))
    for actual, explained in ((np.nextafter(criterion.expected, 99), True), (criterion.expected + 0.01, False)):
        comparison = criterion.compare(actual)
        assert comparison.wrong_count == 1
        assert criterion.rounding_explains(actual, comparison) == explained


def test_auto_moves_the_bound_to_a_pin_that_lies_elsewhere():
    criterion = criterion_for(*line(ROW, [-0.125] * 3), pin=[26, 26, 25], tolerance=Tolerance(5), auto=True)
    assert accepts(criterion, [25, 26.000002, 25.000002]) == [False, True, True]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("size", [2, 4097])
def test_the_shortcut_for_near_coordinates_misses_no_lost_position(dtype, padding, size):
    coordinates = np.geomspace(1e-2, min(1e18, float(np.finfo(dtype).max) / 2), 150)
    grid = np.concatenate([coordinates, -coordinates, [np.nan, np.inf]]).astype(dtype).reshape(1, -1, 1)
    sampler = GridSampler(np.ones((1, 1, size), dtype), grid, padding_mode=padding)
    rounding = GridRounding(sampler)
    with np.errstate(all="ignore"):
        one_by_one = [rounding.is_lost(np.array([point]))[0] for point in range(grid.size)]
        assert one_by_one == list(rounding.drift(np.arange(grid.size), sampler.axes[0]) >= LOST_DRIFT)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_the_mask_of_weightless_nonfinite_pixels_is_that_of_the_bound(mode, padding):
    rng = np.random.default_rng(0)
    x = rng.choice([np.nan, np.inf, 1, 2], (2, 3, 5, 9), p=[0.03, 0.03, 0.47, 0.47]).astype(np.float32)
    grid = (rng.integers(-12, 13, (2, 6, 7, 2)) / 8).astype(np.float32)  # Many of these lie exactly on a pixel.
    sampler = GridSampler(x, grid, mode=mode, padding_mode=padding, align_corners=1)
    expectation = GridSampleExpectation(sampler, sampler.run())
    by_bound = expectation.rounding.bound(np.arange(expectation.values.size)).maybe_nonfinite
    assert by_bound.any()
    np.testing.assert_array_equal(expectation.maybe_nonfinite().ravel(), by_bound)
