"""Apache TVM, which compiles each model for the CPU.

pip install apache-tvm onnx
gscheck run -b tvm=onnx:on_tvm.py:run
"""

from functools import lru_cache

import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

import gscheck


@lru_cache(maxsize=8)  # Compiling is slow, and cases that have the same model can share the result.
def load(model):
    proto = onnx.load_from_string(model)
    try:
        module = from_onnx(proto)  # For most of what it lacks, this raises NotImplementedError itself.
    except ValueError as error:
        if "not supported" in str(error):
            raise NotImplementedError(str(error)) from error
        raise
    executable = tvm.compile(module, target="llvm")
    return relax.VirtualMachine(executable, tvm.cpu()), proto.graph


def run(model, feeds):
    machine, graph = load(model)
    inputs = [tvm.runtime.tensor(feeds[value.name]) for value in graph.input if value.name in feeds]
    returned = machine["main"](*inputs)
    outputs = returned if len(graph.output) > 1 else [returned]
    return [output.numpy() for output in outputs]


run.info = gscheck.Info("TVM", tvm.__version__, "CPU")
