"""The NumPy kernels for a model's nodes, against ONNX's own tests and against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.onnx_io.model_file import attribute_value
from gscheck.ops.kernels import KERNELS
from gscheck.ops.kernels.quantised import Levels

#: It counts what a window has beyond the padding. PyTorch and ONNX Runtime do not, and gscheck follows them.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def by_kernel(node, arrays):
    inputs = [arrays.get(name) for name in node.input]
    wide = [each.astype(np.float64) if each is not None and each.dtype.kind == "f" else each for each in inputs]
    result = KERNELS[node.op_type](*wide, **{each.name: attribute_value(each) for each in node.attribute})
    outputs = result if isinstance(result, tuple) else (result,)
    return [output.rounded() if isinstance(output, Levels) else output for output in outputs]


def by_runtime(node, arrays):
    code = onnx.helper.np_dtype_to_tensor_dtype
    inputs = [onnx.helper.make_tensor_value_info(name, code(each.dtype), each.shape) for name, each in arrays.items()]
    graph = onnx.helper.make_graph([node], "g", inputs, [onnx.helper.make_empty_tensor_value_info("y")])
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 22)])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, arrays)


@st.composite
def sliding_nodes(draw):
    """The values are small whole numbers, so that float32 has every sum exactly."""
    op = draw(st.sampled_from(["Conv", "ConvTranspose", "MaxPool", "AveragePool"]))
    rank = draw(st.integers(1, 3))

    def each_axis(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    taps, strides = each_axis(1, 3), each_axis(1, 3)
    attrs = {"kernel_shape": taps, "strides": strides}
    if op != "ConvTranspose" and draw(st.booleans()):
        attrs["auto_pad"] = draw(st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        attrs["strides"] = list(map(min, strides, taps))  # ONNX Runtime's pooling would crop for a longer stride.
    else:
        attrs |= {"dilations": each_axis(1, 2), "pads": [draw(st.integers(0, count - 1)) for count in taps * 2]}

    rng = np.random.default_rng(draw(st.integers(0, 99)))
    group = draw(st.integers(1, 2))
    shapes = {"x": [2, 2 * group, *each_axis(5, 8)]}
    if op == "Conv":
        shapes |= {"w": [3 * group, 2, *taps], "b": [3 * group]}
        attrs["group"] = group
    elif op == "ConvTranspose":
        shapes |= {"w": [2 * group, 3, *taps], "b": [3 * group]}
        attrs |= {"group": group, "output_padding": [draw(st.integers(0, stride - 1)) for stride in strides]}
    elif "pads" in attrs:
        attrs["ceil_mode"] = draw(st.integers(0, 1))
    if op == "AveragePool":
        attrs["count_include_pad"] = draw(st.integers(0, 1))
    arrays = {name: rng.integers(-9, 10, shape).astype(np.float32) for name, shape in shapes.items()}
    return onnx.helper.make_node(op, list(arrays), ["y"], **attrs), arrays


@settings(max_examples=150)
@given(sliding_nodes())
@pytest.mark.slow
def test_convolution_and_pooling_agree_with_onnx_runtime(drawn):
    (ours,), (theirs,) = by_kernel(*drawn), by_runtime(*drawn)
    np.testing.assert_allclose(ours.astype(np.float32), theirs, rtol=3e-7, strict=True)


def test_a_convolution_in_several_blocks():
    rng = np.random.default_rng(0)
    arrays = {
        name: rng.integers(-9, 10, shape).astype(np.float32)
        for name, shape in [("x", (1, 8, 150, 99)), ("w", (2, 8, 3, 3))]
    }
    node = onnx.helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1, 1, 1])
    np.testing.assert_array_equal(by_kernel(node, arrays), by_runtime(node, arrays))


@pytest.mark.slow
def test_the_kernels_pass_the_node_tests_of_onnx(onnx_node_tests):
    tests = [test for test in onnx_node_tests if len(test.model.graph.node) == 1]
    passed = []
    for test in tests:
        (node,), ((inputs, outputs), *_) = test.model.graph.node, test.data_sets
        has_plain_types = all(
            isinstance(each, np.ndarray | np.generic) and each.dtype.isbuiltin == 1 for each in (*inputs, *outputs)
        )
        if test.name == DISPUTED:
            continue
        if node.op_type in KERNELS and has_plain_types and not (node.op_type == "MaxPool" and len(outputs) > 1):
            arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
            for ours, theirs in zip(by_kernel(node, arrays), outputs, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=test.rtol, atol=test.atol, err_msg=test.name)
            passed.append(node.op_type)
    assert set(passed) == set(KERNELS) - {"Normalizer"}  # ONNX has no test of that one.


@pytest.mark.parametrize(("norm", "first_row"), [("MAX", [-4 / 3, 1]), ("L1", [-4 / 7, 3 / 7]), ("L2", [-0.8, 0.6])])
def test_normalizer_follows_its_schema(norm, first_row):
    np.testing.assert_allclose(KERNELS["Normalizer"](np.array([[-4, 3], [0, 0]]), norm=norm), [first_row, [0, 0]])


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(("bias", "kernel_shape"), [(np.ones(1), (3, 3)), (np.ones(2), (7, 7))])
def test_a_convolution_refuses_weights_that_do_not_fit(op, bias, kernel_shape):
    with pytest.raises(ValueError, match="shape"):
        KERNELS[op](np.ones((1, 2, 8, 8)), np.ones((2, 2, 3, 3)), bias, kernel_shape=kernel_shape)
