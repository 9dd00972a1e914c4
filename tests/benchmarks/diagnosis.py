"""How often a run's first finding names the fault of a kernel that was written without sight of the catalogue's code.

Usage: python -m tests.benchmarks.diagnosis [FAULT...]
"""

import sys

import gscheck
from gscheck.ops.gridsample.faults import CATALOGUE
from tests.support import black_box
from tests.support.in_process import run_here


def cases_for(name, cases):
    """A slice of the default suites is enough to name a fault; `large` for a fault that needs it."""
    if any(fault.name == name and fault.needs_large for fault in CATALOGUE):
        return [case for case in gscheck.load(suite="large") if "rank4_f32" in case.name and "binding" not in case.name]
    return cases


def slice_of_the_default_suites():
    cases = gscheck.load(suite="core") + gscheck.load(suite="edge")
    small = [case for case in cases if sum(tensor.size for tensor in case.node.tensors) < 100_000]
    return small[::11] + [case for case in small if "int32_linear" in case.name]


def first_finding(name, cases):
    found = run_here(getattr(black_box, name), cases_for(name, cases)).findings
    return found[0].title if found else "nothing"


if __name__ == "__main__":
    cases, right = slice_of_the_default_suites(), 0
    for name in (names := sys.argv[1:] or list(black_box.KERNELS)):
        title = first_finding(name, cases)
        right += title == name
        print(f"{name}: {'named' if title == name else f'MISSED, as {title}'}", flush=True)
    print(f"{right} of {len(names)} named rightly on {len(cases)} cases")
