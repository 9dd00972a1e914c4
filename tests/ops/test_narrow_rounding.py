"""The bound at a narrow precision admits every correct kernel, rejects wrong ones, and says what it cannot check."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gscheck
from gscheck.core.backend import Info
from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION
from gscheck.core.policy import Policy
from gscheck.core.tensor import Output, Tolerance
from gscheck.judge.compare import Criterion
from gscheck.ops import operator_of
from gscheck.ops.gridsample.draws import draw_small
from gscheck.ops.gridsample.expectation import GridSampleExpectation
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.plain_bounds import UnboundedExpectation
from gscheck.ops.sampling import filters, rounding
from tests.benchmarks.half_precision import OTHER_SETTINGS
from tests.benchmarks.soundness import drawn_at_the_limits
from tests.support import correct_kernels, half_kernels
from tests.support.at_precision import fuzzed_cases, run_at
from tests.support.cases import GRID_SAMPLE, accepts, default_cases, line
from tests.support.half_kernels import Narrow

SEEDS = st.integers(0, 2**32)
TYPES = st.sampled_from(["float16", "bfloat16", "float32"])


def criterion_at(x, grid, values="float16", positions=None, *, pin=None, tolerance=None, **attrs):
    policy = Policy(precision=values, position_precision=positions)
    sampler = GridSampler(x, grid, **attrs, policy=policy)
    reference = sampler.run()
    build = None if pin is None else lambda: np.array(pin, x.dtype).reshape(reference.shape)
    output = Output("y", x.dtype.name, reference.shape, build, "", tolerance)
    return Criterion(output, GridSampleExpectation(sampler, reference), precision=policy.kernel_precision)


def small_case(seed):
    return Case(str(seed), GRID_SAMPLE.qualified_name, draw_small(np.random.default_rng(seed)))


def failures(run):
    return [(result.case, result.message) for result in run.failing]


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(list(half_kernels.ORDERS)), TYPES, TYPES, st.booleans())
def test_no_correct_kernel_is_blamed(seed, order, values, positions, flush):
    kernel = half_kernels.kernel(order, values, positions, flush=flush)
    assert failures(run_at(kernel, [small_case(seed)], values, positions, gpu=flush)) == []


@settings(max_examples=10)
@given(SEEDS, TYPES, TYPES)
def test_a_kernel_may_be_more_exact_than_its_precision(seed, values, positions):
    assert failures(run_at(correct_kernels.fold_first, [small_case(seed)], values, positions)) == []


@settings(max_examples=20)
@given(SEEDS, TYPES)
def test_the_ceiling_is_above_every_bound(seed, values):
    call = GRID_SAMPLE.call(small_case(seed).node)
    keywords = call.keywords | {"mode": ["linear", "cubic"][seed % 2]}
    model = criterion_at(*call.inputs, values, **keywords).expectation.rounding
    elements = np.arange(call.outputs[0].size)
    with np.errstate(all="ignore"):
        bound = model.bound(elements)
        share, floor = model.ceiling()
        too_high = bound.total > share * model.largest_pixel_in_reach(elements) + floor
    assert not (too_high & np.isfinite(bound.total)).any()


@pytest.mark.slow
@pytest.mark.parametrize("order", half_kernels.ORDERS)
def test_the_suites_and_the_fuzzer_blame_no_half_kernel(order):
    start = list(half_kernels.ORDERS).index(order)
    cases = [*default_cases()[start::60], *fuzzed_cases(30, seed=start)]
    run = run_at(half_kernels.kernel(order), cases, "float16")
    assert failures(run) == []
    assert run.counts()["pass"] > 0.8 * len(cases)


@pytest.mark.slow
@pytest.mark.parametrize(("values", "positions", "flush"), OTHER_SETTINGS)
def test_huge_infinite_and_subnormal_values_blame_no_kernel(values, positions, flush):
    cases = list(drawn_at_the_limits(30))
    for order in half_kernels.ORDERS:
        kernel = half_kernels.kernel(order, values, positions, flush=flush)
        assert failures(run_at(kernel, cases, values, positions, gpu=flush)) == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("order", half_kernels.ORDERS.values())
def test_the_errors_of_cubic_weights_hold_for_every_fraction(order, dtype):
    fractions = np.linspace(0, 1, 2**14 + 1)
    computed = order.cubic_weights(Narrow(fractions, half_kernels.TYPES[dtype]))
    inner, outer = filters.INNER_WEIGHT_ERROR, filters.OUTER_WEIGHT_ERROR
    from_fraction = rounding.fraction_error(Policy(precision=dtype).working_precision("float32"))
    for weight, exact, limit in zip(
        computed, filters.Filter("cubic").weights_past(fractions), [outer, inner, inner, outer], strict=True
    ):
        assert abs(weight.values - exact).max() <= (limit + from_fraction) * PRECISION[dtype].unit


def test_the_bound_is_a_few_roundings_wide():
    criterion = criterion_at(*line([1, 1], [0.1, 0.1]))
    assert accepts(criterion, [1.004, 1.007]) == [True, False]


def test_positions_stay_float32_unless_they_are_named():
    x, grid = line(np.arange(200) % 2, [0.9137])
    (off,) = half_kernels.half_positions(x, grid, mode="linear", padding_mode="zeros", align_corners=0).ravel()
    assert accepts(criterion_at(x, grid), [off]) == [False]
    assert accepts(criterion_at(x, grid, positions="float16"), [off]) == [True]


def test_nearest_gives_the_pixel_or_a_neighbour_of_it_in_the_narrow_type():
    criterion = criterion_at(*line([2049, 7], [-0.5] * 5), mode="nearest")
    assert accepts(criterion, [2048, 2049, 2050, 2052, 7]) == [True, True, True, False, False]


def test_an_exact_tie_still_goes_to_the_even_pixel():
    criterion = criterion_at(*line([10, 20], [0, 0]), positions="float16", mode="nearest")
    assert accepts(criterion, [10, 20]) == [True, False]


def test_integer_images():
    assert accepts(criterion_at(*line([4000, 4100], [0] * 3, np.int16)), [4052, 4040, 4090]) == [True, True, False]
    at_the_limit = criterion_at(*line([32767, 5], [-0.5, 0.5], np.int16), mode="nearest")
    assert at_the_limit.unjudged_mask().ravel().tolist() == [True, False]


def test_float64_tensors_at_float32():
    x, grid = np.full((1, 1, 2), 0.1), np.zeros((1, 2, 1))
    values = [float(np.float32(0.1)), 0.10001]
    assert accepts(criterion_at(x, grid, None), values) == [False, False]
    assert accepts(criterion_at(x, grid, "float32"), values) == [True, False]


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize(
    ("pixels", "coordinate", "positions", "reason"),
    [
        ([1e5, 2e5], 0.1, None, "values that may overflow in float16"),
        ([1e-9, 2e-9], 0.1, None, "rounding as large as the data"),
        ([1, 2] * 1000, 0.9, "float16", "half a pixel off"),
        ([1, 2], 1e5, "float16", "positions that may overflow in float16"),
    ],
)
def test_what_the_precision_cannot_check_is_no_evidence(pixels, coordinate, positions, reason, pinned, mode):
    x, grid = line(pixels, [coordinate])
    reference = gscheck.grid_sample(x, grid, mode=mode)
    criterion = criterion_at(x, grid, positions=positions, mode=mode, pin=reference if pinned else None)
    assert criterion.compare(reference).judged_count == 0
    assert any(reason in question.text for question in criterion.questions)


def test_weights_need_not_sum_to_one_on_an_axis_whose_indices_are_rounded():
    """PyTorch's float16 kernel returns twice the pixel here, because it rounds floor(p) + 1."""
    for size, is_accepted in [(4096, True), (1024, False)]:
        assert accepts(criterion_at(*line([10] * size, [0.78]), positions="float16"), [20]) == [is_accepted]


