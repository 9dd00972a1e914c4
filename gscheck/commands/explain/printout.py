"""The working behind one element of one case."""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.errors import GscheckError
from gscheck.judge.compare import Criterion, distance
from gscheck.judge.diagnose import rank_across
from gscheck.judge.verdict import answers, misfit
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.result import Result
from gscheck.model.spelling import show
from gscheck.ops import find_operator
from gscheck.ops.parts import Derivation
from gscheck.report.formatting import diagnosis_lines
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.run import Lane
from gscheck.runner.selection import select
from gscheck.runner.trial import Trial
from gscheck.text import aligned, closest, either, plural, rough


def find_case(cases: Sequence[Case], name: str) -> Case:
    """By its id or its name, or else by a part of one that no other case has."""
    matches = [case for case in cases if name in (case.id, case.name)] or select(cases, [name])
    if len(matches) == 1:
        return matches[0]
    if matches:
        examples = either(case.id for case in matches[:3])
        raise GscheckError(f'{plural(len(matches), "case")} match "{name}"', f"name one, such as {examples}")
    meant = closest(name, (case.name for case in cases))
    raise GscheckError(f'no case is called "{name}"', f'did you mean "{meant}"?' if meant else "")


def explain(case: Case, index: str | None, lane: Lane, settings: RunOptions) -> Iterator[str]:
    if case.node is None or case.expect_error:
        raise GscheckError(
            f"{case.id} has no values to explain: {case.unbuildable_reason or 'its inputs are invalid on purpose'}"
        )
    trial = Trial(Job(case), case.node, settings, lane.oracle)
    results = rank_across(trial.run(lane.ready()))
    if not trial.criteria:
        raise GscheckError(f"{case.id} has no values to explain: {trial.no_oracle}")
    number, element = _choose(trial, index)
    criterion = trial.criteria[number]
    attrs = ", ".join(f"{name} {value}" for name, value in find_operator(case.op).keywords(case.node).items())
    yield f"{case.id}: {find_operator(case.op).name} at {case.node.opset}" + f", {attrs}" * bool(attrs)
    yield from aligned([["", tensor.name, tensor.dtype, str(list(tensor.shape))] for tensor in case.node.tensors])
    yield ""
    facts = []
    if element is None:
        yield f"{criterion.output.name} is empty, so only its shape and type are judged."
    else:
        working = (
            explainer.derivation(trial.operator.call(trial.node), element, DEFAULT_POLICY)
            if (explainer := trial.operator.explainer) and number == 0
            else Derivation()
        )
        yield f"{criterion.output.name}[{','.join(map(str, np.unravel_index(element, criterion.output.shape)))}]"
        yield from (f"  {line}" for line in working.steps)
        yield from ["", *aligned([["", *row] for row in working.table]), ""] if working.table else []
        facts = [*working.facts, *_expectation(criterion, element)]
    for result in results:
        outputs = trial.returned.get(result.backend)
        usable = outputs and not misfit(outputs, case.node.outputs)
        facts += _answer(result, outputs[number] if outputs and usable else None, criterion, element)
    yield from aligned([["", *fact] for fact in facts])


def _choose(trial: Trial, index: str | None) -> tuple[int, int | None]:
    """The output and the flat index in it: the one asked for, or else the worst, or else the first."""
    outputs = [criterion.output for criterion in trial.criteria]
    if index is None:
        for returned in trial.returned.values():
            for number, criterion in enumerate([] if misfit(returned, trial.node.outputs) else trial.criteria):
                if (comparison := criterion.compare(returned[number])).wrong_count:
                    return number, comparison.worst
        return 0, 0 if outputs[0].size else None
    name, _, numbers = index.removesuffix("]").rpartition("[")
    number = next((n for n, output in enumerate(outputs) if name in ("", output.name)), -1)
    if number < 0:
        raise GscheckError(f'the case has no output "{name}"', f"use {either(output.name for output in outputs)}")
    shape = outputs[number].shape
    try:
        place = [int(word) for word in numbers.split(",")]
        flat = np.ravel_multi_index(place, shape if len(place) > 1 else outputs[number].size)
    except (ValueError, TypeError, OverflowError):
        raise GscheckError(
            f'"{index}" is not an index into {list(shape)}', "give one number an axis, or a flat index"
        ) from None
    return number, int(flat)


def _expectation(criterion: Criterion, element: int) -> Iterator[tuple[str, str]]:
    expectation = criterion.expectation
    yield "reference", show(expectation.values.flat[element])
    if criterion.pinned:
        yield "pin", show(criterion.expected[element])
    questions = [q for q in expectation.questions if np.broadcast_to(q.mask, expectation.values.shape).flat[element]]
    if expectation.bounds_rounding:
        yield (
            "a correct kernel gives",
            "anything" if any(q.any_value for q in questions) else answers(criterion, element),
        )
    for question in questions:
        yield "open", question.text + ", but the pin settles it" * criterion.pinned
    source = (
        "the rounding bound" if criterion.auto else "the default or the bound" if criterion.by_rounding else "stated"
    )
    yield "allowed", f"±{rough(criterion.allowed(element))} ({source})"


def _answer(
    result: Result, actual: Array | None, criterion: Criterion, element: int | None
) -> Iterator[tuple[str, str]]:
    if actual is not None and element is not None:
        elements = np.array([element])
        value = actual.flat[elements]
        verdict = "wrong" if criterion.rejects(value, elements)[0] else "accepted"
        yield (
            result.backend,
            f"{show(value[0])}, off by {rough(distance(value, criterion.expected[elements])[0])}: {verdict}",
        )
    yield f"{result.backend}, whole case", result.status + f": {result.message}" * bool(result.message)
    yield from (("", line) for line in diagnosis_lines(result))
