"""What one would write without gscheck: ONNX Runtime against PyTorch in float64, with numpy.allclose."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
import torch
from onnx import helper


def build(tensor, arrays):
    count, data = int(np.prod(tensor["shape"])), tensor.get("data", {"kind": "fillFloat32"})
    if data["kind"] == "values":
        values = data["values"]
        values = [float(v) for v in (arrays[values["$ref"].split("/")[-1]] if isinstance(values, dict) else values)]
    elif data["kind"] == "constant":
        values = np.full(count, data["value"])
    elif data["kind"] == "linspace":
        values = np.linspace(data["start"], data["end"], count)
    else:
        i = np.arange(count)
        waves = np.sin((i + 1) * data.get("sinStep", 0.17)) + 0.67 * np.cos((i + 3) * data.get("cosStep", 0.31))
        values = data.get("scale", 1) * waves + data.get("offset", 0)
    return np.asarray(values).astype(tensor["dtype"]).reshape(tensor["shape"])


def agrees(case, arrays):
    x, grid = (build(tensor, arrays) for tensor in case["inputs"].values())
    attrs, output, kind = case.get("attrs", {}), case["outputs"]["y"], helper.np_dtype_to_tensor_dtype(x.dtype)
    values = [helper.make_tensor_value_info(name, kind, None) for name in ("x", "grid", "y")]
    graph = helper.make_graph(
        [helper.make_node("GridSample", ["x", "grid"], ["y"], **attrs)], "g", values[:2], values[2:]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    (actual,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x, "grid": grid})
    mode = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}[attrs.get("mode", "linear")]
    wide = (torch.from_numpy(array).double() for array in (x, grid))
    expected = torch.nn.functional.grid_sample(
        *wide, mode, attrs.get("padding_mode", "zeros"), bool(attrs.get("align_corners"))
    )
    absolute = output.get("tolerance", case.get("tolerance", 1e-5))
    return np.allclose(actual, expected.numpy(), rtol=output.get("relTolerance", 0), atol=absolute)


if __name__ == "__main__":
    ort.set_default_logger_severity(4)
    with open(sys.argv[1]) as file:  # noqa: PTH123
        fixture = json.load(file)
    for case in fixture["cases"]:
        try:
            print(case["name"], agrees(case, fixture["fixtureArrays"]))
        except Exception as error:
            print(case["name"], type(error).__name__)
