"""Judge the arrays that a backend returned, and explain what is wrong with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gscheck.core.backend import BackendId
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node
from gscheck.core.observation import Observation
from gscheck.core.result import Counts, Element, FailureKind, Result, Status
from gscheck.core.tensor import with_shapes
from gscheck.judge.compare import Comparison, Criterion
from gscheck.judge.errors import error_size, find_error_pattern, take_sample
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.messages import describe_difference, find_mismatch, remark_on_pin
from gscheck.judge.picture import keep_for_drawing
from gscheck.judge.tolerances import LOOSE_TOLERANCE, precision_accepts_zeros, zeros_would_pass
from gscheck.ops import operator_of
from gscheck.text import all_of, plural

UNKNOWN_CAUSE = "wrong values, cause unknown"
TIGHT_TOLERANCE = "a tolerance tighter than rounding"
ORACLE_CANNOT_JUDGE_ITSELF = "nothing is pinned, and an oracle cannot judge itself"


@dataclass(frozen=True)
class _ComparedOutput:
    number: int
    actual: Array
    criterion: Criterion
    comparison: Comparison


def judge_outputs(result: Result, node: Node, observation: Observation, expected: Expected | NothingExpected) -> Result:
    """Fill in the verdict of `result`, which so far only says what was run."""
    outputs = observation.outputs
    assert outputs is not None
    if isinstance(expected, NothingExpected):
        return replace(result, status=Status.UNVERIFIED, message=expected.reason)

    call = expected.call
    criteria = fitted_criteria(outputs, expected.criteria)
    if mismatch := find_mismatch(outputs, [criterion.output for criterion in criteria]):
        return replace(
            result, status=Status.FAIL, failure=mismatch.kind, cause=mismatch.cause, message=mismatch.message
        )
    shapes = tuple(actual.shape for actual in outputs)
    if shapes != tuple(output.shape for output in call.outputs):
        # The backend chose other right shapes, so whatever explains an element has to count in those.
        call = replace(call, outputs=with_shapes(call.outputs, shapes))
        result = result.changed(other_shapes=shapes)

    # An oracle cannot judge itself, and one that is in doubt can judge nothing. Only the pins count then.
    operator = operator_of(call)
    oracle = operator.oracle
    only_pins = observation.backend.spec.id == oracle or bool(expected.doubt)
    compared = [
        _ComparedOutput(number, actual, criterion, criterion.compare(actual))
        for number, (actual, criterion) in enumerate(zip(outputs, criteria, strict=True))
        if criterion.pinned or not only_pins
    ]
    failed = [output for output in compared if output.comparison.wrong_count]
    if expected.doubt and not failed:
        details = _differences_from_oracle(outputs, criteria)
        return replace(result, status=Status.UNVERIFIED, message=expected.doubt, details=details, oracle=str(oracle))
    if failed and operator.is_random(call):
        message = f"{operator.name} is random, so its pin is only one of the right answers"
        return replace(result, status=Status.UNVERIFIED, message=message)
    if not compared:
        return replace(result, status=Status.UNVERIFIED, message=ORACLE_CANNOT_JUDGE_ITSELF, oracle=str(oracle))

    elements = sum(output.actual.size for output in compared)
    result = result.changed(
        status=Status.FAIL if failed else Status.PASS,
        oracle="pin" if all(output.criterion.pinned for output in compared) else str(oracle),
        precision=compared[0].criterion.precision,
        counts=Counts(
            elements=elements,
            vacuous=not elements,
            wrong=sum(output.comparison.wrong_count for output in compared),
            unchecked=elements - sum(output.comparison.judged_count for output in compared),
            open=sum(output.comparison.open_count for output in compared),
        ),
    )
    if any(zeros_would_pass(output.criterion) for output in compared):
        result = replace(result, warning=LOOSE_TOLERANCE)
    if not failed:
        result = result.changed(remarks=tuple(each.lean.text for each in criteria if each.lean))
        if result.counts.open:
            result = _with_open_questions(result, compared)
        if result.status is Status.PASS and all(precision_accepts_zeros(output.criterion) for output in compared):
            message = f"even an output of zeros would pass with {result.precision}"
            return replace(result, status=Status.UNVERIFIED, message=message)
        return result
    sizes = [error_size(output.actual, output.criterion, output.comparison) for output in failed]
    result = result.changed(
        deviation=max(size.deviation for size in sizes),
        nonfinite=sum(size.nonfinite for size in sizes),
        relative=max(size.relative for size in sizes),
        bias=sizes[0].bias,
    )
    return _wrong_values(result, failed[0], node, call, None if only_pins else oracle)


def _differences_from_oracle(outputs: Sequence[Array], criteria: Sequence[Criterion]) -> tuple[str, ...]:
    lines = []
    for actual, criterion in zip(outputs, criteria, strict=True):
        comparison = criterion.compare(actual)
        if comparison.wrong_count:
            lines.append(describe_difference(actual, criterion, comparison, expected="the oracle gives"))
    return tuple(lines) or ("the backend agrees with the oracle, so it may ignore the same thing",)


def fitted_criteria(outputs: Sequence[Array], criteria: Sequence[Criterion]) -> list[Criterion]:
    """What is expected of an element may depend on the output as a whole. A pin leaves no such choice."""
    fitted = list(criteria)
    for number, (actual, criterion) in enumerate(zip(outputs, criteria, strict=False)):
        fitted[number] = with_lean(actual, _with_shape(actual, criterion))
    return fitted


def _with_shape(actual: Array, criterion: Criterion) -> Criterion:
    """Where the specification leaves even the shape open, judge an output by the right answer that has its shape."""
    if not criterion.pinned and (other := criterion.expectation.reshaped(actual.shape)):
        return replace(criterion, output=replace(criterion.output, shape=actual.shape), expectation=other)
    return criterion


def with_lean(actual: Array, criterion: Criterion) -> Criterion:
    """A bias makes the criterion stricter. It is not worth naming beside wrong elements, which may be its cause."""
    if criterion.pinned or not criterion.allows_rounding or find_mismatch([actual], [criterion.output]):
        return criterion
    lean = criterion.expectation.lean(actual)
    if lean is None or criterion.rejects(actual.reshape(-1)).any():
        return criterion
    return replace(criterion, expectation=lean.stricter or criterion.expectation, lean=lean)


def _with_open_questions(result: Result, compared: Sequence[_ComparedOutput]) -> Result:
    texts = [question.text for output in compared for question in output.criterion.questions]
    questions = all_of(dict.fromkeys(texts))
    if not any(output.comparison.judged_count for output in compared):
        return replace(result, status=Status.UNVERIFIED, message=f"every element is open: {questions}")
    message = f"{result.counts.open:,} of {plural(result.counts.elements, 'element')} open: {questions}"
    return replace(result, message=message)


def _wrong_values(result: Result, output: _ComparedOutput, node: Node, call: Call, oracle: BackendId | None) -> Result:
    """Blame the fixture's tolerance or its pin if the evidence points there, and otherwise keep a sample to diagnose.

    `oracle` is None if the backend is itself the oracle, or if the oracle is in doubt.
    """
    actual, criterion, comparison = output.actual, output.criterion, output.comparison
    operator = operator_of(call)
    message = describe_difference(actual, criterion, comparison)
    call, explainer = call.for_output(output.number), operator.explainer
    details = [explainer.locate(call, comparison.worst)] if explainer else []
    # A pin may have been made from other inputs than gscheck's, if gscheck had to guess how to generate them.
    caveats = [tensor.caveat for tensor in node.tensors if tensor.caveat and criterion.pinned]
    sample = None
    pattern = region = ""
    cause = UNKNOWN_CAUSE
    remark = remark_on_pin(actual, criterion, comparison, oracle) if oracle else None

    if criterion.rounding_explains(actual, comparison):
        message += "; rounding explains it"
        details.append("the stated tolerance is tighter than a correct kernel can promise; see --tolerance auto")
        cause = pattern = TIGHT_TOLERANCE
    elif remark and remark.cause:
        details += [remark.text, *caveats]
        cause = pattern = remark.cause
    else:
        details += [remark.text, *caveats] if remark else caveats
        if criterion.lean:
            details.append(criterion.lean.text)
            cause = "biased values"
        if not criterion.pinned and not criterion.expectation.bounds_rounding:
            details.append(f"judged by {oracle}, with no rounding bound; a pin or a tolerance would settle a doubt")
        elif criterion.expectation.narrow_precision and not criterion.expectation.bounds_rounding:
            details.append("this operator has no rounding bound at any precision; a tolerance would settle a doubt")
        # A sample is later compared with each known fault, and with the bound of a narrower precision.
        if operator.catalogue or (operator.bound and criterion.expectation.bounds_rounding):
            sample = take_sample(actual, criterion, comparison.wrong)
        if found := find_error_pattern(call, criterion, comparison, explainer):
            pattern, region = found.description, found.region
            details.append(f"the errors lie {pattern}")

    result = result.changed(
        failure=FailureKind.WRONG_VALUES,
        cause=cause,
        message=message,
        details=tuple(details),
        worst=Element(output.number, comparison.worst),
        pattern=pattern,
        region=region,
        sample=sample,
    )
    return keep_for_drawing(result, call, actual, criterion, comparison)
