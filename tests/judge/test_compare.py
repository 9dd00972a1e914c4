import numpy as np
import pytest

from gscheck.core.tensor import Output, Tolerance
from gscheck.judge.compare import Criterion
from gscheck.judge.tolerances import fair_tolerance
from gscheck.ops.expectation import Expectation
from gscheck.ops.plain_bounds import UnboundedExpectation
from tests.support.cases import ROW, accepts, criterion_for, line, row_case

NAN, INF = np.nan, np.inf
EXACT = Tolerance(0, 0)


def plain(expected, dtype="float64", tolerance=None, allow_nan=True):
    values = np.array(expected, dtype)
    return Criterion(Output("y", dtype, values.shape, None, "", tolerance, allow_nan), Expectation(values))


def test_a_stated_tolerance_is_obeyed_to_the_letter():
    criterion = plain([8] * 4, tolerance=Tolerance(0.5, 0.25))
    assert accepts(criterion, [10.5, np.nextafter(10.5, 11), 5.5, np.nextafter(5.5, 0)]) == [True, False, True, False]


def test_infinities_and_nan_must_match_however_wide_the_tolerance():
    criterion = plain([INF, INF, INF, NAN, NAN, 1, 1], tolerance=Tolerance(1e30, 1e30))
    assert accepts(criterion, [INF, -INF, 1e300, NAN, 0, NAN, INF]) == [True, False, False, True, False, False, False]


@pytest.mark.parametrize("tolerance", [None, EXACT])
def test_allow_nan_false(tolerance):
    assert accepts(plain([NAN, 1], tolerance=tolerance, allow_nan=False), [NAN, 1]) == [False, True]


def test_the_default_for_float32():
    assert accepts(plain([1, 1], "float32"), [1 + 1.9e-5, 1 + 2.1e-5]) == [True, False]


def test_integers_are_exact_even_past_2_to_the_53():
    assert accepts(plain([2**62, 2**62], "int64"), [2**62, 2**62 + 1]) == [True, False]
    criterion = plain([2**62, -(2**63)], "int64", Tolerance(1))
    assert accepts(criterion, [2**62 - 1, 2**63 - 1]) == [True, False]


def test_the_worst_element_is_found_across_blocks():
    actual = np.zeros(500_000)
    actual[[3, 400_001, 450_000]] = 1, 7, 7
    comparison = plain(np.zeros(500_000)).compare(actual)
    assert (comparison.wrong_count, comparison.worst) == (3, 400_001)


class TestDefaultToleranceOnSmallData:
    @pytest.mark.slow
    @pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
    def test_a_faint_image_hides_no_error(self, cli, write, script, dtype):
        case = row_case(dtype=dtype)
        case["inputs"]["x"]["data"]["values"] = [1e-16 * pixel for pixel in ROW]
        write([case])
        cli("run", "cases.json", *script("y = (y * 1.2).astype(y.dtype)"), code=1)
        cli("run", "cases.json", *script())

    def test_the_faintest_image_sets_the_scale(self):
        x = np.array([[[5, 7], [0, 0], [INF, -1e-3], [NAN, 0.5]]], np.float32)
        grid = np.zeros((1, 1, 1), np.float32)
        assert criterion_for(x, grid).tolerance.absolute == pytest.approx(1e-8)
        assert criterion_for(x[:, :2], grid).tolerance == Tolerance(1e-5, 1e-5)

    def test_it_shrinks_only_where_rounding_is_bounded(self):
        bounded = plain([1e-6, -INF], "float32")
        assert accepts(bounded, [2e-6, -INF]) == [False, True]
        unbounded = Criterion(bounded.output, UnboundedExpectation(bounded.expected))
        assert accepts(unbounded, [2e-6, -INF]) == [True, True]

    def test_a_rounded_pin_passes_a_correct_kernel_and_no_other(self):
        inputs = line([1.234e-5, 2.345e-5], [0, 0, 0, 0])  # The answer is 1.7895e-5.
        criterion = criterion_for(*inputs, pin=[0.000018, 0.000018, 0.000018, 0.5])
        assert accepts(criterion, [1.7895e-5, 1.8e-5, 1.85e-5, 1.7895e-5]) == [True, True, False, False]


class TestOpenQuestions:
    def test_a_nonfinite_coordinate_may_give_anything_and_its_neighbours_may_not(self):
        criterion = criterion_for(*line(ROW, [NAN, INF, -0.125]), tolerance=EXACT)
        assert accepts(criterion, [NAN, 1e9, 26]) == [True, True, False]
        comparison = criterion.compare(np.zeros(3, "f4"))
        assert (comparison.wrong_count, comparison.open_count, comparison.judged_count) == (1, 2, 1)

    def test_a_pin_closes_the_question(self):
        assert accepts(criterion_for(*line(ROW, [NAN, NAN]), pin=[7, 7]), [7, 0]) == [True, False]

    def test_a_far_finite_coordinate_is_not_open(self):
        assert accepts(criterion_for(*line(ROW, [1e20, 1e20])), [0, 0.25]) == [True, False]
        assert accepts(criterion_for(*line(ROW, [1e20, 3e38]), padding_mode="border"), [80, 10]) == [True, False]

    @pytest.mark.parametrize("tolerance", [None, Tolerance(1e-4)])
    def test_far_reflection_may_give_what_the_image_interpolates_to(self, tolerance):
        criterion = criterion_for(
            *line(ROW, [1e10, -1e10, 3e38, 1e10, 1e10]), padding_mode="reflection", tolerance=tolerance
        )
        assert accepts(criterion, [10, 80, 33, 0, NAN]) == [True, True, True, False, False]

    def test_far_reflection_with_cubic_may_overshoot(self):
        criterion = criterion_for(*line([0, 0, 32, 32], [1e10] * 3), mode="cubic", padding_mode="reflection")
        assert accepts(criterion, [-3, 35, 50]) == [True, True, False]

    def test_a_reflected_tie_may_round_first_or_fold_first(self):
        inputs = line(ROW, [-1.5, -1.5, -1.5, -0.5])  # positions -1.5, and 0.5 inside the image
        criterion = criterion_for(*inputs, mode="nearest", padding_mode="reflection", tolerance=EXACT)
        assert accepts(criterion, [20, 10, 40, 20]) == [True, True, False, False]

    def test_an_infinite_pixel_with_no_weight_may_count_or_not(self):
        criterion = criterion_for(*line([10, 20, INF, 80], [-0.25, -0.25, -0.25, 0, 5]), tolerance=EXACT)
        assert accepts(criterion, [20, NAN, 21, 20, NAN]) == [True, True, False, False, False]

    def test_an_integer_may_be_truncated_or_rounded(self):
        criterion = criterion_for(
            *line([0, 1, 0, -1], [-0.375, -0.375, 0.625, 0.625, -0.625], np.int32), tolerance=EXACT
        )
        assert accepts(criterion, [0, 1, 0, -1, 1]) == [True, True, True, True, False]  # of 0.75, -0.75 and 0.25

    def test_an_aligned_axis_of_size_one_may_be_padded_outside(self):
        criterion = criterion_for(*line([7], [9, 9, 9, 0.5]), align_corners=1, tolerance=EXACT)
        assert accepts(criterion, [7, 0, 3, 0]) == [True, True, False, False]


def test_no_tolerance_is_written_for_an_operator_that_has_no_bound():
    assert fair_tolerance(UnboundedExpectation(np.ones(3, np.float32))) == {}
