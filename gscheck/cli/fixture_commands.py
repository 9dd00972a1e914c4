"""The commands that work on fixtures and need no backend: `validate`, `gen`, `audit`, `import` and `export`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gscheck.cli import options
from gscheck.cli.output import leave_stdout_to, say, warn
from gscheck.errors import ExitCode, GscheckError, Problem
from gscheck.files import walk
from gscheck.text import all_of, plural, some_of

if TYPE_CHECKING:
    from gscheck.core.case import Case


@click.command("validate", short_help="Check fixtures and kernel packages without running them.")
@options.paths
@click.option("--strict", is_flag=True, help="Treat warnings, such as unknown keys, as errors.")
@options.op
def validate_command(paths: tuple[Path, ...], strict: bool, op: str | None) -> int:
    """Check the form and the meaning of fixtures, and report every problem. A PATH is a file or a folder.

    If a PATH is, holds or lies in a kernel package, its manifest and its templates are checked too.
    """
    from gscheck.fixture.loading import LoadedFixtures

    loaded = LoadedFixtures(paths, op=op, needs_cases=False)
    cases = [case for fixture in loaded.fixtures for case in fixture.cases]
    # A fixture's reader looks into the manifest beside it too, so both may have met the same problem there.
    of_packages = [problem for manifest in loaded.packages for problem in _package_problems(manifest, cases)]
    problems = list(dict.fromkeys([*loaded.problems, *of_packages]))
    if strict:
        problems = [replace(problem, warning=False) for problem in problems]
    say(*problems)

    warning_count = sum(problem.warning for problem in problems)
    warnings = f", {plural(warning_count, 'warning')}" if warning_count else ""
    if error_count := len(problems) - warning_count:
        say(f"INVALID: {plural(error_count, 'problem')}{warnings}")
        return ExitCode.BAD_INPUT if loaded.unreadable else ExitCode.FAILED
    checked = [plural(len(loaded.packages), "kernel package")] if loaded.packages else []
    if loaded.fixtures:
        checked.insert(0, f"{plural(len(loaded.cases()), 'case')} in {plural(len(loaded.fixtures), 'file')}")
    say(f"OK: {', '.join(checked)}{warnings}")
    return ExitCode.OK


def _package_problems(manifest: Path, cases: "list[Case]") -> list[Problem]:
    from gscheck.backends.package.loading import read_package
    from gscheck.backends.package.validation import limit_problems  # Only a package needs Jinja.

    problems: list[Problem] = []
    if package := read_package(manifest, problems):
        problems += package.shader_problems()
        problems += limit_problems(package, cases)
    return problems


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
    from gscheck.fixture.loading import LoadedFixtures
    from gscheck.oracle.asking import Oracle
    from gscheck.runner.options import parse_opsets
    from gscheck.runner.overwriting import require_distinct
    from gscheck.tools.gen import PinOptions, check_pins, write_pins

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
    from gscheck.core.policy import Policy
    from gscheck.fixture.loading import load_or_default
    from gscheck.fixture.writing import Stamp
    from gscheck.runner.overwriting import require_distinct
    from gscheck.runner.selection import select
    from gscheck.tools.audit.extra_cases import write_extra_cases
    from gscheck.tools.audit.printout import describe
    from gscheck.tools.audit.scoring import audit_cases

    policy = Policy(precision=precision, position_precision=position_precision)
    if out and policy.kernel_precision:
        raise click.UsageError("-o writes cases that catch faults at full precision, so it takes no other precision")
    loaded = load_or_default(paths, suites, op)
    require_distinct({"-o": out}, loaded.files())
    leave_stdout_to([out])
    audits = audit_cases(select(loaded.cases(), patterns), policy)
    warn(loaded.problems)
    if not audits:
        say("NOTHING AUDITED: no valid case is for an operator that has a catalogue of faults")
        return ExitCode.NOTHING_JUDGED
    if out and len(audits) > 1:
        names = all_of(audit.operator_name for audit in audits)
        raise click.UsageError(f"-o writes a fixture for one operator, but the cases are for {names}")

    scores = []
    for audit in audits:
        say(*describe(audit, verbose=verbose))
        scores.append(audit.score().percent)
        if confined:
            scores.append(audit.confined_score().percent)
        if out:
            survivors = {mutant for mutant in audit.alive if confined or mutant.path is None}
            count = write_extra_cases(out, survivors, audit.bundled_suites, Stamp("audit", paths))
            say(f"{out}: {plural(count, 'case')} written" if count else "There is nothing to add.")
    if min(scores) < min_score:
        say(f"FAILED: {min(scores):g}% is below --min-score {min_score:g}")
        return ExitCode.FAILED
    return ExitCode.OK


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

    from gscheck.fixture.writing import Stamp
    from gscheck.oracle.asking import Oracle
    from gscheck.runner.overwriting import require_distinct
    from gscheck.tools.importing import Imported, import_tests
    from gscheck.tools.model_nodes import tests_of_models
    from gscheck.tools.onnx_tests import node_tests, search

    require_distinct({"-o": Path(out)}, (file for path in paths if path.is_dir() for file in walk(path)))
    imported = Imported()
    found = search(paths, has_feeds=bool(feeds))
    tests = found.tests + tests_of_models(found.models, feeds, imported)
    if ops:
        tests += node_tests(ops)
    if not tests and not imported.left_out:
        say("NOTHING IMPORTED: there are no such tests")
        return ExitCode.NOTHING_JUDGED
    with Oracle() as oracle:
        import_tests(tests, out, Stamp("import", [*paths, *ops]), oracle, imported)
    say(*imported.notices)
    say(*(f"{name}: its expected output is not the exported one, so it is now a pin" for name in imported.newly_pinned))
    say(*(f"{name}: left out: {error}" for name, error in imported.left_out))
    say(*(f"{path}: {plural(count, 'case')}" for path, count in imported.case_counts.items()))
    return ExitCode.FAILED if imported.left_out else ExitCode.OK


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
    from gscheck.fixture.export_names import ExportNames
    from gscheck.fixture.loading import load_or_default
    from gscheck.oracle.asking import Oracle
    from gscheck.oracle.expected import expect
    from gscheck.oracle.weighing import without_backend
    from gscheck.runner.selection import select
    from gscheck.tools.exporting import ANY_DEVICE, find_unfairness, require_own_folder, write_case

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
