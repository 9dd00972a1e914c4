from pathlib import Path

import click

from gscheck.commands import common
from gscheck.errors import GscheckError
from gscheck.text import plural


@click.command("gen", short_help="Pin the reference's outputs in fixtures.")
@common.paths
@click.option("-o", "--out", metavar="OUT", type=common.ANY_PATH, help="Write here: a file, or a folder for several.")
@click.option("--in-place", is_flag=True, help="Write into the fixtures themselves.")
@click.option("--check", is_flag=True, help="Write nothing; report each pin that the reference contradicts.")
@click.option("--inputs", is_flag=True, help="Write the values of generated inputs out too.")
@click.option("--force", is_flag=True, help="Replace pins that differ from the reference.")
@common.op
@click.option("--opset", metavar="N", help="Convert the fixtures to this opset's spelling.")
def command(
    paths: tuple[Path, ...],
    out: Path | None,
    in_place: bool,
    check: bool,
    inputs: bool,
    force: bool,
    op: str | None,
    opset: str | None,
) -> int:
    """Write the reference's outputs into fixtures, and leave the rest of their text as it is."""
    if (out is not None) + in_place + check != 1:
        raise click.UsageError("give exactly one of -o, --in-place and --check")
    if check and (inputs or force or opset):
        raise click.UsageError("--check writes nothing, so it takes no option about what to write")

    from gscheck.commands.gen import pins as gen
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.loading import LoadedFixtures
    from gscheck.runner.options import RunOptions, parse_opsets

    versions = parse_opsets(opset)
    if len(versions) > 1:
        raise click.UsageError("gen takes one opset")
    oracle = click.get_current_context().with_resource(Oracle(RunOptions.timeout))
    loaded = LoadedFixtures(paths, op=op)
    fixtures = loaded.valid()
    common.warn(loaded.problems)
    stale = 0
    for fixture, target in zip(fixtures, _targets([f.path for f in fixtures], paths, out), strict=True):
        if check:
            tally = gen.check(fixture, oracle)
            stale += len(tally.stale)
            counts = f"{plural(tally.kept, 'pin')} confirmed, {len(tally.stale):,} stale"
        else:
            tally = gen.Generation(
                fixture, target, oracle, inputs=inputs, force=force, opset=next(iter(versions), None)
            ).write()
            counts = f"{plural(tally.written, 'pin')} written, {tally.kept:,} kept"
        counts += (
            f", {plural(tally.unpinned, 'output')} unpinned" + f", {plural(tally.inputs, 'input')} written" * inputs
        )
        common.say(*tally.remarks, *tally.stale, f"{target}: {counts}")
    return 1 if stale else 0


def _targets(files: list[Path], paths: tuple[Path, ...], out: Path | None) -> list[Path]:
    if out is None:
        return files
    if len(paths) == 1 and not paths[0].is_dir() and not out.is_dir():
        return [out]
    targets = []
    for file in files:
        folder = next((path for path in paths if path.is_dir() and file.is_relative_to(path)), file.parent)
        targets.append(out / file.relative_to(folder))
    if len(set(targets)) < len(targets):
        twice = next(target for target in targets if targets.count(target) > 1)
        raise GscheckError(f"two fixtures would both be written to {twice}", "run gen once for each")
    return targets
