"""Compare a result with the baseline."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from gscheck import bundled
from gscheck.core.backend import BackendRecord
from gscheck.core.case import Case, fixture_of
from gscheck.core.result import TOO_SLOW, Result, Standing, Status
from gscheck.core.run import RunLog
from gscheck.judge.baseline.entries import DEVIATION_MARGIN, Baseline, CaseEntry
from gscheck.text import all_of, either, plural, some_of, two_digits


def with_standing(result: Result, backend: BackendRecord, baseline: Baseline) -> Result:
    """Give the result its standing, and a note that explains it."""
    name = baseline.name_of(backend)
    # Whether a case is too slow depends on the machine, so a baseline says nothing about that.
    if result.status is Status.SKIP and (result.category == TOO_SLOW or not baseline.records_skips_of(name)):
        return result
    entry = baseline.find(result, name)
    if entry is None:
        return _without_entry(result, name, baseline)

    on_version = ""
    if name in baseline.backends and baseline.backends[name].version != backend.info.version:
        on_version = f" on {baseline.backends[name].version}"
    if result.status is Status.PASS:
        return replace(result, standing=Standing.FIXED, note=f"passes now; the baseline has {entry.status}{on_version}")
    if regression := _regression(result, entry):
        return replace(result, standing=Standing.CHANGED, note=f"regression: {regression}{on_version}")
    return replace(result, standing=Standing.KNOWN, note=f"known: {entry.reason}")


def covered_by(baseline: Baseline, log: RunLog) -> Callable[[Result], bool]:
    """A test of whether the baseline covers one of the log's results."""
    return lambda result: with_standing(result, log.backend(result.backend), baseline).known


def _without_entry(result: Result, backend_name: str, baseline: Baseline) -> Result:
    if result.judged or result.broken:
        return result
    if baseline.predates(result, backend_name):
        return replace(result, standing=Standing.KNOWN, note="the case is newer than the baseline")
    if result.status is Status.SKIP:
        return replace(result, standing=Standing.CHANGED, note="regression: the baseline does not have this skip")
    return result


def _regression(result: Result, entry: CaseEntry) -> str:
    """How the result is worse than the entry. Empty if the entry covers it."""
    if result.status is not entry.status:
        return f"the baseline has {entry.status}"
    if new_variants := [variant for variant in result.failed_variants if variant not in entry.variants]:
        return f"the baseline has no failure of the variant {either(new_variants)}"
    if entry.failure and result.failure is not entry.failure:
        return f"{result.failure}, and the baseline has {entry.failure}"
    if result.counts.wrong > entry.wrong:
        return f"{plural(result.counts.wrong, 'wrong element')}, and the baseline has {entry.wrong:,}"
    if entry.deviation is None or math.isinf(entry.deviation):
        return ""
    if result.errors.nonfinite > entry.nonfinite:
        elements = plural(result.errors.nonfinite, "wrong element")
        return f"NaN or an infinity at {elements}, and the baseline has {entry.nonfinite:,}"
    if result.errors.deviation > DEVIATION_MARGIN * entry.deviation:
        return f"off by up to {two_digits(result.errors.deviation)}, and the baseline has {two_digits(entry.deviation)}"
    return ""


def with_known_bug_note(result: Result, backend: BackendRecord, known_bugs: Baseline) -> Result:
    """If `known_bugs` covers a failure, say so in the result's note, and leave it a failure."""
    if result.standing or not result.broken:
        return result
    name = known_bugs.name_of(backend)
    entry = known_bugs.find(result, name)
    if entry is None or _regression(result, entry):
        return result
    note = f"a known bug of {backend.info.name} {known_bugs.backends[name].version}"
    # If the reason is a fault's description, the diagnosis gives it, provided that this run supports it.
    is_a_fault = any(suspect.wrong == entry.reason for suspect in result.evidence.suspects)
    return replace(result, note=note if is_a_fault else f"{note}: {entry.reason}")


def notices_about(baseline: Baseline, log: RunLog) -> list[str]:
    """The ways in which a baseline may not suit the run's backends."""
    notices = [_label_notice(backend, baseline) for backend in log.backends]
    notices += [_version_notice(backend, baseline) for backend in log.backends]
    notices += [_precision_notice(backend, baseline, log) for backend in log.backends]
    return list(filter(None, notices))


def _precision_notice(backend: BackendRecord, baseline: Baseline, log: RunLog) -> str:
    """A precision decides which values are wrong, so an entry from another one may cover too much or too little."""
    recorded = baseline.backends.get(baseline.name_of(backend))
    present = log.precision_on(backend.label).options
    if (
        recorded is None
        or recorded.precision == present
        or not any(each.counts.elements for each in log.on(backend.label))
    ):
        return ""
    then, now = (f"with {options}" if options else "at full precision" for options in (recorded.precision, present))
    return (
        f"the baseline has {backend.label} {then}, and this run judged it {now}; "
        "record a baseline for each precision, from a whole run"
    )


def _label_notice(backend: BackendRecord, baseline: Baseline) -> str:
    """A baseline that was recorded under another label covers nothing, which looks like a wave of new failures."""
    name = baseline.name_of(backend)
    if baseline.names_backends_by_id or not baseline.backends or name in baseline.backends:
        return ""
    return f"the baseline has nothing for {name}, only for {all_of(baseline.backends)}; -b LABEL=BACKEND sets a label"


def orphan_notice(baseline: Baseline, loaded_cases: Sequence[Case]) -> str:
    """Entries that no run can reach any more. An update keeps them, since another job may have their fixture."""
    suites = bundled.suite_names()
    loaded_ids = {case.id for case in loaded_cases}
    loaded = {case.fixture for case in loaded_cases}.difference(suites)  # Only a part of a suite may be loaded.
    fixtures = [*(fixture_of(key.id) for key in baseline.cases), *(key.fixture for key in baseline.classes)]
    orphans = [name for name in dict.fromkeys(fixtures) if name not in suites and not os.path.exists(name)]  # noqa: PTH110
    orphans += dict.fromkeys(
        key.id for key in baseline.cases if fixture_of(key.id) in loaded and key.id not in loaded_ids
    )
    return (
        f"the baseline has entries for what no longer exists: {some_of(orphans)}; rename or delete them"
        if orphans
        else ""
    )


def _version_notice(backend: BackendRecord, baseline: Baseline) -> str:
    """The bundled baseline lists the bugs of one version of each runtime. Say so if the user has another."""
    name = baseline.name_of(backend)
    recorded = baseline.backends.get(name)
    if not baseline.names_backends_by_id or recorded is None or recorded.version == backend.info.version:
        return ""
    if not any(key.backend == name and entry.failure for key, entry in baseline.cases.items()):
        return ""
    return (
        f"the bundled baseline is for {backend.info.name} {recorded.version}, and this is {backend.info.version}; "
        "to record your own, use --baseline FILE --update-baseline"
    )
