"""The JSON report. schemas/report.schema.json describes it."""

from dataclasses import asdict
from typing import Any

import gscheck
from gscheck.files import with_rows
from gscheck.report.findings import Finding, findings
from gscheck.result import Result, Run, Status

SCHEMA_VERSION = 1


def render(run: Run) -> str:
    def counts(label: str | None) -> dict[str, int]:
        found = run.counts(label)
        return {status.value: found[status] for status in Status}

    head = {
        "schemaVersion": SCHEMA_VERSION,
        "gscheck": gscheck.__version__,
        "backends": [asdict(record) for record in run.backends],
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
