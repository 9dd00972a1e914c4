"""The gradients: their references against exact fractions, and what their bounds and open questions accept."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gscheck
from gscheck.backends.protocol import wanted_outputs
from gscheck.core.case import Case
from gscheck.core.policy import Arithmetic, Policy, ToleranceMode
from gscheck.core.tensor import Output, Tensor
from gscheck.errors import GscheckError
from gscheck.ops import find_operator
from gscheck.ops.gridsample.recipes import node_of
from gscheck.ops.resize import recipes as resize_recipes
from gscheck.ops.sampling.filters import Filter
from gscheck.oracle.expected import expect
from tests.support import gradient_kernels
from tests.support.exact_gradients import dgrid_at, dx_at

GRID_SAMPLE_GRAD = find_operator("GridSampleGrad")
OPERATORS = ["GridSampleGrad", "ResizeGrad", "RoiAlignGrad", "DeformConvGrad"]
BY_THE_BOUND = Policy(ToleranceMode.AUTO)
SEEDS = st.integers(0, 2**32 - 1)


def expected_of(name, node, policy=BY_THE_BOUND):
    operator = find_operator(name)
    assert operator.violations(node) == []
    return expect(Case("case", operator.qualified_name, node), policy)


def on_a_line(pixels, positions, dy=None, *, dtype=np.float32, policy=BY_THE_BOUND, **attrs):
    """The criteria of dX and dGrid for one aligned row of pixels. With 3, 5 or 9 of them, every position is exact."""
    x = np.array(pixels, dtype).reshape(1, 1, -1)
    grid = (2 * np.array(positions, np.float64) / (x.size - 1) - 1).astype(dtype).reshape(1, -1, 1)
    dy = np.array(np.ones(grid.size) if dy is None else dy, dtype).reshape(1, 1, -1)
    node = GRID_SAMPLE_GRAD.node_for(node_of(x, grid, {"align_corners": 1, **attrs}), Tensor.of("dY", dy), [0, 1])
    return expected_of("GridSampleGrad", node, policy).criteria


def accepted(criterion, candidates, element=0):
    values = np.array(candidates, criterion.expected.dtype)
    return values[~criterion.rejects(values, np.full(len(values), element))].tolist()


def small_finite_draws(name, count, limit):
    """Of float64, so that the reference's own rounding is far below any mistake."""
    space = find_operator(name).space
    paths = [path for path in space.drawn_paths() if path.dtypes == {"float64"}]
    rng = np.random.default_rng(0)
    while count:
        node = space.draw(rng, paths[rng.integers(len(paths))])
        if all(0 < each.size <= limit for each in node.tensors):
            expected = expected_of(name, node)
            if not any(each.questions for each in expected.criteria) and all(
                np.isfinite(each).all() for each in expected.call.present_inputs
            ):
                count -= 1
                yield expected, rng


@pytest.mark.parametrize("name", OPERATORS)
def test_the_reference_agrees_with_exact_fractions(name):
    largest = 0
    for expected, rng in small_finite_draws(name, 40 if name in gradient_kernels.CORRECT else 6, limit=300):
        call = expected.call
        for position, criterion in zip(call.output_positions, expected.criteria, strict=True):
            for element in (abs(criterion.expected).argmax(), rng.integers(criterion.expected.size)):
                index = np.unravel_index(element, criterion.output.shape)
                arguments = call.inputs, call.keywords, index
                exact = float(dgrid_at(*arguments) if position else dx_at(name, *arguments))
                assert abs(criterion.expected[element] - exact) <= criterion.allowed_error(element)
                largest = max(largest, abs(exact) / (criterion.allowed_error(element) or 1))
    assert largest > 1e9  # The bound is that much smaller than the values, so the comparison means something.


@pytest.mark.parametrize("name", OPERATORS)
@given(seed=SEEDS)
def test_dx_is_the_forward_pass_transposed(name, seed):
    """For a linear map A, the products of y with A x and of x with the transpose of A times y are the same."""
    operator, rng = find_operator(name), np.random.default_rng(seed)
    paths = [path for path in operator.space.paths() if path.rank == 4]
    node = operator.space.draw(rng, replace(paths[rng.integers(len(paths))], dtype="float64"))
    call = operator.call(operator.node_for(operator.forward_node(node), node.inputs[0], [0]))
    dy, x = (rng.standard_normal(each.shape) for each in call.inputs[:2])
    call = replace(call, inputs=(dy, x, *call.inputs[2:]))
    forward = operator.forward_call(call)
    (y,), (constant,) = (
        operator.forward.reference(replace(forward, inputs=(image, *forward.inputs[1:]))) for image in (x, 0 * x)
    )
    (dx,) = operator.reference(call)
    if np.isfinite(y).all():
        scale = (abs(dy) * (abs(y) + abs(constant))).sum() + abs(dx * x).sum()
        assert abs((dy * (y - constant)).sum() - (dx * x).sum()) <= 1e-10 * scale


