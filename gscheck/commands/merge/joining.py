"""Join JSON reports into one run: the shards of a split, or the same cases on different backends."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.errors import GscheckError
from gscheck.fixture.documents import read_document
from gscheck.judge.diagnose import rank_across
from gscheck.model.result import BackendRecord, Run, Scope
from gscheck.report.json_report import parse
from gscheck.text import either


def merge(paths: Sequence[Path]) -> Run:
    runs = [(path, parse(read_document(path, "report"), str(path))) for path in paths]
    first_path, first = runs[0]
    parts: dict[str, list[tuple[Path, Scope]]] = defaultdict(list)
    backends: dict[str, BackendRecord] = {}
    for path, run in runs:
        if run.scope.digest != first.scope.digest:
            cause = f"{path} and {first_path} are not of the same cases, judged the same way"
            raise GscheckError(cause, "run every shard from the same folder, with the same fixtures and options")
        for record in run.backends:
            known = backends.setdefault(record.label, record)
            if (known.spec, known.version) != (record.spec, record.version):
                both = " and ".join(f"{r.spec} ({r.name} {r.version})" for r in (known, record))
                raise GscheckError(f'{path}: the label "{record.label}" stands for both {both}')
            parts[record.label].append((path, run.scope))
    for label, shards in parts.items():
        _require_whole(label, shards)

    columns = {label: column for column, label in enumerate(parts)}
    results = sorted((r for _, run in runs for r in run.results), key=lambda r: (r.order, columns[r.backend]))
    return Run(
        backends=tuple(backends.values()),
        results=tuple(rank_across(results)),
        strict=any(run.strict for _, run in runs),
        interrupted=any(run.interrupted for _, run in runs),
        seconds=sum(run.seconds for _, run in runs),
        scope=replace(first.scope, shard=1, shards=1),
    )


def _require_whole(label: str, shards: Sequence[tuple[Path, Scope]]) -> None:
    seen: dict[int, Path] = {}
    count = shards[0][1].shards
    for path, scope in shards:
        if scope.shards != count:
            raise GscheckError(f"{path} is one of {scope.shards} shards, and {shards[0][0]} one of {count}")
        if scope.shard in seen:
            raise GscheckError(f"{path} and {seen[scope.shard]} are both shard {scope.shard}/{count} on {label}")
        seen[scope.shard] = path
    if missing := [f"{shard}/{count}" for shard in range(1, count + 1) if shard not in seen]:
        raise GscheckError(f"the report of shard {either(missing[:20], 'and')} on {label} is missing")
