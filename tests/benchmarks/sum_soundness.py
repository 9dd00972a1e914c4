"""Judge correct kernels and real runtimes on random cases of the pools and the gradients, by the rounding bound alone.

Usage: python -m tests.benchmarks.sum_soundness [--count N] [--torchvision PYTHON] [OPERATOR...]

PYTHON is an interpreter that has torchvision. PyTorch gets float64 cases, where it checks the reference most closely.
A failure is *confirmed* if exact arithmetic agrees with the reference on its worst element, and not with the backend.
"""

import argparse
from collections import Counter

import numpy as np

from gscheck.backends.registry import parse_backend, parse_backends
from gscheck.core.case import Case
from gscheck.core.dtypes import is_float
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.ops import find_operator
from gscheck.oracle.expected import expect
from gscheck.runner.check import check_case
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.tools.fuzz.campaign import Draws
from tests.support import deformconv_kernels, gradient_kernels, roialign_kernels
from tests.support.exact_gradients import element_of
from tests.support.in_process import executor_for

KERNELS = {
    "RoiAlign": roialign_kernels.CORRECT,
    "DeformConv": deformconv_kernels.CORRECT,
    **{op: {name: getattr(gradient_kernels, name) for name in names} for op, names in gradient_kernels.CORRECT.items()},
    "RoiAlignGrad": {},
    "DeformConvGrad": {},
}
BY_THE_BOUND = RunOptions(policy=Policy(ToleranceMode.AUTO))


def with_stand_ins(inputs, scale):
    """Each Inf and NaN becomes another number, times `scale`. If that changes an element, it has weight there."""

    def finite(array):
        values = array.astype(np.float64)
        return np.where(np.isfinite(values), values, scale * np.random.default_rng(0).uniform(1, 2, values.shape))

    return [finite(each) if each is not None and is_float(each.dtype) else each for each in inputs]


def is_confirmed(case, checked):
    call, (number, element) = checked.observation.call, checked.result.errors.worst
    criterion, actual = expect(case, BY_THE_BOUND.policy).criteria[number], checked.observation.outputs[number]
    index = tuple(map(int, np.unravel_index(element, actual.shape)))
    exact, other = (float(element_of(call, with_stand_ins(call.inputs, scale), number, index)) for scale in (0, 1))
    reference, got = float(criterion.expected[element]), float(actual[index])
    if exact != other:
        return not np.isfinite(reference) and (np.isfinite(got) or got == -reference)
    bound = criterion.allowed_error(element)
    return abs(reference - exact) <= bound and not abs(got - exact) <= bound


def outcomes(operator, executor, count, patterns=()):
    """Of `count` cases that are not declined."""
    draws, counts, number = Draws(operator.space, 0, patterns), Counter(), 0
    while counts.total() < count:
        case = Case(str(number), operator.qualified_name, draws.node(number))
        (checked,) = check_case(case, [executor], BY_THE_BOUND)
        result = checked.result
        draws.record(number, declined=result.status == "unsupported")
        if result.errors.worst:
            counts[
                "confirmed" if is_confirmed(case, checked) else f"NOT CONFIRMED: draw {number}, {result.message}"
            ] += 1
        elif result.status != "unsupported":
            counts[result.cause or result.status.value] += 1
        number += 1
    return dict(counts)


def runtimes_for(name, torchvision):
    """Each runtime's label, its backend, and the patterns that its cases must match."""
    if not name.endswith("Grad"):
        yield "ort", parse_backend("ort"), ()
    if name in gradient_kernels.CORRECT:
        yield "torch", parse_backend("torch"), ["dtype=float64"]
    elif torchvision:
        yield "torchvision", parse_backends(["torch"], [f"python={torchvision}"])[0], ["dtype=float64"]


def main():
    parser = argparse.ArgumentParser(description="Count the failures of correct kernels.")
    parser.add_argument("--count", type=int, default=2000, metavar="N")
    parser.add_argument("--torchvision", metavar="PYTHON")
    parser.add_argument("operators", nargs="*", metavar="OPERATOR")
    options = parser.parse_args()

    for name in options.operators or KERNELS:
        operator = find_operator(name)
        for label, kernel in KERNELS[name].items():
            print(name, label, outcomes(operator, executor_for(kernel), options.count), flush=True)
        for label, spec, patterns in runtimes_for(name, options.torchvision):
            with Lane([spec]) as lane:
                print(name, label, outcomes(operator, lane.workers[0], options.count, patterns), flush=True)


if __name__ == "__main__":
    main()
