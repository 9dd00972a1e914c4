from pathlib import Path

import click

from gscheck.commands import common
from gscheck.text import plural


@click.command("validate", short_help="Check fixtures without running them.")
@common.paths
@click.option("--strict", is_flag=True, help="Treat warnings, such as unknown keys, as errors.")
@common.op
def command(paths: tuple[Path, ...], strict: bool, op: str | None) -> int:
    """Check the form and the meaning of fixtures, and report every problem. A PATH is a file or a folder."""
    from dataclasses import replace

    from gscheck.fixture.loading import LoadedFixtures

    loaded = LoadedFixtures(paths, op=op)
    errors = loaded.errors(strict=strict)
    common.say(*(replace(problem, warning=False) if strict else problem for problem in loaded.problems))
    warnings = len(loaded.problems) - len(errors)
    aside = f", {plural(warnings, 'warning')}" if warnings else ""
    if errors:
        common.say(f"INVALID: {plural(len(errors), 'problem')}{aside}")
        return 2 if loaded.unreadable else 1
    common.say(f"OK: {plural(len(loaded.cases()), 'case')} in {plural(len(loaded.fixtures), 'file')}{aside}")
    return 0
