from collections.abc import Sequence
from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import leave_stdout_to, say, warn
from gscheck.errors import ExitCode, GscheckError


@click.command("gen", short_help="Pin the reference's outputs in fixtures.")
@options.paths
@click.option("-o", "--out", metavar="OUT", type=options.NEW_FILE_OR_FOLDER, help="A file, or a folder for several.")
@click.option("--in-place", is_flag=True, help="Write into the fixtures themselves.")
@click.option("--check", is_flag=True, help="Write nothing; report each pin that the reference contradicts.")
@click.option("--inputs", is_flag=True, help="Write the values of generated inputs out too.")
@click.option("--force", is_flag=True, help="Replace pins that differ from the reference.")
@options.op
@click.option("--opset", metavar="N", help="Convert the fixtures to this opset's spelling.")
def command(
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
    from gscheck.commands.gen.checking import check_pins
    from gscheck.commands.gen.pinning import PinOptions, write_pins
    from gscheck.commands.overwriting import require_distinct
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.loading import LoadedFixtures
    from gscheck.runner.options import parse_opsets

    if [out is not None, in_place, check].count(True) != 1:
        raise click.UsageError("give exactly one of -o, --in-place and --check")
    if check and (inputs or force or opset):
        raise click.UsageError("--check writes nothing, so it takes no option about what to write")
    opsets = parse_opsets(opset)
    if len(opsets) > 1:
        raise click.UsageError("gen takes one opset")
    pin_options = PinOptions(inputs=inputs, force=force, opset=opsets[0] if opsets else None)

    loaded = LoadedFixtures(paths, op=op)
    fixtures = loaded.valid()
    warn(loaded.problems)
    files = [fixture.path for fixture in fixtures]
    targets = files if out is None else _targets(files, paths, out)
    moved = [target for file, target in zip(files, targets, strict=True) if target.resolve() != file.resolve()]
    inputs_read = list(loaded.files())
    for target in moved:
        require_distinct({"-o": target}, inputs_read)
    leave_stdout_to(targets)
    any_stale = False
    with Oracle() as oracle:
        for fixture, target in zip(fixtures, targets, strict=True):
            if check:
                checked = check_pins(fixture, oracle)
                any_stale = any_stale or bool(checked.stale)
                say(*checked.remarks, *checked.stale, f"{target}: {checked}")
            else:
                written = write_pins(fixture, target, oracle, pin_options)
                say(*written.remarks, f"{target}: {written}")
    return ExitCode.FAILED if any_stale else ExitCode.OK


def _targets(files: Sequence[Path], paths: Sequence[Path], out: str) -> list[Path]:
    """Where `-o` puts each fixture. One that was found in a folder keeps its place below that folder."""
    is_folder = out.endswith("/") or Path(out).is_dir()
    if len(paths) == 1 and not paths[0].is_dir() and not is_folder:
        return [Path(out)]
    targets = []
    for file in files:
        folder = next((path for path in paths if path.is_dir() and file.is_relative_to(path)), file.parent)
        target = Path(out) / file.relative_to(folder)
        if target in targets:
            raise GscheckError(f"two fixtures would both be written to {target}", "run gen once for each")
        targets.append(target)
    return targets
