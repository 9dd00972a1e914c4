"""The table of bugs: what each runtime does with each minimal case."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import gscheck
from gscheck.core.case import Case
from gscheck.core.json_values import show, to_json_values
from gscheck.core.result import FailureKind
from gscheck.runner.check import Checked, check_case
from gscheck.workers.executor import Executor
from scripts.findings.bug_cases import ALTERNATIONS, BUGS, FIXTURE, Bug

HEADINGS = ["Case", "Image and grid point", "Right", "Wrong", "Not run by"]


class Answer(NamedTuple):
    """What one runtime did with one case."""

    ran: bool
    mistake: str = ""  # It is empty if the runtime was right.


def answers_of(executor: Executor, race_runs: int) -> list[Answer]:
    """One runtime's answer for each of `BUGS`."""
    answers = []
    for bug, case in zip(BUGS, gscheck.load(FIXTURE), strict=True):
        answers.append(_answer(case, executor, race_runs if bug.second_point else 1))
    return answers


def _answer(case: Case, executor: Executor, run_count: int) -> Answer:
    (first,) = check_case(case, [executor])
    runs = [first]
    while first.result.judged and len(runs) < run_count:
        runs += check_case(case, [executor])
    failures = [run for run in runs if run.result.broken]
    if not failures:
        return Answer(ran=first.result.judged)
    if len(failures) < len(runs) or len({_mistake(failure) for failure in failures}) > 1:
        return Answer(ran=True, mistake="not repeatable")
    return Answer(ran=True, mistake=_mistake(first))


def _mistake(checked: Checked) -> str:
    result, outputs = checked.result, checked.observation.outputs
    if result.worst is not None:
        return show(outputs[0].flat[result.worst.flat_index])
    if result.failure is FailureKind.WRONG_TYPE:
        return f"a {outputs[0].dtype} output"
    return result.failure.value


def bug_rows(answers_by_label: Mapping[str, Sequence[Answer]]) -> list[list[str]]:
    """A row for each case that some runtime gets wrong."""
    rows = []
    for number, (bug, case) in enumerate(zip(BUGS, gscheck.load(FIXTURE), strict=True)):
        if cells := wrong_and_not_run({label: answers[number] for label, answers in answers_by_label.items()}):
            rows.append([f"`{bug.name}`", _inputs_in_words(bug), _right_value(case), *cells])
    return rows


def wrong_and_not_run(answer_by_label: Mapping[str, Answer]) -> list[str]:
    """The last two cells of a case's row. There are none if no runtime gets it wrong."""
    not_run_by, labels_by_mistake = [], defaultdict(list)
    for label, answer in answer_by_label.items():
        if not answer.ran:
            not_run_by.append(label)
        elif answer.mistake:
            labels_by_mistake[answer.mistake].append(label)
    wrong = "; ".join(f"**{mistake}** on {', '.join(labels)}" for mistake, labels in labels_by_mistake.items())
    return [wrong, ", ".join(not_run_by)] if wrong else []


def _inputs_in_words(bug: Bug) -> str:
    points = _point_in_words(bug.point)
    if bug.second_point:
        points += f" and {_point_in_words(bug.second_point)} in turn, {ALTERNATIONS} times"
    settings = ["aligned" if name == "align_corners" else value for name, value in bug.attrs.items()]
    return ", ".join([f"{bug.image_in_words}; at {points}", *settings])


def _point_in_words(point: Sequence[float]) -> str:
    coordinates = ", ".join(f"{coordinate:.10g}" for coordinate in point)
    return f"({coordinates})"


def _right_value(case: Case) -> str:
    distinct_values = dict.fromkeys(to_json_values(case.node.outputs[0].array()))
    return " and ".join(map(str, distinct_values))
