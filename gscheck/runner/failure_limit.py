"""`--max-failures`: count the results that fail the run, while it is still running."""

from collections.abc import Iterable
from dataclasses import dataclass

from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.standing import with_standing
from gscheck.model.backend import BackendRecord
from gscheck.model.result import Result


@dataclass
class FailureLimit:
    limit: int
    baseline: Baseline
    strict: bool
    failures: int = 0

    def count(self, results: Iterable[tuple[Result, BackendRecord]]) -> None:
        for result, backend in results:
            if with_standing(result, backend, self.baseline).fails_run(strict=self.strict):
                self.failures += 1

    @property
    def is_reached(self) -> bool:
        return self.failures >= self.limit
