"""Check one case at a time, as pytest asks for it. Each pytest process has its own workers."""

from argparse import Namespace

from gscheck.backends.registry import parse_backends
from gscheck.errors import BackendUnavailableError
from gscheck.judge.baseline.file import bundled_baseline, load_baseline
from gscheck.judge.summary import summarise
from gscheck.model.backend import BackendSpec
from gscheck.model.policy import Policy, ToleranceMode
from gscheck.model.run import Run, RunLog
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions


class Checker:
    def __init__(self, pytest_options: Namespace) -> None:
        self.specs = parse_backends(pytest_options.gscheck_backend, pytest_options.gscheck_option)
        self.options = RunOptions(policy=Policy(ToleranceMode(pytest_options.gscheck_tolerance)))
        self._strict: bool = pytest_options.gscheck_strict
        self._baseline = load_baseline(pytest_options.gscheck_baseline) if pytest_options.gscheck_baseline else None
        self.all_jobs: list[Job] = []  # Collecting fills this.
        self._lanes: dict[str, Lane] = {}
        self._start_errors: dict[str, BackendUnavailableError] = {}

    def check(self, job: Job, spec: BackendSpec) -> Run:
        """Gives a run that has one result. Raises BackendUnavailableError if the backend cannot start."""
        lane = self._started_lane(spec)
        (checked,) = lane.check_alone(job)
        log = RunLog(backends=(checked.observation.backend,), results=(checked.result,))
        return summarise(log, strict=self._strict, baseline=self._baseline, known_bugs=bundled_baseline())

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
