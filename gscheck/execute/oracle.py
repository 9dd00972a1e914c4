"""Where expectations come from: gscheck's own reference, or else the onnx package's, in a worker."""

from collections.abc import Sequence

import numpy as np

from gscheck.backends.registry import BackendSpec
from gscheck.execute.worker import Worker
from gscheck.judge.verdict import misfit
from gscheck.model.dtypes import FLOATS, Array, is_float, numpy_dtype, round_to
from gscheck.model.node import Call
from gscheck.model.tensor import Tensor
from gscheck.ops import operator_of
from gscheck.ops.expectation import Expectation


class NoOracleError(Exception):
    """Nothing can say what the outputs should be."""


class Oracle:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._worker: Worker | None = None

    def expect(self, call: Call) -> tuple[Expectation, ...]:
        operator = operator_of(call)
        if operator.own:
            return operator.own_expectations(call)
        try:
            attempts = operator.oracle_calls(call)
        except NotImplementedError as error:
            raise NoOracleError(str(error)) from None
        self._worker = self._worker or Worker(BackendSpec(operator.oracle, operator.oracle), self.timeout)
        for attempt in attempts:
            outcome = self._worker.ask(attempt)
            if outcome.kind not in ("raised", "misbehaved"):
                break
        if outcome.kind != "returned":
            raise NoOracleError(f"{operator.oracle} gives no answer: {outcome.message}")
        outputs = _narrowed(outcome.outputs, call.outputs)
        if wrong := misfit(outputs, call.outputs):
            raise NoOracleError(f"{operator.oracle} does not agree with the fixture: its {wrong}")
        return operator.expect(call, outputs)

    def close(self, grace: float = 2) -> None:
        if self._worker:
            self._worker.close(grace)

    def __enter__(self) -> "Oracle":
        return self

    def __exit__(self, *_: object) -> None:
        self.close(0)


def _narrowed(arrays: Sequence[Array], declared: Sequence[Tensor]) -> list[Array]:
    """The oracle worked in a wider type. Round its floats once, to the declared one."""
    return [
        round_to(array.astype(np.float64), numpy_dtype(output.dtype))
        if is_float(array.dtype) and output.dtype in FLOATS
        else array
        for array, output in zip(arrays, declared, strict=False)
    ]
