"""Find the nodes at which a model's 16-bit and 8-bit types cost its outputs the most accuracy.

A reference run rounds as the types say up to some node, and not at all after it. Moving that node further down the
graph changes the outputs by just what the nodes in between cost. So the graph is split into ranges of nodes, and the
costliest range is split again, for as many runs as there is time.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, numpy_dtype
from gscheck.core.result import Loss
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.families import CONVERTING, EXACT, QUANTISING
from gscheck.ops.kernels.quantised import Levels
from gscheck.oracle.graph.node_kernels import Value, Values, is_float_tensor
from gscheck.oracle.graph.noise import WorkingTypes
from gscheck.oracle.graph.reference import Reference, Rounding

_MAX_SPLITS = 24
_RANGES_REPORTED = 5


@dataclass(frozen=True)
class LostPrecision:
    unrounded: Values  # The outputs of the model if nothing is narrowed or quantised.
    losses: tuple[Loss, ...]  # The largest come first.


class _Unrounded(Rounding):
    changes_values = True

    def quantised(self, node: GraphNode, levels: Levels) -> Array:
        return levels.unrounded().astype(np.float32)


class _AsTyped(Rounding):
    """Each node reads and writes its tensors in their working types, with no wider values in between."""

    changes_values = True

    def __init__(self, types: WorkingTypes) -> None:
        self._types = types

    def before(self, node: GraphNode, inputs: Values) -> Values:
        return {
            name: self._narrowed(name, value) if is_float_tensor(value) else value for name, value in inputs.items()
        }

    def after(self, node: GraphNode, name: str, value: Array, inputs: Values) -> Array:
        return self._narrowed(name, value)

    def _narrowed(self, name: str, value: Array) -> Array:
        dtype = self._types.narrow_type(name)
        with np.errstate(all="ignore"):
            return value.astype(numpy_dtype(dtype)).astype(value.dtype) if dtype else value


def find_lost_precision(
    reference: Reference,
    outputs: Collection[str],
    known: Values,
    precision: str | None,
    tick: Callable[[int, int], None],
) -> LostPrecision | None:
    """None if nothing is narrow. `precision` is as in `WorkingTypes`, and `tick` is told how far the work has come."""
    types = WorkingTypes(reference.types, precision)
    nodes = reference.model.nodes_behind(outputs, known)
    rounding_nodes = [node for node in nodes if _rounds_coarsely(node, types)]
    if not rounding_nodes:
        return None
    choices = reference.choices_in(nodes)
    if choices and any(types.declared.get(name) in dtypes.FLOATS for name in outputs):
        # Whichever node happens to tip a choice would get all the blame, so every run makes the same ones.
        known = {**known, **reference.run(choices.keys() - set(outputs), known, _Unrounded())}
    narrow = reference.run({name for node in nodes for name in node.writes}, known, _AsTyped(types))

    def outputs_if_narrow(count: int) -> Values:
        """The outputs if only the first `count` of the rounding nodes do round."""
        end = rounding_nodes[count].position if count < len(rounding_nodes) else len(reference.model.nodes)
        before_end = [name for node in nodes if count and node.position < end for name in node.writes]
        given = {**{name: narrow[name] for name in before_end}, **known}
        computed = reference.run([name for name in outputs if name not in given], given, _Unrounded())
        return {name: computed.get(name, given.get(name)) for name in outputs}

    cuts = {count: outputs_if_narrow(count) for count in (0, len(rounding_nodes))}
    for split in range(_MAX_SPLITS + 1):
        tick(split, _MAX_SPLITS)
        errors = {(start, end): _error(cuts[start], cuts[end]) for start, end in pairwise(sorted(cuts))}
        costliest = sorted(filter(errors.get, errors), key=errors.__getitem__, reverse=True)[:_RANGES_REPORTED]
        middle = next(((start + end) // 2 for start, end in costliest if end - start > 1), None)
        if middle is None or split == _MAX_SPLITS:
            break
        cuts[middle] = outputs_if_narrow(middle)
    return LostPrecision(
        cuts[0], tuple(_loss(rounding_nodes[start:end], errors[start, end]) for start, end in costliest)
    )


def _rounds_coarsely(node: GraphNode, types: WorkingTypes) -> bool:
    if node.op in QUANTISING:
        return True
    floats = [name for name in node.writes if types.declared.get(name) in dtypes.FLOATS]
    return (node.op not in EXACT or node.op in CONVERTING) and any(map(types.narrow_type, floats))


def _loss(nodes: Sequence[GraphNode], error: float) -> Loss:
    return Loss(first=nodes[0].name, op=nodes[0].op, last=nodes[-1].name, nodes=len(nodes), error=error)


def _error(before: Values, after: Values) -> float:
    """The change of the output that changes most. Labels and indices count only in a model that has no float output."""
    floats = [name for name, value in before.items() if is_float_tensor(value)]
    return max(relative_error(after[name], before[name]) for name in floats or before)


def relative_error(actual: Value, exact: Value) -> float:
    """The root mean square of the error, as a share of that of `exact`. For integers, the share that differs.

    It is at most 1, which also stands for another shape, and for a value that is no longer finite.
    """
    if not isinstance(actual, np.ndarray) or not isinstance(exact, np.ndarray) or not exact.size:
        return 0.0
    if actual.shape != exact.shape:
        return 1.0
    if not is_float_tensor(exact):
        return float(np.mean(actual != exact))
    is_finite = np.isfinite(exact)
    before, after = exact[is_finite].astype(np.float64), actual[is_finite].astype(np.float64)
    if not np.isfinite(after).all():
        return 1.0
    error, size = float(np.linalg.norm(after - before)), float(np.linalg.norm(before))
    return error / max(size, error) if error else 0.0
