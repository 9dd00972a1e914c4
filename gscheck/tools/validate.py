"""`validate`: check the form and the meaning of fixtures and kernel packages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.core.case import Case
from gscheck.errors import ExitCode, Problem
from gscheck.fixture.loading import LoadedFixtures
from gscheck.report.output import say
from gscheck.text import plural


def validate(paths: Sequence[Path], op: str | None, *, strict: bool) -> int:
    """Print every problem, and return the exit code."""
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


def _package_problems(manifest: Path, cases: list[Case]) -> list[Problem]:
    from gscheck.backends.package.loading import read_package
    from gscheck.backends.package.validation import limit_problems  # Only a package needs Jinja.

    problems: list[Problem] = []
    if package := read_package(manifest, problems):
        problems += package.shader_problems()
        problems += limit_problems(package, cases)
    return problems
