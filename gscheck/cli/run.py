"""`gscheck run`."""

import re
from pathlib import Path
from typing import Any

import click
import cloup
from click.core import ParameterSource

from gscheck.cli import options
from gscheck.cli.reports import report_options, reports_from


def _parse_shard(context: click.Context, parameter: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,5})/([0-9]{1,5})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N, where I runs from 1 to N")
    return int(match[1]), int(match[2])


def _typed_options() -> list[str]:
    context = click.get_current_context()
    sources = {each.opts[0]: context.get_parameter_source(str(each.name)) for each in context.command.params}
    return [option for option, source in sources.items() if source is ParameterSource.COMMANDLINE]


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
    reproducer: Path | None,
    **report_values: Any,
) -> int:
    """Run cases on backends and judge the results.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites run.
    A PATH may also be one ONNX model, or a folder of test data with one, whose outputs and nodes are then judged.
    With no -b, the backend is ort.

    \b
    Exit codes: 0 all well; 1 failures; 2 bad usage or a bad fixture;
    3 a backend cannot start; 5 a backend had nothing judged; 130 interrupted.
    """
    from gscheck.backends.registry import interpreter_of, parse_backend, parse_backends
    from gscheck.workers.process import WorkerProcess

    reports = reports_from(report_values, read=[only_failed])
    # Importing NumPy is much of a short run's time. The workers are launched first, so that they do it meanwhile.
    specs = parse_backends(backends, backend_options)
    processes = [click.get_current_context().with_resource(WorkerProcess(interpreter_of(spec))) for spec in specs]

    from gscheck.runner.graph import read_graph
    from gscheck.runner.options import RunOptions, parse_opsets
    from gscheck.tools.gate import Gate, Selection, run_gate

    if model and opset:
        raise click.UsageError("a model has its own opset, so --model takes no --opset")
    gate = Gate(baseline, update_baseline, strict, 1 if stop_at_first else max_failures)
    run_options = RunOptions(
        policy=options.policy_of(precision, position_precision, tolerance),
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
    )
    selection = Selection(paths, suites, patterns, ids, feeds, only_failed, _typed_options())
    return run_gate(selection, specs, processes, run_options, gate, reports, reproducer)
