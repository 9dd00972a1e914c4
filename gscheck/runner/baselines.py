"""The baseline that a run was asked to use: read before the run, applied and perhaps rewritten after it."""

import json
from functools import cache
from pathlib import Path

from gscheck import bundled
from gscheck.errors import GscheckError
from gscheck.files import write_file
from gscheck.fixture.documents import read_document
from gscheck.fixture.layout import with_rows
from gscheck.judge.baseline import Baseline
from gscheck.model.result import BackendRecord, Run


@cache
def _bundled(backends: tuple[BackendRecord, ...]) -> Baseline:
    return Baseline.from_json(json.loads(bundled.BASELINE.read_bytes())).for_specs(backends)


def write_baseline(path: Path, baseline: Baseline) -> None:
    document = baseline.to_json()
    entries = document.pop("entries")
    write_file(path, with_rows(document, entries=entries))


class BaselineChoice:
    def __init__(self, name: str | None, *, update: bool = False) -> None:
        self.use_bundled, self.update = name == "bundled", update
        self.path = Path(name) if name and not self.use_bundled else None
        self.baseline = Baseline()
        if self.path and self.path.exists():
            self.baseline = Baseline.from_json(read_document(self.path, "baseline"))
        elif self.path and not update:
            raise GscheckError(f"there is no baseline {self.path}", "--update-baseline creates it")

    def settle(self, run: Run) -> Run:
        if self.use_bundled:
            return _bundled(run.backends).apply(run)
        if self.path and self.update and not run.interrupted:
            self.baseline = self.baseline.updated(run)
            write_baseline(self.path, self.baseline)
        run = self.baseline.apply(run)
        return _bundled(run.backends).describe(run) if any(result.broken for result in run.results) else run
