"""That no correct Resize kernel is blamed on the fuzzer's cases, and that exact arithmetic confirms every failure.

Usage: python -m tests.benchmarks.resize_soundness [CASES [BACKEND...]]
"""

import math
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Status
from gscheck.core.run import RunLog
from gscheck.core.tensor import Tensor
from gscheck.oracle.expected import expect
from gscheck.runner.check import check_jobs
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.tools.fuzz.campaign import Draws
from tests.support import resize_kernels
from tests.support.cases import RESIZE
from tests.support.exact_resize import exact_resize, plan
from tests.support.in_process import executor_for

OWN_KERNELS = {kernel.__name__: kernel for kernel in resize_kernels.KERNELS}
BY_THE_BOUND = Policy(ToleranceMode.AUTO)
# An error counts as confirmed if it is above one last place of the output plus this share of a typical pixel.
SHARE = 1e-3
SHARE_FOR_16_BITS = 1e-6


def fuzz(backend, count, policy=BY_THE_BOUND, *, seed=0, gpu=False):
    """Draw as `gscheck fuzz` does, until `count` cases have not been declined. Yield each with what became of it."""
    executor = executor_for(backend, gpu=gpu)
    draws = Draws(RESIZE.space, seed)
    number = 0
    while count:
        case = Case(str(number), RESIZE.qualified_name, draws.node(number), opset_stated=True)
        ((checked,),) = check_jobs([Job(case, number)], [executor], RunOptions(policy=policy))
        is_declined = checked.result.status is Status.UNSUPPORTED
        draws.record(number, declined=is_declined)
        number += 1
        if not is_declined:
            count -= 1
            yield case, checked


def is_confirmed(case, checked):
    """Whether a reference in exact fractions shows that the backend is wrong by far more than float32 rounding."""
    call = RESIZE.call(case.node)
    x, *lists = call.inputs
    if checked.observation.outputs is None:
        return False
    (y,) = checked.observation.outputs
    pixels = x.astype(np.float64)
    is_finite = np.isfinite(pixels)
    if checked.result.worst is None:
        roi, scales, sizes = (*lists, None)[:3]
        return any(y.shape[axis] != length for axis, length, *_ in plan(x.shape, roi, scales, sizes, call.keywords))

    # Only the elements that gscheck blames are looked at.
    (criterion,) = expect(case, BY_THE_BOUND).criteria
    is_blamed = criterion.compare(y).wrong
    actual = y.astype(np.float64).ravel()
    weight_on_nonfinite = exact_resize(~is_finite, *lists, **{**call.keywords, "extrapolation_value": 0}).ravel()
    # An Inf or NaN pixel with a real weight makes the right value Inf or NaN, so a finite output is wrong there.
    if (is_blamed & (abs(weight_on_nonfinite) > SHARE) & np.isfinite(actual)).any():
        return True
    # Fractions hold no Inf or NaN, so they can give only the elements to which no such pixel contributes.
    elements = np.flatnonzero(is_blamed & (weight_on_nonfinite == 0) & (np.isfinite(actual) | is_finite.all()))
    exact = exact_resize(np.where(is_finite, pixels, 0), *lists, **call.keywords).ravel()
    slack = (SHARE_FOR_16_BITS if x.itemsize == 2 else SHARE) * np.median(abs(pixels[is_finite]))
    return any(not is_within(actual[element], exact[element], slack, x.dtype) for element in elements)


def is_confirmed_on_finite_pixels(case, backend):
    """Fractions cannot judge an output that is NaN or infinite all over, so the same case is run on finite pixels."""
    x, *lists = case.node.inputs
    finite = Tensor.of(x.name, np.where(np.isfinite(x.array()), x.array(), np.zeros_like(x.array())))
    case = replace(case, node=replace(case.node, inputs=(finite, *lists)))
    ((checked,),) = check_jobs([Job(case)], [executor_for(backend)], RunOptions(policy=BY_THE_BOUND))
    return checked.result.status is Status.FAIL and is_confirmed(case, checked)


def is_within(actual, exact, slack, dtype):
    if not np.isfinite(actual):
        return False
    limits = PRECISION.get(dtype.name)
    last_place = max(2 ** math.frexp(exact)[1] * limits.unit, limits.tiny) if limits else 3
    return abs(Fraction(actual) - exact) <= last_place + slack


def report(name, count):
    """Return the number of failures that are not shown to be the kernel's fault."""
    backend = OWN_KERNELS.get(name) or start_backend(parse_backend(name))
    cases, results, unconfirmed = {}, [], []
    for case, checked in fuzz(backend, count):
        cases[checked.result.order] = case
        results.append(checked.result)
        if checked.result.status is not Status.FAIL:
            continue
        if name in OWN_KERNELS or not (is_confirmed(case, checked) or is_confirmed_on_finite_pixels(case, backend)):
            unconfirmed.append(checked.result)
    statuses = Counter(str(result.status) for result in results)
    print(f"{name}: {dict(statuses)}, {len(unconfirmed)} not confirmed", flush=True)
    log = RunLog((executor_for(backend).backend,), tuple(results))
    for finding in conclude(Observed(log, lambda result: cases[result.order], RunOptions(BY_THE_BOUND))).findings:
        print(f"  {len(finding.results)}: {finding.title}; {finding.shared or 'no condition'}")
    for result in unconfirmed[:10]:
        print(f"  not confirmed: draw {result.case}, {', '.join(result.traits.values())}: {result.message}")
    return len(unconfirmed) + (statuses["error"] if name in OWN_KERNELS else 0)


if __name__ == "__main__":
    case_count = int(sys.argv[1]) if sys.argv[1:] else 5000
    sys.exit(bool(sum(report(name, case_count) for name in sys.argv[2:] or [*OWN_KERNELS, "ort", "torch"])))
