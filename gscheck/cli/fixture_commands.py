"""The commands that work on fixtures and need no backend: `validate`, `gen`, `audit`, `import` and `export`."""

from pathlib import Path

import click

from gscheck.cli import options


@click.command("validate", short_help="Check fixtures and kernel packages without running them.")
@options.paths
@click.option("--strict", is_flag=True, help="Treat warnings, such as unknown keys, as errors.")
@options.op
def validate_command(paths: tuple[Path, ...], strict: bool, op: str | None) -> int:
    """Check the form and the meaning of fixtures, and report every problem. A PATH is a file or a folder.

    If a PATH is, holds or lies in a kernel package, its manifest and its templates are checked too.
    """
    from gscheck.tools.validate import validate

    return validate(paths, op, strict=strict)


@click.command("gen", short_help="Pin the reference's outputs in fixtures.")
@options.paths
@click.option("-o", "--out", metavar="OUT", type=options.NEW_FILE_OR_FOLDER, help="A file, or a folder for several.")
@click.option("--in-place", is_flag=True, help="Write into the fixtures themselves.")
@click.option("--check", is_flag=True, help="Write nothing; report each pin that the reference contradicts.")
@click.option("--inputs", is_flag=True, help="Write the values of generated inputs out too.")
@click.option("--force", is_flag=True, help="Replace pins that differ from the reference.")
@options.op
@click.option("--opset", metavar="N", help="Convert the fixtures to this opset's spelling.")
def gen_command(
    paths: tuple[Path, ...],
    out: str | None,
    in_place: bool,
    check: bool,
    inputs: bool,
    force: bool,
    op: str | None,
    opset: str | None,
) -> int:
    """Write the reference's outputs into fixtures as pins, and leave the rest of their text as it is."""
    from gscheck.runner.options import parse_opsets
    from gscheck.tools.gen import PinOptions, generate

    if [out is not None, in_place, check].count(True) != 1:
        raise click.UsageError("give exactly one of -o, --in-place and --check")
    if check and (inputs or force or opset):
        raise click.UsageError("--check writes nothing, so it takes no option about what to write")
    opsets = parse_opsets(opset)
    if len(opsets) > 1:
        raise click.UsageError("gen takes one opset")
    pin_options = PinOptions(inputs=inputs, force=force, opset=opsets[0] if opsets else None)

    options.leave_stdout_to([Path(out)] if out else paths)
    return generate(paths, op, out, None if check else pin_options)


@click.command("audit", short_help="Measure how many faults a set of cases would catch.")
@options.optional_paths
@options.suites
@options.patterns
@options.op
@options.precision
@options.position_precision
@click.option("--min-score", metavar="PERCENT", type=click.FloatRange(0, 100), default=0, help="Exit 1 below this.")
@click.option("--confined", is_flag=True, help="Apply --min-score and -o to faults confined to one path too.")
@click.option("-o", "--out", metavar="FILE", type=options.FILE, help="Write a few cases that catch the survivors.")
@click.option("-v", "--verbose", is_flag=True, help="List every fault, path and weak case.")
def audit_command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    patterns: tuple[str, ...],
    op: str | None,
    precision: str | None,
    position_precision: str | None,
    min_score: float,
    confined: bool,
    out: Path | None,
    verbose: bool,
) -> int:
    """Say what the cases cover, which faults of the catalogue survive them, and which cases are weak.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites are audited.
    """
    from gscheck.tools.audit.printout import report_audit

    policy = options.policy_of(precision, position_precision)
    if out and policy.kernel_precision:
        raise click.UsageError("-o writes cases that catch faults at full precision, so it takes no other precision")
    options.leave_stdout_to([out])
    return report_audit(paths, suites, patterns, op, policy, out, min_score, confined=confined, verbose=verbose)


@click.command("import", short_help="Make fixtures from ONNX test data, or from a model's nodes.")
@options.optional_paths
@options.feeds
@click.option(
    "--node-tests",
    "ops",
    metavar="OPERATOR",
    multiple=True,
    help="This operator's tests from the onnx package. Repeatable.",
)
@click.option(
    "-o", "--out", metavar="OUT", type=options.NEW_FILE_OR_FOLDER, required=True, help="A .json file, or a folder."
)
def import_command(paths: tuple[Path, ...], feeds: tuple[str, ...], ops: tuple[str, ...], out: str) -> int:
    """Make a fixture for each operator. A PATH is a model, or a folder with model.onnx in or below it.

    A model of several nodes gives a case for each node that gscheck has a reference for.
    Exits 1 if a test or a node had to be left out.
    """
    if not paths and not ops:
        raise click.UsageError("give a PATH, or --node-tests")
    if feeds and not paths:
        raise click.UsageError("--feeds needs a model as the PATH")

    from gscheck.tools.importing import import_paths

    return import_paths(paths, feeds, ops, out)


@click.command("export", short_help="Write cases as ONNX test data.")
@options.optional_paths
@options.suites
@options.patterns
@options.op
@click.option("--fair", is_flag=True, help="Leave out the cases that a correct kernel may fail in a plain comparison.")
@click.option("--raw", is_flag=True, help="Write each input as raw bytes too, for a device that cannot read protobuf.")
@click.option("-o", "--out", metavar="FOLDER", type=options.FILE_OR_FOLDER, required=True, help="Where to write.")
def export_command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    patterns: tuple[str, ...],
    op: str | None,
    fair: bool,
    raw: bool,
    out: Path,
) -> int:
    """Write each case as a folder with model.onnx and test_data_set_0, as onnx_test_runner reads them.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites are written.
    `gscheck run -b files:FOLDER` judges the outputs that a device computes for them.
    """
    from gscheck.tools.exporting import export

    return export(paths, suites, patterns, op, out, fair=fair, raw=raw)
