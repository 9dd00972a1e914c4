"""What is done with the failures of a run once all its cases have been judged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.policy import KernelPrecision, Policy
from gscheck.core.result import Result
from gscheck.core.run import RepeatAfresh, RunLog
from gscheck.diagnose.cases import Cases, by_backend_and_operator
from gscheck.diagnose.conditions import NOT_PROBED, ConditionSearch
from gscheck.diagnose.cover import Support, groups_of
from gscheck.diagnose.measured.failures import contradicts, measure
from gscheck.diagnose.paths import also_failing
from gscheck.diagnose.precision import with_narrower_fit
from gscheck.diagnose.replay import CLEARLY
from gscheck.diagnose.table import Table
from gscheck.judge.outputs import UNKNOWN_CAUSE
from gscheck.judge.picture import with_pictures
from gscheck.ops import find_operator
from gscheck.ops.fault import Fault


class Retests(NamedTuple):
    """What the backends can still be asked."""

    #: Judges a new case on the backend that has a label, or gives None if it cannot.
    check: Callable[[str, Case], Result | None]
    #: Gives the outputs for a new case of the backend, and the variant, that a result is from.
    ask: Callable[[Result, Case], Sequence[Array] | None]
    repeat: RepeatAfresh


class _Subject(NamedTuple):
    """One operator on one backend, on which it has failures."""

    cases: Cases
    precision: KernelPrecision
    faults: Sequence[Fault]
    table: Table


def examine(
    log: RunLog,
    case_of: Callable[[Result], Case | None],
    policy: Policy,
    is_known: Callable[[Result], bool],
    retests: Retests,
) -> RunLog:
    """Write into the results all that takes the cases to find out. `findings` needs no case afterwards.

    `case_of` gives None for a result that is no case, such as a model's output. Failures that are known get less
    attention.
    """

    def answered_case_of(result: Result) -> Case:
        case = case_of(result)
        assert case is not None
        return result.as_answered(case)

    results = list(log.results)
    subjects = list(_subjects(log, case_of, answered_case_of, policy))
    explained: set[int] = set()
    for subject in subjects:
        subject.table.fill(is_known)
        for place, result in subject.table.with_evidence():
            results[place] = result
        for group in groups_of(results, subject.cases.places):
            explained.update(group.places if group.support is Support.OUTRIGHT else ())

    results = retests.repeat(results, explained)

    for subject in subjects:
        new = [place for place in subject.cases.places if results[place].broken and not is_known(results[place])]
        while changed := list(_without_a_false_name(subject, results, new, retests)):
            for place, result in changed:
                results[place] = result
        for place, result in list(with_narrower_fit(subject.cases, results, new, subject.faults, subject.precision)):
            results[place] = result
        for place, result in list(_with_measurements(subject, results, new, retests)):
            results[place] = result
        for place, result in list(_with_new_cases(subject, results, new, retests)):
            results[place] = result

    results = [result.changed(sample=None) if result.errors.sample else result for result in results]
    return replace(log, results=tuple(with_pictures(results, answered_case_of, is_known)))


def _subjects(
    log: RunLog, case_of: Callable[[Result], Case | None], answered_case_of: Callable[[Result], Case], policy: Policy
) -> Iterator[_Subject]:
    for places in by_backend_and_operator(log.results):
        valid = [
            place for place in places if (case := case_of(log.results[place])) and case.node and not case.expect_error
        ]
        if valid:
            first = log.results[valid[0]]
            info = log.backend(first.backend).info
            cases = Cases(log.results, valid, answered_case_of, partial(policy.for_backend, info))
            catalogue, precision = find_operator(answered_case_of(first).op).catalogue, policy.precision_for(info)
            faults = [each for each in catalogue.faults if not each.is_allowed_at(precision)] if catalogue else []
            yield _Subject(cases, precision, faults, Table(cases, faults))


def _without_a_false_name(
    subject: _Subject, results: Sequence[Result], new: Sequence[int], retests: Retests
) -> Iterator[tuple[int, Result]]:
    """Strike out the first fault that other images contradict. One that is borne out on many cases has had its test."""
    for group in groups_of(results, subject.cases.places):
        if group.suspect is None or set(group.places).isdisjoint(new):
            continue
        name, row = group.suspect.name, subject.table.best_rows().get(group.suspect.name)
        hits = set(row.hits).intersection(group.places) if row else set()
        if row is None or (group.support is Support.OUTRIGHT and len(hits) >= CLEARLY):
            continue
        if contradicts(row.forms[0], subject.cases, hits, partial(retests.check, results[group.places[0]].backend)):
            for place in subject.cases.places:
                suspects = results[place].evidence.suspects
                if any(each.name == name for each in suspects):
                    kept = tuple(each for each in suspects if each.name != name and not each.together)
                    yield place, results[place].changed(suspects=kept)
            return


def _with_measurements(
    subject: _Subject, results: Sequence[Result], new: Sequence[int], retests: Retests
) -> Iterator[tuple[int, Result]]:
    """Measure one failure of each group that no fault explains."""
    for group in groups_of(results, subject.cases.places):
        failures = set(group.places).intersection(new)
        if group.suspect or any(results[place].is_unsteady for place in failures):
            continue
        if found := measure(subject.cases, failures, retests.ask):
            measured_place, (measurement, rules_out_rounding) = found
            for place in failures:
                result = results[place].changed(measured=measurement if place == measured_place else None)
                # A slight error of any cause lies inside the bound of a narrow type, which would only hide this one.
                is_false_lead = rules_out_rounding and result.cause == UNKNOWN_CAUSE
                yield place, result.changed(narrower=None) if is_false_lead else result


def _with_new_cases(
    subject: _Subject, results: Sequence[Result], new: Sequence[int], retests: Retests
) -> Iterator[tuple[int, Result]]:
    """Find out when each bug shows, unless its cause is settled, by a fault or by a narrow precision."""
    for group in groups_of(results, subject.cases.places):
        failures = [results[place] for place in group.places]
        is_settled = group.support is Support.OUTRIGHT or failures[0].evidence.narrower
        if is_settled or set(group.places).isdisjoint(new) or any(failure.is_unsteady for failure in failures):
            continue
        if failures[0].failure in NOT_PROBED:
            continue
        check = partial(retests.check, failures[0].backend)
        # No path is named for one failure, so there is nothing to test.
        elsewhere = tuple(also_failing(subject.cases, group.places, check)) if len(failures) > 1 else ()
        terms: tuple[str, ...] = ()
        if group.support is not Support.ON_SOME_PATHS and subject.cases.replay(group.places[0]).operator.space:
            form = subject.table.best_rows()[group.suspect.name].forms[0] if group.suspect else None
            terms = ConditionSearch(subject.cases, group.places, form, check).confirmed_terms()
        first, *others = group.places
        yield first, results[first].changed(confirmed=terms, elsewhere=elsewhere)
        yield from ((place, results[place].changed(confirmed=terms)) for place in others)
