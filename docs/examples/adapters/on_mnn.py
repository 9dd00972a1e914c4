"""MNN, on the CPU.

pip install MNN onnx
gscheck run -b mnn=onnx:on_mnn.py:run
"""

import tempfile
from functools import lru_cache
from pathlib import Path

# `_tools` is MNN's native converter. Do not import its wrapper, `MNN.tools.mnnconvert`: that uploads a log of every
# conversion, and runs pip to install the uploader.
import _tools
import MNN
import numpy as np
import onnx
from MNN import expr

import gscheck

#: MNN's converter silently narrows or widens the other types.
TYPES = {"float32": expr.float, "int32": expr.int}


def require_types(dtypes):
    for dtype in dtypes:
        if dtype.name not in TYPES:
            raise NotImplementedError(f"would convert {dtype} to another type")


@lru_cache(maxsize=8)  # Cases that have the same model share a module, which shows whether it keeps stale state.
def load(model, input_names):
    outputs = onnx.load_from_string(model).graph.output
    output_types = [onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in outputs]
    require_types(dtype for dtype in output_types if dtype != np.int64)
    with tempfile.TemporaryDirectory() as folder:
        source, converted = Path(folder, "model.onnx"), Path(folder, "model.mnn")
        source.write_bytes(model)
        _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(source), "--MNNModel", str(converted)])
        if not converted.exists():
            raise NotImplementedError("the converter refuses the model")
        module = MNN.nn.load_module_from_file(str(converted), list(input_names), [value.name for value in outputs])
    return module, output_types


def to_array(variable, declared_type):
    variable = expr.convert(variable, expr.NCHW)  # A layer may leave its channels packed in fours.
    try:
        array = np.array(variable.read())  # This makes a copy, as the memory belongs to the variable.
    except SystemError as error:
        raise NotImplementedError("gives an output that cannot be read") from error
    # MNN holds a model's sizes and indices in int32, where ONNX has int64. Widening them changes no value.
    if array.dtype == np.int32 and declared_type == np.int64:
        return array.astype(np.int64)
    return array


def run(model, feeds):
    require_types(array.dtype for array in feeds.values())
    module, output_types = load(model, tuple(feeds))
    inputs = [expr.const(array, list(array.shape), expr.NCHW, TYPES[array.dtype.name]) for array in feeds.values()]
    outputs = module.forward(inputs)
    if not outputs:  # MNN prints the reason, and raises nothing.
        raise NotImplementedError("computes no output for this model")
    return [to_array(output, dtype) for output, dtype in zip(outputs, output_types, strict=True)]


run.info = gscheck.Info("MNN", MNN.version(), "CPU")
