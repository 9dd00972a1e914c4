"""Where expectations come from: gscheck's own reference, or else the onnx package's, in a worker."""

from collections.abc import Sequence

import numpy as np

from gscheck.backends.registry import parse_backend
from gscheck.execute.worker import Worker
from gscheck.judge.verdict import misfit
from gscheck.model.dtypes import FLOATS, Array, is_float, numpy_dtype, round_to
from gscheck.model.node import Call
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.tensor import Tensor
from gscheck.ops import operator_of
from gscheck.ops.expectation import Expectation
from gscheck.ops.operator import BuiltInOperator
from gscheck.ops.schema_operator import NoOracleError as NoOracleError
from gscheck.ops.schema_operator import SchemaOperator


class Oracle:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._worker: Worker | None = None

    def expect(self, call: Call) -> tuple[Expectation, ...]:
        operator = operator_of(call)
        if isinstance(operator, BuiltInOperator):
            return operator.expectations(call, operator.reference(call), DEFAULT_POLICY)
        assert isinstance(operator, SchemaOperator)
        attempts = operator.oracle_calls(call)
        self._worker = self._worker or Worker(parse_backend(str(operator.oracle)), self.timeout)
        for attempt in attempts:
            outcome = self._worker.ask(attempt)
            if outcome.kind not in ("raised", "misbehaved"):
                break
        if outcome.kind != "returned":
            raise NoOracleError(f"{operator.oracle} gives no answer: {outcome.message}")
        outputs = _narrowed(outcome.outputs, call.outputs)
        if wrong := misfit(outputs, call.outputs):
            raise NoOracleError(f"{operator.oracle} does not agree with the fixture: its {wrong}")
        return operator.expectations(call, outputs, DEFAULT_POLICY)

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
