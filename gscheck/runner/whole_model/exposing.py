"""Make the tensors of the listed nodes outputs of the graph, so that a backend returns them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.backends.onnx_runtimes.user_model import declared, onnx_opset
from gscheck.errors import GscheckError
from gscheck.execute.executor import Executor, execute
from gscheck.model import dtypes
from gscheck.model.backend import BackendSpec
from gscheck.model.node import Call
from gscheck.model.observation import Observation, Raised
from gscheck.model.request import GraphRequest, NotRun
from gscheck.model.result import Status
from gscheck.model.tensor import Tensor
from gscheck.runner.whole_model.feeds import Feeds
from gscheck.runner.whole_model.model import Model
from gscheck.text import plural

_TAKES_NO_GRAPHS = "runs single operators, not whole models; `gscheck import` writes the nodes as fixtures"


class ExposedModel:
    """The model with more outputs. It has the same nodes, and its dynamic axes stay dynamic."""

    def __init__(self, model: Model, specs: Sequence[BackendSpec]) -> None:
        """`specs` are the backends that will run it."""
        self._opset = onnx_opset(model.proto, model.file)
        graph = model.proto.graph
        own_outputs = list(graph.output)
        try:
            types = _inferred_types(model.proto) if _needs_types(model, specs) else _stated_types(graph)
            outputs = [types.get(name) or messages().ValueInfoProto(name=name) for name in _output_names(model)]
            # gscheck cannot receive strings or sequences, such as a classifier's labels.
            outputs = [value for value in outputs if not value.HasField("type") or declared(value)[0] in dtypes.ALL]
            # The outputs are swapped in place, because a copy of the model would copy all its weights.
            _set_outputs(graph, outputs)
            self._serialised = bytes(model.proto.SerializeToString())
        except Exception as error:  # protobuf and onnx raise many kinds of exception, as for a model above 2 GB.
            raise GscheckError(f"{model.label} cannot be given more outputs: {error}") from error
        finally:
            _set_outputs(graph, own_outputs)
        self.outputs = tuple(map(_as_far_as_known, outputs))

    def run(self, feeds: Feeds, executor: Executor) -> Observation:
        """If the observation has outputs, they are those of `outputs`."""
        if not executor.backend.info.runs_graphs:
            return execute(NotRun(Status.UNSUPPORTED, _TAKES_NO_GRAPHS, self._opset), executor)
        call = Call(
            op="",
            opset=self._opset,
            attrs={},
            keywords={},
            input_names=tuple(feeds.arrays),
            inputs=tuple(feeds.arrays.values()),
            outputs=self.outputs,
            graph=self._serialised,
        )
        observation = execute(GraphRequest(call, self._opset), executor)
        if observation.outputs is not None and len(observation.outputs) != len(self.outputs):
            message = f"returned {plural(len(observation.outputs), 'output')}, and the graph has {len(self.outputs)}"
            return replace(observation, outcome=Raised(message))
        return observation


def _output_names(model: Model) -> list[str]:
    """The graph's own outputs stay, so that a runtime does not drop the nodes that lead to them."""
    graph = model.proto.graph
    fed = {value.name for value in graph.input}
    of_nodes = [name for node in model.nodes if not node.hidden_in for name in node.tensor_names]
    computed = [name for name in of_nodes if name not in fed and not model.is_constant(name)]
    return list(dict.fromkeys([*(value.name for value in graph.output), *computed]))


def _set_outputs(graph: Any, outputs: Sequence[Any]) -> None:
    del graph.output[:]
    graph.output.extend(outputs)


def _needs_types(model: Model, specs: Sequence[BackendSpec]) -> bool:
    """ONNX Runtime works the types out itself, which spares the seconds that shape inference takes.

    gscheck must still know beforehand of a tensor that NumPy cannot hold.
    """
    graph = model.proto.graph
    stored = {dtypes.NAMES_BY_CODE.get(tensor.data_type) for tensor in graph.initializer}
    types = stored | {declared(value)[0] for value in (*graph.input, *graph.output)}
    return any(spec.id.kind != "ort" for spec in specs) or not types <= dtypes.ALL - {"bfloat16"}


def _stated_types(graph: Any) -> dict[str, Any]:
    return {value.name: value for value in (*graph.value_info, *graph.output)}


def _inferred_types(model: Any) -> dict[str, Any]:
    from onnx import shape_inference  # This import is slow.

    return _stated_types(shape_inference.infer_shapes(model, data_prop=True).graph)


def _as_far_as_known(value: Any) -> Tensor:
    """A backend returns what it computes, so where the model does not say, any type and shape will do here."""
    dtype, shape = declared(value)
    sizes = tuple(size if isinstance(size, int) else 1 for size in shape or ())
    return Tensor(value.name, dtype if dtype in dtypes.ALL else "float32", sizes)
