"""The third step: from an observation to a result. It needs no worker, thread or clock, and changes nothing."""

from dataclasses import replace

from gscheck.core.case import Case
from gscheck.core.node import Node
from gscheck.core.observation import (
    UNWRITTEN,
    Breakdown,
    Crashed,
    Declined,
    GivenUp,
    Misbehaved,
    NotRun,
    Observation,
    OutOfMemory,
    Raised,
    Returned,
    TimedOut,
)
from gscheck.core.result import TOO_SLOW, CaseFacts, FailureKind, Result, Status
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.outputs import judge_outputs
from gscheck.ops import find_operator
from gscheck.text import shorten

_MAX_CAUSE_LENGTH = 100
_FAILURE_KINDS = {
    Raised: FailureKind.EXCEPTION,
    Crashed: FailureKind.CRASH,
    TimedOut: FailureKind.TIMEOUT,
    OutOfMemory: FailureKind.OUT_OF_MEMORY,
    GivenUp: FailureKind.GIVEN_UP,
}


def judge(case: Case, observation: Observation, expected: Expected | NothingExpected | None) -> Result:
    """`expected` is what the oracle says of the case. It may be None if the observation has no outputs."""
    result = _unjudged_result(case, observation)
    outcome, node = observation.outcome, case.node
    if isinstance(outcome, Declined | Raised) and case.expect_error:
        return _judge_refusal(result, outcome, observation)
    if not isinstance(outcome, Returned | Misbehaved):
        return without_outputs(result, outcome, node)

    assert node is not None, "a case that cannot be built is not run"
    if case.expect_error:
        result = _accepted_invalid_inputs(result, case, node)
    else:
        assert expected is not None, "outputs cannot be judged without expected outputs"
        result = judge_outputs(result, node, observation, expected)
        if isinstance(outcome, Misbehaved):
            result = with_misbehaviour(result, outcome)
    if result.status is Status.FAIL and not result.counts.elements:
        # No value could be compared, as with a wrong shape. For a baseline, that makes every element wrong.
        result = result.changed(wrong=sum(output.size for output in node.outputs))
    return result


def without_outputs(result: Result, outcome: NotRun | Declined | Breakdown, node: Node | None = None) -> Result:
    """Fill in the verdict of `result` if the backend returned nothing."""
    match outcome:
        case NotRun():
            return replace(
                result, status=outcome.status, message=outcome.reason, category=outcome.category, oracle=outcome.oracle
            )
        case Declined(is_too_slow=True):
            return result.changed(status=Status.SKIP, message=outcome.message, category=TOO_SLOW)
        case Declined():
            return result.changed(status=Status.UNSUPPORTED, message=outcome.message)
    return _error(result, node, outcome)


def with_misbehaviour(result: Result, outcome: Misbehaved) -> Result:
    """The backend's own account says more than the values do."""
    return result.changed(
        status=Status.FAIL,
        vacuous=False,
        failure=FailureKind.MISBEHAVIOUR,
        cause=outcome.problem,
        message=outcome.message,
        sample=result.errors.sample if outcome.problem == UNWRITTEN else None,
    )


def _unjudged_result(case: Case, observation: Observation) -> Result:
    """A result that says what was run where, and has no verdict yet."""
    operator = find_operator(case.op)
    opset = observation.opset
    node = case.node
    inputs = [tensor for tensor in node.inputs if tensor and tensor.name in case.input_names] if node else []
    return Result(
        fixture=case.fixture,
        case=case.name,
        backend=observation.backend.label,
        op=f"{opset.domain}.{operator.name}" if opset else operator.qualified_name,
        opset=opset.version if opset else None,
        status=Status.UNVERIFIED,
        seconds=observation.seconds,
        facts=CaseFacts(
            revision=case.origin.revision if case.origin else 1,
            traits=operator.traits(node).labels() if node else {},
            shapes=", ".join(str(list(tensor.shape)) for tensor in inputs),
            size=sum(tensor.size for tensor in node.tensors) if node else 0,
        ),
    )


def _error(result: Result, node: Node | None, outcome: Breakdown) -> Result:
    return replace(
        result,
        status=Status.ERROR,
        failure=_FAILURE_KINDS[type(outcome)],
        cause=_cause_of_error(node, outcome),
        message=outcome.message,
        details=outcome.details,
    )


def _cause_of_error(node: Node | None, outcome: Breakdown) -> str:
    if isinstance(outcome, Raised) and outcome.source:
        return outcome.source
    if isinstance(outcome, OutOfMemory):
        return FailureKind.OUT_OF_MEMORY.value
    # A runtime's message is all that there is to go by. Leave out the case's own shapes, which it often quotes.
    cause = outcome.message
    for tensor in node.tensors if node else ():
        cause = cause.replace(str(list(tensor.shape)), "[...]")
    return shorten(cause, _MAX_CAUSE_LENGTH)


def _judge_refusal(result: Result, refusal: Declined | Raised, observation: Observation) -> Result:
    """Refusing invalid inputs is right, but proves nothing if the backend refuses valid ones too."""
    control = observation.control
    if control is None:
        return replace(result, message="refused, but the file has no valid case of the same kind to compare with")
    if not isinstance(control, Returned):
        message = f"refused, but it runs no valid case of the same kind either: {control.message}"
        return replace(result, status=Status.UNSUPPORTED, message=message)
    return replace(result, status=Status.PASS, message=f"refused: {refusal.message}")


def _accepted_invalid_inputs(result: Result, case: Case, node: Node) -> Result:
    violations = find_operator(case.op).violations(node)
    details = tuple(f"{'.'.join(violation.where)}: {violation.cause}" for violation in violations[:1])
    message = "gave an answer for invalid inputs"
    kind = FailureKind.INVALID_INPUT_ACCEPTED
    return replace(result, status=Status.FAIL, failure=kind, cause=message, message=message, details=details)
