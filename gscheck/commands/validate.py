"""`gscheck validate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gscheck.commands import options
from gscheck.commands.output import say
from gscheck.errors import ExitCode, Problem
from gscheck.text import plural

if TYPE_CHECKING:
    from gscheck.model.case import Case


@click.command("validate", short_help="Check fixtures and kernel packages without running them.")
@options.paths
@click.option("--strict", is_flag=True, help="Treat warnings, such as unknown keys, as errors.")
@options.op
def command(paths: tuple[Path, ...], strict: bool, op: str | None) -> int:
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
    from gscheck.backends.package.dry_run import limit_problems  # Only a package needs Jinja.
    from gscheck.backends.package.loading import read_package

    problems: list[Problem] = []
    if package := read_package(manifest, problems):
        problems += package.shader_problems()
        problems += limit_problems(package, cases)
    return problems
