"""IREE, which compiles each model for the CPU.

pip install iree-base-compiler iree-base-runtime onnx
gscheck run -b iree=onnx:on_iree.py:run
"""

import re
from functools import lru_cache
from importlib import metadata

import iree.compiler
import iree.runtime
import onnx
from iree.compiler.extras import onnx_importer

import gscheck

#: The compiler refuses a node with a diagnostic that quotes it. Any other failure of the compiler stays an error.
REFUSAL = re.compile(r': error: .*?"onnx\.(?P<operator>\w+)"', re.DOTALL)


def to_mlir(proto):
    # The importer needs the type of every tensor, and it names the compiled function after the graph.
    proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    proto.graph.name = "main"
    model_info = onnx_importer.ModelInfo(proto)
    module = model_info.create_module().operation
    onnx_importer.NodeImporter.define_function(model_info.main_graph, module).import_all()
    return module.get_asm()


@lru_cache(maxsize=8)  # Compiling is slow, and cases that have the same model can share the result.
def load(model):
    proto = onnx.load_from_string(model)
    try:
        compiled = iree.compiler.compile_str(
            to_mlir(proto),
            input_type="onnx",
            target_backends=["llvm-cpu"],
            extra_args=["--iree-llvmcpu-target-cpu=host"],
        )
    except iree.compiler.CompilerToolError as error:
        if refusal := REFUSAL.search(str(error)):
            raise NotImplementedError(f"cannot compile this {refusal['operator']}") from error
        raise
    return iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync"), proto.graph


def run(model, feeds):
    module, graph = load(model)
    returned = module.main(*[feeds[value.name] for value in graph.input if value.name in feeds])
    outputs = returned if len(graph.output) > 1 else [returned]
    return [output.to_host().copy() for output in outputs]  # The memory of `to_host` belongs to IREE.


run.info = gscheck.Info("IREE", metadata.version("iree-base-compiler"), "CPU")
