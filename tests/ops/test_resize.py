"""Resize's reference, rules and open questions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gscheck
from gscheck.core.traits import Traits
from gscheck.ops.resize.attributes import CROP, DEFAULTS, TRANSFORMATION
from gscheck.ops.resize.recipes import node_of
from gscheck.ops.resize.reference import resizer_for
from tests.support.cases import RESIZE, expectation_of, tensor
from tests.support.exact_resize import exact_resize

ROW = np.float32([10, 20, 40, 80])
ASYMMETRIC_FLOOR = {TRANSFORMATION: "asymmetric", "nearest_mode": "floor"}


def drawn_call(seed):
    """A small float64 case of the fuzzer's, on any path, with finite pixels."""
    rng = np.random.default_rng(seed)
    paths = [path for path in RESIZE.space.drawn_paths() if path.dtype == "float64" and path.rank < 5]
    while True:
        call = RESIZE.call(RESIZE.space.draw(rng, paths[rng.integers(len(paths))]))
        if 0 < call.outputs[0].size < 1500 and call.inputs[0].size < 1500 and np.isfinite(call.inputs[0]).all():
            return call


@given(st.integers(0, 2**32))
@settings(max_examples=150)
@pytest.mark.slow
def test_the_reference_agrees_with_exact_fractions(seed):
    call = drawn_call(seed)
    (values,) = RESIZE.reference(call)
    exact = exact_resize(*call.inputs, **call.keywords).astype(np.float64)
    # Nearest only copies, so it must be exact even on a tie that no float holds.
    share = 0 if call.keywords["mode"] == "nearest" else 1e-12
    np.testing.assert_allclose(values, exact, rtol=0, atol=share * abs(call.inputs[0]).max() + (1e-322 if share else 0))


@given(st.integers(0, 2**32))
@settings(max_examples=60)
@pytest.mark.slow
def test_the_shared_sampler_gives_what_the_run_axis_by_axis_gives(seed):
    resizer = resizer_for(drawn_call(seed))
    points = np.arange(resizer.batch * resizer.points_per_item)
    whole = resizer.run().flat[resizer.elements_of(points)]
    np.testing.assert_allclose(resizer.sample(points), whole, rtol=0, atol=1e-12 * abs(resizer.x).max() + 1e-322)


@pytest.mark.slow
def test_the_reference_passes_the_node_tests_of_onnx(onnx_node_tests):
    tests = [test for test in onnx_node_tests if test.name.startswith("test_resize")]
    assert len(tests) >= 39
    for test in tests:
        (proto,) = test.model.graph.node
        ((inputs, (expected,)),) = test.data_sets
        arrays = dict(zip(filter(None, proto.input), inputs, strict=True))
        attrs = {each.name: attribute_value(each) for each in proto.attribute}
        lists = {name: arrays[name].tolist() for name in ("roi", "scales", "sizes") if name in arrays}
        (values,) = RESIZE.reference(RESIZE.call(node_of(arrays["X"], attrs, **lists)))
        np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-6, err_msg=test.name)


def attribute_value(attribute):
    from onnx import helper

    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def accepted(actual, x, attrs, **lists):
    """Whether gscheck passes this output."""
    roi, scales = (np.float32(lists[name]) if name in lists else None for name in ("roi", "scales"))
    sizes = [np.int64(lists["sizes"])] if "sizes" in lists else []
    try:
        gscheck.assert_conforms(np.array(actual, x.dtype), x, roi, scales, *sizes, op="Resize", **attrs)
    except AssertionError:
        return False
    return True


def test_a_tie_that_every_formula_hits_exactly_has_one_answer():
    assert accepted([10, 10, 20, 20, 40, 40, 80, 80], ROW, ASYMMETRIC_FLOOR, sizes=[8])
    assert not accepted([10, 10, 10, 20, 40, 40, 80, 80], ROW, ASYMMETRIC_FLOOR, sizes=[8])
    assert accepted([10, 40], ROW, {}, sizes=[2])
    assert not accepted([20, 40], ROW, {}, sizes=[2])


