"""Turn the groups of a run into findings, and write into each failure what the whole run supports."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gscheck.core.case import case_id
from gscheck.core.result import Bias, Repeatability, Result
from gscheck.core.run import Finding
from gscheck.diagnose.cases import tables_with_failures
from gscheck.diagnose.findings.grouping import Group, group_failures
from gscheck.diagnose.findings.naming import Naming, Support
from gscheck.judge.outputs import UNKNOWN_CAUSE
from gscheck.text import two_digits

#: A region is named for a finding if it holds the errors of this share of its cases. It cannot be told in a small case.
_MIN_SHARE_FOR_REGION = 0.5
#: An error below this share of the largest value is written as a fraction, and not in per cent.
_SMALLEST_PERCENTAGE = 0.01


def conclude(results: Sequence[Result]) -> tuple[list[Result], list[Finding]]:
    """The results with their diagnoses, and the findings.

    New findings come before known ones, and then the one that breaks the most cases comes first.
    """
    diagnosed = list(results)
    findings = []
    followers = _followers(results)
    for table in tables_with_failures(results, leaving_out={each for group in followers.values() for each in group}):
        naming = Naming(table)
        backend, op_name = table.results[0].backend, table.results[0].op_name
        ran_other_operators = any(
            each.judged and each.backend == backend and each.op_name != op_name for each in results
        )
        for group in group_failures(table, naming):
            failures = [_with_diagnosis(group, row, naming) for row in group.rows]
            for row, failure in zip(group.rows, failures, strict=True):
                diagnosed[table.positions[row]] = failure
            # The heading of a model's finding names its operator.
            finding = _finding(
                group, failures, op_name if ran_other_operators and not _is_of_model(failures[0]) else ""
            )
            effects = sorted(position for each in failures for position in followers.get((backend, each.id), ()))
            findings.append(_with_effects(finding, [results[position] for position in effects]))
    findings.sort(key=lambda each: (each.known, _place_in_model(each.results[0]), -len(each.results), not each.fault))
    return diagnosed, findings


def _followers(results: Sequence[Result]) -> dict[tuple[str, str], list[int]]:
    """By a failure's backend and id, the positions of the failures that it explains, such as a model's outputs."""
    followers: dict[tuple[str, str], list[int]] = {
        (each.backend, each.id): [] for each in results if each.broken and not each.follows
    }
    for position, result in enumerate(results):
        if result.follows:  # If the other failure was not selected, this one has a finding of its own.
            followers.get((result.backend, case_id(result.fixture, result.follows)), []).append(position)
    return followers


def _with_effects(finding: Finding, effects: Sequence[Result]) -> Finding:
    return replace(finding, results=tuple(sorted([*finding.results, *effects], key=lambda result: result.known)))


def _is_of_model(result: Result) -> bool:
    return bool(result.node or result.output)


def _place_in_model(result: Result) -> int:
    """Of a model's nodes, the first wrong one leads. For other cases this is 0, and decides nothing."""
    return result.order if _is_of_model(result) else 0


def _with_diagnosis(group: Group, row: int, naming: Naming) -> Result:
    """A failure is given a name only if its whole group has that name."""
    result = group.table.results[row].changed(diagnosis=(), resembles="", condition="")
    names = naming.names_for(row)
    if group.name not in names:
        return result
    assert group.name is not None
    if group.name.support.is_firm:
        others = [name for name in names if name != group.name and name.support <= group.name.support]
        if result.suspects[0].together:
            others = [name for name in names if name != group.name]
        result = result.changed(diagnosis=tuple(name.suspect.name for name in (group.name, *others)))
    if group.name.support is not Support.OUTRIGHT:
        condition = str(group.condition) or f"only in some {'nodes' if result.node else 'cases'}"
        result = result.changed(resembles=group.name.suspect.name, condition=condition)
    return result


def _finding(group: Group, failures: Sequence[Result], op_name: str) -> Finding:
    """`op_name` is empty if it goes without saying."""
    name = group.name
    title = _title(group)
    failures = sorted(
        failures,
        key=lambda each: (each.known, _place_in_model(each), not _bears_out(each, title), each.size, each.order),
    )
    named = [result for result in failures if result.diagnosis and not result.suspects[0].together]
    runners_up = named[0].diagnosis[1:] if named else ()
    rivals = [fault for fault in runners_up if all(fault in each.diagnosis for each in named)]
    return Finding(
        backend=failures[0].backend,
        title=title,
        fault=name.suspect if name and name.support.is_firm else None,
        resembles=name.suspect if name and name.support is not Support.OUTRIGHT else None,
        rivals=tuple(rivals),
        shared=", ".join(filter(None, [op_name, str(group.condition)])),
        errors=_describe_errors(failures),
        results=tuple(failures),
        variants=_variants_with_the_bug(failures),
    )


def _variants_with_the_bug(failures: Sequence[Result]) -> tuple[str, ...]:
    """Those whose failures were examined, and those that fail whenever they run one of these cases.

    A variant that fails only some of the cases does so for a reason of its own.
    """
    examined = [result.variant for result in failures if result.variant]
    failed = [variant for result in failures for variant in result.failed_variants]
    passed = {variant for result in failures for variant in result.variants if variant not in result.failed_variants}
    return tuple(dict.fromkeys([*examined, *(variant for variant in failed if variant not in passed)]))


def _title(group: Group) -> str:
    cause = group.results[0].cause
    # What is known of a model's node, such as that it is wrong only when it is fused, says more than a fault does.
    if group.name and not (group.results[0].node and cause != UNKNOWN_CAUSE):
        fault = group.name.suspect.name
        return fault if group.name.support is Support.OUTRIGHT else f"acts like {fault}"
    repeats = Counter(result.repeatability for result in group.results if result.repeatability)
    # A race may fail twice by chance, so the backend is taken to have state even if as many failures did repeat.
    repeated = repeats.pop(Repeatability.REPEATABLE, 0)
    if cause == UNKNOWN_CAUSE and repeats and 2 * repeats.total() >= repeated:
        return repeats.most_common(1)[0][0].value
    return cause


def _bears_out(result: Result, title: str) -> bool:
    """Whether the failure shows what its finding's title says, which makes it a good example."""
    if suspect := result.named_suspect:
        return not suspect.together and not suspect.presumed
    return result.repeatability == title


def _describe_errors(failures: Sequence[Result]) -> str:
    """Such as "up to 21% of the largest value; always too close to 0; only outside the image"."""
    # Reports from before the size of an error was recorded have neither `relative` nor `bias`.
    measured = [result for result in failures if result.relative or result.nonfinite]
    if not measured:
        return ""
    bias = next((bias for bias in Bias if all(bias in result.bias for result in measured)), None)
    parts = []
    if sizes := [result.relative for result in measured if result.relative]:
        size = _describe_size(statistics.median_high(sizes))
        parts.append(size if len(measured) == 1 else f"{size}, in a typical case")
    if bias:
        parts.append(f"a wrong value is always {bias}")
    elif any(result.nonfinite for result in measured):
        parts.append("some are NaN or infinite")
    region, count = Counter(result.region for result in measured).most_common(1)[0]
    if region and count > 1 and count >= _MIN_SHARE_FOR_REGION * len(measured):
        parts.append(region if count == len(measured) else f"in most cases {region}")
    return "; ".join(parts)


def _describe_size(relative: float) -> str:
    if relative == 1:
        return "as large as the values"
    if relative < _SMALLEST_PERCENTAGE:
        return f"up to {two_digits(relative)} times the largest value"
    return f"up to {relative:.0%} of the largest value"
