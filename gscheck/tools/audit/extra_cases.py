"""`audit -o`: copy from the bundled suites a few cases that catch the mutants that the user's cases miss."""

from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any

from gscheck.core.case import Case
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.data import generators_of
from gscheck.fixture.loading import load_or_default
from gscheck.fixture.writing import Stamp, fixture_bytes
from gscheck.tools.audit.mutants import AuditedCase, Mutant


def write_extra_cases(path: Path, mutants: Set[Mutant], operator_name: str, stamp: Stamp) -> int:
    """Returns the number of cases. If there are none, no file is written."""
    suites = load_or_default([], [], operator_name)
    # A case that is chosen early may catch nothing that the later ones miss. A second pass, backwards, drops it.
    first_choice, caught = _choose(suites.cases(), mutants)
    cases, _ = _choose(reversed(first_choice), caught)
    if not cases:
        return 0

    fixtures = {fixture.source.label: fixture for fixture in suites.fixtures}
    entries = [fixtures[case.fixture].entry(case) for case in reversed(cases)]
    arrays = {name: values for entry in entries for name, values in _shared_arrays(entry).items()}
    document = {"op": cases[0].op, "fixtureArrays": arrays, "cases": [entry.value for entry in entries]}
    stamp.write(path, fixture_bytes(document))
    return len(cases)


def _choose(cases: Iterable[Case], mutants: Set[Mutant]) -> tuple[list[Case], set[Mutant]]:
    """Each case that catches a mutant that no case before it does, and all the mutants that they catch."""
    chosen = []
    remaining = set(mutants)
    for case in cases:
        if not remaining:
            break
        if caught := AuditedCase(case).caught_among(remaining):
            chosen.append(case)
            remaining -= caught
    return chosen, set(mutants) - remaining


def _shared_arrays(entry: Cursor) -> dict[str, Any]:
    """The arrays of `fixtureArrays` that a bundled case refers to."""
    arrays = {}
    for data in generators_of(entry.value):
        values = data.get("values")
        if isinstance(values, dict):
            name = values["$ref"].removeprefix("#/fixtureArrays/")
            arrays[name] = entry.source.value["fixtureArrays"][name]
    return arrays
