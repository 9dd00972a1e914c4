"""The types and shapes of the outputs of an operator that gscheck has no reference for."""

from dataclasses import replace

from gscheck.backends.onnx_runtimes.models import build_model
from gscheck.backends.onnx_runtimes.user_model import declared
from gscheck.errors import GscheckError
from gscheck.model import dtypes
from gscheck.model.node import Call
from gscheck.model.tensor import Shape

#: The values of an input of up to this size may decide a shape, as axes and sizes do.
_MAX_CONSTANT_ELEMENTS = 64


def infer_outputs(call: Call) -> list[tuple[str, Shape]]:
    """Use ONNX's shape inference. Where that has no answer, as for a size that depends on the data, keep the call's.

    Raises GscheckError if it refuses the inputs.
    """
    from onnx import shape_inference  # This import is slow, and the built-in operators do not need it.

    constants = frozenset(name for name, array in call.feeds.items() if array.size <= _MAX_CONSTANT_ELEMENTS)
    model = build_model(replace(call, initializers=constants))
    del model.graph.output[:]  # Inference would take their declared types for granted.
    try:
        graph = shape_inference.infer_shapes(model.SerializeToString(), strict_mode=True, data_prop=True).graph
    except shape_inference.InferenceError as error:
        raise GscheckError(f"the inputs are not valid for {call.op}: {str(error).strip()}") from error

    inferred = {value.name: declared(value) for value in graph.value_info}
    outputs = []
    for output in call.outputs:
        dtype, sizes = inferred.get(output.name, (output.dtype, None))
        shape = output.shape
        if sizes is not None and all(isinstance(size, int) for size in sizes):
            shape = tuple(map(int, sizes))
        outputs.append((dtype if dtype in dtypes.ALL else output.dtype, shape))
    return outputs
