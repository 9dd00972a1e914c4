"""Check one case at a time, as pytest asks for it. Each pytest process has its own workers."""

from argparse import Namespace
from collections import defaultdict
from dataclasses import replace

from gscheck.backends.registry import parse_backends
from gscheck.core.backend import BackendSpec
from gscheck.core.case import Case
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Result
from gscheck.core.run import Run, RunLog
from gscheck.diagnose.examining import examine_failures
from gscheck.errors import BackendUnavailableError
from gscheck.judge.baseline.file import bundled_baseline, load_baseline
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.summary import summarise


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
        self._cases: list[Case] = []  # Those that have been checked. A result's `order` is an index into this.
        #: The passes so far on each backend, operator and path. They are the evidence against naming a fault.
        self._passes: dict[tuple[str, ...], list[Result]] = defaultdict(list)

    def check(self, job: Job, spec: BackendSpec) -> Run:
        """Gives a run that has one result. Raises BackendUnavailableError if the backend cannot start."""
        lane = self._started_lane(spec)
        (checked,) = lane.check_alone(job)
        result = replace(checked.result, order=len(self._cases))
        self._cases.append(job.case)
        passes = self._passes[spec.label, result.op, *result.traits.values()]
        log = RunLog(backends=(checked.observation.backend,), results=(result,))
        if result.broken:
            log = replace(log, results=(result, *passes))
            log = examine_failures(log, lambda each: self._cases[each.order], self.options.policy)
        elif result.is_evidence:
            passes.append(result)
        run = summarise(log, strict=self._strict, baseline=self._baseline, known_bugs=bundled_baseline())
        return replace(run, results=run.results[:1])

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
