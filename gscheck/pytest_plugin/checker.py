"""Check one case at a time, as pytest asks for it. Each pytest process has its own workers."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gscheck.backends.registry import parse_backends
from gscheck.core.backend import BackendSpec
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Result
from gscheck.core.run import Run, RunLog
from gscheck.errors import BackendUnavailableError
from gscheck.judge.baseline.file import load_baseline
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions


class Checker:
    def __init__(self, pytest_options: Namespace) -> None:
        self.specs = parse_backends(pytest_options.gscheck_backend, pytest_options.gscheck_option)
        policy = Policy(
            ToleranceMode(pytest_options.gscheck_tolerance),
            precision=pytest_options.gscheck_precision,
            position_precision=pytest_options.gscheck_position_precision,
        )
        self.options = RunOptions(policy=policy)
        self._strict: bool = pytest_options.gscheck_strict
        self._baseline = load_baseline(pytest_options.gscheck_baseline) if pytest_options.gscheck_baseline else None
        self.all_jobs: list[Job] = []  # Collecting fills this.
        self._lanes: dict[str, Lane] = {}
        self._start_errors: dict[str, BackendUnavailableError] = {}
        self._stops_early = bool(pytest_options.maxfail or getattr(pytest_options, "stepwise", False))
        #: For each backend's label, the jobs that pytest has selected. Collecting fills this.
        self.selected: dict[str, list[Job]] = defaultdict(list)
        #: For each label, the results so far, by the `order` of their jobs.
        self._results: dict[str, dict[int, Result]] = defaultdict(dict)
        self._whole_runs: dict[str, Run] = {}

    def check(self, job: Job, spec: BackendSpec) -> Run:
        """Gives a run that has one result. Raises BackendUnavailableError if the backend cannot start.

        A diagnosis needs the whole run. So at the first failure the remaining jobs are checked too, as `gscheck run`
        would have checked them, and their items then find their results ready.
        """
        lane = self._started_lane(spec)
        run = self._whole_runs.get(spec.label)
        if run is None:
            run = self._concluded([self._result_of(job, lane)], lane, is_diagnosed=False)
            if not run.failing or not run.findings:
                return run
            for other in () if self._stops_early else self.selected[spec.label]:
                self._result_of(other, lane)
            run = self._concluded(list(self._results[spec.label].values()), lane, is_diagnosed=True)
            if not self._stops_early:
                self._whole_runs[spec.label] = run
        return replace(run, results=tuple(result for result in run.results if result.facts.order == job.order))

    def _result_of(self, job: Job, lane: Lane) -> Result:
        results = self._results[lane.workers[0].spec.label]
        if job.order not in results:
            results[job.order] = lane.check_alone(job)[0].result
        return results[job.order]

    def _concluded(self, results: Sequence[Result], lane: Lane, *, is_diagnosed: bool) -> Run:
        log = RunLog(lane.wait_for_backends(), tuple(sorted(results, key=lambda result: result.facts.order)))
        observed = Observed(log, lambda result: self.all_jobs[result.facts.order].case, self.options, lane.workers)
        run = conclude(observed if is_diagnosed else Observed(log), self._baseline, strict=self._strict)
        if run.interrupted:
            raise KeyboardInterrupt
        return run

    def _started_lane(self, spec: BackendSpec) -> Lane:
        if spec.label in self._start_errors:
            # Trying to start it again for every case would take long.
            raise self._start_errors[spec.label].with_traceback(None)
        if spec.label not in self._lanes:
            try:
                self._lanes[spec.label] = Lane([spec], self.options.timeout)
                self._lanes[spec.label].join_run(self.all_jobs, self.options)
                self._lanes[spec.label].wait_for_backends()
            except BackendUnavailableError as error:
                self._start_errors[spec.label] = error
                raise
        return self._lanes[spec.label]

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()
