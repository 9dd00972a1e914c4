"""Write the JSON report. schemas/report.schema.json describes it, and json_reader.py reads it back.

Scripts depend on these keys, so each one is written out here and stays, whatever becomes of the classes behind it.
"""

from typing import Any

import gscheck
from gscheck.core.backend import BackendRecord
from gscheck.core.failure_data import HeatMap, Picture, Scatter
from gscheck.core.policy import KernelPrecision, NarrowerFit
from gscheck.core.result import Loss, Result, Status, Suspect, Timing
from gscheck.core.run import Finding, Run, Scope
from gscheck.fixture.layout import with_rows

SCHEMA_VERSION = 1

JsonObject = dict[str, Any]


def render(run: Run) -> str:
    head = {
        "schemaVersion": SCHEMA_VERSION,
        "gscheck": gscheck.__version__,
        "backends": [_backend(record, run) for record in run.backends],
        "scope": _scope(run.scope),
        "summary": _summary(run),
        "notices": run.notices,
    }
    pictures = (_picture(number, result.picture) for number, result in enumerate(run.results) if result.picture)
    return with_rows(head, findings=map(_finding, run.findings), results=map(_result, run.results), pictures=pictures)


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
        "precision": _precision(run.precision_on(record.label)),
        "variants": run.variant_counts(record.label),
    }


def _precision(precision: KernelPrecision) -> JsonObject | None:
    return {"values": precision.values, "positions": precision.positions} if precision else None


def _narrower(fit: NarrowerFit) -> JsonObject:
    return {"precision": _precision(fit.precision), "checked": fit.checked}


def _scope(scope: Scope) -> JsonObject:
    return {
        "digest": scope.digest,
        "jobs": scope.jobs,
        "shard": scope.shard,
        "shards": scope.shards,
        "content": scope.content,
        "baseline": scope.baseline,
        "pending": scope.pending,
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


def _result(result: Result) -> JsonObject:
    return {
        "id": result.id,
        "fixture": result.fixture,
        "case": result.case,
        "backend": result.backend,
        "op": result.op,
        "opset": result.opset,
        "status": result.status,
        "message": result.message,
        "details": result.details,
        "category": result.category,
        "oracle": result.oracle,
        "precision": _precision(result.precision),
        "elements": result.elements,
        "wrong": result.wrong,
        "open": result.open,
        "unchecked": result.unchecked,
        "vacuous": result.vacuous,
        "deviation": result.deviation,
        "nonfinite": result.nonfinite,
        "relative": result.relative,
        "bias": result.bias,
        "warning": result.warning,
        "seconds": round(result.seconds, 6),
        "timings": [_timing(timing) for timing in result.timings],
        "traits": result.traits,
        "shapes": result.shapes,
        "size": result.size,
        "confirmed": result.confirmed,
        "again": result.again,
        "order": result.order,
        "node": result.node,
        "output": result.output,
        "follows": result.follows,
        "remarks": result.remarks,
        "losses": [_loss(loss) for loss in result.losses],
        "variants": result.variants,
        "failedVariants": result.failed_variants,
        "failure": result.failure,
        "cause": result.cause,
        "suspects": [_suspect(suspect) for suspect in result.suspects],
        "overlaps": result.overlaps,
        "refutes": result.refutes,
        "narrower": _narrower(result.narrower) if result.narrower else None,
        "diagnosis": result.diagnosis,
        "resembles": result.resembles,
        "condition": result.condition,
        "repeatability": result.repeatability,
        "pattern": result.pattern,
        "region": result.region,
        "standing": result.standing,
        "note": result.note,
        "known": result.known,
    }


def _loss(loss: Loss) -> JsonObject:
    return {"first": loss.first, "op": loss.op, "last": loss.last, "nodes": loss.nodes, "error": loss.error}


def _timing(timing: Timing) -> JsonObject:
    return {
        "variant": timing.variant,
        "method": timing.method,
        "runs": timing.runs,
        "median": timing.median,
        "lowerQuartile": timing.lower_quartile,
        "upperQuartile": timing.upper_quartile,
        "bytes": timing.nbytes,
    }


def _suspect(suspect: Suspect) -> JsonObject:
    return {
        "name": suspect.name,
        "wrong": suspect.wrong,
        "fix": suspect.fix,
        "together": suspect.together,
        "weak": suspect.weak,
        "vague": suspect.vague,
        "presumed": suspect.presumed,
        "partial": suspect.partial,
    }


def _picture(result_number: int, picture: Picture) -> JsonObject:
    return {
        "result": result_number,
        "caption": picture.caption,
        "expected": _heat_map(picture.expected),
        "actual": _heat_map(picture.actual),
        "error": _heat_map(picture.error),
        "scatter": _scatter(picture.scatter) if picture.scatter else None,
        "clarity": picture.clarity,
    }


def _heat_map(heat_map: HeatMap) -> JsonObject:
    return {"width": heat_map.width, "levels": heat_map.levels, "low": heat_map.low, "high": heat_map.high}


def _scatter(scatter: Scatter) -> JsonObject:
    return {
        "image": _heat_map(scatter.image),
        "width": scatter.width,
        "height": scatter.height,
        "points": scatter.points,
    }