@pytest.mark.slow
def test_a_tie_that_rounding_can_tip_has_both_neighbours_and_no_third():
    x = np.arange(14, dtype=np.float32)
    exact = [index * 14 // 18 for index in range(18)]
    assert exact[9] == 7
    answers = [
        pixel for pixel in range(14) if accepted([*exact[:9], pixel, *exact[10:]], x, ASYMMETRIC_FLOOR, sizes=[18])
    ]
    assert answers == [6, 7]
    assert not accepted([*exact[:8], 5, *exact[9:]], x, ASYMMETRIC_FLOOR, sizes=[18])


def test_a_tie_on_which_no_usual_formula_falls_short_has_one_answer_but_on_a_gpu():
    x, early = ROW[:3], np.float32([10, 10, 10, 10, 20, 20, 20, 40, 40])
    assert accepted(np.repeat(x, 3), x, ASYMMETRIC_FLOOR, sizes=[9])
    assert not accepted(early, x, ASYMMETRIC_FLOOR, sizes=[9])
    assert not accepted(early, x, ASYMMETRIC_FLOOR, scales=[3])
    assert accepted(early, x, ASYMMETRIC_FLOOR | {"gpu": True}, sizes=[9])


def test_nearest_reads_the_edge_whatever_exclude_outside_says():
    pixels = [10, 10, 10, 20, 20, 40, 40, 80]
    attrs = {"nearest_mode": "floor", "exclude_outside": 1}
    assert accepted(pixels, ROW, attrs, sizes=[8])
    assert not accepted([999, *pixels[1:]], ROW, attrs, sizes=[8])


def test_the_first_pixel_is_exact_at_any_scale():
    ceil = {TRANSFORMATION: "asymmetric", "nearest_mode": "ceil"}
    assert accepted([10, 40, 80], ROW, ceil, sizes=[3])
    assert not accepted([20, 40, 80], ROW, ceil, sizes=[3])


def test_a_size_that_float32_rounds_up_may_be_either():
    x = np.arange(10, dtype=np.float32)
    pixels = [0, 1, 2, 4, 5, 7, 8, 9]
    assert [size for size in (5, 6, 7, 8) if accepted(pixels[:size], x, ASYMMETRIC_FLOOR, scales=[0.7])] == [6, 7]
    assert not accepted([*pixels[:6], 9], x, ASYMMETRIC_FLOOR, scales=[0.7])


def test_a_crop_by_scales_may_count_the_region_in_its_size():
    attrs = {"mode": "linear", TRANSFORMATION: CROP}
    x = np.float32([0, 3, 6, 9])
    assert accepted([0, 1.5, 3, 4.5], x, attrs, roi=[0, 0.5], scales=[1])
    assert accepted([0, 4.5], x, attrs, roi=[0, 0.5], scales=[1])
    assert not accepted([0, 2.25, 4.5], x, attrs, roi=[0, 0.5], scales=[1])
    assert not accepted(x, x, attrs, roi=[0, 0.5], scales=[1])


def test_align_corners_may_divide_by_either_length():
    """3.142857 is what ONNX's test of this case pinned for years."""
    attrs = {"mode": "linear", TRANSFORMATION: "align_corners"}
    x = np.float32([1, 2, 3, 4])
    assert [accepted([1, last], x, attrs, scales=[0.6]) for last in (4, 3.142857, 3.5)] == [True, True, False]


def test_positions_follow_the_given_scale():
    assert accepted([13.333333, 40], ROW, {"mode": "linear"}, scales=[0.6])
    assert not accepted([15, 60], ROW, {"mode": "linear"}, scales=[0.6])


def test_under_a_policy_an_axis_may_have_either_scale():
    attrs = {"mode": "linear", TRANSFORMATION: "asymmetric", "keep_aspect_ratio_policy": "not_larger"}
    x = np.tile(np.float32([0, 3, 6]), (2, 1))  # The common scale is 1/2, so the 3 columns become 2.
    assert [accepted([[0, last]], x, attrs, sizes=[1, 3]) for last in (6, 4.5, 3)] == [True, True, False]


@pytest.mark.slow
def test_only_a_position_within_rounding_of_the_edge_may_be_extrapolated_or_not():
    attrs = {"mode": "linear", TRANSFORMATION: CROP, "extrapolation_value": -1.0}
    x = np.float32([0, 3, 6])
    assert [accepted([0, 2, 4, last], x, attrs, roi=[0, 1], sizes=[4]) for last in (6, -1, 0)] == [True, True, False]
    assert not accepted([-1, 2, 4, 6], x, attrs, roi=[0, 1], sizes=[4])
    assert not accepted([0, 1.5, 3, 4.5, -1], x, attrs, roi=[0, 1], sizes=[5])  # Every step here is exact.
    assert [accepted([0, last], x, attrs, roi=[0, 1.01], sizes=[2]) for last in (-1, 6)] == [True, False]


@pytest.mark.slow
def test_an_integer_image_may_be_rounded_after_each_axis():
    x = np.uint8([[0, 1], [1, 2]])
    answers = [value for value in range(6) if accepted([[value]], x, {"mode": "linear"}, sizes=[1, 1])]
    assert answers == [0, 1, 2]
    assert not accepted([[1]], np.zeros((2, 2), np.uint8), {"mode": "linear"}, sizes=[1, 1])
    assert not accepted([11], np.int32([0, 20]), {"mode": "linear"}, sizes=[1])


def test_a_pixel_without_weight_may_spread_nan_but_a_distant_one_may_not():
    x = np.float32([1, np.nan, 3, 4, 5])
    attrs = {"mode": "linear", TRANSFORMATION: "asymmetric"}
    right = [1, np.nan, np.nan, np.nan, 3, 3.5, 4, 4.5, 5, 5]
    assert accepted(right, x, attrs, scales=[2])
    assert accepted([np.nan, *right[1:]], x, attrs, scales=[2])
    assert not accepted([*right[:-1], np.nan], x, attrs, scales=[2])
    assert not accepted([1, 1, *right[2:]], x, attrs, scales=[2])


@pytest.mark.parametrize("neighbour", [np.nan, 1e9])
def test_a_channel_that_comes_last_excuses_nothing_in_another(neighbour):
    x, y = np.ones((1, 4, 4, 2), np.float32), np.ones((1, 8, 8, 2), np.float32)
    x[..., 1] = y[..., 1] = neighbour
    assert accepted(y, x, {"mode": "cubic"}, scales=[1, 2, 2, 1])
    y[..., 0] = neighbour * 0
    assert not accepted(y, x, {"mode": "cubic"}, scales=[1, 2, 2, 1])


def test_a_point_far_outside_is_extrapolated_however_inexact_its_position():
    attrs = {TRANSFORMATION: CROP}
    assert [accepted([10, 0, last], ROW, attrs, roi=[0, 1.1e6], sizes=[3]) for last in (0, 777)] == [True, False]


def test_an_extrapolation_value_that_the_type_cannot_hold_is_open():
    attrs = {TRANSFORMATION: CROP, "extrapolation_value": -1.0}
    assert [accepted([first, 255], np.uint8(ROW), attrs, roi=[0, 2], sizes=[2]) for first in (10, 11)] == [True, False]


@pytest.mark.slow
def test_a_sum_too_long_for_its_bound_to_say_much_is_no_pass():
    x = np.full((1, 1, 300, 300), 0.5, np.float32)
    with pytest.raises(AssertionError, match="UNVERIFIED"):
        gscheck.assert_conforms(x[..., :1, :1], x, op="Resize", mode="linear", antialias=1, sizes=[1, 1, 1, 1])
    with pytest.raises(AssertionError, match="differs"):
        gscheck.assert_conforms(x[..., :1, :1] / 2, x, op="Resize", mode="linear", antialias=1, sizes=[1, 1, 1, 1])


def test_a_transformation_of_opset_11_needs_no_stated_opset():
    assert accepted([20, 80], ROW, {TRANSFORMATION: "tf_half_pixel_for_nn", "nearest_mode": "floor"}, sizes=[2])


def test_sizes_in_place_of_scales_are_an_error_and_are_not_computed():
    x = np.zeros((1, 3, 224, 224), np.float32)
    with pytest.raises(gscheck.GscheckError, match="too large to compute"):
        gscheck.assert_conforms(x, x, op="Resize", scales=[1, 3, 448, 448])


def test_an_empty_output_whose_size_is_open_gets_no_pin(cli, write):
    write([case_of(shape=(1, 25), output=(1, 0), scales=[1, 0.04])], op="Resize")
    cli("gen", "cases.json", "--in-place", code=None)
    assert not gscheck.load(cli.folder / "cases.json")[0].node.outputs[0].pinned


def test_an_ordinary_case_has_no_open_question():
    x = np.random.default_rng(0).normal(size=(1, 2, 7, 9)).astype(np.float32)
    for attrs in ({}, {"mode": "linear"}, {"mode": "cubic", "antialias": 1, "exclude_outside": 1}):
        assert expectation_of(RESIZE.call(node_of(x, attrs, sizes=[1, 2, 11, 4]))).questions == ()


def case_of(shape=(1, 4), output=(1, 8), pin=None, opset=None, **attrs):
    inputs = {"x": tensor(shape, {"kind": "linspace", "start": 1, "end": 4})}
    stated = {"opset": opset} if opset else {}
    return {"name": "case", "attrs": attrs, "inputs": inputs, "outputs": {"y": tensor(output, pin)}, **stated}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (case_of(scales=[1, 2], sizes=[1, 8]), "inputs.sizes: is given as well as scales"),
        (case_of(scales=[]), 'needs "scales" or "sizes"'),
        (case_of(scales=[2]), "has 1 value, but needs 2"),
        (case_of(scales=[1, 0]), "every scale must be above 0"),
        (case_of(scales=[1, "NaN"]), "NaN or infinite"),
        (case_of(scales=[1, 3]), "is [1, 8], but the inputs give [1, 12]"),
        (case_of(sizes=[1, -8]), "no size can be negative"),
        (case_of(shape=(1, 0)), "asks for 8 pixels from an axis that has none"),
        (case_of(axes=[1, -1], sizes=[8, 8]), "names an axis twice"),
        (case_of(axes=[2], sizes=[8]), "names an axis that a tensor of rank 2 does not have"),
        (case_of(**{TRANSFORMATION: CROP}), 'needs the input "roi"'),
        (case_of(roi=[0, 1], **{TRANSFORMATION: CROP}), "has 2 values, but needs 4"),
        (case_of(mode="cubic", cubic_coeff_a="Infinity"), "must be finite"),
        (case_of(mode="bilinear"), 'did you mean "linear"?'),
        (case_of(opset=18, **{TRANSFORMATION: "half_pixel_symmetric"}), "is not one of"),
    ],
)
def test_a_broken_rule_is_named(cli, write, case, message):
    write([case], op="Resize")
    assert message in cli("validate", "cases.json", code=1).text


