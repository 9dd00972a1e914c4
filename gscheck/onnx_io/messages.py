"""Loads ONNX's protobuf classes without importing the onnx package.

`import onnx` also loads a large C++ extension and many helpers, which would take a noticeable part of every run.
Building a model needs only the generated module `onnx/onnx_ml_pb2.py`, so that one file is executed on its own.
The onnx package can still be imported afterwards, because protobuf accepts the same definitions twice.
"""

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

_GENERATED_MODULE = "onnx.onnx_ml_pb2"


@cache
def messages() -> ModuleType:
    """The module that holds `ModelProto`, `TensorProto` and ONNX's other protobuf message classes."""
    if "onnx" in sys.modules:
        return importlib.import_module(_GENERATED_MODULE)
    package = importlib.util.find_spec("onnx")  # This finds the package's folder, and runs none of its code.
    assert package is not None
    assert package.origin is not None
    spec = importlib.util.spec_from_file_location(_GENERATED_MODULE, Path(package.origin).with_name("onnx_ml_pb2.py"))
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
