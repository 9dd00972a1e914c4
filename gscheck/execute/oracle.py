"""Compute correct outputs for any operator: with gscheck's own reference, or else the onnx package's in a worker."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from gscheck.backends.registry import parse_backend
from gscheck.execute.worker import DEFAULT_TIMEOUT, Worker
from gscheck.judge.expected import built_in_reference
from gscheck.judge.mismatch import find_mismatch
from gscheck.model.dtypes import FLOATS, Array, is_float, numpy_dtype, round_to
from gscheck.model.node import Call
from gscheck.model.observation import Misbehaved, Raised, Returned
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.tensor import Tensor
from gscheck.ops import operator_of
from gscheck.ops.expectation import Expectation
from gscheck.ops.schema_operator import NoOracleError, SchemaOperator


class Oracle:
    """Its worker starts only when an operator needs it. Close it after use."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._timeout = timeout
        self._worker: Worker | None = None

    def outputs(self, call: Call) -> Sequence[Array]:
        """Raises NoOracleError if nothing can say what they should be."""
        operator = operator_of(call)
        if isinstance(operator, SchemaOperator):
            return self._ask_external_oracle(operator, call)
        return built_in_reference(call)

    def expectations(self, call: Call) -> tuple[Expectation, ...]:
        return operator_of(call).expectations(call, self.outputs(call), DEFAULT_POLICY)

    def _ask_external_oracle(self, operator: SchemaOperator, call: Call) -> list[Array]:
        attempts = operator.oracle_calls(call)
        if self._worker is None:
            self._worker = Worker(parse_backend(str(operator.oracle)), self._timeout)
        for attempt in attempts:
            outcome = self._worker.ask(attempt).outcome
            if not isinstance(outcome, Raised | Misbehaved):
                break
        if not isinstance(outcome, Returned):
            raise NoOracleError(f"{operator.oracle} gives no answer: {outcome.message}")

        outputs = [_narrowed(*pair) for pair in zip(outcome.outputs, call.outputs, strict=False)]
        if mismatch := find_mismatch(outputs, call.outputs):
            raise NoOracleError(f"{operator.oracle} does not agree with the fixture: its {mismatch.message}")
        return outputs

    def close(self) -> None:
        if self._worker:
            self._worker.close(grace=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _narrowed(array: Array, declared: Tensor) -> Array:
    """The oracle worked in a wider float type than the case. Round its output once, to the declared type."""
    if is_float(array.dtype) and declared.dtype in FLOATS:
        return round_to(array.astype(np.float64), numpy_dtype(declared.dtype))
    return array
