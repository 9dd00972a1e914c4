"""Record a run in a baseline. What the run says nothing about stays as it is."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gscheck.core.backend import BackendRecord
from gscheck.core.result import TOO_SLOW, FailureKind, Result, Status
from gscheck.core.run import RunLog
from gscheck.judge.baseline.entries import (
    DEVIATION_MARGIN,
    BackendEntry,
    Baseline,
    CaseEntry,
    CaseKey,
    ClassEntry,
    ClassKey,
)

#: Fewer cases than this are clearer with an entry each.
_MIN_CLASS_SIZE = 5
_Traits = tuple[tuple[str, str], ...]


def updated(baseline: Baseline, log: RunLog, *, whole_fixtures: bool) -> Baseline:
    """`whole_fixtures` says that the run left out no case of its fixtures. Only then can it tell what a class holds."""
    spared = left_as_they_were(baseline, log)
    for backend in (each for each in log.backends if each not in spared):
        name = baseline.name_of(backend)
        results = [_with_reason_of_its_class(result, baseline, name) for result in log.on(backend.label)]
        results = [result for result in results if result.category != TOO_SLOW]
        precision = _precision_to_record(baseline, name, results, log.precision_on(backend.label).options)
        baseline = _with_backend(baseline, name, backend.info.version, precision, results)
        baseline = _with_passes_taken_out_of_classes(baseline, name, results, whole_fixtures)
        if whole_fixtures:
            baseline = _with_new_classes(baseline, name, results)
        baseline = _with_case_entries(baseline, name, results)
    return baseline


def left_as_they_were(baseline: Baseline, log: RunLog) -> list[BackendRecord]:
    """If nothing was judged on a backend, its set-up may be broken, and its errors must not replace real entries."""
    recorded = [backend for backend in log.backends if baseline.name_of(backend) in baseline.backends]
    return [backend for backend in recorded if not log.has_evidence_on(backend.label)]


def _with_reason_of_its_class(result: Result, baseline: Baseline, name: str) -> Result:
    """A new entry takes its reason from the message. If a class is split up, the user's reason for it lives on."""
    if CaseKey(result.id, name, result.opset) in baseline.cases:
        return result
    entry = baseline.find(result, name)
    return replace(result, message=entry.reason) if entry and entry.status is result.status else result


def _precision_to_record(baseline: Baseline, name: str, results: Sequence[Result], precision: str) -> str:
    """The old precision stays for as long as wrong values that were recorded at it do, so that runs go on warning."""
    if name not in baseline.backends:
        return precision
    rerun = {CaseKey(result.id, name, result.opset) for result in results}
    keeps_old_values = any(
        key.backend == name and key not in rerun and entry.wrong for key, entry in baseline.cases.items()
    )
    if keeps_old_values or not any(result.counts.elements for result in results):
        return baseline.backends[name].precision
    return precision


def _with_backend(baseline: Baseline, name: str, version: str, precision: str, results: Sequence[Result]) -> Baseline:
    revisions = dict(baseline.backends[name].suite_revisions) if name in baseline.backends else {}
    for result in results:
        if result.facts.revision > revisions.get(result.fixture, 1):
            revisions[result.fixture] = result.facts.revision
    return replace(
        baseline, backends={**baseline.backends, name: BackendEntry(version, revisions, precision=precision)}
    )


def _with_passes_taken_out_of_classes(
    baseline: Baseline, name: str, results: Sequence[Result], whole_fixtures: bool
) -> Baseline:
    """A part of a fixture only adds exceptions to a class. After a whole one, the class is dropped and found anew."""
    classes = {}
    for key, entry in baseline.classes.items():
        members = [result for result in results if key.includes(result, name)]
        passing = {result.case for result in members if result.status is Status.PASS}
        if not (passing and whole_fixtures):
            exceptions = (entry.exceptions - {result.case for result in members}) | passing
            classes[key] = replace(entry, exceptions=exceptions)
    return replace(baseline, classes=classes)