@pytest.mark.parametrize("name", gradient_kernels.CORRECT)
@pytest.mark.parametrize("policy", [BY_THE_BOUND, Policy(ToleranceMode.AUTO, Arithmetic(flushes_subnormals=True))])
@given(seed=SEEDS)
@pytest.mark.slow
def test_no_correct_kernel_is_blamed(name, policy, seed):
    expected = expected_of(name, find_operator(name).space.draw(np.random.default_rng(seed)), policy)
    for kernel in gradient_kernels.CORRECT[name]:
        returned = getattr(gradient_kernels, kernel)(*expected.call.inputs, **expected.call.keywords)
        outputs = wanted_outputs(returned if isinstance(returned, tuple) else [returned], expected.call)
        assert [each.compare(y).wrong_count for each, y in zip(expected.criteria, outputs, strict=True)] == [0] * len(
            outputs
        )


# A coordinate moves the position by 2 pixels here, so the slopes of these pixels give a dGrid of 2, 6, 10 and 14.
SQUARES = [1, 2, 5, 10, 17]
CANDIDATES = list(range(-34, 35))


@pytest.mark.parametrize(
    ("padding", "position", "slopes"),
    [
        ("zeros", 1.5, [6]),
        ("zeros", 2, [6, 10]),
        ("zeros", 4, [-34, 14]),
        ("zeros", -1, [0, 2]),
        ("border", 0, [0, 2]),
        ("border", 4, [0, 14]),
        ("border", 4.5, [0]),
        ("reflection", 4, [-14, 0, 14]),
        ("reflection", 8, [-2, 0, 2]),
        ("reflection", 6, [-10, -6]),
        ("reflection", -0.5, [-2]),
    ],
)
def test_a_kink_has_the_slope_of_either_side_and_a_fold_0_too(padding, position, slopes):
    _, dgrid = on_a_line(SQUARES, [position], padding_mode=padding)
    assert accepted(dgrid, CANDIDATES) == slopes


def test_a_position_that_only_rounding_could_put_on_a_kink_has_both_slopes():
    assert accepted(on_a_line(SQUARES, [3 + 2e-7])[1], CANDIDATES) == [10, 14]
    assert accepted(on_a_line(SQUARES, [3 + 1e-4])[1], CANDIDATES) == [14]


def test_cubic_has_no_kink_and_nearest_no_slope():
    # On a pixel, Keys' slope is 0.75 times the difference of its two neighbours.
    assert accepted(on_a_line(SQUARES, [2], mode="cubic")[1], CANDIDATES) == [12]
    assert accepted(on_a_line(SQUARES, [1.3], mode="nearest")[1], [0, 2**-100, 6]) == [0]


def test_dx_may_be_summed_in_any_order_but_may_lose_no_term():
    dy = np.random.default_rng(0).uniform(0.5, 1, 400).astype(np.float32)
    dx, _ = on_a_line(SQUARES, [1] * 400, dy)
    in_order = [np.cumsum(terms, dtype=np.float32)[-1] for terms in (dy, np.sort(dy), np.sort(dy)[::-1])]
    assert len(set(in_order)) > 1
    assert accepted(dx, [*in_order, dy.sum() - dy.min()], element=1) == in_order
    assert accepted(dx, [0, 0.5], element=3) == [0]


def test_sums_in_float16_fail_unless_that_precision_is_stated():
    dy = np.full(300, 0.1, np.float16)
    narrow = np.cumsum(dy, dtype=np.float16)[-1]
    for precision, count in ((None, 0), ("float16", 1)):
        dx, _ = on_a_line(SQUARES, [1] * 300, dy, dtype=np.float16, policy=Policy(precision=precision))
        assert len(accepted(dx, [narrow], element=1)) == count


