"""The support table: how many of the default suites' cases of each kind a runtime gets right."""

import random
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import gscheck
from gscheck import bundled
from gscheck.core.case import Case
from gscheck.core.result import Result, Status
from gscheck.ops import find_operator
from gscheck.runner.check import check_case
from gscheck.workers.executor import Executor

#: The table counts only outputs up to this size, as the onnx package's reference is slow.
MAX_OUTPUT_SIZE = 512
SAMPLE_SEED = 0


class Feature(NamedTuple):
    """A row of the support table. A field that is empty allows any value."""

    title: str
    rank: int
    dtype: str = ""
    modes: tuple[str, ...] = ()

    def covers(self, case: Case) -> bool:
        traits = find_operator(case.op).traits(case.node)
        if self.dtype and traits.dtypes != {self.dtype}:
            return False
        return traits.rank == self.rank and (not self.modes or traits.mode in self.modes)


FEATURES = [
    Feature("1 spatial axis", 3),
    Feature("2 axes, linear and nearest", 4, "float32", ("linear", "nearest")),
    Feature("2 axes, cubic", 4, "float32", ("cubic",)),
    Feature("3 axes, linear and nearest", 5, "float32", ("linear", "nearest")),
    Feature("3 axes, cubic", 5, "float32", ("cubic",)),
    Feature("4 axes", 6),
    *(Feature(dtype, 4, dtype) for dtype in ("float16", "bfloat16", "float64")),
]


#: The title of each row on RoiAlign and DeformConv, with its suite and its cases.
POOL_FEATURES = {
    "RoiAlign, avg": ("roialign", Feature("", 4, "float32", ("avg",))),
    "RoiAlign, max": ("roialign", Feature("", 4, "float32", ("max",))),
    "DeformConv": ("deformconv", Feature("", 4, "float32")),
}


def pool_column(executor: Executor, sample_size: int | None) -> list[str]:
    return [
        support_cell(executor, list(filter(feature.covers, _small_cases((suite,)))), sample_size)
        for suite, feature in POOL_FEATURES.values()
    ]


def support_column(executor: Executor, sample_size: int | None) -> list[str]:
    """One runtime's cell for each of `FEATURES`."""
    return [
        support_cell(executor, [case for case in _small_cases() if feature.covers(case)], sample_size)
        for feature in FEATURES
    ]


def support_cell(executor: Executor, cases: Sequence[Case], sample_size: int | None) -> str:
    if sample_size is not None and len(cases) > sample_size:
        cases = random.Random(SAMPLE_SEED).sample(cases, sample_size)
    return _cell([checked.result for case in cases for checked in check_case(case, [executor])])


@cache
def _small_cases(suites: tuple[str, ...] = bundled.DEFAULT_SUITES) -> list[Case]:
    cases = [case for suite in suites for case in gscheck.load(suite=suite)]
    return [case for case in cases if case.node.outputs[0].size <= MAX_OUTPUT_SIZE]


def _cell(results: Sequence[Result]) -> str:
    ran = [result for result in results if result.judged or result.broken]
    wrong = sum(result.broken for result in ran)
    if not ran:
        return "declined"
    cell = f"**{wrong} of {len(ran)} wrong**" if wrong else f"{len(ran)} right"
    declined = sum(result.status is Status.UNSUPPORTED for result in results)
    return f"{cell}, {declined} declined" if declined else cell
