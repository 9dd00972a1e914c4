"""The JSON report. schemas/report.schema.json describes it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import gscheck
from gscheck.errors import GscheckError
from gscheck.fixture.layout import with_rows
from gscheck.judge.findings import Finding, findings
from gscheck.model.result import BackendRecord, HeatMap, Picture, Result, Run, Scatter, Scope, Status, Suspect

T = TypeVar("T")

SCHEMA_VERSION = 1


def render(run: Run) -> str:
    def counts(label: str | None) -> dict[str, int]:
        found = run.counts(label)
        return {status.value: found[status] for status in Status}

    head = {
        "schemaVersion": SCHEMA_VERSION,
        "gscheck": gscheck.__version__,
        "backends": [asdict(record) for record in run.backends],
        "scope": asdict(run.scope),
        "summary": {
            **counts(None),
            "known": sum(result.known for result in run.results),
            "byBackend": {record.label: counts(record.label) for record in run.backends},
            "exitCode": run.exit_code,
            "strict": run.strict,
            "interrupted": run.interrupted,
            "seconds": round(run.seconds, 3),
        },
    }
    return with_rows(
        head,
        findings=map(_finding, findings(run)),
        results=map(_result, run.results),
        pictures=({"result": n, **asdict(r.picture)} for n, r in enumerate(run.results) if r.picture),
    )


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "backend": finding.backend,
        "cause": finding.title,
        "fault": finding.fault.name if finding.fault else None,
        "rivals": finding.rivals,
        "shared": finding.shared,
        "count": len(finding.results),
        "smallest": finding.results[0].id,
        "known": finding.known,
    }


def _result(result: Result) -> dict[str, Any]:
    values = {name: value for name, value in vars(result).items() if name != "picture"}
    values |= {"seconds": round(result.seconds, 6), "suspects": list(map(vars, result.suspects))}
    return {"id": result.id, **values, "known": result.known}


def parse(document: Any, label: str) -> Run:
    """The run that a report tells of. The document has been checked against the schema."""
    pictures = {entry["result"]: _picture(entry) for entry in document["pictures"]}
    results = tuple(
        _build(
            Result,
            entry,
            status=Status(entry["status"]),
            details=tuple(entry.get("details", ())),
            diagnosis=tuple(entry["diagnosis"]),
            suspects=tuple(_build(Suspect, suspect) for suspect in entry.get("suspects", ())),
            picture=pictures.get(number),
        )
        for number, entry in enumerate(document["results"])
    )
    backends = tuple(_build(BackendRecord, entry) for entry in document["backends"])
    labels = {record.label for record in backends}
    for result in results:
        if result.backend not in labels or set(result.diagnosis) - {suspect.name for suspect in result.suspects}:
            raise GscheckError(f"{label}: the result {result.id} names a backend or a fault that the report lacks")
    return _build(Run, document["summary"], backends=backends, results=results, scope=_build(Scope, document["scope"]))


def _build(kind: type[T], entry: Mapping[str, Any], **converted: Any) -> T:
    """Keys that a later release adds are passed over."""
    names = kind.__annotations__.keys()
    return kind(**{name: value for name, value in entry.items() if name in names} | converted)


def _picture(entry: Mapping[str, Any]) -> Picture:
    scatter = entry["scatter"]
    if scatter:
        points = tuple(map(tuple, scatter["points"]))
        scatter = _build(Scatter, scatter, image=_build(HeatMap, scatter["image"]), points=points)
    maps = {name: _build(HeatMap, entry[name]) for name in ("expected", "actual", "error")}
    return _build(Picture, entry, scatter=scatter, **maps)
