from pathlib import Path

import click

from gscheck.commands import common
from gscheck.errors import GscheckError
from gscheck.text import plural


@click.command("audit", short_help="Measure how many faults a set of cases would catch.")
@common.optional_paths
@common.suites
@common.patterns
@common.op
@click.option("--min-score", metavar="PERCENT", type=click.FloatRange(0, 100), default=0, help="Exit 1 below this.")
@click.option("--confined", is_flag=True, help="Hold --min-score and -o to faults confined to one path too.")
@click.option("-o", "--out", metavar="FILE", type=common.FILE, help="Write a few cases that catch the survivors.")
@click.option("-v", "--verbose", is_flag=True, help="List every fault, path and weak case.")
def command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    patterns: tuple[str, ...],
    op: str | None,
    min_score: float,
    confined: bool,
    out: Path | None,
    verbose: bool,
) -> int:
    """Say what the cases cover, which faults of the catalogue survive them, and which cases are weak.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites are audited.
    """
    from gscheck import bundled
    from gscheck.commands.audit.mutants import audit, write_cases
    from gscheck.commands.audit.printout import describe, scores
    from gscheck.fixture.loading import LoadedFixtures, load_or_default
    from gscheck.runner.selection import select

    loaded = load_or_default(paths, suites, op)
    if out and any(out.resolve() == fixture.path.resolve() for fixture in loaded.valid()):
        raise GscheckError(f"-o would overwrite {out}, which is being audited", "name a new file")
    audits = audit(select(loaded.cases(), patterns))
    common.warn(loaded.problems)
    if not audits:
        common.say("NOTHING AUDITED: no valid case is for an operator that has a catalogue of faults")
        return 5
    lowest = 100.0
    for found in audits:
        common.say(*describe(found, verbose=verbose))
        lowest = min(lowest, *scores(found)[: 1 + confined])
        if out:
            pool = LoadedFixtures([], bundled.DEFAULT_SUITES)
            if remedies := found.remedies(pool.cases(), confined=confined):
                write_cases(out, remedies, pool.fixtures)
            common.say(f"{out}: {plural(len(remedies), 'case')} written" if remedies else "There is nothing to add.")
    if lowest < min_score:
        common.say(f"FAILED: {lowest:g}% is below --min-score {min_score:g}")
    return int(lowest < min_score)
