"""`run`: choose the source of the cases, run them, apply the baseline, and write the reports."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from gscheck.backends.registry import replays
from gscheck.core.backend import BackendSpec
from gscheck.core.case import fixture_of
from gscheck.core.result import Status
from gscheck.core.run import RunLog
from gscheck.errors import GscheckError
from gscheck.files import require_writable_folder
from gscheck.fixture.loading import CaseFilter, load_or_default
from gscheck.fixture.manifest import untested_package_notices
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.file import BUNDLED, baseline_digest, change_baseline, load_baseline
from gscheck.judge.baseline.standing import orphan_notice
from gscheck.judge.baseline.updating import left_as_they_were, updated
from gscheck.report.console import progress_bar
from gscheck.report.files import Reports
from gscheck.report.output import warn
from gscheck.report.overwriting import files_of_backends, require_distinct
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.default_operators import operators_to_check
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import selection_words
from gscheck.runner.schedule import FailureLimit
from gscheck.runner.selection import find_model
from gscheck.runner.sources.fixtures import FixtureRun
from gscheck.workers.process import WorkerProcess

if TYPE_CHECKING:
    from gscheck.runner.sources.model.source import ModelRun
    from gscheck.tools.only_failed import EarlierFailures

_ONLY_FOR_MODELS = ("--feeds", "--against")
_ONLY_FOR_FIXTURES = ("--suite", "--op", "--opset", "--model", "--repeat", "--dynamic-axes", "--shard")


@dataclass(frozen=True)
class Selection:
    """The options that say which cases run."""

    paths: Sequence[Path]
    suites: Sequence[str]
    patterns: Sequence[str]
    ids: Sequence[str]
    feeds: Sequence[str]
    only_failed: Path | None
    typed_options: Collection[str]  # The first spelling of each option that the command line has.

    def model(self) -> Path | None:
        """The model that is to be judged, if any. With no PATH and no suite, the first id may name it."""
        by_id = self.ids and not self.paths and not self.suites
        model = find_model([Path(fixture_of(self.ids[0]))] if by_id else self.paths)
        for option in self.typed_options:
            if model and option in _ONLY_FOR_FIXTURES:
                raise GscheckError(f"{option} is for fixtures", "`gscheck import` writes a model's nodes as fixtures")
            if not model and option in _ONLY_FOR_MODELS:
                raise GscheckError(f"{option} needs a model as the PATH")
        return model


@dataclass(frozen=True)
class Gate:
    """The options that say which results fail the run."""

    baseline: str | None
    update_baseline: bool
    strict: bool
    max_failures: int | None

    def __post_init__(self) -> None:
        if self.update_baseline and self.baseline_file is None:
            raise GscheckError("--update-baseline needs --baseline FILE")
        if self.update_baseline and self.max_failures:
            raise GscheckError("--update-baseline records every failure, so it takes no --max-failures or -x")

    @property
    def baseline_file(self) -> Path | None:
        return Path(self.baseline) if self.baseline and self.baseline != BUNDLED else None


def run_gate(
    selection: Selection,
    specs: Sequence[BackendSpec],
    processes: Sequence[WorkerProcess],
    options: RunOptions,
    gate: Gate,
    reports: Reports,
    reproducer: Path | None,
) -> int:
    """Returns the exit code. `processes` has one for each backend, launched in advance."""
    if reproducer:
        require_writable_folder(reproducer)
        require_distinct({"--reproducer": reproducer}, filter(None, [*reports.files.values(), gate.baseline_file]))
    earlier = _earlier_failures(selection, specs, options, reports)
    if earlier and not (selection.paths or selection.suites or selection.ids):
        paths, suites = earlier.fixtures()
        selection = replace(selection, paths=paths, suites=suites)
    # Unless --json replaces it, the report is an input like any other, and an `again:` command may refer to it.
    lasting_report = None if earlier and earlier.is_replaced else selection.only_failed
    words = selection_words(selection.paths, selection.suites, selection.patterns, selection.ids, lasting_report)
    options = replace(options, selection=words)
    model = selection.model()
    specs = [replace(spec, for_model=model is not None) for spec in specs]

    with ExitStack() as files:
        with Lane(specs, options.timeout, processes) as lane:
            source, notices = _open_source(selection, model, lane, options, gate, earlier, files)
            baseline = load_baseline(gate.baseline, may_be_new=gate.update_baseline) if gate.baseline else None
            backend_files = files_of_backends(filter(None, [*specs, options.against]))
            reports.require_safe(
                chain(source.files(), backend_files, filter(None, [gate.baseline_file, lasting_report]))
            )
            if earlier and not earlier.ids:
                # The earlier report says more than an empty one would.
                reports = reports.without("json") if earlier.is_replaced else reports
                return reports.write(conclude(Observed(earlier.empty_log()), strict=gate.strict))
            limit = FailureLimit(gate.max_failures, baseline or Baseline(), gate.strict) if gate.max_failures else None
            with progress_bar() as progress:
                observed = source.run(lane, progress, limit, baseline)

        log = earlier.completed(observed.log, dynamic_axes=options.dynamic_axes) if earlier else observed.log
        if "json" in reports.files:
            # `merge` compares these. Shards that update a baseline each see another state of it, which is no mistake.
            digest = None if gate.update_baseline else baseline_digest(baseline or Baseline())
            log = replace(log, scope=replace(log.scope, content=source.digest(), baseline=digest))
        if baseline and gate.baseline_file and gate.update_baseline and not log.interrupted:
            spared = left_as_they_were(baseline, log)
            notices += (f"nothing was judged on {each.label}, so its baseline stays as it was" for each in spared)
            baseline = change_baseline(
                gate.baseline_file, partial(updated, log=log, whole_fixtures=source.is_whole(log))
            )
        if not (selection.paths or selection.suites or selection.ids or options.op):
            notices += _default_suite_notices(log)
        if baseline:
            notices.append(orphan_notice(baseline, [] if model else source.cases))

        run = conclude(replace(observed, log=log).with_notices(*notices), baseline, strict=gate.strict)
        exit_code = reports.write(run)
        if reproducer and not run.interrupted:
            from gscheck.tools.reproducers import write_reproducers  # Other runs are spared this import.

            write_reproducers(reproducer, run.findings, source.failing_call, specs, options.timeout)
        return exit_code


def _default_suite_notices(log: RunLog) -> list[str]:
    """A kernel for another operator raises on every case, which looks like a bug of its own."""
    erring = [
        each for each in log.backends if log.counts(each.label)[Status.ERROR] and not log.has_evidence_on(each.label)
    ]
    return [f"the default suites test {log.results[0].op_name}; --op or --suite selects others"] if erring else []


def _earlier_failures(
    selection: Selection, specs: Sequence[BackendSpec], options: RunOptions, reports: Reports
) -> "EarlierFailures | None":
    if selection.only_failed is None:
        return None
    from gscheck.tools.only_failed import EarlierFailures  # Other runs are spared this import.

    earlier = EarlierFailures(selection.only_failed, reports.files.get("json"))
    earlier.require_suitable_shard(options.shard[1])
    if "-b" not in selection.typed_options:
        earlier.require_backend_not_forgotten(specs)
    return earlier


def _open_source(
    selection: Selection,
    model: Path | None,
    lane: Lane,
    options: RunOptions,
    gate: Gate,
    earlier: "EarlierFailures | None",
    files: ExitStack,
) -> "tuple[FixtureRun | ModelRun, list[str]]":
    """The source, and any notices about it. A model stays open for as long as `files` does."""
    source: FixtureRun | ModelRun
    notices: list[str] = []
    if model:
        from gscheck.onnx_io.model import Model  # A run of fixtures is spared these imports.
        from gscheck.runner.sources.model import source as of_model

        opened = files.enter_context(Model(model))
        source = of_model.ModelRun(opened, selection.feeds, options, selection.patterns, selection.ids)
    else:
        # An update of the baseline must know whether the run covers whole fixtures, so it loads every case.
        # So does a run of exported cases, because the name of a case's folder depends on the other cases.
        loads_all = gate.update_baseline or any(replays(worker.spec) for worker in lane.workers)
        only = (
            None if loads_all else CaseFilter([*selection.ids, *(earlier.ids if earlier else ())], selection.patterns)
        )
        names_cases = selection.paths or selection.suites or selection.ids or earlier
        operators, notices = ([], []) if names_cases else operators_to_check(lane, options.op)
        fixtures = load_or_default(selection.paths, selection.suites, options.op, selection.ids, only, operators)
        source = FixtureRun(fixtures, options, selection.patterns, selection.ids)
        warn(fixtures.problems)
        if "-b" not in selection.typed_options:
            notices += untested_package_notices(fixtures.packages)
    if earlier and earlier.ids:
        source.select(earlier.select([case.id for case in source.cases], selection.ids))
    return source, notices
