"""A run of fixtures, as the `run` command sees it. `whole_model.model_run` offers the same for a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.fixture.loading import LoadedFixtures
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.failing_call import FailingCall
from gscheck.model.run import Finding, Progress, RunLog
from gscheck.runner.failure_limit import FailureLimit
from gscheck.runner.jobs import make_jobs
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.run import run_jobs
from gscheck.runner.selection import NO_MATCH


class FixtureRun:
    def __init__(
        self, fixtures: LoadedFixtures, options: RunOptions, patterns: Sequence[str], ids: Sequence[str]
    ) -> None:
        self._fixtures = fixtures
        self._options = options
        self._patterns = patterns
        self.cases = fixtures.cases()
        self._jobs = make_jobs(self.cases, options, patterns, ids)

    def select(self, ids: Sequence[str]) -> None:
        """Run these cases in place of those that the constructor was given."""
        self._jobs = make_jobs(self.cases, self._options, self._patterns, ids)

    def files(self) -> Iterator[Path]:
        """Every file that the run reads its cases from."""
        yield from self._fixtures.files()
        if self._options.graph:
            yield from self._options.graph.files()

    def digest(self) -> str:
        return self._fixtures.digest()

    def is_whole(self, log: RunLog) -> bool:
        """Whether the log has a result for every case of the fixtures."""
        opset_count = len(self._options.opsets) or 1
        return len(log.results) == len(self.cases) * opset_count * len(log.backends)

    def run(
        self, lane: Lane, progress: Progress | None, failure_limit: FailureLimit | None, baseline: Baseline | None
    ) -> RunLog:
        log = run_jobs(self._jobs, lane, self._options, progress, failure_limit, baseline)
        return replace(log, notices=(NO_MATCH,)) if self._patterns and not self._jobs else log

    def failing_call(self, finding: Finding, lane: Lane) -> FailingCall | None:
        """`lane` is a fresh one with just the finding's backend. None means that the case did not fail again."""
        from gscheck.runner.smallest_failure import smallest_failing_call  # Most runs are spared this import.

        job = self._jobs[finding.results[0].order]
        return smallest_failing_call(
            job.case_at_opset,
            finding,
            lane.workers[0],
            self._options,
            lane.oracle.answer,
            export_names=job.export_names,
        )
