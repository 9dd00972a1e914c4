"""The table on whole models: small graphs that show what runtimes get wrong in real ones.

Each right value is worked out here in whole numbers, and not by gscheck's reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import ArrayLike

from gscheck.backends.registry import parse_backends
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Opset
from gscheck.core.observation import Returned
from gscheck.core.tensor import Tensor
from gscheck.runner.lane import Lane
from gscheck.workers.executor import Executor

BACKENDS = ("ort", "openvino")
HEADINGS = ["Bug", "Graph", "Right", *(f"`{backend}`" for backend in BACKENDS)]
_OPSET = 19


@dataclass(frozen=True)
class ModelBug:
    name: str
    description: str
    nodes: str  # In ONNX's text format. They compute y from x.
    x: Array
    constants: Mapping[str, ArrayLike]
    right: float  # The last element of y.

    def model(self) -> onnx.ModelProto:
        signature = f"(float{list(self.x.shape)} x) => (float[1, 1, ?, ?] y)"
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {_OPSET}]> g {signature} {{{self.nodes}}}')
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.asarray(values), name) for name, values in self.constants.items()
        )
        return model


def _pair(source: str, target: str, scale: str) -> str:
    """The nodes that round a tensor to multiples of `scale`."""
    levels = f"{target}_levels"
    return f"{levels} = QuantizeLinear({source}, {scale}, zero)\n{target} = DequantizeLinear({levels}, {scale}, zero)\n"


_QUANTISED_CONV = _pair("x", "a", "one") + "w = DequantizeLinear(weights, one, signed_zero)\nb = Conv(a, w)\n"
_SCALARS = {"one": np.float32(1), "zero": np.uint8(0), "signed_zero": np.int8(0)}

SATURATED_SUM = ModelBug(
    "int8_sum_saturates",
    "A quantised 1 by 1 Conv of the uint8 levels [255, 255] with the int8 weights [127, 127], rounded to steps of 254",
    _QUANTISED_CONV + _pair("b", "y", "step"),
    np.full((1, 2, 1, 1), 255, np.float32),
    {**_SCALARS, "weights": np.full((1, 2, 1, 1), 127, np.int8), "step": np.float32(254)},
    right=2 * 255 * 127,
)
DROPPED_PAIR = ModelBug(
    "quantising_pair_dropped",
    "A quantised Conv that gives 3, rounded to steps of 8, plus its input of 1, rounded to whole numbers",
    _QUANTISED_CONV + _pair("b", "c", "step") + _pair("x", "e", "half") + "d = Add(c, e)\n" + _pair("d", "y", "one"),
    np.ones((1, 1, 2, 2), np.float32),
    {**_SCALARS, "weights": np.full((1, 1, 1, 1), 3, np.int8), "step": np.float32(8), "half": np.float32(0.5)},
    right=8 * round(3 / 8) + 1,
)
OVERHANG_COUNTED = ModelBug(
    "pool_counts_overhang",
    "An AveragePool with `ceil_mode` and `count_include_pad`, whose last window has a 6, one pad and one place beyond",
    """y = AveragePool <
        kernel_shape = [1, 3], strides = [1, 2], pads = [0, 1, 0, 1], ceil_mode = 1, count_include_pad = 1
    > (x)""",
    np.full((1, 1, 1, 4), 6, np.float32),
    {},
    right=6 // 2,
)
BUGS = (SATURATED_SUM, DROPPED_PAIR, OVERHANG_COUNTED)


def answer_of(bug: ModelBug, executor: Executor) -> float | None:
    """None if the backend does not run the graph."""
    graph = bug.model().SerializeToString()
    call = Call("", Opset(_OPSET), {}, {}, ("x",), (bug.x,), (Tensor("y", "float32", ()),), graph=graph)
    outcome = executor.ask(call).outcome
    return float(outcome.outputs[0].flat[-1]) if isinstance(outcome, Returned) else None


def bug_rows() -> list[list[str]]:
    with Lane(parse_backends(BACKENDS)) as lane:
        return [
            [f"`{bug.name}`", bug.description, f"{bug.right:g}", *(_cell(bug, worker) for worker in lane.workers)]
            for bug in BUGS
        ]


def _cell(bug: ModelBug, executor: Executor) -> str:
    answer = answer_of(bug, executor)
    if answer is None:
        return "not run"
    return f"{answer:g}" if answer == bug.right else f"**{answer:g}**"
