"""How a call's tensors and attributes get the manifest's names."""

import numpy as np
import pytest

from gscheck.backends.package.expressions import PackageError
from tests.backends.package.small import call, manifest, one_pass, ones, scope_of, variant


def manifest_of(op, inputs=("x",), outputs=("y",), **keys):
    def specs(names):
        return names if isinstance(names, dict) else {name: {} for name in names}

    anything = variant(passes=[one_pass(bindings=[], dispatch={"x": 1})])
    return manifest(anything, name=op, inputs=specs(inputs), outputs=specs(outputs), **keys)


def integers(*values):
    return np.array(values, np.int64)


def test_the_scope_describes_the_tensors(planner):
    scope = scope_of(planner(manifest()).plan(call(inputs=[ones(2, 3, dtype="float16")])))
    assert (scope["shapes"], scope["ranks"]) == ({"x": [2, 3], "y": [2, 3]}, {"x": 2, "y": 2})
    assert (scope["T"], scope["dtypes"], scope["tensorDtypes"]["x"]) == ("f16", {"T": "f16"}, "float16")


def test_names_decide_before_order(planner):
    document = manifest_of("Sub", {"right": {"onnx": "B"}, "left": {"onnx": "A"}})
    shapes = scope_of(planner(document).plan(call("Sub", [ones(2, 3), ones(3)])))["shapes"]
    assert (shapes["left"], shapes["right"]) == ([2, 3], [3])


def test_an_optional_input_may_be_left_out_mid_list(planner):
    document = manifest_of("Clip", {"x": {}, "min": {"optional": True}, "max": {"optional": True}})
    scope = scope_of(planner(document).plan(call("Clip", [ones(3), None, ones()])))
    assert scope["present"] == {"x": True, "min": False, "max": True, "y": True}


def test_variadic_tensors_go_by_order(planner):
    document = manifest_of("Concat", {"b": {}, "a": {}, "c": {"optional": True}}, attributes={"axis": {}})
    scope = scope_of(planner(document).plan(call("Concat", [ones(1), ones(2)], [ones(3)], axis=0)))
    assert scope["shapes"] == {"b": [1], "a": [2], "y": [3]}


def test_a_small_input_may_be_taken_as_an_attribute_or_an_arg(planner):
    pad = planner(manifest_of("Pad", attributes={"pads": {}}))
    assert scope_of(pad.plan(call("Pad", [ones(3), integers(1, 2)], [ones(6)])))["attrs"] == {"pads": [1, 2]}
    cumsum = planner(manifest_of("CumSum", args={"axis": {}}))
    assert scope_of(cumsum.plan(call("CumSum", [ones(3), np.array(-1)])))["args"] == {"axis": -1}


def test_an_input_that_the_output_shape_implies_needs_no_binding(planner):
    asked = call("AffineGrid", [ones(1, 2, 3), integers(1, 1, 4, 5)], [ones(1, 4, 5, 2)])
    assert list(planner(manifest_of("AffineGrid", ["theta"])).plan(asked).arguments.inputs) == ["theta"]


@pytest.mark.parametrize(
    ("spec", "stated", "alpha"),
    [({}, {}, 0.01), ({"default": 0.5}, {}, 0.5), ({"default": 0.5}, {"alpha": 0.25}, 0.25)],
)
def test_an_attribute_is_the_cases_or_else_the_manifests_or_else_onnxs(planner, spec, stated, alpha):
    program = planner(manifest_of("LeakyRelu", attributes={"alpha": spec})).plan(call("LeakyRelu", **stated))
    assert scope_of(program)["attrs"]["alpha"] == pytest.approx(alpha)


@pytest.mark.parametrize(("opset", "default", "other"), [(11, 1, -1), (13, -1, 1)])
def test_onnxs_default_is_that_of_the_cases_opset(planner, opset, default, other):
    with_axis = planner(manifest_of("Softmax", sinceVersion=opset, attributes={"axis": {}}))
    assert scope_of(with_axis.plan(call("Softmax", opset=opset)))["attrs"] == {"axis": default}
    without_axis = planner(manifest_of("Softmax", sinceVersion=opset))
    assert without_axis.choose_variants(call("Softmax", opset=opset, axis=default)) == ["plain"]
    assert without_axis.choose_variants(call("Softmax", opset=opset, axis=other)) == []


@pytest.mark.parametrize(("since", "opset", "mode"), [(16, 20, "bilinear"), (20, 16, "linear")])
@pytest.mark.parametrize("stated", [{}, {"mode": "linear"}])
def test_a_value_is_spelt_as_in_the_manifests_opset(planner, since, opset, mode, stated):
    asked = call("GridSample", [ones(1, 1, 2, 2), ones(1, 2, 2, 2)], opset=opset, **stated)
    document = manifest_of("GridSample", ["x", "grid"], sinceVersion=since)
    assert planner(document).choose_variants(asked) == ["plain"]
    assert scope_of(planner(document | {"attributes": {"mode": {}}}).plan(asked))["attrs"] == {"mode": mode}


