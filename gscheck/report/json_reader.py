"""Read a JSON report back, for `merge` and `--only-failed`. Keys that a later release has added are ignored."""

import re
from pathlib import Path

from gscheck.backends.registry import identify
from gscheck.core.backend import BackendRecord, BackendSpec, Info
from gscheck.core.failure_data import Picture
from gscheck.core.result import FailureKind, Result, Status
from gscheck.core.run import Run, RunLog, Scope
from gscheck.errors import GscheckError
from gscheck.fixture.documents import read_document
from gscheck.judge.outputs import UNKNOWN_CAUSE
from gscheck.report.json_form import JsonObject, from_json
from gscheck.runner.conclusion import Observed, conclude
from gscheck.text import shorten


def read_report(path: Path) -> Run:
    document = _migrated(read_document(path, "report").value)
    backends = tuple(_backend(entry) for entry in document["backends"])
    pictures = {entry["result"]: from_json(Picture, entry) for entry in document["pictures"]}
    results: tuple[Result, ...] = tuple(
        from_json(Result, entry).changed(picture=pictures.get(number))
        for number, entry in enumerate(document["results"])
    )

    labels = {record.label for record in backends}
    for result in results:
        suspects = {suspect.name for suspect in result.evidence.suspects}
        if result.backend not in labels or not suspects.issuperset(
            filter(None, (*result.blame.diagnosis, result.blame.resembles))
        ):
            raise GscheckError(f"{path}: the result {result.id} names a backend or a fault that the report lacks")

    summary = document["summary"]
    log = RunLog(
        backends=backends,
        results=results,
        interrupted=summary["interrupted"],
        seconds=summary["seconds"],
        scope=from_json(Scope, document["scope"]),
        notices=tuple(document.get("notices", ())),
    )
    return conclude(Observed(log), strict=summary["strict"])


def _backend(entry: JsonObject) -> BackendRecord:
    spec = BackendSpec(entry["label"], entry["spec"], identify(entry["spec"]), entry.get("options", {}))
    info = Info(entry["name"], entry["version"], entry["device"], gpu=entry["gpu"], software=entry["software"])
    return BackendRecord(spec, info, variants=tuple(entry.get("variants", ())))


def _migrated(document: JsonObject) -> JsonObject:
    """Release 0.1.0 wrote no `cause`. Its failures are grouped by their text without its numbers."""
    for result in document["results"]:
        if result["status"] not in (Status.FAIL, Status.ERROR) or "cause" in result:
            continue
        if result.get("elements") and result.get("wrong"):
            result["failure"] = FailureKind.WRONG_VALUES
            result["cause"] = re.sub(r"index [\d,]+", "index N", result.get("pattern", "")) or UNKNOWN_CAUSE
        else:
            result["cause"] = shorten(re.sub(r"\[[\d, ]*\]", "[...]", result["message"]), 100)
    return document
