"""Cases as pytest items, one for each case and backend, and the hooks that collect and sum them up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gscheck.core.backend import BackendSpec
from gscheck.core.case import Case
from gscheck.core.result import Status
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.fixture.loading import LoadedFixtures, may_be_fixture
from gscheck.pytest_plugin.checker import Checker
from gscheck.report.formatting import explanation, judged_at, warnings, where
from gscheck.runner.jobs import Job, make_jobs
from gscheck.text import all_of, printable

# The names of the properties that an item adds to its test report.
BACKEND_PROPERTY = "gscheck backend"
PRECISION_PROPERTY = "gscheck precision"
STATUS_PROPERTY = "gscheck"
VACUOUS_PROPERTY = "gscheck vacuous"
WARNING_PROPERTY = "gscheck warning"


class FixtureFile(pytest.File):
    def __init__(self, *, checker: Checker, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._checker = checker

    def collect(self) -> Iterator[pytest.Item]:
        try:
            return self.items_for(LoadedFixtures([self.path]).cases())
        except GscheckError as error:
            raise self.CollectError(str(error)) from None

    def items_for(self, cases: Sequence[Case]) -> Iterator[pytest.Item]:
        for job in make_jobs(cases, self._checker.options):
            job = replace(job, order=len(self._checker.all_jobs))
            self._checker.all_jobs.append(job)
            for spec in self._checker.specs:
                name = printable(f"{job.case.name}[{spec.label}]")
                # pytest 9.2 takes "[LABEL]" for parameters when it reads an id from its cache, but not when it makes
                # one from a name. The two would differ, and --lf, --ff and --sw would not find the test again.
                nodeid = f"{self.nodeid}::{name}"
                yield CaseItem.from_parent(self, name=name, nodeid=nodeid, checker=self._checker, job=job, spec=spec)


class CaseItem(pytest.Item):
    def __init__(self, *, checker: Checker, job: Job, spec: BackendSpec, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._checker = checker
        self.job = job
        self.spec = spec

    def runtest(self) -> None:
        try:
            run = self._checker.check(self.job, self.spec)
        except BackendUnavailableError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        (result,) = run.results
        for warning in warnings(run):
            self.user_properties.append((WARNING_PROPERTY, printable(warning)))
        if result.precision:
            note = f"{self.spec.label}: {judged_at(result.precision)}"
            self.user_properties.append((PRECISION_PROPERTY, printable(note)))
        if result.counts.vacuous:
            self.user_properties.append((VACUOUS_PROPERTY, True))
        self.user_properties += [(BACKEND_PROPERTY, self.spec.label), (STATUS_PROPERTY, result.status.value)]
        if run.failing:
            lines = [f"{result.status} {where(result, run)}", *explanation(result)]
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)
        if result.broken:
            pytest.xfail(printable(result.note))
        if result.status is not Status.PASS:
            pytest.skip(printable(f"{result.status}: {result.message}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self._pytest_options = config.option
        self._tested_backends: set[object] = set()
        self._judged_backends: set[object] = set()
        self._warnings: list[object] = []
        self._precisions: set[object] = set()
        try:
            self._checker = Checker(config.option)
            self._suites = LoadedFixtures([], config.option.gscheck_suite).valid()
        except GscheckError as error:
            raise pytest.UsageError(f"gscheck: {error}") from None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if self._pytest_options.gscheck and may_be_fixture(file_path):
            return FixtureFile.from_parent(parent, path=file_path, checker=self._checker)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Add the bundled suites. This runs before pytest's own hooks, so that `-k` and `--lf` select among them too.

        They are not collected as files are, because `--lf` skips a file unless a failed test's id starts with its path.
        """
        for suite in self._suites:
            name = suite.source.label
            file = FixtureFile.from_parent(session, path=suite.path, name=name, nodeid=name, checker=self._checker)
            collected = list(file.items_for(suite.cases))
            for item in collected:
                session.ihook.pytest_itemcollected(item=item)
            session.ihook.pytest_collectreport(report=pytest.CollectReport(name, "passed", None, [*collected]))
            items += collected

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, CaseItem):
                self._checker.selected[item.spec.label].append(item.job)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under pytest-xdist the items run in other processes, and only their reports reach this one."""
        self._warnings += [value for name, value in report.user_properties if name == WARNING_PROPERTY]
        properties = dict(report.user_properties)
        if BACKEND_PROPERTY in properties:
            self._tested_backends.add(properties[BACKEND_PROPERTY])
        if PRECISION_PROPERTY in properties:
            self._precisions.add(properties[PRECISION_PROPERTY])
        if properties.get(STATUS_PROPERTY) in (Status.PASS, Status.FAIL) and VACUOUS_PROPERTY not in properties:
            self._judged_backends.add(properties[BACKEND_PROPERTY])

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        """These are not Python warnings, because `-W error` would turn those into failures."""
        for note in sorted(map(str, self._precisions)):
            terminalreporter.write_line(f"gscheck: {note}")
        for warning in dict.fromkeys(self._warnings):
            terminalreporter.write_line(f"gscheck: warning: {warning}", yellow=True)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """If nothing was judged on some backend, exit with 5, as `gscheck run` does."""
        is_xdist_worker = hasattr(session.config, "workerinput")
        if is_xdist_worker or self._pytest_options.collectonly or session.exitstatus != pytest.ExitCode.OK:
            return
        labels = [spec.label for spec in self._checker.specs]
        if session.config.getoption("lf", False) or session.config.getoption("stepwise", False):
            # These options leave out the tests that passed before, which may be all those of a backend.
            labels = [label for label in labels if label in self._tested_backends]
        unjudged = [label for label in labels if label not in self._judged_backends]
        if unjudged:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
            print(printable(f" gscheck: NOTHING JUDGED on {all_of(unjudged)}"))

    def pytest_unconfigure(self) -> None:
        self._checker.close()