def test_a_tensor_attribute_is_an_object_but_a_fill_value_is_a_number(planner):
    value = np.array([2.5], np.float32)
    fill = planner(manifest_of("ConstantOfShape", attributes={"value": {}}))
    assert scope_of(fill.plan(call("ConstantOfShape", [integers(3)], [ones(3)], value=value)))["attrs"]["value"] == 2.5
    constant = planner(manifest_of("Constant", [], attributes={"value": {}}))
    attrs = scope_of(constant.plan(call("Constant", [], [value], value=value)))["attrs"]
    assert attrs["value"] == {"dtype": "float32", "shape": [1], "values": [2.5]}


@pytest.mark.parametrize(
    ("spec", "wgsl"),
    [({"dtype": "int64"}, "vec2<u32>"), ({"dtype": "int64", "storage": "int32"}, "i32"), ({"dtype": "uint32"}, "u32")],
)
def test_how_int64_is_held(planner, spec, wgsl):
    asked = call("NonZero", [ones(3)], [ones(1, 3, dtype="int64")])
    assert planner(manifest_of("NonZero", outputs={"y": spec})).plan(asked).arguments.outputs["y"].storage.wgsl == wgsl


def test_a_later_version_that_only_adds_types_is_the_same_operator(planner):
    asked = call("NonZero", [ones(3)], [ones(1, 3, dtype="int64")], opset=20)
    assert planner(manifest_of("NonZero", sinceVersion=9)).choose_variants(asked) == ["plain"]


@pytest.mark.parametrize(
    ("document", "asked", "reason"),
    [
        (manifest(), call("Abs"), "runs Neg, not Abs"),
        (manifest(domain="com.microsoft"), call(), "runs the Neg of com.microsoft, not that of ai.onnx"),
        (manifest_of("Softmax", sinceVersion=11), call("Softmax"), "opset 11, which may mean something else at"),
        (manifest(), call(inputs=[ones(2, dtype="int32")]), "takes float32 or float16 for x, got int32"),
        (manifest_of("Neg"), call(inputs=[ones(2, dtype="float64")]), "for x, got float64"),
        (manifest_of("Neg", {"x": {"dtype": "int32"}}), call(inputs=[integers(1)]), "takes int32 for x, got int64"),
        (manifest(), call(outputs=[ones(2, 3, dtype="float16")]), "takes x and y only in the same type"),
        (manifest_of("Neg", {"x": {"rank": 1}}), call(), "takes rank 1 for x, got 2"),
        (manifest_of("Neg", {"x": {"rank": "ranks.y + 1"}}), call(), "takes rank 3 for x, got 2"),
        (manifest_of("Neg", outputs={"y": {"rank": 1}}), call(), "takes rank 1 for y, got 2"),
        (manifest_of("Neg", {"x": {"shape": [6]}}), call(), "takes shape [6] for x, got [2, 3]"),
        (manifest_of("Neg", ["x", "bias"]), call(), 'needs the input "bias"'),
        (manifest_of("Clip"), call("Clip", [ones(3), ones()]), 'the manifest has no input for "in1"'),
        (
            manifest_of("Clip", {"x": {}, "limit": {"optional": True}}),
            call("Clip", [ones(3), ones()]),
            'no input for "in1"',
        ),
        (manifest_of("Elu"), call("Elu", alpha=2.0), 'the manifest has no attribute "alpha"'),
        (
            manifest_of("Elu", attributeConstraints={"alpha": {"values": [1]}}),
            call("Elu", alpha=2.0),
            "takes alpha 1, got 2",
        ),
        (manifest_of("Neg", args={"k": {}}), call(), 'needs a value for "k"'),
    ],
)
def test_declines(planner, document, asked, reason):
    with pytest.raises(NotImplementedError) as decline:
        planner(document).plan(asked)
    assert reason in str(decline.value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"shape": "[numel(shapes.x)]"}, "gives [6], which is not the output's shape, [2, 3]"),
        ({"rank": "ranks.x + 1"}, "gives 3, which is not the output's rank, 2"),
    ],
)
def test_a_wrong_formula_for_an_output_is_the_packages_mistake(planner, spec, message):
    with pytest.raises(PackageError) as error:
        planner(manifest_of("Neg", outputs={"y": spec})).plan(call())
    assert str(error.value).endswith(message)


def test_a_resize_package_may_check_its_axes_and_take_scales_as_an_attribute(planner):
    document = manifest(
        name="Resize",
        sinceVersion=19,
        attributes={"axes": {}, "scales": {"default": []}},
        when=["not has(attrs, 'axes') or isUniqueIntList(attrs.axes, -ranks.x, ranks.x, ranks.x)"],
    )
    resize = call("Resize", [ones(2, 3), None, 2 * ones(1)], [ones(2, 6)], axes=(-1,))
    assert scope_of(planner(document).plan(resize))["attrs"] == {"axes": [-1], "scales": [2]}
