"""Write the JSON report, which schemas/report.schema.json describes. `json_form` gives most of its keys."""

import gscheck
from gscheck.core.backend import BackendRecord
from gscheck.core.result import Status
from gscheck.core.run import Finding, Run
from gscheck.fixture.layout import with_rows
from gscheck.report.json_form import JsonObject, to_json

SCHEMA_VERSION = 1


def render(run: Run) -> str:
    head = {
        "schemaVersion": SCHEMA_VERSION,
        "gscheck": gscheck.__version__,
        "backends": [_backend(record, run) for record in run.backends],
        "scope": run.scope,
        "summary": _summary(run),
        "notices": run.notices,
    }
    pictures = (
        _with_keys(result.errors.picture, result=number)
        for number, result in enumerate(run.results)
        if result.errors.picture
    )
    results = (_with_keys(each, id=each.id, known=each.known, seconds=round(each.seconds, 6)) for each in run.results)
    return with_rows(head, to_json, findings=map(_finding, run.findings), results=results, pictures=pictures)


def _with_keys(value: object, **more: object) -> JsonObject:
    """These keys come first, and take the place of the value's own."""
    return more | {key: item for key, item in (to_json(value) or {}).items() if key not in more}


def _backend(record: BackendRecord, run: Run) -> JsonObject:
    return {
        "label": record.label,
        "spec": record.spec.text,
        "options": record.spec.options,
        "name": record.info.name,
        "version": record.info.version,
        "device": record.info.device,
        "gpu": record.info.gpu,
        "software": record.info.software,
        "precision": run.precision_on(record.label),
        "variants": run.variant_counts(record.label),
    }


def _summary(run: Run) -> JsonObject:
    return {
        **_counts(run, None),
        "known": sum(result.known for result in run.results),
        "byBackend": {record.label: _counts(run, record.label) for record in run.backends},
        "exitCode": run.exit_code,
        "strict": run.strict,
        "interrupted": run.interrupted,
        "seconds": round(run.seconds, 3),
    }


def _counts(run: Run, label: str | None) -> dict[str, int]:
    counts = run.counts(label)
    return {status.value: counts[status] for status in Status}


def _finding(finding: Finding) -> JsonObject:
    return {
        "backend": finding.backend,
        "cause": finding.title,
        "fault": finding.fault.name if finding.fault else None,
        "resembles": finding.resembles.name if finding.resembles else None,
        "rivals": finding.rivals,
        "shared": finding.shared,
        "variants": finding.variants,
        "errors": finding.errors,
        "count": len(finding.results),
        "smallest": finding.results[0].id,
        "known": finding.known,
    }