def _with_new_classes(baseline: Baseline, name: str, results: Sequence[Result]) -> Baseline:
    only_classes = replace(baseline, cases={})
    ran = [result for result in results if result.judged or result.broken]
    unjudged = [result for result in results if not result.judged and not result.broken]
    uncovered = [result for result in unjudged if not _has_status(only_classes.find(result, name), result)]
    return replace(baseline, classes={**find_classes(uncovered, ran, name), **baseline.classes})


def _with_case_entries(baseline: Baseline, name: str, results: Sequence[Result]) -> Baseline:
    only_classes = replace(baseline, cases={})
    cases = dict(baseline.cases)
    for result in results:
        if result.failure is FailureKind.GIVEN_UP:
            continue  # It was not run.
        key = CaseKey(result.id, name, result.opset)
        old = cases.pop(key, None)
        if result.status is Status.PASS:
            continue
        entry = _entry_for(result, old)
        has_users_reason = entry.reason != result.message
        if has_users_reason or not _has_status(only_classes.find(result, name), result):
            cases[key] = entry
    return replace(baseline, cases=cases)


def _has_status(entry: CaseEntry | None, result: Result) -> bool:
    return entry is not None and entry.status is result.status


def _entry_for(result: Result, old: CaseEntry | None) -> CaseEntry:
    deviation = float(f"{result.errors.deviation:.2g}") if result.counts.wrong and result.counts.elements else None
    entry = CaseEntry(
        result.status,
        result.message,
        result.failure,
        result.counts.wrong,
        deviation,
        result.errors.nonfinite,
        result.failed_variants,
    )
    if old is None or old.status is not result.status or old.failure not in (None, result.failure):
        return entry
    # The user may have edited the reason. An error of about the old size is kept too, so that noise makes no diff.
    if old.deviation is not None and deviation is not None and _is_about(old.deviation, result.errors.deviation):
        return replace(entry, reason=old.reason, deviation=old.deviation)
    return replace(entry, reason=old.reason)


def _is_about(recorded: float, deviation: float) -> bool:
    return math.isinf(recorded) or recorded / DEVIATION_MARGIN <= deviation <= recorded * DEVIATION_MARGIN


def find_classes(unjudged: Sequence[Result], ran: Sequence[Result], backend_name: str) -> dict[ClassKey, ClassEntry]:
    """Classes that cover many of `unjudged`, each for one reason. `ran` are the backend's results that did run.

    No class includes a case that ran. Otherwise the class would hide it if the backend stopped supporting that case.
    """
    ruled_out = {(result.fixture, result.facts.asked_opset, traits) for result in ran for traits in _subsets(result)}
    by_reason: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in unjudged:
        by_reason[result.fixture, result.facts.asked_opset, result.status, result.message].append(result)

    classes: dict[ClassKey, ClassEntry] = {}
    for remaining in by_reason.values():
        first = remaining[0]
        while True:
            sizes = Counter(traits for result in remaining for traits in _subsets(result))
            allowed = [traits for traits in sizes if (first.fixture, first.facts.asked_opset, traits) not in ruled_out]
            # The class that covers most wins, and among those the one that is simplest to state.
            best = max(allowed, key=lambda traits: (sizes[traits], -len(traits)), default=None)
            if best is None or sizes[best] < _MIN_CLASS_SIZE:
                break
            key = ClassKey(first.fixture, backend_name, first.facts.asked_opset, first.status, best)
            classes.setdefault(key, ClassEntry(first.message))
            remaining = [result for result in remaining if not key.includes(result, backend_name)]
    return classes


def _subsets(result: Result) -> Iterator[_Traits]:
    """The traits of every class that would include this result."""
    traits = sorted(result.facts.traits.items())
    for size in range(len(traits) + 1):
        yield from itertools.combinations(traits, size)
