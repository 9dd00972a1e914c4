"""Read and write baseline files. schemas/baseline.schema.json describes them."""

import hashlib
import heapq
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from gscheck import bundled
from gscheck.core.result import FailureKind, Status
from gscheck.errors import GscheckError
from gscheck.files import locked, write_file
from gscheck.fixture.documents import read_document
from gscheck.fixture.editor import Editor, Row
from gscheck.fixture.source import Source
from gscheck.judge.baseline.entries import (
    SCHEMA_VERSION,
    BackendEntry,
    Baseline,
    CaseEntry,
    CaseKey,
    ClassEntry,
    ClassKey,
)

#: The value of `--baseline` that selects the baseline of the bundled suites.
BUNDLED = "bundled"

_ANY_DEVIATION = "any"
_EMPTY_FILE = f'{{\n  "schemaVersion": {SCHEMA_VERSION},\n  "backends": {{}},\n  "entries": []\n}}\n'

JsonObject = dict[str, Any]


def load_baseline(name: str, *, may_be_new: bool = False) -> Baseline:
    """Read the baseline that `--baseline` names."""
    if name == BUNDLED:
        return bundled_baseline()
    path = Path(name)
    if not may_be_new and not path.exists():
        raise GscheckError(f"there is no baseline {path}", "--update-baseline creates it")
    return _from_json(_read(path).value)


@cache
def bundled_baseline() -> Baseline:
    return replace(_from_json(json.loads(bundled.BASELINE.read_bytes())), names_backends_by_id=True)


def change_baseline(path: Path, change: Callable[[Baseline], Baseline]) -> Baseline:
    """Apply a change to the file as it is now, which may not be as it was when the run began. Returns the result."""
    with locked(path):
        source = _read(path)
        baseline = change(_from_json(source.value))
        write_file(path, _edited(source, baseline))
    return baseline


def baseline_digest(baseline: Baseline) -> str:
    """A hash of what a baseline covers. Its reasons, comments and order do not change it."""
    rows = sorted(json.dumps(row | {"reason": ""}) for row in _rows(baseline).values())
    backends_with_skips = sorted(name for name in baseline.backends if baseline.records_skips_of(name))
    listing = json.dumps([rows, backends_with_skips])
    return hashlib.sha256(listing.encode()).hexdigest()[:16]


def _read(path: Path) -> Source:
    return read_document(path, "baseline") if path.exists() else Source(_EMPTY_FILE.encode(), str(path))


def _from_json(document: Mapping[str, Any]) -> Baseline:
    document = _migrated(document)
    cases, classes = {}, {}
    for row in document["entries"]:
        key = _key_of(row)
        if isinstance(key, CaseKey):
            cases[key] = _case_entry(row)
        else:
            classes[key] = ClassEntry(row["reason"], frozenset(row.get("except", ())))
    backends = {
        name: BackendEntry(
            version=backend["version"],
            suite_revisions=backend.get("suiteRevisions", {}),
            records_skips=backend.get("skips", True),
            precision=backend.get("judgedWith", ""),
        )
        for name, backend in document["backends"].items()
    }
    return Baseline(cases, classes, backends)


def _migrated(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """Version 1 has no entries for skips. It also lacks some keys of an entry, which are optional in version 2."""
    if document["schemaVersion"] > 1:
        return document
    return {**document, "backends": {name: {"skips": False, **each} for name, each in document["backends"].items()}}


def _key_of(row: Mapping[str, Any]) -> CaseKey | ClassKey:
    if "id" in row:
        return CaseKey(row["id"], row["backend"], row["opset"])
    traits = tuple(sorted(row["traits"].items()))
    return ClassKey(row["fixture"], row["backend"], row["opset"], Status(row["status"]), traits)


def _case_entry(row: Mapping[str, Any]) -> CaseEntry:
    deviation = row.get("deviation")
    return CaseEntry(
        status=Status(row["status"]),
        reason=row["reason"],
        failure=FailureKind(row["failure"]) if "failure" in row else None,
        wrong=row.get("wrong", 0),
        deviation=math.inf if deviation == _ANY_DEVIATION else deviation,
        nonfinite=row.get("nonfinite", 0),
        variants=tuple(row.get("variants", ())),
    )


def _rows(baseline: Baseline) -> dict[CaseKey | ClassKey, JsonObject]:
    rows: dict[CaseKey | ClassKey, JsonObject] = {key: _case_row(key, entry) for key, entry in baseline.cases.items()}
    rows.update((key, _class_row(key, entry)) for key, entry in baseline.classes.items())
    return rows


def _case_row(key: CaseKey, entry: CaseEntry) -> JsonObject:
    row: JsonObject = {"id": key.id, "backend": key.backend, "opset": key.opset, "status": entry.status}
    if entry.failure:
        row["failure"] = entry.failure
    if entry.wrong:
        row["wrong"] = entry.wrong
    if entry.deviation is not None:
        row["deviation"] = _ANY_DEVIATION if math.isinf(entry.deviation) else entry.deviation
    if entry.nonfinite:
        row["nonfinite"] = entry.nonfinite
    if entry.variants:
        row["variants"] = list(entry.variants)
    return row | {"reason": entry.reason}


def _class_row(key: ClassKey, entry: ClassEntry) -> JsonObject:
    row: JsonObject = {"fixture": key.fixture, "traits": dict(key.traits)}
    if entry.exceptions:
        row["except"] = sorted(entry.exceptions)
    return row | {"backend": key.backend, "opset": key.asked_opset, "status": key.status, "reason": entry.reason}


def _edited(source: Source, baseline: Baseline) -> bytes:
    """Change only what differs, so that comments, the order of the entries and the encoding stay as they were."""
    editor = Editor(source)
    old_backends = source.value["backends"]
    backends = {name: _backend_json(entry, old_backends.get(name, {})) for name, entry in baseline.backends.items()}
    for key, value in [("schemaVersion", SCHEMA_VERSION), ("backends", backends)]:
        if source.value[key] != value:
            editor.set((), key, value)

    unplaced = _rows(baseline)
    old_rows = []
    for index, old in enumerate(source.value["entries"]):
        old_rows.append((_sort_key(old), Row(unplaced.pop(_key_of(old), None), index)))
    new_rows = [(_sort_key(row), Row(row, None)) for row in sorted(unplaced.values(), key=_sort_key)]
    editor.set_rows(("entries",), [row for _, row in heapq.merge(old_rows, new_rows, key=lambda pair: pair[0])])
    return editor.result()


def _backend_json(backend: BackendEntry, old: Mapping[str, Any]) -> JsonObject:
    """Keys that the user has added are kept."""
    row = {**old, "version": backend.version, "skips": backend.records_skips, "judgedWith": backend.precision}
    if backend.records_skips:
        del row["skips"]
    if not backend.precision:
        del row["judgedWith"]
    if backend.suite_revisions:
        row["suiteRevisions"] = dict(backend.suite_revisions)
    return row


def _sort_key(row: Mapping[str, Any]) -> tuple[str, str, int]:
    """A fixture's classes come before its single cases."""
    return row["backend"], row["id"] if "id" in row else f"{row['fixture']}::", row["opset"] or 0
