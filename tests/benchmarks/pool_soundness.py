"""Judge correct kernels and real runtimes on random cases of RoiAlign and DeformConv, by the rounding bound alone.

Usage: python -m tests.benchmarks.pool_soundness [--count N] [--torchvision PYTHON]

PYTHON is an interpreter that has torchvision. It gets float64 cases, where it checks the reference most closely.
"""

import argparse
from collections import Counter

from gscheck.backends.registry import parse_backend, parse_backends
from gscheck.core.case import Case
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.ops import find_operator
from gscheck.runner.check import check_case
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.tools.fuzz.campaign import Draws
from tests.support import deformconv_kernels, roialign_kernels
from tests.support.in_process import executor_for

KERNELS = {"RoiAlign": roialign_kernels.CORRECT, "DeformConv": deformconv_kernels.CORRECT}
BY_THE_BOUND = RunOptions(policy=Policy(ToleranceMode.AUTO))


def outcomes(operator, executor, count, patterns=()):
    """Of `count` cases that are not declined. A failure is counted apart if only NaN stands where it should not."""
    draws, counts, number = Draws(operator.space, 0, patterns), Counter(), 0
    while counts.total() < count:
        (checked,) = check_case(
            Case(str(number), operator.qualified_name, draws.node(number)), [executor], BY_THE_BOUND
        )
        result = checked.result
        draws.record(number, declined=result.status == "unsupported")
        if result.status != "unsupported":
            counts["fail by NaN" if result.wrong and result.nonfinite == result.wrong else result.status.value] += 1
        number += 1
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description="Count the failures of correct kernels.")
    parser.add_argument("--count", type=int, default=2000, metavar="N")
    parser.add_argument("--torchvision", metavar="PYTHON")
    options = parser.parse_args()

    runtimes = {"ort": (parse_backend("ort"), ())}
    if options.torchvision:
        spec = parse_backends(["torch"], [f"python={options.torchvision}"])[0]
        runtimes["torchvision"] = (spec, ["dtype=float64"])
    for name, kernels in KERNELS.items():
        operator = find_operator(name)
        for label, kernel in kernels.items():
            print(name, label, outcomes(operator, executor_for(kernel), options.count), flush=True)
        for label, (spec, patterns) in runtimes.items():
            with Lane([spec]) as lane:
                print(name, label, outcomes(operator, lane.workers[0], options.count, patterns), flush=True)


if __name__ == "__main__":
    main()
