"""`gscheck run`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click
import cloup
from click.core import ParameterSource

from gscheck.cli import options
from gscheck.cli.output import warn
from gscheck.cli.reports import prepare_reports, remove_old_reports_on_error, report_options, write_reports
from gscheck.core.backend import BackendSpec
from gscheck.files import require_writable_folder

if TYPE_CHECKING:
    from gscheck.runner.sources.model.source import ModelRun
    from gscheck.tools.only_failed import EarlierFailures

_ONLY_FOR_MODELS = ("--feeds", "--against")
_ONLY_FOR_FIXTURES = ("--suite", "--op", "--opset", "--model", "--repeat", "--dynamic-axes", "--shard")


def _parse_shard(context: click.Context, parameter: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,5})/([0-9]{1,5})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N, where I runs from 1 to N")
    return int(match[1]), int(match[2])


def _require_suitable_options(*, is_model: bool) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        if context.get_parameter_source(str(parameter.name)) is not ParameterSource.COMMANDLINE:
            continue
        option = parameter.opts[0]
        if is_model and option in _ONLY_FOR_FIXTURES:
            raise click.UsageError(f"{option} is for fixtures; `gscheck import` writes a model's nodes as fixtures")
        if not is_model and option in _ONLY_FOR_MODELS:
            raise click.UsageError(f"{option} needs a model as the PATH")


def _baseline_file(baseline: str | None, *, update: bool, max_failures: int | None) -> Path | None:
    """The user's own file, if `--baseline` names one. Refuses an update that could not record the whole run."""
    from gscheck.judge.baseline.file import BUNDLED

    path = Path(baseline) if baseline and baseline != BUNDLED else None
    if update and path is None:
        raise click.UsageError("--update-baseline needs --baseline FILE")
    if update and max_failures:
        raise click.UsageError("--update-baseline records every failure, so it takes no --max-failures or -x")
    return path


def _named_model(paths: Sequence[Path], suites: Sequence[str], ids: Sequence[str]) -> Path | None:
    """The model that is to be judged, if any. With no PATH and no suite, the first id may name it."""
    from gscheck.core.case import fixture_of
    from gscheck.runner.selection import find_model

    if ids and not paths and not suites:
        paths = [Path(fixture_of(ids[0]))]
    return find_model(paths)


def _read_earlier_failures(
    report: Path, new_report: Path | None, shard_count: int, default_specs: Sequence[BackendSpec]
) -> "EarlierFailures":
    """`default_specs` are the backends that run because the command has no `-b`. It is empty if there is one."""
    from gscheck.tools.only_failed import EarlierFailures  # Other runs are spared this import.

    earlier = EarlierFailures(report, new_report)
    earlier.require_suitable_shard(shard_count)
    if default_specs:
        earlier.require_backend_not_forgotten(default_specs)
    return earlier


