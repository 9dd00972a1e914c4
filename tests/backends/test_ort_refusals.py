"""ONNX Runtime raises the same classes for what it does not support and for real errors."""

import numpy as np
import onnx
import onnxruntime
import pytest

from gscheck.backends.onnx_runtimes.ort_errors import translate_error
from gscheck.core.node import Opset


def error_of(node, shape=(1, 1, 2, 2), dtype="float", **more):
    """The translation of what the runtime raises for one node, whose first input is `x`."""
    feeds = {"x": np.ones(shape, {"float": "float32"}.get(dtype, dtype))}
    feeds |= {name: np.float32(values) for name, values in more.items()}
    inputs = ", ".join(
        f"{dtype if name == 'x' else 'float'}{list(array.shape)} {name}" for name, array in feeds.items()
    )
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> g ({inputs}) => (y) {{ y = {node} }}')
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    with pytest.raises(Exception, match="ONNXRuntimeError") as caught:
        onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return translate_error(caught.value, "CPUExecutionProvider", Opset(20))


@pytest.mark.parametrize(
    ("node", "inputs", "words"),
    [
        ('Resize<mode="linear", exclude_outside=1>(x, "", s)', {"s": [1, 1, 2, 2]}, "exclude_outside can be set"),
        ('Resize<antialias=1>(x, "", s)', {"s": [1, 1, 2, 2]}, "when anti-aliasing is set"),
        ('Resize<mode="linear">(x, "", s)', {"s": [2, 2, 2, 2]}, "'Linear' mode only supports"),
        ('Resize<mode="cubic">(x, "", s)', {"s": [2, 2, 2, 2]}, "'Cubic' mode only supports"),
        ("MaxPool<kernel_shape=[1, 1], pads=[1, 1, 1, 1]>(x)", {}, "Pad should be smaller"),
        ("ReduceMax(x)", {"shape": (0, 2), "dtype": "bool"}, "empty set"),
    ],
)
def test_a_clean_refusal_is_a_decline(node, inputs, words):
    error = error_of(node, **inputs)
    assert isinstance(error, NotImplementedError)
    assert words in str(error)
    assert "onnxruntime::" not in str(error)


@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ('Resize(x, "", s)', {"s": [1, 1, 2, -1]}),
        ('Resize<mode="cubic">(x, "", s)', {"s": [1, 1, 2, 2], "dtype": "uint8"}),
        ("DeformConv(x, w, offset)", {"w": np.ones((1, 1, 1, 1)), "offset": np.ones((1, 3, 2, 2))}),
    ],
)
def test_other_errors_stay_errors(node, inputs):
    assert not isinstance(error_of(node, **inputs), NotImplementedError)
