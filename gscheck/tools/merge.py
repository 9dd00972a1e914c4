"""Join JSON reports into one run: the shards of a split, or the same cases on different backends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gscheck.core.backend import BackendRecord
from gscheck.core.run import Run, RunLog
from gscheck.errors import GscheckError
from gscheck.report.json_reader import read_report
from gscheck.runner.conclusion import Observed, conclude
from gscheck.text import all_of

_MAX_MISSING_SHOWN = 20


class _Report(NamedTuple):
    path: Path
    run: Run


def merge(paths: Sequence[Path]) -> Run:
    reports = [_Report(path, read_report(path)) for path in paths]
    _require_same_cases(reports)
    backends = _backends_by_label(reports)
    for label in backends:
        on_backend = [report for report in reports if any(record.label == label for record in report.run.backends)]
        _require_same_settings(label, on_backend)
        _require_every_shard_once(label, on_backend)

    runs = [report.run for report in reports]
    columns = {label: column for column, label in enumerate(backends)}
    results = [result for run in runs for result in run.results]
    results.sort(key=lambda result: (result.facts.order, columns[result.backend]))
    baselines = {run.scope.baseline for run in runs}
    baseline = baselines.pop() if len(baselines) == 1 else None
    pending = tuple(dict.fromkeys(case_id for run in runs for case_id in run.scope.pending))
    log = RunLog(
        backends=tuple(backends.values()),
        results=tuple(results),
        interrupted=any(run.interrupted for run in runs),
        seconds=sum(run.seconds for run in runs),
        scope=replace(runs[0].scope, shard=1, shards=1, baseline=baseline, pending=pending),
        notices=tuple(notice for run in runs for notice in run.notices),
    )
    return conclude(Observed(log), strict=any(run.strict for run in runs))


def _require_same_cases(reports: Sequence[_Report]) -> None:
    first, *others = reports
    for other in others:
        if other.run.scope.digest != first.run.scope.digest:
            cause = f"{other.path} and {first.path} are not of the same cases, judged the same way"
            raise GscheckError(cause, "run every shard from the same folder, with the same fixtures and options")
    if paths := _two_that_differ({path: run.scope.content for path, run in reports}):
        raise GscheckError(f"{paths} ran on fixtures whose content differs", "run every shard on the same files")


def _require_same_settings(label: str, reports: Sequence[_Report]) -> None:
    """Different backends may have different options and baselines, but the shards of one backend may not."""
    options = {path: run.backend(label).spec.options for path, run in reports}
    if paths := _two_that_differ(options):
        raise GscheckError(f"{paths} ran {label} with different -O options", "give every shard the same ones")
    if paths := _two_that_differ({path: run.scope.baseline for path, run in reports}):
        raise GscheckError(f"{paths} judged {label} with different baselines", "give every shard the same one")
    # The digest covers the options, but a backend may also declare its precision, and do so by the device it finds.
    precisions = {
        path: run.precision_on(label) for path, run in reports if any(each.counts.elements for each in run.on(label))
    }
    if paths := _two_that_differ(precisions):
        raise GscheckError(f"{paths} judged {label} at different precisions", "give every shard --precision")


def _two_that_differ(values: Mapping[Path, object]) -> str:
    """Name two reports whose values differ, if there are any. A value of None is unknown, and differs from none."""
    known = [(path, value) for path, value in values.items() if value is not None]
    for (path, value), (next_path, next_value) in pairwise(known):
        if value != next_value:
            return f"{path} and {next_path}"
    return ""


def _backends_by_label(reports: Sequence[_Report]) -> dict[str, BackendRecord]:
    """A label must stand for the same backend, at the same version, in every report."""
    backends: dict[str, BackendRecord] = {}
    for path, run in reports:
        for record in run.backends:
            earlier = backends.setdefault(record.label, record)
            if (earlier.spec.id, earlier.info.version) != (record.spec.id, record.info.version):
                both = [f"{each.spec.text} ({each.info.name} {each.info.version})" for each in (earlier, record)]
                raise GscheckError(f'{path}: the label "{record.label}" stands for both {all_of(both)}')
    return backends


def _require_every_shard_once(label: str, reports: Sequence[_Report]) -> None:
    count = reports[0].run.scope.shards
    seen: dict[int, Path] = {}
    for path, run in reports:
        if run.scope.shards != count:
            raise GscheckError(f"{path} is one of {run.scope.shards} shards, and {reports[0].path} one of {count}")
        shard = run.scope.shard
        if shard in seen:
            raise GscheckError(f"{path} and {seen[shard]} are both shard {shard}/{count} on {label}")
        seen[shard] = path
    missing = [f"{shard}/{count}" for shard in range(1, count + 1) if shard not in seen]
    if missing:
        raise GscheckError(f"the report of shard {all_of(missing[:_MAX_MISSING_SHOWN])} on {label} is missing")
