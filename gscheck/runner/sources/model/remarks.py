"""What a report says of a model besides its verdicts: how far the outputs are off, why, and what ran where."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.observation import Returned
from gscheck.core.result import Result, Status
from gscheck.judge.compare import distance
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.expectation import largest_finite_sizes
from gscheck.oracle.graph.lost_precision import LostPrecision, find_lost_precision, relative_error
from gscheck.oracle.graph.node_kernels import is_float_tensor
from gscheck.runner.sources.model.node_verdicts import NodeVerdicts
from gscheck.runner.sources.model.output_verdicts import OutputVerdicts
from gscheck.runner.sources.model.trial import Trial
from gscheck.runner.sources.model.witnesses import title_of
from gscheck.text import plural, some_of, two_digits


class Remarks:
    def __init__(self, trial: Trial, nodes: NodeVerdicts, outputs: OutputVerdicts) -> None:
        self._trial = trial
        self._nodes = nodes
        self._outputs = outputs

    def added_to(self, result: Result) -> Result:
        """`result` is that of an output. What is said of the whole model goes with the first one."""
        name = result.in_model.output
        remarks = list(self._on_the_model()) if name == self._trial.output_names[0] else []
        if result.status is Status.PASS:
            expected = self._outputs.verdicts[name].criteria[name].expectation.values
            result = result.changed(
                message=f"{_difference(self._outputs.actual[name], expected)} from {title_of(result.oracle)}"
            )
            if jump := self._jump_behind(name, expected):
                remarks.append(f'output "{name}": {result.message}, {jump}')
        if self._lost and name == self._output_that_loses_most:
            result = result.changed(losses=self._lost.losses)
            remarks += self._on_lost_accuracy(name, self._lost.unrounded[name])
        return result.changed(remarks=tuple(remarks))

    def _on_the_model(self) -> Iterator[str]:
        static = {node.name for node, result in self._nodes.results.items() if node.is_static and not result.broken}
        if static:
            yield f"not counted: {plural(len(static), 'node')} of arithmetic on shapes and constants"
        outcome = self._trial.shipped.outcome
        if isinstance(outcome, Returned) and outcome.on_cpu:
            parts = [f"{len(outcome.on_cpu & static):,} of those nodes"] if outcome.on_cpu & static else []
            parts += [f'"{name}"' for name in sorted(outcome.on_cpu - static)]
            yield f"ran on the CPU, and not on the device: {some_of(parts)}"
        if node := self._outputs.random_node:
            yield f"{node} is random, so the outputs were judged by the reference, in a run that exposes the draws"

    # Jumps

    @cached_property
    def _jumps_taken(self) -> dict[GraphNode, str]:
        """The jumps at which the exposed run and the reference part, each with how much."""
        tensors, reference = self._trial.exposure.tensors, self._trial.reference
        jumps = {name: node for name, node in reference.jumps_in(self._trial.model.nodes).items() if name in tensors}
        taken = {}
        for name, values in reference.run(jumps, self._outputs.known).items():
            if isinstance(values, np.ndarray) and not np.array_equal(values, tensors[name]):
                taken[jumps[name]] = _difference(tensors[name], values)
        return taken

    def _jump_behind(self, name: str, expected: Array) -> str:
        """For a right output. Empty unless a jump has moved it further than its own rounding could."""
        actual, plain = self._outputs.actual[name], self._outputs.allowance.plain_criterion(name, expected)
        has_same_shape = actual.shape == expected.shape
        if has_same_shape and not plain.compare(actual).wrong_count:
            return ""
        for node in self._trial.model.nodes_behind([name]):
            if node in self._jumps_taken:
                return f"after rounding made {node} jump: there, {self._jumps_taken[node]}"
        return "" if has_same_shape and is_float_tensor(actual) else "by a jump that rounding explains"

    # Lost precision

    @cached_property
    def _lost(self) -> LostPrecision | None:
        trial = self._trial
        precision = trial.policy.precision or self._nodes.narrower
        tick = partial(trial.tick, "lost precision")
        return find_lost_precision(trial.reference, trial.output_names, self._outputs.known, precision, tick)

    @cached_property
    def _output_that_loses_most(self) -> str:
        assert self._lost is not None
        actual, unrounded = self._outputs.actual, self._lost.unrounded
        return max(
            actual, key=lambda name: (is_float_tensor(actual[name]), relative_error(actual[name], unrounded[name]))
        )

    def _on_lost_accuracy(self, name: str, exact: object) -> Iterator[str]:
        if not isinstance(exact, np.ndarray):
            return
        actual = self._outputs.actual[name]
        remark = f'output "{name}": {_difference(actual, exact)} from the same model in float32'
        if is_float_tensor(exact) and exact.shape == actual.shape:
            remark += f", whose values reach {two_digits(largest_finite_sizes(exact.reshape(1, -1))[0])}"
        yield remark


def _difference(actual: Array, expected: Array) -> str:
    """Such as "3 of 100 elements differ by up to 0.2"."""
    if actual.shape != expected.shape:
        return f"the shape is {list(actual.shape)}, against {list(expected.shape)}"
    if actual.dtype != expected.dtype:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    gaps = distance(actual.reshape(-1), expected.reshape(-1))
    count = int(np.count_nonzero(gaps))
    extent = f"{count:,} of {plural(actual.size, 'element')} {'differs' if count == 1 else 'differ'}"
    return f"{extent} by up to {two_digits(float(gaps.max()))}" if count else extent
