"""The JSON report. schemas/report.schema.json describes it."""

import json
from dataclasses import asdict, fields
from typing import Any

import gscheck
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
    # One result to a line, so that grep and diff are of use on it.
    results = ",\n".join(f"    {json.dumps(_result(result))}" for result in run.results)
    return json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "results": [\n{results}\n  ]\n}}\n'


def _result(result: Result) -> dict[str, Any]:
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    return {
        "id": result.id,
        **values,
        "seconds": round(result.seconds, 6),
        "known": result.known,
        "diagnosis": [],
    }
