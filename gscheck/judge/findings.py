"""Failures grouped by cause, so that one bug that breaks sixty cases reads as one finding."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gscheck.model.result import Result, Run, Suspect
from gscheck.text import either, plural, shorten


@dataclass(frozen=True)
class Finding:
    backend: str
    title: str
    fault: Suspect | None
    rivals: tuple[str, ...]  # other faults that fit every one of these results as well
    shared: str  # what these cases have in common that the backend's others do not
    results: tuple[Result, ...]  # the smallest case first

    @property
    def known(self) -> bool:
        return all(result.known for result in self.results)

    @property
    def heading(self) -> str:
        known = sum(result.known for result in self.results)
        aside = "" if not known else ", known" if self.known else f", {known:,} of them known"
        return f"{self.title} ({plural(len(self.results), 'case')} on {self.backend}{aside})"

    def lines(self) -> list[str]:
        lines = [self.fault.wrong, f"fix: {self.fault.fix}"] if self.fault else []
        lines += [f"fits as well: {either(self.rivals)}"] if self.rivals else []
        lines += [self.shared] if self.shared else []
        return [*lines, f"{'smallest' if len(self.results) > 1 else 'in'}: {self.results[0].id}"]


def findings(run: Run) -> list[Finding]:
    """New findings before known ones, and the one that breaks the most cases first."""
    groups: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        if result.broken:
            groups[result.backend, result.op, cause_of(result)].append(result)
    ran = {r.label: [result for result in run.on(r.label) if result.judged or result.broken] for r in run.backends}
    found = [_finding(backend, cause, results, ran[backend]) for (backend, _, cause), results in groups.items()]
    return sorted(found, key=lambda finding: (finding.known, -len(finding.results), finding.fault is None))


def cause_of(result: Result) -> str:
    if result.diagnosis:
        return result.diagnosis[0]
    if result.elements and result.wrong:
        return re.sub(r"index [\d,]+", "index N", result.pattern) or "wrong values, cause unknown"
    return shorten(re.sub(r"\[[\d, ]*\]", "[...]", result.message), 100)


def _finding(backend: str, cause: str, results: Sequence[Result], ran: Sequence[Result]) -> Finding:
    results = sorted(results, key=lambda result: (result.known, result.size, result.order))
    first = results[0]
    rivals = (s.name for s in first.suspects if not s.together and s.name != cause)
    return Finding(
        backend,
        cause,
        next((suspect for suspect in first.suspects if suspect.name == cause), None),
        tuple(name for name in rivals if all(name in result.diagnosis for result in results)),
        _shared(results, ran) if len(results) > 1 else "",
        tuple(results),
    )


def _shared(results: Sequence[Result], ran: Sequence[Result]) -> str:
    def traits(result: Result) -> dict[str, str]:
        return {"op": result.op.rpartition(".")[2], **result.traits}

    peers = [traits(result) for result in ran if result.op == results[0].op] + [{"op": traits(r)["op"]} for r in ran]
    words = []
    for name, value in traits(results[0]).items():
        common = all(traits(result).get(name) == value for result in results)
        if common and any(peer.get(name, value) != value for peer in peers):
            words.append(value)
    return f"only {', '.join(words)}" if words else ""
