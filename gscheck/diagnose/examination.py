"""What is done with the failures of a run once all its cases have been judged."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.core.run import RunLog
from gscheck.diagnose.cases import Cases, by_backend_and_operator
from gscheck.diagnose.conditions import ConditionSearch
from gscheck.diagnose.cover import Support, groups_of
from gscheck.diagnose.precision import with_narrower_fit
from gscheck.diagnose.table import Table
from gscheck.judge.picture import with_pictures
from gscheck.ops import find_operator


def examine(
    log: RunLog,
    case_of: Callable[[Result], Case | None],
    policy: Policy,
    is_known: Callable[[Result], bool],
    check: Callable[[str, Case], Result | None],
) -> RunLog:
    """Write into the results all that takes the cases to find out. `findings` needs no case afterwards.

    `case_of` gives None for a result that is no case, such as a model's output. `check` judges a new case on the
    backend that has a label, or gives None if it cannot. Failures that are known get less attention.
    """

    def answered_case_of(result: Result) -> Case:
        case = case_of(result)
        assert case is not None
        return result.as_answered(case)

    results = list(log.results)
    for places in by_backend_and_operator(log.results):
        places = [
            place for place in places if (case := case_of(results[place])) and case.node and not case.expect_error
        ]
        if not places:
            continue
        backend = log.backend(results[places[0]].backend)
        operator = find_operator(answered_case_of(results[places[0]]).op)
        cases = Cases(log.results, places, answered_case_of, partial(policy.for_backend, backend.info))
        precision = policy.precision_for(backend.info)
        faults = (
            [each for each in operator.catalogue.faults if not each.is_allowed_at(precision)]
            if operator.catalogue
            else []
        )

        table = Table(cases, faults)
        if faults:
            table.fill(is_known)
        for place, result in table.with_evidence():
            results[place] = result
        new = [place for place in places if results[place].broken and not is_known(results[place])]
        for place, result in list(with_narrower_fit(cases, results, new, faults, precision)):
            results[place] = result

        for group in groups_of(results, places) if operator.space else ():
            is_settled = (
                group.support in (Support.OUTRIGHT, Support.ON_SOME_PATHS) or results[group.places[0]].evidence.narrower
            )
            if not is_settled and not set(group.places).isdisjoint(new):
                form = table.best_rows()[group.suspect.name].forms[0] if group.suspect else None
                terms = ConditionSearch(cases, group.places, form, partial(check, backend.label)).confirmed_terms()
                for place in group.places:
                    results[place] = results[place].changed(confirmed=terms)

    results = [result.changed(sample=None) if result.errors.sample else result for result in results]
    return replace(log, results=tuple(with_pictures(results, answered_case_of, is_known)))
