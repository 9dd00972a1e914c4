"""The last step, which every source of results goes through: diagnose, apply the baseline, and sum up."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache

from gscheck.backends.registry import replays
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.result import Result
from gscheck.core.run import Finding, RepeatAfresh, Run, RunLog
from gscheck.errors import BackendUnavailableError
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.file import bundled_baseline
from gscheck.judge.baseline.standing import covered_by, notices_about, with_known_bug_note, with_standing
from gscheck.oracle.expected import built_in_answer
from gscheck.runner.check import outputs_for
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.memory import check_alone
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.workers.executor import Executor


def _without_repeats(results: Sequence[Result], explained: Collection[int]) -> list[Result]:
    return list(results)


@dataclass(frozen=True)
class Observed:
    """What a source has found out, one case at a time."""

    log: RunLog
    #: Gives the case of a result, or None if it is no case. Results from a report have none, and are diagnosed already.
    case_of: Callable[[Result], Case | None] | None = None
    options: RunOptions = DEFAULT_OPTIONS
    #: The backends, if they are still running. Otherwise diagnosis starts one again if it has new cases for it.
    executors: Sequence[Executor] = ()
    repeat: RepeatAfresh | None = None

    def with_notices(self, *notices: str) -> "Observed":
        return replace(self, log=replace(self.log, notices=(*self.log.notices, *filter(None, notices))))


def conclude(observed: Observed, baseline: Baseline | None = None, *, strict: bool = False) -> Run:
    """A failure that the baseline covers does not fail the run. A runtime's known bug still does, and gets a note."""
    log = observed.log
    has_failures = any(result.broken for result in log.results)
    if has_failures and observed.case_of:
        log = _examined(observed, observed.case_of, baseline)
    results, notices = list(log.results), list(log.notices)
    if baseline:
        results = [with_standing(result, log.backend(result.backend), baseline) for result in results]
        notices += notices_about(baseline, log)
    findings: list[Finding] = []
    if has_failures:
        from gscheck.diagnose.findings import with_findings  # A run that passes is spared this import.

        results = [with_known_bug_note(result, log.backend(result.backend), bundled_baseline()) for result in results]
        results, findings = with_findings(results)
    log = replace(log, results=tuple(results), notices=tuple(dict.fromkeys(notices)))
    return Run(**vars(log), strict=strict, findings=tuple(findings))


def _examined(observed: Observed, case_of: Callable[[Result], Case | None], baseline: Baseline | None) -> RunLog:
    """Ctrl-C leaves the failures without a diagnosis."""
    from gscheck.diagnose.examination import Retests, examine

    log, options = observed.log, replace(observed.options, repeat=1)
    began = time.perf_counter()
    lanes = ExitStack()

    @cache
    def executor_of(label: str) -> Executor:
        running = (each for each in observed.executors if each.backend.label == label)
        return next(running, None) or lanes.enter_context(Lane([log.backend(label).spec], options.timeout)).workers[0]

    def takes_new_cases(label: str) -> bool:
        spec = log.backend(label).spec
        return not (log.interrupted or spec.for_model or replays(spec) or options.graph or options.dynamic_axes)

    def check(label: str, case: Case) -> Result | None:
        with suppress(BackendUnavailableError):
            if takes_new_cases(label):
                return check_alone(Job(case), [executor_of(label)], options, built_in_answer)[0].result
        return None

    def ask(result: Result, case: Case) -> Sequence[Array] | None:
        with suppress(BackendUnavailableError):
            if takes_new_cases(result.backend):
                return outputs_for(case, executor_of(result.backend), options, result.variant)
        return None

    try:
        with lanes:
            is_known = covered_by(baseline or bundled_baseline(), log)
            log = examine(
                log, case_of, options.policy, is_known, Retests(check, ask, observed.repeat or _without_repeats)
            )
    except KeyboardInterrupt:
        log = replace(log, interrupted=True)
    return replace(log, seconds=log.seconds + time.perf_counter() - began)