def test_a_case_runs_at_every_opset_that_can_express_it(cli, write):
    write([case_of(mode="linear") | {"name": "plain"}, case_of(mode="linear", antialias=1)], op="Resize")
    results = cli.report("cases.json", "--opset", "10,11,13,18,19")["results"]
    statuses = {name: [each["status"] for each in results if each["case"] == name] for name in ("plain", "case")}
    assert statuses == {"plain": ["skip", *["pass"] * 4], "case": [*["skip"] * 3, "pass", "pass"]}


def test_opset_10_defines_no_positions_and_so_is_judged_only_by_a_pin(cli, write):
    pins = {"right": [1, 1, 2, 2, 3, 3, 4, 4], "wrong": [1, 2, 2, 2, 3, 3, 4, 4], "none": None}
    write([case_of(opset=10, scales=[1, 2], pin=pin) | {"name": name} for name, pin in pins.items()], op="Resize")
    results = cli.results("cases.json", code=1)
    assert {name: results[name]["status"] for name in pins} == {"right": "pass", "wrong": "fail", "none": "unverified"}


def test_traits_name_the_attributes_that_select_a_path():
    traits = RESIZE.traits(node_of(ROW, {"mode": "cubic", "antialias": 1, "nearest_mode": "ceil"}, sizes=[2]))
    assert str(traits) == "1-D, float32, cubic, half_pixel, antialias=1, exclude_outside=0"
    assert Traits.statement("antialias", "1") == "antialias is 1"
    assert traits.with_attributes(DEFAULTS).attributes()["antialias"] == 0
