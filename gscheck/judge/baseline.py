"""Results that are known not to pass. A baseline changes whether a result fails the run, never its status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gscheck.model.result import BackendRecord, Result, Run, Status

Key = tuple[str, str, int | None]


@dataclass(frozen=True)
class Entry:
    status: Status
    reason: str
    wrong: int = 0


@dataclass(frozen=True)
class Baseline:
    entries: Mapping[Key, Entry] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)  # of each backend, by label

    @staticmethod
    def from_json(document: Mapping[str, Any]) -> "Baseline":
        entries = {
            (e["id"], e["backend"], e["opset"]): Entry(Status(e["status"]), e["reason"], e.get("wrong", 0))
            for e in document["entries"]
        }
        return Baseline(entries, {label: backend["version"] for label, backend in document["backends"].items()})

    def to_json(self) -> dict[str, Any]:
        keys = sorted(self.entries, key=lambda key: (key[1], key[0], key[2] or 0))
        entries = [
            {"id": key[0], "backend": key[1], "opset": key[2], "status": entry.status.value}
            | ({"wrong": entry.wrong} if entry.wrong else {})
            | {"reason": entry.reason}
            for key in keys
            for entry in [self.entries[key]]
        ]
        backends = {label: {"version": version} for label, version in sorted(self.versions.items())}
        return {"schemaVersion": 1, "backends": backends, "entries": entries}

    def for_specs(self, backends: Sequence[BackendRecord]) -> "Baseline":
        """The bundled baseline is keyed by backend. Key it by the labels that this run gives them."""
        entries = {
            (case, record.label, opset): entry
            for (case, spec, opset), entry in self.entries.items()
            for record in backends
            if record.spec == spec
        }
        return Baseline(entries, {r.label: self.versions[r.spec] for r in backends if r.spec in self.versions})

    def apply(self, run: Run) -> Run:
        return replace(run, results=tuple(self._stand(result, run) for result in run.results))

    def _stand(self, result: Result, run: Run) -> Result:
        entry = self.entries.get(result.key)
        if entry is None or result.status is Status.SKIP:
            return result
        made_with = self.versions.get(result.backend)
        since = f" on {made_with}" if made_with not in (None, run.backend(result.backend).version) else ""
        if result.status is Status.PASS:
            return replace(result, standing="fixed", note=f"passes now; the baseline has {entry.status}{since}")
        if result.status is not entry.status:
            return replace(result, standing="changed", note=f"regression: the baseline has {entry.status}{since}")
        if result.wrong > entry.wrong:
            note = f"regression: {result.wrong:,} wrong elements, and the baseline has {entry.wrong:,}{since}"
            return replace(result, standing="changed", note=note)
        return replace(result, standing="known", note=f"known: {entry.reason}")

    def describe(self, run: Run) -> Run:
        """Say which failures are known bugs, and leave them failures."""

        def described(result: Result) -> Result:
            if result.standing or not result.broken or not self._stand(result, run).known:
                return result
            runtime = f"{run.backend(result.backend).name} {self.versions.get(result.backend, '')}".strip()
            return replace(result, note=f"a known bug of {runtime}: {self.entries[result.key].reason}")

        return replace(run, results=tuple(map(described, run.results)))

    def updated(self, run: Run) -> "Baseline":
        """Record this run. Entries for what it did not run stay, and so does a reason that still applies."""
        entries = dict(self.entries)
        for result in run.results:
            old = entries.get(result.key)
            if result.status is Status.PASS:
                entries.pop(result.key, None)
            elif result.status is not Status.SKIP:
                reason = old.reason if old and old.status is result.status else result.message
                entries[result.key] = Entry(result.status, reason, result.wrong)
        return Baseline(entries, {**self.versions, **{r.label: r.version for r in run.backends}})