def test_an_image_that_underflows_still_rejects_garbage():
    assert accepts(criterion_at(*line([1e-9, 2e-9], [0.1] * 3)), [0, 1, np.nan]) == [True, False, False]


def test_the_bound_replaces_a_stated_tolerance_whether_tighter_or_looser():
    x, grid = line([1, 1], [0.1, 0.1])
    for tolerance in (Tolerance(0), Tolerance(0.5)):
        assert accepts(criterion_at(x, grid, tolerance=tolerance), [1.001, 1.1]) == [True, False]


def test_a_pin_that_was_rounded_blames_no_kernel_and_a_wrong_pin_still_does():
    x, grid = line([0.123046875, 0], [-0.5, -0.5])
    criterion = criterion_at(x, grid, mode="nearest", pin=[0.123047, 0.2])
    assert accepts(criterion, [0.123046875, 0.123046875]) == [True, False]


def test_an_operator_with_no_bound_gets_the_default_tolerance_of_the_precision():
    policy = Policy(precision="float16")
    expectation = UnboundedExpectation(np.array([1, 1, 1e6], np.float32), policy)

    def criterion(tolerance):
        output = Output("y", "float32", (3,), None, "", tolerance)
        return Criterion(output, expectation, precision=policy.kernel_precision)

    assert accepts(criterion(None), [1.001, 1.01, np.inf]) == [True, False, True]
    assert accepts(criterion(Tolerance(0)), [1.001, 1.01, np.inf]) == [True, False, True]
    assert accepts(criterion(Tolerance(0.1)), [1.01, 1.2, np.inf]) == [True, False, True]


