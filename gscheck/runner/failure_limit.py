"""`--max-failures`: count the results that fail the run, while it is still running."""

from collections.abc import Sequence
from dataclasses import dataclass

from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.standing import with_standing
from gscheck.runner.check import Checked


@dataclass
class FailureLimit:
    limit: int
    baseline: Baseline
    strict: bool
    failures: int = 0

    def count(self, checked: Sequence[Checked]) -> None:
        for each in checked:
            if with_standing(each.result, each.observation.backend, self.baseline).fails_run(strict=self.strict):
                self.failures += 1

    @property
    def is_reached(self) -> bool:
        return self.failures >= self.limit
