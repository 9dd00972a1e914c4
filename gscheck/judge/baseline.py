"""A baseline: the results that are known not to pass. It decides whether a result fails the run, never its status."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gscheck import bundled
from gscheck.errors import GscheckError
from gscheck.files import write_file
from gscheck.fixture.documents import read_document
from gscheck.fixture.layout import with_rows
from gscheck.model.backend import BackendRecord
from gscheck.model.result import Result, Standing, Status
from gscheck.model.run import RunLog

SCHEMA_VERSION = 1
#: The value of `--baseline` that selects the baseline of the bundled suites.
BUNDLED = "bundled"


class EntryKey(NamedTuple):
    id: str
    backend: str
    opset: int | None


@dataclass(frozen=True)
class Entry:
    status: Status
    reason: str
    wrong: int = 0  # For a `fail`, the most wrong elements that the entry covers.


@dataclass(frozen=True)
class Baseline:
    entries: Mapping[EntryKey, Entry] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)  # The version that each backend was recorded with.
    #: A user's baseline names backends by their labels. The bundled one cannot know those, and uses their ids.
    names_backends_by_id: bool = False

    def _name_of(self, backend: BackendRecord) -> str:
        return str(backend.spec.id) if self.names_backends_by_id else backend.label

    def _key(self, result: Result, backend: BackendRecord) -> EntryKey:
        return EntryKey(result.id, self._name_of(backend), result.opset)

    def apply(self, result: Result, backend: BackendRecord) -> Result:
        """Give the result its standing, and a note that explains it."""
        entry = self.entries.get(self._key(result, backend))
        if entry is None or result.status is Status.SKIP:
            return result
        recorded_version = self.versions.get(self._name_of(backend), backend.info.version)
        on_version = "" if recorded_version == backend.info.version else f" on {recorded_version}"

        if result.status is Status.PASS:
            standing, note = Standing.FIXED, f"passes now; the baseline has {entry.status}{on_version}"
        elif result.status is not entry.status:
            standing, note = Standing.CHANGED, f"regression: the baseline has {entry.status}{on_version}"
        elif result.wrong > entry.wrong:
            standing = Standing.CHANGED
            note = f"regression: {result.wrong:,} wrong elements, and the baseline has {entry.wrong:,}{on_version}"
        else:
            standing, note = Standing.KNOWN, f"known: {entry.reason}"
        return replace(result, standing=standing, note=note)

    def note_known_bug(self, result: Result, backend: BackendRecord) -> Result:
        """If this baseline lists a failure, say so in the result's note, and leave it a failure."""
        if result.standing or not result.broken or not self.apply(result, backend).known:
            return result
        runtime = f"{backend.info.name} {self.versions.get(self._name_of(backend), '')}".strip()
        note = f"a known bug of {runtime}"
        if not result.diagnosis:
            note += f": {self.entries[self._key(result, backend)].reason}"
        return replace(result, note=note)

    def updated(self, log: RunLog) -> "Baseline":
        """Record a run. The entries of cases that it did not run stay, and so does a reason that still applies."""
        entries = dict(self.entries)
        for result in log.results:
            key = self._key(result, log.backend(result.backend))
            old = entries.get(key)
            if result.status is Status.PASS:
                entries.pop(key, None)
            elif result.status is not Status.SKIP:
                reason = old.reason if old and old.status is result.status else result.message
                entries[key] = Entry(result.status, reason, result.wrong)
        versions = {self._name_of(backend): backend.info.version for backend in log.backends}
        return replace(self, entries=entries, versions={**self.versions, **versions})


def load_baseline(name: str, *, may_be_new: bool = False) -> Baseline:
    """Read the baseline that `--baseline` names."""
    if name == BUNDLED:
        return bundled_baseline()
    path = Path(name)
    if path.exists():
        return _from_json(read_document(path, "baseline"))
    if not may_be_new:
        raise GscheckError(f"there is no baseline {path}", "--update-baseline creates it")
    return Baseline()


@cache
def bundled_baseline() -> Baseline:
    return replace(_from_json(json.loads(bundled.BASELINE.read_bytes())), names_backends_by_id=True)


def _from_json(document: Mapping[str, Any]) -> Baseline:
    entries = {}
    for row in document["entries"]:
        key = EntryKey(row["id"], row["backend"], row["opset"])
        entries[key] = Entry(Status(row["status"]), row["reason"], row.get("wrong", 0))
    return Baseline(entries, {name: backend["version"] for name, backend in document["backends"].items()})


def save_baseline(path: Path, baseline: Baseline) -> None:
    rows = []
    for key in sorted(baseline.entries, key=lambda key: (key.backend, key.id, key.opset or 0)):
        entry = baseline.entries[key]
        row: dict[str, Any] = {"id": key.id, "backend": key.backend, "opset": key.opset, "status": entry.status.value}
        if entry.wrong:
            row["wrong"] = entry.wrong
        row["reason"] = entry.reason
        rows.append(row)
    backends = {name: {"version": version} for name, version in sorted(baseline.versions.items())}
    write_file(path, with_rows({"schemaVersion": SCHEMA_VERSION, "backends": backends}, entries=rows))
