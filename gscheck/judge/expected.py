"""What a case's outputs should be. This is worked out once for a case, whatever the number of backends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gscheck.judge.compare import Criterion
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.policy import DEFAULT_POLICY, Policy
from gscheck.ops import find_operator, operator_of
from gscheck.ops.operator import BuiltInOperator
from gscheck.ops.schema_operator import NoOracleError

#: Computes a call's correct outputs, or raises NoOracleError.
ComputeOutputs = Callable[[Call], Sequence[Array]]


@dataclass(frozen=True)
class Expected:
    call: Call  # The case's inputs and attributes, which diagnosis needs.
    criteria: tuple[Criterion, ...]  # One for each output.


@dataclass(frozen=True)
class NothingExpected:
    """The case's outputs cannot be judged."""

    reason: str


def built_in_reference(call: Call) -> Sequence[Array]:
    operator = operator_of(call)
    if not isinstance(operator, BuiltInOperator):
        raise NoOracleError(f"there is no built-in reference for {operator.name}")
    return operator.reference(call)


def expect(
    case: Case, policy: Policy = DEFAULT_POLICY, oracle: ComputeOutputs = built_in_reference
) -> Expected | NothingExpected:
    node = case.node
    if node is None:
        return NothingExpected(case.unbuildable_reason)
    if case.expect_error:
        return NothingExpected("its inputs are invalid on purpose")

    operator = find_operator(case.op)
    call = operator.call(node)
    try:
        outputs = oracle(call)
    except NoOracleError as error:
        if not all(output.pinned for output in node.outputs):
            return NothingExpected(f"not every output is pinned, and {error}")
        outputs = [output.array() for output in node.outputs]
    pairs = zip(node.outputs, operator.expectations(call, outputs, policy), strict=True)
    return Expected(call, tuple(Criterion(output, expectation, policy.tolerance) for output, expectation in pairs))
