"""`run --only-failed`: which cases an earlier report asks to run again, and what the new report must say of them."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.core.backend import BackendSpec
from gscheck.core.case import fixture_of
from gscheck.core.run import RunLog
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import is_stream
from gscheck.fixture.loading import fixtures_named_by
from gscheck.report.json_reader import read_report
from gscheck.text import all_of, plural


class EarlierFailures:
    """The cases that failed in a report, and its *pending* ones: older failures that its run did not check again."""

    def __init__(self, path: Path, new_report: Path | None) -> None:
        """`new_report` is the file of `--json`. Raises GscheckError if `path` is not a report that can be used."""
        self.path = path
        #: Whether this run writes its own report over the earlier one, as it does in the usual loop.
        self.is_replaced = (
            new_report is not None
            and not is_stream(new_report)
            and os.path.realpath(new_report) == os.path.realpath(path)
        )
        self._run = read_report(path)
        self._failures = [result for result in self._run.results if result.broken]
        self.ids = tuple(dict.fromkeys([*(result.id for result in self._failures), *self._run.scope.pending]))
        self._missing: list[str] = []  # Those of the ids that no loaded case has.
        self._removed: set[str] = set()  # Those of the missing ids whose fixture is loaded.
        if not self.ids and self._run.exit_code != ExitCode.OK:
            # Running nothing would end with 0, and `gscheck run ... || gscheck run --only-failed ...` would pass.
            cause = f"{path} has no failed case to run again, but its run ended with exit code {self._run.exit_code}"
            raise GscheckError(cause, "run without --only-failed")

    def fixtures(self) -> tuple[tuple[Path, ...], tuple[str, ...]]:
        """The paths and the suites to read if the command names none."""
        return fixtures_named_by(self.ids or [result.id for result in self._run.results])

    def require_suitable_shard(self, shard_count: int) -> None:
        """Every shard must split the same list of failures, or some would be run by none of them."""
        if shard_count > 1 and self.is_replaced:
            cause = f"every shard must read the same {self.path}, so --json cannot replace it"
            raise GscheckError(cause, "name another file")
        if shard_count > 1 and self._run.scope.shards > 1:
            cause = f"{self.path} is the report of one shard, and --shard would run only a part of its failures"
            raise GscheckError(cause, "leave out --shard, or join the reports with `gscheck merge` first")

    def require_backend_not_forgotten(self, default_specs: Sequence[BackendSpec]) -> None:
        """For a command with no `-b`. The default backend would pass another's failures, and the list would be lost."""
        others = self._backends_other_than([spec.label for spec in default_specs])
        if others and self.is_replaced:
            raise GscheckError(f"{self.path} has failures on {all_of(others)}", "name the backend to run with -b")

    def _backends_other_than(self, labels: Collection[str]) -> list[str]:
        """The labels of the report's other backends that have failures. A pending case may have failed on any."""
        failed_on = {result.backend for result in self._failures}
        suspected = [each.label for each in self._run.backends if each.label in failed_on or self._run.scope.pending]
        return [label for label in suspected if label not in labels]

    def select(self, loaded_ids: Sequence[str], wanted_ids: Sequence[str]) -> list[str]:
        """The ids of the cases to run. `wanted_ids` are those of `--case`, which must be among the loaded ones."""
        loaded = set(loaded_ids)
        loaded_fixtures = {fixture_of(case_id) for case_id in loaded}
        self._missing = [case_id for case_id in self.ids if case_id not in loaded]
        self._removed = {case_id for case_id in self._missing if fixture_of(case_id) in loaded_fixtures}
        if len(self._missing) == len(self.ids):
            cause = f"none of the cases that failed in {self.path}, such as {self.ids[0]}, is among those loaded"
            raise GscheckError(cause, "run from the same folder and on the same fixtures, or without --only-failed")
        selected = [case_id for case_id in self.ids if case_id in loaded and (not wanted_ids or case_id in wanted_ids)]
        if not selected:
            raise GscheckError(f"no case that --case names failed in {self.path}", "leave out one of the two options")
        return selected

    def empty_log(self) -> RunLog:
        """What the run has to say if the report has no failures."""
        return RunLog((), (), notices=(f"{self.path} has no failures, so no case was run",))

    def completed(self, log: RunLog, *, dynamic_axes: bool) -> RunLog:
        """Add the notices to the log of the new run, and the failures that would be lost with the earlier report."""
        done = self._checked_again(log) | self._removed
        pending = tuple(case_id for case_id in self.ids if case_id not in done) if self.is_replaced else ()
        notices = [f"this run is limited to the {plural(len(self.ids), 'case')} that failed in {self.path}"]
        if self._missing:
            notices.append(f"not loaded, and so not run: {len(self._missing):,} of those, such as {self._missing[0]}")
        if pending:
            notices.append(
                f"{self.path} keeps {plural(len(pending), 'case')} that it could not check, for the next time"
            )
        if log.backends and (others := self._backends_other_than([record.label for record in log.backends])):
            notices.append(f"{self.path} has failures on {all_of(others)}, which this run does not test")
        if dynamic_axes or any(result.is_unsteady for result in self._failures):
            notices.append("a failure that depends on earlier calls or on chance may pass here without being fixed")
        return replace(log, scope=replace(log.scope, pending=pending), notices=(*log.notices, *notices))

    def _checked_again(self, log: RunLog) -> set[str]:
        """The ids of the cases whose earlier failures the new run has put to the test.

        A case is not among them if it now gets no verdict, or if a variant that failed it no longer runs it.
        """
        earlier_failures = {(result.id, result.backend): result for result in self._failures}
        unchecked = set()
        for result in log.results:
            earlier = earlier_failures.get((result.id, result.backend))
            if earlier is None and result.id not in self._run.scope.pending:
                continue  # The case did not fail on this backend.
            has_verdict = result.judged or result.broken
            failed_variants = earlier.failed_variants if earlier else ()
            if not has_verdict or any(variant not in result.variants for variant in failed_variants):
                unchecked.add(result.id)
        return {result.id for result in log.results} - unchecked
