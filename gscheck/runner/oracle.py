"""Where expectations come from."""

from gscheck.node import Call
from gscheck.ops import operator_of
from gscheck.ops.expectation import Expectation


class NoOracleError(Exception):
    """Nothing can say what the outputs should be."""


class Oracle:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout

    def expect(self, call: Call) -> tuple[Expectation, ...]:
        operator = operator_of(call)
        return operator.expect(call, operator.reference(call))

    def close(self, grace: float = 2) -> None:
        pass
