"""Group a run's failures by their cause."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gscheck.model.result import FailureKind, Result
from gscheck.model.run import Finding


class FindingKey(NamedTuple):
    """Failures with the same key form one finding."""

    backend: str
    op: str
    title: str  # The name of a fault, or else the result's `cause`.
    failure: FailureKind | None  # None for a named fault, which may show in several ways.


def finding_key(result: Result) -> FindingKey:
    if result.diagnosis:
        return FindingKey(result.backend, result.op, result.diagnosis[0], None)
    return FindingKey(result.backend, result.op, result.cause, result.failure)


def group_into_findings(results: Sequence[Result]) -> tuple[Finding, ...]:
    """New findings come before known ones, and then the one that breaks the most cases comes first."""
    groups: dict[FindingKey, list[Result]] = defaultdict(list)
    ran: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.broken:
            groups[finding_key(result)].append(result)
        if result.broken or result.judged:
            ran[result.backend].append(result)
    findings = [_finding(key, failures, ran[key.backend]) for key, failures in groups.items()]
    findings.sort(key=lambda finding: (finding.known, -len(finding.results), finding.fault is None))
    return tuple(findings)


def _finding(key: FindingKey, failures: Sequence[Result], ran: Sequence[Result]) -> Finding:
    failures = sorted(failures, key=lambda result: (result.known, result.size, result.order))
    smallest = failures[0]
    fault = smallest.diagnosed[0] if smallest.diagnosis else None
    others = [suspect.name for suspect in smallest.suspects if suspect is not fault and not suspect.together]
    return Finding(
        backend=key.backend,
        title=key.title,
        fault=fault,
        rivals=tuple(name for name in others if all(name in result.diagnosis for result in failures)),
        shared=_shared_traits(failures, ran) if len(failures) > 1 else "",
        results=tuple(failures),
    )


def _shared_traits(failures: Sequence[Result], ran: Sequence[Result]) -> str:
    """What all the failures have that some other case on the backend lacks, such as "only 5-D, reflection"."""
    first = failures[0]
    shared = []
    if any(result.op_name != first.op_name for result in ran):
        shared.append(first.op_name)
    peers = [result for result in ran if result.op == first.op]
    for name, value in first.traits.items():
        in_every_failure = all(result.traits.get(name) == value for result in failures)
        if in_every_failure and any(peer.traits.get(name, value) != value for peer in peers):
            shared.append(value)
    return f"only {', '.join(shared)}" if shared else ""
