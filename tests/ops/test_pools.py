"""The references, rules and bounds of RoiAlign and DeformConv."""

import itertools
import warnings

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.core.case import Case
from gscheck.core.node import Call, Opset
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.ops import find_operator
from gscheck.ops.expectation import touched_by
from gscheck.ops.inexact import is_subnormal
from tests.support import deformconv_kernels, roialign_kernels, scalar_pools
from tests.support.cases import tensor
from tests.support.in_process import run_here

CORRECT = {"RoiAlign": roialign_kernels.CORRECT, "DeformConv": deformconv_kernels.CORRECT}
each_operator = pytest.mark.parametrize("name", CORRECT)


def drawn(name, count, wanted=lambda node: True):
    operator = find_operator(name)
    nodes = filter(wanted, (operator.space.draw(np.random.default_rng(seed)) for seed in itertools.count()))
    return [Case(str(number), operator.qualified_name, next(nodes)) for number in range(count)]


def is_small_and_finite(node):
    x, y = node.inputs[0], node.outputs[0]
    work = y.size * (node.inputs[1].size // max(y.shape[1], 1) * 2**x.rank if x.rank == node.inputs[1].rank else 150)
    return work < 15_000 and x.size < 500 and np.isfinite(x.array().astype(np.float64)).all()


@each_operator
@pytest.mark.slow
def test_the_reference_agrees_with_exact_fractions(name):
    operator = find_operator(name)
    for case in drawn(name, 40, lambda node: is_small_and_finite(node) and node.inputs[0].dtype == "float64"):
        call = operator.call(case.node)
        exact = scalar_pools.KERNELS[name](*call.inputs, **call.keywords)
        (expectation,) = operator.expectations(call, operator.reference(call), Policy())
        # Where rounding decides which samples count, the exact answer need only be accepted.
        questions = [each for each in expectation.questions if "round" in each.text]
        is_close = abs(expectation.values - exact) <= 1e-12 * abs(call.inputs[0]).max() + 1e-320
        assert (is_close | touched_by(questions, exact.shape)).all()
        assert expectation.accepted_range(np.arange(exact.size), open_answers=True).admits(exact.ravel()).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("RoiAlign", 3), ("DeformConv", 4)])
def test_the_reference_passes_onnxs_own_tests(name, count, onnx_node_tests):
    tests = [test for test in onnx_node_tests if [node.op_type for node in test.model.graph.node] == [name]]
    assert len(tests) >= count
    for test in tests:
        ((inputs, (expected,)),) = test.data_sets
        attrs = {each.name: onnx.helper.get_attribute_value(each) for each in test.model.graph.node[0].attribute}
        attrs = {key: value.decode() if isinstance(value, bytes) else value for key, value in attrs.items()}
        operator = find_operator(name)
        call = Call.of(name, Opset(22), *inputs, **operator.versions.newest.defaults() | attrs)
        # The expected values are written to four decimals.
        np.testing.assert_allclose(operator.reference(call)[0], expected, atol=1e-4, err_msg=test.name)


@pytest.mark.parametrize(("name", "kernel"), [(name, kernel) for name in CORRECT for kernel in CORRECT[name]])
def test_a_correct_kernel_passes_random_cases_by_the_bound_alone(name, kernel):
    assert run_here(CORRECT[name][kernel], drawn(name, 60), auto=True).counts() == {"pass": 60}


@pytest.mark.slow
@each_operator
def test_a_kernel_that_rounds_each_step_to_float16_passes_only_at_that_precision(name):
    def kernel(*inputs, **attrs):
        with warnings.catch_warnings(action="ignore"):
            return scalar_pools.KERNELS[name](*inputs, real=np.float16, **attrs).astype(inputs[0].dtype)

    def fits(node):
        largest = max(abs(each.array().astype(np.float64)).max() for each in node.inputs if each)
        return node.inputs[0].dtype == "float32" and largest < 5000 and is_small_and_finite(node)

    cases = drawn(name, 25, fits)
    narrow = run_here(
        kernel, cases, policy=Policy(ToleranceMode.AUTO, precision="float16", position_precision="float16")
    )
    assert (narrow.failing, narrow.counts()["pass"] > 15) == ([], True)
    assert len(run_here(kernel, cases, auto=True).failing) > 15


@pytest.mark.slow
@each_operator
def test_only_a_gpu_may_flush_subnormals(name):
    def flushed(array):
        return array if array is None or array.dtype == np.int64 else np.where(is_subnormal(array), 0 * array, array)

    def kernel(*inputs, **attrs):
        return flushed(next(iter(CORRECT[name].values()))(*map(flushed, inputs), **attrs))

    cases = [case for case in gscheck.load(suite=name.lower()) if is_subnormal(case.node.inputs[0].array()).any()]
    assert len(run_here(kernel, cases).failing) > 5
    assert run_here(kernel, cases, gpu=True).failing == []


@each_operator
def test_the_bound_is_far_below_the_values(name):
    """It allows for any order of a sum, and so grows with the number of terms."""
    operator, shares = find_operator(name), []
    for case in drawn(name, 30, lambda node: is_small_and_finite(node) and node.inputs[0].dtype == "float32"):
        call = operator.call(case.node)
        (expectation,) = operator.expectations(call, operator.reference(call), Policy())
        values = expectation.values.reshape(-1)
        spread = expectation.accepted_range(np.arange(values.size), open_answers=False).spread(values)
        shares.append(np.median(spread) / max(abs(values).max(), 1e-30))
    assert np.median(shares) < 2e-5


