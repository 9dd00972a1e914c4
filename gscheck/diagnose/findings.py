"""Turn the groups of a run into findings, and write into each failure what the whole run supports."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gscheck.core.case import case_id
from gscheck.core.result import Bias, Repeatability, Result
from gscheck.core.run import Finding
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import by_backend_and_operator
from gscheck.diagnose.cover import Group, Support, groups_of
from gscheck.diagnose.paths import shared_traits
from gscheck.judge.outputs import UNKNOWN_CAUSE
from gscheck.text import all_of, either, two_digits

#: An error below this share of the largest value is written as a fraction, and not in per cent.
_SMALLEST_PERCENTAGE = 0.01


def with_findings(results: Sequence[Result]) -> tuple[list[Result], list[Finding]]:
    """The results with their diagnoses, and the findings.

    New findings come before known ones, and then the one that breaks the most cases comes first.
    """
    diagnosed = list(results)
    findings = []
    followers = _followers(results)
    following = {place for group in followers.values() for place in group}
    for places in by_backend_and_operator(results):
        places = [place for place in places if place not in following]
        groups = list(groups_of(results, places))
        named = {group.suspect.name for group in groups if group.suspect}
        for group in groups:
            first = results[group.places[0]]
            shared = "" if group.support is Support.OUTRIGHT else _describe_cases(results, places, group)
            for place in group.places:
                diagnosed[place] = _with_diagnosis(results[place], group, shared, named)
            # The heading of a model's finding names its operator.
            others = (each for each in results if each.judged and each.backend == first.backend)
            if not _is_of_model(first) and any(each.op_name != first.op_name for each in others):
                shared = ", ".join(filter(None, [first.op_name, shared]))
            failures = [diagnosed[place] for place in group.places]
            effects = sorted(place for each in failures for place in followers.get((first.backend, each.id), ()))
            findings.append(_with_effects(_finding(group, failures, shared), [results[place] for place in effects]))
    findings.sort(key=lambda each: (each.known, _place_in_model(each.results[0]), -len(each.results), not each.fault))
    return diagnosed, findings


def _followers(results: Sequence[Result]) -> dict[tuple[str, str], list[int]]:
    """By a failure's backend and id, the positions of the failures that it explains, such as a model's outputs."""
    followers: dict[tuple[str, str], list[int]] = {
        (each.backend, each.id): [] for each in results if each.broken and not each.in_model.follows
    }
    for position, result in enumerate(results):
        if result.in_model.follows:  # If the other failure was not selected, this one has a finding of its own.
            followers.get((result.backend, case_id(result.fixture, result.in_model.follows)), []).append(position)
    return followers


def _with_effects(finding: Finding, effects: Sequence[Result]) -> Finding:
    return replace(finding, results=tuple(sorted([*finding.results, *effects], key=lambda result: result.known)))


def _is_of_model(result: Result) -> bool:
    return bool(result.in_model.node or result.in_model.output)


def _place_in_model(result: Result) -> int:
    """Of a model's nodes, the first wrong one leads. For other cases this is 0, and decides nothing."""
    return result.facts.order if _is_of_model(result) else 0


def _describe_cases(results: Sequence[Result], places: Sequence[int], group: Group) -> str:
    """The path that the failures share and many passes do not, and then the terms that new cases have confirmed."""
    failures = [results[place] for place in group.places]
    traits = shared_traits(results, places, group.places)
    statements = [Traits.statement(name, either(sorted(values))) for name, values in traits.items()]
    # The shards of a merged run may each have confirmed other terms.
    terms = [
        term
        for term in failures[0].evidence.confirmed
        if all(term in failure.evidence.confirmed for failure in failures)
    ]
    parts = [f"{lead} {all_of(texts)}" for lead, texts in (("where", statements), ("only when", terms)) if texts]
    return ", and ".join(parts)


def _with_diagnosis(result: Result, group: Group, shared: str, named: set[str]) -> Result:
    """A failure is given a name only if its whole group has that name. `named` are the names of all the groups."""
    result = result.changed(diagnosis=(), resembles="", condition="")
    names = [suspect.name for suspect in result.evidence.suspects]
    if group.suspect is None or group.suspect.name not in names:
        return result
    if result.evidence.suspects[0].together and not named.issuperset(names):
        return result
    if group.support is not Support.IN_SOME_CASES:
        others = [name for name in names if name in group.rivals or result.evidence.suspects[0].together]
        result = result.changed(diagnosis=tuple(dict.fromkeys([group.suspect.name, *others])))
    if group.support is not Support.OUTRIGHT:
        condition = shared or f"only in some {'nodes' if result.in_model.node else 'cases'}"
        result = result.changed(resembles=group.suspect.name, condition=condition)
    return result


def _finding(group: Group, failures: Sequence[Result], shared: str) -> Finding:
    title = _title(group, failures)
    failures = sorted(
        failures,
        key=lambda each: (
            each.known,
            _place_in_model(each),
            not _bears_out(each, title),
            each.facts.size,
            each.facts.order,
        ),
    )
    return Finding(
        backend=failures[0].backend,
        title=title,
        fault=None if group.support is Support.IN_SOME_CASES else group.suspect,
        resembles=None if group.support is Support.OUTRIGHT else group.suspect,
        rivals=group.rivals,
        shared=shared,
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


def _title(group: Group, failures: Sequence[Result]) -> str:
    cause = failures[0].cause
    # What is known of a model's node, such as that it is wrong only when it is fused, says more than a fault does.
    if group.suspect and not (failures[0].in_model.node and cause != UNKNOWN_CAUSE):
        fault = group.suspect.name
        return fault if group.support is Support.OUTRIGHT else f"acts like {fault}"
    repeats = Counter(result.evidence.repeatability for result in failures if result.evidence.repeatability)
    # A race may fail twice by chance, so the backend is taken to have state even if as many failures did repeat.
    repeated = repeats.pop(Repeatability.REPEATABLE, 0)
    if cause == UNKNOWN_CAUSE and repeats and 2 * repeats.total() >= repeated:
        return repeats.most_common(1)[0][0].value
    return cause


def _bears_out(result: Result, title: str) -> bool:
    """Whether the failure shows what its finding's title says, which makes it a good example."""
    if result.evidence.measured:
        return True
    if suspect := result.named_suspect:
        return not suspect.together and not suspect.presumed
    return result.evidence.repeatability == title


def _describe_errors(failures: Sequence[Result]) -> str:
    """Such as "up to 21% of the largest value; always too close to 0; only outside the image"."""
    measured = [result for result in failures if result.errors.relative or result.errors.nonfinite]
    if not measured:
        return ""
    bias = next((bias for bias in Bias if all(bias in result.errors.bias for result in measured)), None)
    parts = []
    if sizes := [result.errors.relative for result in measured if result.errors.relative]:
        size = _describe_size(statistics.median_high(sizes))
        parts.append(size if len(measured) == 1 else f"{size}, in a typical case")
    if bias:
        parts.append(f"a wrong value is always {bias}")
    elif any(result.errors.nonfinite for result in measured):
        parts.append("some are NaN or infinite")
    region, count = Counter(result.errors.region for result in measured).most_common(1)[0]
    if region and count > 1 and 2 * count >= len(measured):  # The region cannot be told in a small case.
        parts.append(region if count == len(measured) else f"in most cases {region}")
    return "; ".join(parts)


def _describe_size(relative: float) -> str:
    if relative == 1:
        return "as large as the values"
    if relative < _SMALLEST_PERCENTAGE:
        return f"up to {two_digits(relative)} times the largest value"
    return f"up to {relative:.0%} of the largest value"
