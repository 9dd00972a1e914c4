from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import leave_stdout_to, say, warn
from gscheck.errors import ExitCode
from gscheck.text import all_of, plural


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
def command(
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
    from gscheck.commands.audit.extra_cases import write_extra_cases
    from gscheck.commands.audit.printout import describe
    from gscheck.commands.audit.scoring import audit_cases
    from gscheck.commands.overwriting import require_distinct
    from gscheck.fixture.loading import load_or_default
    from gscheck.fixture.stamp import Stamp
    from gscheck.model.policy import Policy
    from gscheck.runner.selection import select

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
