"""`explain`: how the reference computes one element of a case, and how each backend computed it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gscheck import bundled
from gscheck.backends.registry import replays
from gscheck.core.case import Case
from gscheck.core.json_values import show
from gscheck.core.node import Node
from gscheck.core.observation import Observation
from gscheck.core.policy import Policy
from gscheck.core.result import Element, Result
from gscheck.core.run import RunLog
from gscheck.core.tensor import Output
from gscheck.diagnose.measured.probing import Ask, taps_of
from gscheck.diagnose.replay import Replay
from gscheck.errors import GscheckError
from gscheck.fixture.loading import ALL_OPERATORS, CaseFilter, LoadedFixtures
from gscheck.judge.compare import Criterion, distance
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.messages import describe_right_answers, element_name, find_mismatch
from gscheck.ops import find_operator, operator_of
from gscheck.ops.expectation import OpenQuestion
from gscheck.ops.parts import Derivation
from gscheck.oracle.expected import ExpectedByPolicy
from gscheck.oracle.weighing import weigh
from gscheck.report.formatting import diagnosis_lines, narrower_line
from gscheck.runner.check import check_case, outputs_for
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.selection import select
from gscheck.text import closest, did_you_mean, either, format_columns, plural, two_digits

_MAX_EXAMPLES = 3

#: A line of the closing table, as a name and a value.
Fact = tuple[str, str]


def find_case(name: str, paths: Sequence[Path], suites: Sequence[str], op: str | None) -> Case:
    """With no paths and no suites, an id says which fixture to read, and a bare name is sought in every suite."""
    if not paths and not suites:
        fixture, separator, case_name = name.partition("::")
        if not separator:
            suites = bundled.suite_names()
        elif fixture in bundled.suite_names():
            suites = [fixture]
        else:
            paths, name = [Path(fixture)], case_name
    loaded = LoadedFixtures(paths, suites, op=op, only=CaseFilter(patterns=[name]), operators=ALL_OPERATORS)
    return _match_one(loaded.cases(), name)


def _match_one(cases: Sequence[Case], name: str) -> Case:
    """Match a whole id or name, or else a part of an id that only one case has."""
    matches = [case for case in cases if name in (case.id, case.name)] or select(cases, [name])
    if not matches:
        raise GscheckError(f'no case is called "{name}"', did_you_mean(closest(name, (case.name for case in cases))))
    if len(matches) > 1:
        examples = either(case.id for case in matches[:_MAX_EXAMPLES])
        raise GscheckError(f'{plural(len(matches), "case")} match "{name}"', f"name one, such as {examples}")
    return matches[0]


def parse_element(text: str, outputs: Sequence[Output]) -> Element:
    """Read `--index`: a flat index such as "7", one number for each axis such as "0,0,1,3", or "y[0,0,1,3]"."""
    name, _, numbers = text.removesuffix("]").rpartition("[")
    names = [output.name for output in outputs]
    if name and name not in names:
        raise GscheckError(f'the case has no output "{name}"', f"use {either(names)}")
    number = names.index(name) if name else 0
    output = outputs[number]
    try:
        index = [int(word) for word in numbers.split(",")]
        flat_index = np.ravel_multi_index(index, output.shape if len(index) > 1 else output.size)
    except (ValueError, TypeError, OverflowError):
        cause = f'"{text}" is not an index into {list(output.shape)}'
        raise GscheckError(cause, "give one number for each axis, or a flat index") from None
    return Element(number, int(flat_index))


def explain(case: Case, index: str | None, lane: Lane, options: RunOptions) -> Iterator[str]:
    by_policy = ExpectedByPolicy(case, lane.oracle.answer)
    policies = [options.policy.for_backend(worker.backend.info, case) for worker in lane.workers]
    # The steps and the bound are shown once. If the backends are judged in different ways, they are those of a CPU.
    shown_policy = policies[0] if len(set(policies)) == 1 else options.policy
    expected = by_policy.under(shown_policy)
    if isinstance(expected, NothingExpected):
        raise GscheckError(f"{case.id} has no values to explain: {expected.reason}")
    checked = check_case(case, lane.workers, options, lane.oracle.answer)
    if len(checked) == 1 and isinstance(weighed := weigh(expected, checked[0].observation), Expected):
        expected = weighed  # It has the room for rounding that the verdict gave.
    log = RunLog(tuple(each.observation.backend for each in checked), tuple(each.result for each in checked))
    results = conclude(Observed(log, lambda result: case, options, lane.workers)).results
    failure = next((result for result in results if result.errors.worst), None)
    if failure and failure.facts.other_shapes:
        case = failure.as_answered(case)
        by_policy = ExpectedByPolicy(case, lane.oracle.answer)
        expected = by_policy.under(shown_policy)
        assert isinstance(expected, Expected), "a case has values in each of its right shapes"
    node = case.node
    assert node is not None, "a case that cannot be built has no expected outputs"
    element = _default_element(node, failure) if index is None else parse_element(index, node.outputs)

    yield from _heading(case, node)
    facts: list[Fact] = []
    if element is None:
        yield f"{node.outputs[0].name} is empty, so only its shape and type are judged."
    else:
        derivation = _derivation(expected, element, shown_policy)
        yield element_name(node.outputs[element.output], element.flat_index)
        yield from (f"  {step}" for step in derivation.steps)
        if derivation.table:
            yield from ["", *_indented_table(derivation.table), ""]
        for worker, result, policy in zip(lane.workers, results, policies, strict=True):
            if result.judged and not replays(worker.spec):
                replay = Replay(case, result.opset, policy, element.output)
                ask = partial(outputs_for, executor=worker, options=options, variant=_variant_of(result))
                yield from _measured_taps(replay, element.flat_index, ask, result.backend)
        facts += derivation.facts
        facts += _expected_facts(expected.criteria[element.output], element.flat_index)

    for each, result, policy in zip(checked, results, policies, strict=True):
        if element is not None:
            facts += _returned_value(each.observation, node, weigh(by_policy.under(policy), each.observation), element)
        facts += _verdict_facts(result)
    yield from _indented_table(facts)


def _default_element(node: Node, failure: Result | None) -> Element | None:
    """The worst element of a failure, or else the first element. None if there is none."""
    if failure:
        return failure.errors.worst
    return Element(0, 0) if node.outputs[0].size else None


def _indented_table(rows: Sequence[Sequence[str]]) -> list[str]:
    return format_columns([["", *row] for row in rows])


def _heading(case: Case, node: Node) -> list[str]:
    operator = find_operator(case.op)
    attributes = [f"{name} {value}" for name, value in operator.keywords(node).items()]
    title = ", ".join([f"{case.id}: {operator.name} at {node.opset}", *attributes])
    tensors = _indented_table([[tensor.name, tensor.dtype, str(list(tensor.shape))] for tensor in node.tensors])
    return [title, *tensors, ""]


def _derivation(expected: Expected, element: Element, policy: Policy) -> Derivation:
    explainer = operator_of(expected.call).explainer
    if explainer is None:
        return Derivation()
    return explainer.derivation(expected.call.for_output(element.output), element.flat_index, policy)


def _variant_of(result: Result) -> str:
    return result.variant or next(iter(result.variants), "")


def _measured_taps(replay: Replay, element: int, ask: Ask, label: str) -> list[str]:
    """Empty for an operator that is no weighted sum of pixels."""
    if replay.operator.explainer is None:
        return []
    taps = taps_of(replay, element, ask)
    if isinstance(taps, str):
        return [f"  the taps of {label} cannot be measured: {taps}", ""]
    name = replay.node.tensors[0].name
    rows = [[f"{name}[{','.join(map(str, tap.index))}]", f"{tap.right:.9g}", f"{tap.measured + 0:.9g}"] for tap in taps]
    return [*_indented_table([["pixel", "right weight", f"measured on {label}"], *(rows or [["none", "", ""]])]), ""]


def _expected_facts(criterion: Criterion, flat_index: int) -> Iterator[Fact]:
    expectation = criterion.expectation
    yield "reference", show(expectation.values.flat[flat_index])
    if criterion.pinned:
        yield "pin", show(criterion.expected[flat_index])

    shape = expectation.values.shape

    def here(questions: Iterable[OpenQuestion]) -> list[OpenQuestion]:
        return [each for each in questions if np.broadcast_to(each.mask, shape).flat[flat_index]]

    settled = here(each for each in expectation.questions if criterion.pinned and not each.from_precision)
    still_open = here(criterion.questions)
    if expectation.bounds_rounding:
        any_value = any(question.any_value for question in (*settled, *still_open))
        yield "a correct kernel gives", "anything" if any_value else describe_right_answers(criterion, flat_index)
    yield from (("open", f"{question.text}, but the pin settles it") for question in settled)
    yield from (("open", question.text) for question in still_open)
    # At an open element, the answers above are all that is allowed, unless a tolerance applies around each of them.
    if not (still_open and criterion.allows_rounding and expectation.bounds_rounding):
        yield "allowed", f"±{two_digits(criterion.allowed_error(flat_index))} ({_source_of_tolerance(criterion)})"


def _source_of_tolerance(criterion: Criterion) -> str:
    if not criterion.allows_rounding:
        return "stated"
    if not criterion.expectation.bounds_rounding:
        return "the default" if criterion.expectation.estimated_error is None else "the default or estimated rounding"
    if criterion.precision:
        return f"the rounding bound for {criterion.precision}"
    return "the rounding bound" if criterion.by_bound_alone else "the default or the bound"


def _returned_value(
    observation: Observation, node: Node, expected: Expected | NothingExpected, element: Element
) -> list[Fact]:
    """Empty if the backend returned no output that has the element."""
    outputs = observation.outputs
    if not outputs or isinstance(expected, NothingExpected) or find_mismatch(outputs, node.outputs):
        return []
    criterion = expected.criteria[element.output]
    elements = np.array([element.flat_index])
    values = outputs[element.output].flat[elements]
    error = distance(values, criterion.expected[elements])[0]
    verdict = "wrong" if criterion.rejects(values, elements)[0] else "accepted"
    return [(observation.backend.label, f"{show(values[0])}, off by {two_digits(error)}: {verdict}")]


def _verdict_facts(result: Result) -> list[Fact]:
    verdict = f"{result.status}: {result.message}" if result.message else str(result.status)
    lines = filter(None, [*diagnosis_lines(result), narrower_line(result)])
    return [(f"{result.backend}, whole case", verdict), *(("", line) for line in lines)]
