"""`gscheck validate`."""

from dataclasses import replace
from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import say
from gscheck.errors import ExitCode
from gscheck.text import plural


@click.command("validate", short_help="Check fixtures without running them.")
@options.paths
@click.option("--strict", is_flag=True, help="Treat warnings, such as unknown keys, as errors.")
@options.op
def command(paths: tuple[Path, ...], strict: bool, op: str | None) -> int:
    """Check the form and the meaning of fixtures, and report every problem. A PATH is a file or a folder."""
    from gscheck.fixture.loading import LoadedFixtures

    loaded = LoadedFixtures(paths, op=op)
    say(*(replace(problem, warning=False) if strict else problem for problem in loaded.problems))

    error_count = len(loaded.errors(strict=strict))
    warning_count = len(loaded.problems) - error_count
    warnings = f", {plural(warning_count, 'warning')}" if warning_count else ""
    if error_count:
        say(f"INVALID: {plural(error_count, 'problem')}{warnings}")
        return ExitCode.BAD_INPUT if loaded.unreadable else ExitCode.FAILED
    say(f"OK: {plural(len(loaded.cases()), 'case')} in {plural(len(loaded.fixtures), 'file')}{warnings}")
    return ExitCode.OK
