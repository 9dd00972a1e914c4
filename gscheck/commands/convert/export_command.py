"""`gscheck export`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import say, warn
from gscheck.errors import ExitCode
from gscheck.text import plural, some_of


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
    from gscheck.commands.convert.export_folder import require_own_folder
    from gscheck.commands.convert.exporting import write_case
    from gscheck.commands.convert.fairness import ANY_DEVICE, find_unfairness
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.export_names import ExportNames
    from gscheck.fixture.loading import load_or_default
    from gscheck.judge.expected import expect
    from gscheck.judge.outside.weighing import without_backend
    from gscheck.runner.selection import select

    loaded = load_or_default(paths, suites, op)
    names = ExportNames(loaded.cases())
    selected = [(fixture, case) for fixture in loaded.valid() for case in select(fixture.cases, patterns)]
    warn(loaded.problems)
    for _, case in selected:
        require_own_folder(out / names.of(case))

    written = leftovers = 0
    set_aside: list[Path] = []
    unfair_ids: dict[str, list[str]] = defaultdict(list)  # The key is the reason.
    with Oracle() as oracle:
        for fixture, case in selected:
            if case.node is None:
                say(f"{case.id}: left out, as {case.unbuildable_reason}")
                continue
            folder = out / names.of(case)
            expected = without_backend(expect(case, ANY_DEVICE, oracle.answer))
            # The search takes as long as the export itself. To recommend --fair, one example is enough.
            unfairness = find_unfairness(expected) if fair or not unfair_ids else None
            if unfairness:
                unfair_ids[unfairness].append(case.id)
            if not (fair and unfairness):
                set_aside += write_case(folder, case, fixture, expected, order=written, raw=raw)
                written += 1
            elif folder.exists():
                leftovers += 1

    if unfair_ids:
        say(*(_describe_left_out(unfair_ids) if fair else _recommend_fair(unfair_ids)))
    say(f"{out}: {plural(written, 'case')}")
    if set_aside:
        say(f"set aside, as they belong to an earlier export: {some_of(set_aside)}")
    if leftovers:
        warn([f"warning: {out} still holds {leftovers:,} of the cases that were left out; export to an empty folder"])
    return ExitCode.OK if written else ExitCode.NOTHING_JUDGED


def _describe_left_out(ids_by_reason: Mapping[str, Sequence[str]]) -> Iterator[str]:
    count = sum(map(len, ids_by_reason.values()))
    yield f"left out {plural(count, 'case')} that a correct kernel may fail in a plain comparison:"
    for reason, ids in sorted(ids_by_reason.items(), key=lambda item: len(item[1]), reverse=True):
        yield f"{len(ids):>6,}  {reason}, as in {ids[0]}"


def _recommend_fair(ids_by_reason: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for reason, ids in ids_by_reason.items():
        yield f"a correct kernel may fail some cases in a plain comparison, such as {ids[0]} ({reason})"
    yield "--fair leaves those out, and `gscheck run -b files:FOLDER` judges them rightly"
