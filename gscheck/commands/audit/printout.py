"""An audit in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gscheck.commands.audit.mutants import Audit
from gscheck.text import aligned, plural

_MOST = 5


def percent(part: int, whole: int) -> float:
    """Rounded down, so that only all of them is 100."""
    return 1000 * part // whole / 10 if whole else 100.0


def scores(audit: Audit) -> tuple[float, float]:
    """For faults in a whole kernel, and for faults confined to one path."""
    alive, total = audit.confined()
    return percent(*audit.tally()), percent(total - len(alive), total)


def describe(audit: Audit, *, verbose: bool) -> Iterator[str]:
    def some(items: Sequence[str], indent: str) -> Iterator[str]:
        yield from (indent + item for item in (items if verbose else items[:_MOST]))
        if not verbose and len(items) > _MOST:
            yield f"{indent}... and {len(items) - _MOST:,} more; -v lists them"

    uncovered = [", ".join(path) for path in audit.paths if path not in audit.covered]
    yield f"{audit.operator.name}: {plural(audit.cases, 'case')}"
    yield ""
    yield f"Coverage: {len(audit.paths) - len(uncovered)} of {len(audit.paths)} paths"
    rows = []
    for trait, seen in audit.seen.items():
        missing = {traits.labels()[trait] for traits in audit.paths.values()} - seen
        plain = sorted(value for value in seen if " " not in value)
        mixed = [plural(len(seen) - len(plain), "mixture")] * (len(plain) < len(seen))
        rows.append(["", trait, ", ".join(plain + mixed) + f"; never {', '.join(sorted(missing))}" * bool(missing)])
    yield from aligned(rows)
    if uncovered:
        yield "  no case for:"
        yield from some(uncovered, "    ")

    caught, total = audit.tally()
    large_caught, large_total = audit.tally(large=True)
    survivors = audit.survivors()
    yield ""
    yield f"Faults: {caught} of {total} caught, and {large_caught} of the {large_total} that need huge tensors"
    for fault, forms in survivors.items():
        partly = f" in {forms} of its {fault.variant_count} forms" * (forms < fault.variant_count)
        yield f"  survives{partly}: {fault.name}. {fault.description}"
    if verbose:
        yield from (f"  caught: {fault.name}" for fault in audit.catalogue.faults if fault not in survivors)

    alive, confined = audit.confined()
    yield ""
    yield f"Faults confined to one path: {confined - len(alive):,} of {confined:,} caught"
    for name, paths in Counter(mutant.fault.name for mutant in alive).most_common(None if verbose else _MOST):
        example = next(mutant.path for mutant in alive if mutant.fault.name == name)
        yield f"  {name} survives on {plural(paths, 'path')}, such as {', '.join(example or ())}"

    for weakness, ids in audit.weak.items():
        yield ""
        yield f"Weak, {plural(len(ids), 'case')}: {weakness}"
        yield from some(ids, "  ")
    yield ""
    yield "Score: {:g}% of the catalogue, {:g}% confined to one path".format(*scores(audit))
