"""gscheck's tables and rules, checked against ONNX's own."""

import ast
import re

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gscheck
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.onnx_io.model_file import declared
from gscheck.onnx_io.node_model import build_model
from gscheck.ops import BUILT_IN_OPERATORS, find_operator
from gscheck.ops.schema.versions import signature_of
from tests.support import needs
from tests.support.cases import expectation_of

NAMES = sorted({operator.name for operator in BUILT_IN_OPERATORS})


@pytest.mark.parametrize("name", NAMES)
def test_tables_match_the_schema_at_every_opset(name):
    def facts(signature):
        formals = (*signature.inputs, *signature.outputs)
        return {
            "formals": [(f.name, f.type_variable, f.optional, f.variadic) for f in formals],
            "types": {f.type_variable: signature.types[f.type_variable] for f in formals},
            "attributes": {key: (a.kind, a.default, a.required) for key, a in signature.attributes.items()},
        }

    for version in range(11, onnx.defs.onnx_opset_version() + 1):
        ours = find_operator(name).versions.at(Opset(version))
        assert (ours is not None) == onnx.defs.has(name, version)
        if ours:
            assert facts(ours) == facts(signature_of(onnx.defs.get_schema(name, version))), version


@pytest.mark.parametrize(
    "suite", ["published", "core", "resize", "roialign", "deformconv", "affinegrid", "pad", "slice", "concat"]
)
def test_shape_inference_agrees_with_the_shape_rules(suite):
    step = (
        13 if suite in ("core", "resize", "roialign", "deformconv") else 1
    )  # These suites are large, and their shapes repeat.
    for case in gscheck.load(suite=suite)[::step]:
        if "16m" in case.name:  # These cases have millions of elements.
            continue
        call = find_operator(case.op).call(case.node)
        model = build_model(call)
        model.graph.output[0].type.tensor_type.ClearField("shape")
        # Shape inference needs the values of the later inputs, such as pads and sizes.
        for name, array in list(call.feeds.items())[1:]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        inferred = declared(onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.output[0])
        assert inferred == (call.outputs[0].dtype, call.outputs[0].shape), case.name


def reference(name, *inputs, **attrs):
    """The expectation of a built-in operator's output. An input that is None is left out."""
    call = Call(
        op=name,
        opset=Opset(20),
        attrs=attrs,
        keywords=attrs,
        input_names=tuple(f"input{position}" for position in range(len(inputs))),
        inputs=tuple(None if value is None else np.asarray(value) for value in inputs),
        outputs=(Tensor("y", "", (-1,)),),  # No type or shape is declared.
    )
    return expectation_of(call)


@given(
    shape=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    mode=st.sampled_from(["constant", "reflect", "edge", "wrap"]),
    data=st.data(),
)
def test_pad_agrees_with_numpy(shape, mode, data):
    x = np.arange(np.prod(shape)).reshape(shape)
    pads = data.draw(st.lists(st.integers(0, 9), min_size=2 * x.ndim, max_size=2 * x.ndim))
    expected = np.pad(x, np.reshape(pads, (2, -1)).T, mode)
    np.testing.assert_array_equal(reference("Pad", x, pads, mode=mode).values, expected)


def test_wrap_with_a_crop_has_two_answers():
    expectation = reference("Pad", [1, 2, 3, 4], [-1, 2], mode="wrap")
    cropped_first, wrapped_first = expectation.accepted_range(np.arange(5), open_answers=True).low.tolist()
    assert cropped_first == [2, 3, 4, 2, 3]
    assert wrapped_first == [2, 3, 4, 1, 2]


@given(size=st.integers(0, 6), start=st.integers(-6, 9), end=st.integers(-9, 9), step=st.integers(-3, 3).filter(bool))
def test_slice_agrees_with_python(size, start, end, step):
    # ONNX clamps a start before the first element, where Python gives nothing.
    first = max(start, -size) if size else start
    expectation = reference("Slice", np.arange(size), [start], [end], None, [step])
    assert expectation.values.tolist() == list(range(size))[first:end:step]


def test_slice_backwards_to_int_max_has_two_shapes():
    expectation = reference("Slice", [1, 2, 3], [-1], [2**63 - 1], [0], [-1])
    assert expectation.values.tolist() == []
    assert expectation.reshaped((3,)).values.tolist() == [3, 2, 1]


def test_affine_grid_on_an_aligned_axis_of_size_one():
    expectation = reference("AffineGrid", np.float32([[[1, 0, 0], [0, 2, 0]]]), [1, 1, 1, 2], align_corners=1)
    assert expectation.open_mask().ravel().tolist() == [False, True, False, True]
    accepted = expectation.accepted_range(np.array([1] * 4), open_answers=True)
    assert accepted.admits(np.float32([-2, 0, 2, 1])).tolist() == [True, True, True, False]


def test_only_ops_and_per_operator_name_an_operator():
    """`identify` is a command about Resize."""
    # Jinja's syntax tree has a `nodes.Concat` of its own.
    operator_name = re.compile(rf"(?<!nodes\.)\b({'|'.join(NAMES)})\b|gridsample")
    for path in (needs.ROOT / "gscheck").rglob("*.py"):
        if {"ops", "per_operator", "identify"} & set(path.relative_to(needs.ROOT).with_suffix("").parts):
            continue
        without_comments = ast.unparse(ast.parse(path.read_text()))
        assert not operator_name.search(without_comments), path
