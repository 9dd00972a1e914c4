"""Cases as pytest items, one for each case and backend. Each pytest process starts its own workers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from gscheck.backends.registry import parse_backends
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.fixture.loading import LoadedFixtures, may_be_fixture
from gscheck.judge.diagnose import rank_across
from gscheck.model.backend import BackendSpec
from gscheck.model.case import Case
from gscheck.model.result import Run, Status
from gscheck.report.formatting import explanation, where
from gscheck.runner.baselines import BaselineChoice
from gscheck.runner.jobs import Job, plan
from gscheck.runner.options import RunOptions
from gscheck.runner.run import Lane
from gscheck.text import either, printable


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.option = option = config.option
        self.settings = RunOptions(auto_tolerance=option.gscheck_tolerance == "auto", strict=option.gscheck_strict)
        self._lanes: dict[str, Lane | BackendUnavailableError] = {}
        self._judged: set[object] = set()
        try:
            self.specs = parse_backends(option.gscheck_backend, option.gscheck_option)
            self.baseline = BaselineChoice(option.gscheck_baseline)
            self.suites = LoadedFixtures([], option.gscheck_suite).valid()
        except GscheckError as error:
            raise pytest.UsageError(f"gscheck: {error}") from None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if self.option.gscheck and may_be_fixture(file_path):
            return FixtureFile.from_parent(parent, path=file_path, gscheck=self)
        return None

    @pytest.hookimpl(tryfirst=True)  # so that -k selects among these too
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        for suite in self.suites:
            name = suite.source.label
            parent = FixtureFile.from_parent(session, path=suite.path, name=name, nodeid=name, gscheck=self)
            items += self.items(parent, suite.cases)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)  # under pytest-xdist, all that reaches this process
        if properties.get("gscheck") in (Status.PASS, Status.FAIL):
            self._judged.add(properties["gscheck backend"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        idle = [spec.label for spec in self.specs if spec.label not in self._judged]
        whole_run = not hasattr(session.config, "workerinput") and not self.option.collectonly
        if idle and whole_run and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED  # 5, as `gscheck run` gives
            print(printable(f" gscheck: NOTHING JUDGED on {either(idle, 'and')}"))

    def pytest_unconfigure(self) -> None:
        for lane in self._lanes.values():
            if isinstance(lane, Lane):
                lane.close()

    def items(self, parent: pytest.Collector, cases: Sequence[Case]) -> Iterator[pytest.Item]:
        for job in plan(cases, self.settings):
            for spec in self.specs:
                name = printable(f"{job.case.name}[{spec.label}]")
                yield CaseItem.from_parent(parent, name=name, gscheck=self, job=job, spec=spec)

    def run(self, job: Job, spec: BackendSpec) -> Run:
        if spec.label not in self._lanes:
            try:
                self._lanes[spec.label] = started = Lane([spec], self.settings.timeout)
                started.ready()
            except BackendUnavailableError as error:
                self._lanes[spec.label] = error  # starting it again for every case would take long
        if isinstance(lane := self._lanes[spec.label], BackendUnavailableError):
            pytest.fail(str(lane), pytrace=False)
        results = rank_across(next(lane.run([job], self.settings)))
        return self.baseline.settle(Run(lane.records(), tuple(results), self.settings.strict))


class FixtureFile(pytest.File):
    def __init__(self, *, gscheck: Session, **more: Any) -> None:
        super().__init__(**more)
        self.gscheck = gscheck

    def collect(self) -> Iterator[pytest.Item]:
        try:
            return self.gscheck.items(self, LoadedFixtures([self.path]).cases())
        except GscheckError as error:
            raise self.CollectError(str(error)) from None


class CaseItem(pytest.Item):
    def __init__(self, *, gscheck: Session, job: Job, spec: BackendSpec, **more: Any) -> None:
        super().__init__(**more)
        self.gscheck, self.job, self.spec = gscheck, job, spec

    def runtest(self) -> None:
        run = self.gscheck.run(self.job, self.spec)
        (result,) = run.results
        self.user_properties += [("gscheck backend", self.spec.label), ("gscheck", result.status.value)]
        if run.failing:
            lines = [f"{result.status} {where(result, run)}", *explanation(result)]
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)
        if result.broken:
            pytest.xfail(printable(result.note))
        if result.status is not Status.PASS:
            pytest.skip(printable(f"{result.status}: {result.message}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