@cloup.command("run", short_help="Run cases on backends and judge the results.")
@options.optional_paths
@cloup.option_group(
    "Cases",
    options.suites,
    options.patterns,
    options.case_ids,
    cloup.option(
        "--only-failed",
        metavar="REPORT.json",
        type=options.FILE,
        help="Only the cases that failed or had an error in this report. --json may name the same file.",
    ),
    options.op,
    options.feeds,
    cloup.option("--run-skipped", metavar="CATEGORY|all", multiple=True, help="Run skipped cases too. Repeatable."),
)
@cloup.option_group(
    "Backends",
    options.backends,
    options.backend_options,
    options.timeout,
)
@cloup.option_group(
    "What a backend is given",
    cloup.option(
        "--opset", metavar="16,20,22", help="Run each case at each of these opsets; com.microsoft is one too."
    ),
    cloup.option("--model", metavar="FILE.onnx", type=options.FILE, help="Run this graph in place of the operator."),
    cloup.option(
        "--repeat", metavar="N", type=click.IntRange(1), default=1, help="Run each case N times, to hunt for races."
    ),
    cloup.option("--dynamic-axes", is_flag=True, help="Use symbolic sizes, and one session for different shapes."),
)
@cloup.option_group(
    "Verdicts",
    options.tolerance,
    options.precision,
    options.position_precision,
    cloup.option("--against", metavar="BACKEND", help="For a model, the backend whose outputs are the expected ones."),
    cloup.option("--strict", is_flag=True, help="Fail on unsupported and unverified cases, and an outdated baseline."),
    cloup.option("--baseline", metavar="FILE|bundled", help="Results that are known not to pass."),
    cloup.option("--update-baseline", is_flag=True, help="Record this run in the baseline."),
    cloup.option(
        "--max-failures", metavar="N", type=click.IntRange(1), help="Stop once N results have failed the run."
    ),
    cloup.option("-x", "stop_at_first", is_flag=True, help="The same as --max-failures 1."),
)
@cloup.option_group(
    "Parallel runs",
    cloup.option(
        "-j",
        "--jobs",
        "lanes",
        metavar="N",
        type=click.IntRange(1, 256),
        help="Cases at once.  [default: half the cores, up to 4, in a long run]",
    ),
    cloup.option(
        "--shard", metavar="I/N", default="1/1", callback=_parse_shard, help="Run part I of N; see `gscheck merge`."
    ),
)
@report_options
@cloup.option_group("Bug reports", options.reproducer)
def command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    patterns: tuple[str, ...],
    ids: tuple[str, ...],
    only_failed: Path | None,
    op: str | None,
    feeds: tuple[str, ...],
    run_skipped: tuple[str, ...],
    backends: tuple[str, ...],
    backend_options: tuple[str, ...],
    timeout: float,
    opset: str | None,
    model: Path | None,
    repeat: int,
    dynamic_axes: bool,
    tolerance: str,
    precision: str | None,
    position_precision: str | None,
    against: str | None,
    strict: bool,
    baseline: str | None,
    update_baseline: bool,
    max_failures: int | None,
    stop_at_first: bool,
    lanes: int | None,
    shard: tuple[int, int],
    junit_gate: bool,
    verbose: bool,
    reproducer: Path | None,
    **report_files: Path | None,
) -> int:
    """Run cases on backends and judge the results.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites run.
    A PATH may also be one ONNX model, or a folder of test data with one, whose outputs and nodes are then judged.
    With no -b, the backend is ort.

    \b
    Exit codes: 0 all well; 1 failures; 2 bad usage or a bad fixture;
    3 a backend cannot start; 5 a backend had nothing judged; 130 interrupted.
    """
    from gscheck.backends.registry import FILES_KIND, interpreter_of, parse_backend, parse_backends
    from gscheck.workers.process import WorkerProcess

    remove_old_reports_on_error(report_files, keep=[only_failed])
    # Importing NumPy is much of a short run's time. The workers are launched first, so that they do it meanwhile.
    specs = parse_backends(backends, backend_options)
    processes = [click.get_current_context().with_resource(WorkerProcess(interpreter_of(spec))) for spec in specs]

    from gscheck.core.policy import Policy, ToleranceMode
    from gscheck.fixture.loading import CaseFilter, load_or_default
    from gscheck.fixture.manifest import untested_package_notices
    from gscheck.judge.baseline.entries import Baseline
    from gscheck.judge.baseline.file import baseline_digest, bundled_baseline, change_baseline, load_baseline
    from gscheck.judge.baseline.standing import orphan_notice
    from gscheck.judge.baseline.updating import updated
    from gscheck.report.console import progress_bar
    from gscheck.runner.graph import read_graph
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions, parse_opsets
    from gscheck.runner.overwriting import files_of_backends, require_distinct
    from gscheck.runner.rerun_command import selection_words
    from gscheck.runner.schedule import FailureLimit
    from gscheck.runner.sources.fixtures import FixtureRun
    from gscheck.runner.summary import summarise

    if stop_at_first:
        max_failures = 1
    baseline_file = _baseline_file(baseline, update=update_baseline, max_failures=max_failures)
    if model and opset:
        raise click.UsageError("a model has its own opset, so --model takes no --opset")
    if reproducer:
        require_writable_folder(reproducer)
        require_distinct({"--reproducer": reproducer}, filter(None, [*report_files.values(), baseline_file]))
    earlier = None
    if only_failed:
        earlier = _read_earlier_failures(only_failed, report_files["json"], shard[1], () if backends else specs)
        if not paths and not suites and not ids:
            paths, suites = earlier.fixtures()
    # Unless --json replaces it, the report is an input like any other, and an `again:` command may refer to it.
    lasting_report = None if earlier and earlier.is_replaced else only_failed
    run_options = RunOptions(
        policy=Policy(ToleranceMode(tolerance), precision=precision, position_precision=position_precision),
        run_skipped=frozenset(word.lower() for text in run_skipped for word in text.split(",")),
        timeout=timeout,
        op=op,
        opsets=parse_opsets(opset),
        dynamic_axes=dynamic_axes,
        graph=read_graph(model) if model else None,
        shard=shard,
        lanes=lanes,
        repeat=repeat,
        against=parse_backend(against) if against else None,
        selection=selection_words(paths, suites, patterns, ids, lasting_report),
    )

    whole_model = _named_model(paths, suites, ids)
    _require_suitable_options(is_model=whole_model is not None)
    if whole_model:
        specs = [replace(spec, for_model=True) for spec in specs]

    notices: list[str] = []
    with Lane(specs, timeout, processes) as lane:
        work: FixtureRun | ModelRun
        if whole_model:
            from gscheck.onnx_io.model import Model  # A run of fixtures is spared these imports.
            from gscheck.runner.sources.model import source as model_run

            opened = click.get_current_context().with_resource(Model(whole_model))
            work = model_run.ModelRun(opened, feeds, run_options, patterns, ids)
        else:
            # An update of the baseline must know whether the run covers whole fixtures, so it loads every case.
            # So does the files backend, because the name of a case's folder depends on the other cases.
            loads_all = update_baseline or any(spec.id.kind == FILES_KIND for spec in specs)
            only = CaseFilter([*ids, *(earlier.ids if earlier else ())], patterns)
            fixtures = load_or_default(paths, suites, op, ids, None if loads_all else only)
            work = FixtureRun(fixtures, run_options, patterns, ids)
            warn(fixtures.problems)
            if not backends:
                notices = untested_package_notices(fixtures.packages)
        if earlier and earlier.ids:
            work.select(earlier.select([case.id for case in work.cases], ids))
        known = load_baseline(baseline, may_be_new=update_baseline) if baseline else Baseline()
        all_specs = filter(None, [*specs, run_options.against])
        inputs = chain(work.files(), files_of_backends(all_specs), filter(None, [baseline_file, lasting_report]))
        prepare_reports(report_files, inputs, junit_gate=junit_gate)
        if earlier and not earlier.ids:
            if earlier.is_replaced:
                report_files["json"] = None  # The earlier report says more than an empty one would.
            run = summarise(earlier.empty_log(), strict=strict)
            return write_reports(run, report_files, junit_gate=junit_gate, verbose=verbose)
        failure_limit = FailureLimit(max_failures, known, strict) if max_failures else None
        with progress_bar() as progress:
            log = work.run(lane, progress, failure_limit, known if baseline else None)

    if earlier:
        log = earlier.completed(log, dynamic_axes=dynamic_axes)
    if report_files["json"]:
        # `merge` compares these. Shards that update a baseline each see another state of it, and that is no mistake.
        digest = None if update_baseline else baseline_digest(known)
        log = replace(log, scope=replace(log.scope, content=work.digest(), baseline=digest))
    if baseline_file and update_baseline and not log.interrupted:
        # If nothing was judged, the set-up may be broken, and its errors must not take the place of real entries.
        spared = [
            each
            for each in log.backends
            if known.name_of(each) in known.backends and not log.has_evidence_on(each.label)
        ]
        notices += (f"nothing was judged on {each.label}, so its baseline stays as it was" for each in spared)
        recorded = replace(log, backends=tuple(each for each in log.backends if each not in spared))
        known = change_baseline(baseline_file, partial(updated, log=recorded, whole_fixtures=work.is_whole(log)))
    notices += filter(None, [orphan_notice(known, [] if whole_model else work.cases)])
    log = replace(log, notices=(*log.notices, *notices))
    known_bugs = bundled_baseline() if any(result.broken for result in log.results) else None
    run = summarise(log, strict=strict, baseline=known, known_bugs=known_bugs)
    exit_code = write_reports(run, report_files, junit_gate=junit_gate, verbose=verbose)
    if reproducer and not run.interrupted:
        from gscheck.cli.reproducers import write_reproducers  # Other runs are spared this import.

        write_reproducers(reproducer, run.findings, work.failing_call, specs, timeout)
    return exit_code
