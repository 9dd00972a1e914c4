"""Join JSON reports into one run: the shards of a split, or the same cases on different backends."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gscheck.errors import GscheckError
from gscheck.judge.summary import summarise
from gscheck.model.backend import BackendRecord
from gscheck.model.run import Run, RunLog
from gscheck.report.json_reader import read_report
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
        _require_every_shard_once(label, reports)

    runs = [report.run for report in reports]
    columns = {label: column for column, label in enumerate(backends)}
    results = [result for run in runs for result in run.results]
    results.sort(key=lambda result: (result.order, columns[result.backend]))
    log = RunLog(
        backends=tuple(backends.values()),
        results=tuple(results),
        interrupted=any(run.interrupted for run in runs),
        seconds=sum(run.seconds for run in runs),
        scope=replace(runs[0].scope, shard=1, shards=1),
    )
    return summarise(log, strict=any(run.strict for run in runs))


def _require_same_cases(reports: Sequence[_Report]) -> None:
    first, *others = reports
    for other in others:
        if other.run.scope.digest != first.run.scope.digest:
            cause = f"{other.path} and {first.path} are not of the same cases, judged the same way"
            raise GscheckError(cause, "run every shard from the same folder, with the same fixtures and options")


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


def _require_every_shard_once(label: str, all_reports: Sequence[_Report]) -> None:
    reports = [report for report in all_reports if any(record.label == label for record in report.run.backends)]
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