def test_a_nan_in_dy_reaches_only_the_pixels_that_its_point_reads():
    dx, dgrid = on_a_line(SQUARES, [0.5, 9, 3.5], [np.nan, np.nan, 1])
    assert [len(accepted(dx, [np.nan], element)) for element in range(5)] == [1, 1, 0, 0, 0]
    assert accepted(dx, [0], element=0) == []
    # The second point lies outside, where a kernel may or may not multiply its slope of 0 by the NaN.
    assert [len(accepted(dgrid, [0, np.nan], element)) for element in range(3)] == [1, 2, 0]


def test_a_nan_coordinate_leaves_the_other_points_dgrid_judged():
    dx, dgrid = on_a_line(SQUARES, [np.nan, 1.5])
    assert dx.unjudged_mask().all()
    assert dgrid.unjudged_mask().ravel().tolist() == [True, False]


def test_a_tie_of_nearest_is_open_only_if_rounding_can_tip_it():
    exact, _ = on_a_line(SQUARES, [1.5], mode="nearest")
    assert [accepted(exact, [0, 1], element) for element in (1, 2)] == [[0], [1]]
    rounded, _ = on_a_line([1, 2, 3, 4], [0.5], mode="nearest")
    assert [accepted(rounded, [0, 1], element) for element in range(3)] == [[0, 1], [0, 1], [0]]


@pytest.mark.parametrize("name", ["Resize", "ResizeGrad"])
def test_a_float64_kernel_may_take_an_attribute_as_it_is_written(name):
    attrs = {"mode": "cubic", "cubic_coeff_a": -0.6}
    x, operator = np.float64([3, -1, 4, 1]), find_operator("ResizeGrad")
    forward = resize_recipes.node_of(x, attrs, roi=None, scales=None, sizes=[7])
    node = operator.node_for(forward, Tensor.of("dY", np.arange(7.0) ** 2), [0]) if name == "ResizeGrad" else forward
    (criterion,) = expected_of(name, node).criteria
    wrong_counts = []
    for a in (-0.6, float(np.float32(-0.6)), -0.6001):
        keywords = {**operator.keywords(node), "cubic_coeff_a": a}
        rows = [
            gradient_kernels.resize_grad_scattered(row, x, None, None, np.int64([7]), **keywords) for row in np.eye(7)
        ]
        values = np.arange(7.0) ** 2 @ np.array(rows) if name == "ResizeGrad" else np.array(rows) @ x
        wrong_counts.append(criterion.compare(values).wrong_count > 0)
    assert wrong_counts == [False, False, True]


def test_a_pixel_beyond_the_reach_of_cubic_has_no_weight_whatever_the_coefficient():
    for coefficient in np.arange(-20, 0) / 20:
        assert Filter("cubic", coefficient).weight(np.array([2, 2.4])).tolist() == [0, 0]


def test_a_wrong_shape_is_blamed_on_the_tensor_that_has_it():
    x, grid = np.zeros((1, 2, 3, 4), np.float32), np.zeros((1, 5, 6, 2), np.float32)
    node = GRID_SAMPLE_GRAD.node_for(node_of(x, grid, {}), Tensor.of("dY", x), [1])
    node = replace(node, outputs=(Output("dGrid", "float32", x.shape),))
    places = [violation.where for violation in GRID_SAMPLE_GRAD.violations(node)]
    assert places == [("inputs", "dY", "shape"), ("outputs", "dGrid", "shape")]


def test_assert_conforms_names_a_fault_of_the_second_output():
    rng = np.random.default_rng(0)
    dy, x, grid = (rng.uniform(-1, 1, shape).astype(np.float32) for shape in [(2, 3, 4, 6), (2, 3, 5, 7), (2, 4, 6, 2)])
    dx, dgrid = gradient_kernels.grid_sample_grad_folded(
        dy, x, grid, mode="linear", padding_mode="zeros", align_corners=0
    )
    gscheck.assert_conforms((dx, dgrid), dy, x, grid, op="GridSampleGrad")
    with pytest.raises(AssertionError, match="grid_factor_missing"):
        gscheck.assert_conforms((dx, dgrid / np.float32([3.5, 2.5])), dy, x, grid, op="GridSampleGrad")


def test_roi_align_has_no_gradient_of_max():
    x, rois = np.zeros((1, 1, 2, 2), np.float32), np.zeros((1, 4), np.float32)
    with pytest.raises(GscheckError, match="max"):
        gscheck.assert_conforms(x, x[..., :1, :1], x, rois, np.int64([0]), op="RoiAlignGrad", mode="max")