def box_case(box, pixels=((1, 2, 4, 8),), items=(0,), **attrs):
    x = np.array(pixels)
    inputs = {
        "x": tensor([1, 1, *x.shape], x.ravel().tolist()),
        "rois": tensor([1, len(box)], box),
        "batch_indices": tensor([len(items)], list(items), "int64"),
    }
    return {"name": "box", "attrs": attrs, "inputs": inputs, "outputs": {"y": tensor([1, 1, 1, 1])}}


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        # A sample on -1 or on the size still reads the edge, and one just beyond is 0.
        (box_case([-1, 0, 0, 1]), [1], [0]),
        (box_case([4, 0, 5, 1]), [8], [0]),
        (box_case([4.25, 0, 5.25, 1]), [0], [8]),
        # Here it lies on the limit only within rounding.
        (box_case([4.1, 0, 4.9, 1]), [8, 0], [9, -1]),
        # The width is 2 within rounding, so there may be two samples or three.
        (box_case([0.7, 0, 2.7, 1]), [2.55, 2.5555556], [2.553]),
        (box_case([0.75, 0, 2.75, 1]), [2.625], [2.6388889]),
        (box_case([1, 0, 1, 1]), [0], [1.5]),
        (box_case([1, 0, 1, 1], coordinate_transformation_mode="output_half_pixel"), [3], [0]),
        (box_case([1, 0, 1, 1]) | {"opset": 10}, [3], [0]),
        (box_case([1, 0, 3, 1], mode="max", sampling_ratio=1), [2, 3], [2.5, 4]),
    ],
)
def test_what_is_right_at_roialigns_edges(write, case, right, wrong):
    cases = gscheck.load(write([case], op="RoiAlign"))

    def status_of(value):
        return run_here(lambda *inputs, **attrs: np.full((1, 1, 1, 1), value, np.float32), cases).results[0].status

    assert list(map(status_of, right + wrong)) == ["pass"] * len(right) + ["fail"] * len(wrong)


def convolution(offset=(0, 0), **changes):
    inputs = {"x": tensor([1, 2, 1, 1], [1, 2]), "w": tensor([2, 2, 1, 1], [1, 2, 3, 4])}
    inputs["offset"] = tensor([1, 2, 1, 1], list(offset))
    attrs = {name: changes.pop(name) for name in list(changes) if name not in ("w", "b", "mask")}
    return {"name": "conv", "attrs": attrs, "inputs": inputs | changes, "outputs": {"y": tensor([1, 2, 1, 1])}}


@pytest.mark.parametrize(
    ("op", "case", "place", "cause"),
    [
        ("RoiAlign", box_case([0, 0, 1, 1], items=[1]), "batch_indices", "puts box 0 in batch item 1"),
        ("RoiAlign", box_case([0, 0, 1, 1], items=[0, 0]), "batch_indices", "one for each box"),
        ("RoiAlign", box_case([0, 0, 0, 1, 1]), "rois", "must be [boxes, 4]"),
        ("RoiAlign", box_case([0, 0, "NaN", 1]), "rois", "not finite"),
        ("RoiAlign", box_case([0, 0, 1e30, 1e30]), "rois", "gscheck takes at most"),
        ("RoiAlign", box_case([0, 0, 1, 1], sampling_ratio=-1), "sampling_ratio", "must be from 0"),
        ("DeformConv", convolution(group=3), "group", "must divide the channels"),
        ("DeformConv", convolution(offset_group=2), "offset", "give [1, 4, 1, 1]"),
        ("DeformConv", convolution(strides=[0, 1]), "strides", "from 1 up"),
        ("DeformConv", convolution(pads=[1, 1]), "pads", "must be 4 values"),
        ("DeformConv", convolution(kernel_shape=[3, 3]), "kernel_shape", "is not the shape"),
        ("DeformConv", convolution(b=tensor([1], [0])), "b", "give [2]"),
        ("DeformConv", convolution(mask=tensor([1, 1, 1, 1], [1], "float64")), "mask", "is float64"),
    ],
)
def test_a_broken_rule_is_named_with_its_place(cli, write, op, case, place, cause):
    write([case], op=op)
    said = cli("validate", "cases.json", code=None)
    assert said.returncode
    assert f".{place}" in said.text
    assert cause in said.text


@pytest.mark.parametrize(("offset", "status"), [(("NaN", 0), "unverified"), ((1e30, 0), "fail"), ((0.5, 0), "fail")])
def test_only_an_offset_that_is_not_finite_leaves_its_element_unchecked(write, offset, status):
    cases = gscheck.load(write([convolution(offset)], op="DeformConv"))
    assert run_here(lambda *inputs, **attrs: np.full((1, 2, 1, 1), 99, np.float32), cases).results[0].status == status


@each_operator
def test_a_simulation_with_no_fault_gives_the_reference(name):
    operator = find_operator(name)
    for case in drawn(name, 40):
        call = operator.call(case.node)
        (y,) = operator.reference(call)
        simulated = operator.catalogue.simulator(call).at(np.arange(y.size))([]).values
        largest = abs(np.nan_to_num(y.astype(np.float64), posinf=0, neginf=0)).max()
        np.testing.assert_allclose(
            simulated.astype(np.float64), y.ravel().astype(np.float64), atol=1e-9 * largest + 1e-320
        )
