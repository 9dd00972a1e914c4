"""What a case's outputs should be. The oracle runs once for a case, whatever the number of backends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.judge.compare import Criterion
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.ops import built_in_reference, find_operator
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.inquiry import Inquiry


@dataclass(frozen=True)
class Answer:
    """An oracle's outputs for one call."""

    outputs: Sequence[Array]
    inquiry: Inquiry | None = None  # The way to check an outside oracle. A built-in reference needs none.


#: Computes a call's correct outputs, or raises NoOracleError.
AskOracle = Callable[[Call], Answer]


@dataclass(frozen=True, kw_only=True)
class OutsideExpected(Expected):
    """What an outside oracle expects. It has yet to be weighed."""

    inquiry: Inquiry


def built_in_answer(call: Call) -> Answer:
    return Answer(built_in_reference(call))


@dataclass(frozen=True)
class _OracleAnswer:
    call: Call
    outputs: Sequence[Array]
    inquiry: Inquiry | None = None


class ExpectedByPolicy:
    """What one case expects under each policy. Nothing is computed before it is needed, and nothing twice."""

    def __init__(self, case: Case, oracle: AskOracle = built_in_answer) -> None:
        self._case = case
        self._oracle = oracle
        self._answer: _OracleAnswer | NothingExpected | None = None
        self._by_policy: dict[Policy, Expected] = {}

    def under(self, policy: Policy) -> Expected | NothingExpected:
        if self._answer is None:
            self._answer = self._ask_oracle()
        answer = self._answer
        if isinstance(answer, NothingExpected):
            return answer
        if policy not in self._by_policy:
            expected = Expected(answer.call, self._criteria(answer, policy))
            if answer.inquiry:
                expected = OutsideExpected(expected.call, expected.criteria, inquiry=answer.inquiry)
            self._by_policy[policy] = expected
        return self._by_policy[policy]

    def _ask_oracle(self) -> _OracleAnswer | NothingExpected:
        node = self._case.node
        if node is None:
            return NothingExpected(self._case.unbuildable_reason)
        if self._case.expect_error:
            return NothingExpected("its inputs are invalid on purpose")

        call = find_operator(self._case.op).call(node)
        try:
            answer = self._oracle(call)
        except NoOracleError as error:
            if not all(output.pinned for output in node.outputs):
                return NothingExpected(f"not every output is pinned, and {error}")
            return _OracleAnswer(call, [output.array() for output in node.outputs])
        return _OracleAnswer(call, answer.outputs, answer.inquiry)

    def _criteria(self, answer: _OracleAnswer, policy: Policy) -> tuple[Criterion, ...]:
        node = self._case.node
        assert node is not None, "a case that cannot be built has no answer"
        expectations = find_operator(self._case.op).expectations(answer.call, answer.outputs, policy)
        return tuple(
            Criterion(output, expectation, policy.tolerance, policy.arithmetic, policy.kernel_precision)
            for output, expectation in zip(node.outputs, expectations, strict=True)
        )


def expect(
    case: Case, policy: Policy = DEFAULT_POLICY, oracle: AskOracle = built_in_answer
) -> Expected | NothingExpected:
    return ExpectedByPolicy(case, oracle).under(policy)
