"""The model of an identified function: its Resize, between the nodes that give it the function's layout and types."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gscheck.core.dtypes import ONNX_CODES, Array, integer_range, is_float, name_of
from gscheck.core.node import Attrs, Call, Opset
from gscheck.core.observation import Returned
from gscheck.core.tensor import Shape, Tensor
from gscheck.errors import GscheckError
from gscheck.files import has_content
from gscheck.onnx_io.model_file import read_without_weights
from gscheck.onnx_io.node_model import add_node, declare, empty_model, fill_tensor
from gscheck.tools.identify.layout import Layout
from gscheck.tools.identify.pair import rounding_error
from gscheck.tools.identify.resizes import Resize
from gscheck.tools.identify.search import Answer
from gscheck.workers.executor import Executor

_INPUT, _OUTPUT = "X", "Y"
_GRAPH_NAME = "identified by gscheck"


def require_replaceable(path: Path) -> None:
    """Only a model that this command wrote is replaced, and never the user's own."""
    if not has_content(path):
        return
    with suppress(GscheckError):
        if read_without_weights(path).graph.name == _GRAPH_NAME:
            return
    raise GscheckError(
        f"-o would overwrite {path}, which identify did not write", "name another file, or delete that one"
    )


def opset_of(answer: Answer) -> int:
    """The oldest that has the node's attributes, which the most runtimes take."""
    resize = answer.resize
    assert resize
    return 19 if resize.transformation == "half_pixel_symmetric" else 18 if resize.antialias else 13


class _Chain:
    """A graph in which each node reads the one before it. A step that would change nothing adds no node."""

    def __init__(self, opset: int, dtype: str, shape: Shape) -> None:
        self.model = empty_model(_GRAPH_NAME, opset)
        self._last, self.dtype, self.shape = _INPUT, dtype, shape
        declare(self.model.graph.input.add(name=_INPUT), dtype, shape)

    def add(self, op: str, *constants: Array | None, **attrs: Any) -> None:
        graph = self.model.graph
        name = f"{op}_{len(graph.node)}"
        inputs = [self._last]
        for number, constant in enumerate(constants, 1):
            inputs.append("" if constant is None else f"{name}_input{number}")
            if constant is not None:
                fill_tensor(graph.initializer.add(name=inputs[-1]), constant)
        add_node(graph, op, inputs, [name], attrs)
        self._last = name

    def cast(self, dtype: str) -> None:
        if dtype != self.dtype:
            self.add("Cast", to=ONNX_CODES[dtype])
            self.dtype = dtype

    def reshape(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self.add("Reshape", np.array(shape, np.int64))
            self.shape = tuple(shape)

    def transpose(self, order: Sequence[int]) -> None:
        if list(order) != sorted(order):
            self.add("Transpose", perm=list(order))
            self.shape = tuple(self.shape[axis] for axis in order)

    def crop(self, starts: Sequence[int], shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self.add("Slice", np.array(starts, np.int64), np.add(starts, shape, dtype=np.int64))
            self.shape = tuple(shape)

    def clip(self, low: float, high: float) -> None:
        self.add("Clip", np.array(low, np.float32), np.array(high, np.float32))

    def finish(self) -> bytes:
        self.model.graph.node[-1].output[0] = _OUTPUT
        declare(self.model.graph.output.add(name=_OUTPUT), self.dtype, self.shape)
        return bytes(self.model.SerializeToString())


def build_model(answer: Answer) -> bytes:
    """It resizes float32 with the channels first, since that is the one form that every runtime has every mode for."""
    layout, resize = answer.layout, answer.resize
    assert layout
    assert resize
    x, y = answer.examples[0]
    chain = _Chain(opset_of(answer), name_of(x.dtype), x.shape)
    chain.cast("float32")
    whole = resize.uncropped(layout)
    order = [axis for axis in range(x.ndim) if axis not in whole.resized_axes] + whole.resized_axes
    chain.transpose(order)
    _add_resize(chain, resize, whole, order)
    chain.reshape([whole.sizes[axis] for axis in order])
    starts = {axis: crop.start for axis, crop in zip(layout.image_axes, resize.crops, strict=False)}
    chain.crop([starts.get(axis, 0) for axis in order], [layout.sizes[axis] for axis in order])

    rounding = answer.rounding
    if rounding.direction:
        chain.add("Floor" if rounding.direction == "down" else "Round")
    if rounding.clamps:
        chain.clip(*answer.limits)
    if channels := answer.channels:
        at = len(order) - 1 if layout.channel_axis is None else order.index(layout.channel_axis)
        if channels.reorders:
            chain.add("Gather", channels.sources.astype(np.int64), axis=at)
        for op, values, neutral in (("Mul", channels.gains, 1), ("Add", channels.offsets, 0)):
            if (values != neutral).any():
                chain.add(op, values.astype(np.float32).reshape(-1, *[1] * (len(order) - 1 - at)))
    if not is_float(y.dtype) and (channels or not rounding.direction) and not _only_copies(answer):
        chain.add("Round")
        chain.clip(*integer_range(name_of(y.dtype)))

    final_order = layout.order if layout.moves_channels else ()
    chain.transpose([order.index(axis) for axis in (*(a for a in range(x.ndim) if a not in final_order), *final_order)])
    chain.reshape(y.shape)
    chain.cast(name_of(y.dtype))
    return chain.finish()


def _only_copies(answer: Answer) -> bool:
    x, y = answer.examples[0]
    return bool(answer.resize and answer.resize.mode == "nearest" and x.dtype == y.dtype and not answer.channels)


def _add_resize(chain: _Chain, resize: Resize, layout: Layout, order: Sequence[int]) -> None:
    rank = 2 + max(len(layout.resized_axes), 2)

    def folded(per_axis: Sequence[float]) -> list[Any]:
        """With the axes that are not resized as just a batch and channels."""
        values = [1] * rank + [per_axis[axis] for axis in order]
        return [math.prod(values[: 1 - rank]), *values[1 - rank :]]

    chain.reshape(folded(layout.input_shape))
    attrs: Attrs = {name: value for name, value in resize.attributes.items() if name != "antialias" or value}
    if resize.scales:
        chain.add("Resize", None, np.array(folded(list(resize.stored_scales(layout))), np.float32), **attrs)
    else:
        chain.add("Resize", None, None, np.array(folded(layout.sizes), np.int64), **attrs)
    chain.shape = tuple(folded(layout.sizes))


class Difference(NamedTuple):
    largest: float
    share: float  # Of the values that differ at all.


def difference_of(model: bytes, answer: Answer, runtime: Executor) -> Difference | str:
    """Between the model's output and the function's, on the last example. Or why the model does not run."""
    x, y = answer.examples[-1]
    output = Tensor(_OUTPUT, name_of(y.dtype), y.shape)
    outcome = runtime.ask(
        Call("Resize", Opset(opset_of(answer)), {}, {}, (_INPUT,), (x,), (output,), graph=model)
    ).outcome
    if not isinstance(outcome, Returned):
        return outcome.message
    if outcome.outputs[0].shape != y.shape:
        return f"its output has the shape {list(outcome.outputs[0].shape)}"
    difference = np.subtract(outcome.outputs[0], y, dtype=np.float64)
    largest = max(difference.max(), -difference.min())
    if not _only_copies(answer) and not answer.is_saved:
        # Sums of black and white may be exact where those of another image are rounded the other way.
        largest = largest + rounding_error(np.dtype(np.float32), y) if is_float(y.dtype) else max(largest, 1)
    return Difference(largest, np.count_nonzero(difference) / y.size)