class HalfBackend:
    """AffineGrid in a narrow type, and the copying operators through one. `error` spoils each float output."""

    info = Info("half", "1")

    def __init__(self, dtype=np.float16, error=0.0):
        self.dtype, self.error = dtype, error

    def run(self, call):
        with np.errstate(all="ignore"):
            (y,) = [self.affine_grid(call)] if call.op == "AffineGrid" else operator_of(call).reference(call)
            if y.dtype.kind in "iub":
                return [y]
            return [(y.astype(self.dtype).astype(np.float64) * (1 + self.error)).astype(y.dtype)]

    def affine_grid(self, call):
        theta, size = call.inputs
        sizes, aligned = size.tolist()[2:], call.keywords["align_corners"]
        matrix = theta.reshape(len(theta), *[1] * len(sizes), *theta.shape[1:])
        total = Narrow(matrix[..., -1], self.dtype)
        for column, index in enumerate(reversed(np.indices(sizes))):
            count = sizes[-1 - column]
            steps = 2 * total.like(index[..., None]) + (1 - aligned)
            centre = total.like(steps.values / total.like(max(count - aligned, 1)).values) - 1
            total = total + centre * matrix[..., column]
        return total.values.astype(theta.dtype)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["affinegrid", "pad", "slice", "concat"])
def test_the_other_operators(suite):
    cases = gscheck.load(suite=suite)
    for name, dtype in [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)]:
        run = run_at(HalfBackend(dtype), cases, name)
        assert failures(run) == []
        assert run.counts()["pass"] > 0.8 * len(cases)
    assert len(run_at(HalfBackend(error=0.05), cases, "float16").failing) > 0.4 * len(cases)


@pytest.mark.slow
def test_affine_grid_in_half_is_told_which_setting_passes():
    cases = gscheck.load(suite="affinegrid")[:6]
    failing = run_at(HalfBackend(), cases).failing
    assert failing
    assert {result.narrower.precision.options for result in failing} == {"--precision float16"}
    assert failures(run_at(HalfBackend(), cases, "float16")) == []
