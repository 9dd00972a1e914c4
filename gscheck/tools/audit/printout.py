"""What `audit` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gscheck.core.policy import Policy
from gscheck.core.traits import Traits
from gscheck.errors import ExitCode, GscheckError
from gscheck.fixture.loading import load_or_default
from gscheck.fixture.writing import Stamp
from gscheck.ops.space import Class, Dimension, describe_row
from gscheck.report.formatting import judged_at
from gscheck.report.output import say, warn
from gscheck.report.overwriting import require_distinct
from gscheck.runner.selection import NO_MATCH, select
from gscheck.text import all_of, format_columns, plural
from gscheck.tools.audit.extra_cases import write_extra_cases
from gscheck.tools.audit.scoring import Audit, Score, audit_cases

#: Without --verbose, a list is cut to this length.
_MAX_ITEMS = 5


def describe(audit: Audit, *, verbose: bool) -> Iterator[str]:
    heading = f"{audit.operator_name}: {plural(audit.case_count, 'case')}"
    precision = audit.policy.kernel_precision
    yield f"{heading}, {judged_at(precision)}" if precision else heading
    for section in (_coverage, _classes, _faults, _confined_faults):
        if lines := list(section(audit, verbose)):
            yield ""
            yield from lines
    for weakness, ids in audit.weak_cases.items():
        yield ""
        yield f"Weak, {plural(len(ids), 'case')}: {weakness}"
        yield from _listed(ids, "  ", verbose)
    yield ""
    whole, confined = audit.score(), audit.confined_score()
    yield f"Score: {whole.percent:g}% of the catalogue, {confined.percent:g}% confined to one path"


def _listed(items: Sequence[object], indent: str, verbose: bool) -> Iterator[str]:
    shown = items if verbose else items[:_MAX_ITEMS]
    yield from (f"{indent}{item}" for item in shown)
    if len(shown) < len(items):
        yield f"{indent}... and {len(items) - len(shown):,} more; -v lists them"


def _coverage(audit: Audit, verbose: bool) -> Iterator[str]:
    uncovered = [path for path in audit.paths if path not in audit.covered]
    yield f"Coverage: {len(audit.paths) - len(uncovered)} of {len(audit.paths)} paths"

    wanted = _values_by_trait(audit.paths)
    seen = _values_by_trait(traits for traits in audit.covered if not traits.other_dtypes)
    mixed = [traits for traits in audit.covered if traits.other_dtypes]
    for name, values in _values_by_trait(mixed).items():
        if name != Traits.TYPE_LABEL:
            seen[name] |= values
    rows = []
    for name in wanted:
        phrases = sorted(seen[name])
        if name == Traits.TYPE_LABEL and mixed:
            phrases.append(plural(len({(traits.dtype, traits.other_dtypes) for traits in mixed}), "mixture"))
        missing = ", ".join(sorted(wanted[name] - seen[name]))
        rows.append(["", name, "; ".join(filter(None, [", ".join(phrases), missing and f"never {missing}"]))])
    yield from format_columns(rows)

    if uncovered:
        yield "  no case for:"
        yield from _listed(uncovered, "    ", verbose)


def _values_by_trait(all_traits: Iterable[Traits]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for traits in all_traits:
        for name, value in traits.labels().items():
            values[name].add(value)
    return values


def _classes(audit: Audit, verbose: bool) -> Iterator[str]:
    yield "Combinations of shape and data:"
    for title, total, missing in audit.classes.progress():
        score = Score(total - len(missing), total)
        yield f"  {title}: {score.caught:,} of {total:,} ({score.percent:g}%)"
        if verbose:
            # There may be thousands, so even --verbose shows only a sample from across the list.
            sample = missing[:: max(len(missing) // _MAX_ITEMS, 1)][:_MAX_ITEMS]
            yield from (f"    lacks {describe_row(target)}" for target in sample)
    if unseen := audit.classes.unseen_classes():
        yield "  no case has:"
        gaps = [_classes_of(dimension, classes) for dimension, classes in unseen.items()]
        yield from _listed(gaps, "    ", verbose)


def _classes_of(dimension: Dimension, classes: Sequence[Class]) -> str:
    return dimension.statement(classes[0] if len(classes) == 1 else "; ".join(map(str, classes)))


def _faults(audit: Audit, verbose: bool) -> Iterator[str]:
    score, large = audit.score(), audit.score(large=True)
    yield (
        f"Faults: {score.caught} of {score.total} caught, "
        f"and {large.caught} of the {large.total} that need huge tensors"
    )
    survivors = audit.surviving_faults()
    for fault, forms in survivors.items():
        partly = f" in {forms} of its {len(fault.changes)} forms" if forms < len(fault.changes) else ""
        yield f"  survives{partly}: {fault.name}. {fault.description}"
    if verbose:
        yield from (f"  caught: {fault.name}" for fault in audit.faults if fault not in survivors)


def _confined_faults(audit: Audit, verbose: bool) -> Iterator[str]:
    score = audit.confined_score()
    yield f"Faults confined to one path: {score.caught:,} of {score.total:,} caught"
    survivors = audit.surviving_confined_mutants()
    for fault, path_count in Counter(mutant.fault for mutant in survivors).most_common(None if verbose else _MAX_ITEMS):
        example = next(mutant.path for mutant in survivors if mutant.fault is fault)
        yield f"  {fault.name} survives on {plural(path_count, 'path')}, such as {example}"


def report_audit(
    paths: Sequence[Path],
    suites: Sequence[str],
    patterns: Sequence[str],
    op: str | None,
    policy: Policy,
    out: Path | None,
    min_score: float,
    *,
    confined: bool,
    verbose: bool,
) -> int:
    """Audit the cases, print what that shows, and return the exit code."""
    loaded = load_or_default(paths, suites, op)
    require_distinct({"-o": out}, loaded.files())
    cases = list(select(loaded.cases(), patterns))
    audits = audit_cases(cases, policy)
    warn(loaded.problems)
    if not audits:
        no_catalogue = "no valid case is for an operator that has a catalogue of faults"
        say(f"NOTHING AUDITED: {NO_MATCH if patterns and not cases else no_catalogue}")
        return ExitCode.NOTHING_JUDGED
    if out and len(audits) > 1:
        names = all_of(audit.operator_name for audit in audits)
        raise GscheckError(f"-o writes a fixture for one operator, but the cases are for {names}")

    scores = []
    for audit in audits:
        say(*describe(audit, verbose=verbose))
        scores.append(audit.score().percent)
        if confined:
            scores.append(audit.confined_score().percent)
        if out:
            survivors = {mutant for mutant in audit.alive if confined or mutant.path is None}
            count = write_extra_cases(out, survivors, audit.operator_name, Stamp("audit", paths))
            say(f"{out}: {plural(count, 'case')} written" if count else "There is nothing to add.")
    if min(scores) < min_score:
        say(f"FAILED: {min(scores):g}% is below --min-score {min_score:g}")
        return ExitCode.FAILED
    return ExitCode.OK
