import re
from pathlib import Path

import click

from gscheck.commands import common, reports


def _shard(context: click.Context, parameter: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,5})/([0-9]{1,5})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N, where I runs from 1 to N")
    return int(match[1]), int(match[2])


@click.command("run", short_help="Run cases on backends and judge the results.")
@common.optional_paths
@common.suites
@common.backends
@common.backend_options
@common.patterns
@common.op
@click.option("--opset", metavar="16,20,22", help="Run each case at each of these opsets; com.microsoft is one too.")
@click.option("--model", metavar="FILE.onnx", type=common.FILE, help="Run this graph in place of the single operator.")
@click.option("--dynamic-axes", is_flag=True, help="Use symbolic sizes, and one session for cases of different shapes.")
@common.tolerance
@click.option("--run-skipped", metavar="CATEGORY|all", multiple=True, help="Run skipped cases too. Repeatable.")
@common.timeout
@click.option("--strict", is_flag=True, help="Fail on unsupported and unverified cases, and on an outdated baseline.")
@click.option("--baseline", metavar="FILE|bundled", help="Results that are known not to pass.")
@click.option("--update-baseline", is_flag=True, help="Record this run in the baseline.")
@click.option(
    "--shard", metavar="I/N", default="1/1", callback=_shard, help="Run only part I of N; see `gscheck merge`."
)
@click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(1, 256),
    help="Cases at once.  [default: half the cores, up to 4, in a long run]",
)
@reports.options
def command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    backends: tuple[str, ...],
    options: tuple[str, ...],
    patterns: tuple[str, ...],
    op: str | None,
    opset: str | None,
    model: Path | None,
    dynamic_axes: bool,
    tolerance: str,
    run_skipped: tuple[str, ...],
    timeout: float,
    strict: bool,
    baseline: str | None,
    update_baseline: bool,
    shard: tuple[int, int],
    jobs: int | None,
    verbose: bool,
    **files: Path | None,
) -> int:
    """Run cases on backends and judge the results.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites run.
    With no -b, the backend is ort.

    \b
    Exit codes: 0 all well; 1 failures; 2 bad usage or a bad fixture;
    3 a backend cannot start; 5 a backend had nothing judged; 130 interrupted.
    """
    if update_baseline and baseline in (None, "bundled"):
        raise click.UsageError("--update-baseline needs --baseline FILE")
    if model and opset:
        raise click.UsageError("a model has its own opset, so --model takes no --opset")

    from gscheck.backends.registry import parse_backends
    from gscheck.fixture.loading import load_or_default
    from gscheck.report.terminal import progress_bar
    from gscheck.runner.baselines import BaselineChoice
    from gscheck.runner.graph import Graph
    from gscheck.runner.jobs import plan
    from gscheck.runner.options import RunOptions, parse_opsets
    from gscheck.runner.run import Lane, run_jobs

    settings = RunOptions(
        auto_tolerance=tolerance == "auto",
        run_skipped=frozenset(word.lower() for text in run_skipped for word in text.split(",")),
        timeout=timeout,
        strict=strict,
        op=op,
        opsets=parse_opsets(opset),
        dynamic_axes=dynamic_axes,
        graph=Graph(model) if model else None,
        shard=shard,
        jobs=jobs,
    )
    with Lane(parse_backends(backends, options), timeout) as lane:  # the backends start while the files load
        loaded = load_or_default(paths, suites, op)
        cases = loaded.cases()
        common.warn(loaded.problems)
        known = BaselineChoice(baseline, update=update_baseline)
        reports.check_targets(files, [known.path, model])
        with progress_bar() as progress:
            run = run_jobs(plan(cases, settings, patterns), lane, settings, progress)
    return reports.deliver(known.settle(run), files, verbose)
