"""Find the case and the element that the user named."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gscheck import bundled
from gscheck.errors import GscheckError
from gscheck.fixture.excerpt import CaseFilter
from gscheck.fixture.loading import LoadedFixtures
from gscheck.model.case import Case
from gscheck.model.result import Element
from gscheck.model.tensor import Output
from gscheck.runner.selection import select
from gscheck.text import closest, did_you_mean, either, plural

_MAX_EXAMPLES = 3


def find_case(name: str, paths: Sequence[Path], suites: Sequence[str], op: str | None) -> Case:
    """With no paths and no suites, an id says which fixture to read, and a bare name is sought in every suite."""
    if not paths and not suites:
        fixture, separator, case_name = name.partition("::")
        if not separator:
            suites = bundled.suite_names()
        elif fixture in bundled.suite_names():
            suites = [fixture]
        else:
            paths, name = [Path(fixture)], case_name
    loaded = LoadedFixtures(paths, suites, op=op, only=CaseFilter(patterns=[name]))
    return _match_one(loaded.cases(), name)


def _match_one(cases: Sequence[Case], name: str) -> Case:
    """Match a whole id or name, or else a part of an id that only one case has."""
    matches = [case for case in cases if name in (case.id, case.name)] or select(cases, [name])
    if not matches:
        raise GscheckError(f'no case is called "{name}"', did_you_mean(closest(name, (case.name for case in cases))))
    if len(matches) > 1:
        examples = either(case.id for case in matches[:_MAX_EXAMPLES])
        raise GscheckError(f'{plural(len(matches), "case")} match "{name}"', f"name one, such as {examples}")
    return matches[0]


def parse_element(text: str, outputs: Sequence[Output]) -> Element:
    """Read `--index`: a flat index such as "7", one number for each axis such as "0,0,1,3", or "y[0,0,1,3]"."""
    name, _, numbers = text.removesuffix("]").rpartition("[")
    names = [output.name for output in outputs]
    if name and name not in names:
        raise GscheckError(f'the case has no output "{name}"', f"use {either(names)}")
    number = names.index(name) if name else 0
    output = outputs[number]
    try:
        index = [int(word) for word in numbers.split(",")]
        flat_index = np.ravel_multi_index(index, output.shape if len(index) > 1 else output.size)
    except (ValueError, TypeError, OverflowError):
        cause = f'"{text}" is not an index into {list(output.shape)}'
        raise GscheckError(cause, "give one number for each axis, or a flat index") from None
    return Element(number, int(flat_index))
