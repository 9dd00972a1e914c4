"""Resize's rounding bound blames no correct kernel, and is tight enough to be of use."""

from functools import partial

import numpy as np
import pytest

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.dtypes import numpy_dtype
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Status
from gscheck.ops.resize.recipes import node_of
from tests.benchmarks.resize_soundness import fuzz, is_confirmed
from tests.support import needs
from tests.support.cases import RESIZE, expectation_of
from tests.support.resize_kernels import KERNELS


def failures(checked_cases):
    return [(case.name, checked.result.message) for case, checked in checked_cases if checked.result.broken]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.slow
def test_no_correct_kernel_is_blamed(kernel):
    checked_cases = list(fuzz(kernel, 150))
    assert failures(checked_cases) == []
    assert sum(checked.result.status is Status.PASS for _, checked in checked_cases) > 140


@pytest.mark.exhaustive
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("values", "positions"),
    [("float16", None), ("float16", "float16"), (None, "float16"), ("bfloat16", None), ("bfloat16", "bfloat16")],
)
def test_nor_is_one_that_works_in_a_narrow_type(kernel, values, positions):
    narrow = partial(
        kernel, values=values and numpy_dtype(values).type, positions=numpy_dtype(positions or "float32").type
    )
    checked_cases = list(fuzz(narrow, 60, Policy(ToleranceMode.AUTO, precision=values, position_precision=positions)))
    assert failures(checked_cases) == []
    assert sum(checked.result.status is Status.PASS for _, checked in checked_cases) > 24
    assert len(failures(fuzz(narrow, 30))) > 5  # At full precision the same kernel fails.


@pytest.mark.slow
def test_a_gpu_may_flush_subnormals_and_a_cpu_may_not():
    def flushing(x, *lists, **attrs):
        if x.dtype.kind in "iu":
            return KERNELS[0](x, *lists, **attrs)
        limit = 2.0**-126 if x.dtype.name == "bfloat16" else np.finfo(x.dtype).smallest_normal
        y = KERNELS[0](np.where(abs(x) < limit, np.zeros_like(x), x), *lists, **attrs)
        return np.where(abs(y) < limit, np.zeros_like(y), y)

    assert failures(fuzz(flushing, 150, gpu=True)) == []
    assert failures(fuzz(flushing, 150))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ort", "torch"])
def test_exact_fractions_confirm_what_a_real_runtime_is_blamed_for(name):
    checked_cases = list(fuzz(start_backend(parse_backend(needs.backend(name))), 300))
    failed = [pair for pair in checked_cases if pair[1].result.status is Status.FAIL]
    assert [case.name for case, checked in failed if not is_confirmed(case, checked)] == []
    assert len(failed) < 30


@pytest.mark.parametrize(
    ("attrs", "limit"),
    [({"mode": "linear"}, 2e-5), ({"mode": "cubic"}, 5e-5), ({"mode": "cubic", "antialias": 1}, 2e-4)],
)
def test_the_bound_is_tight_and_its_ceiling_is_above_it(attrs, limit):
    x = np.random.default_rng(0).normal(size=(1, 4, 16, 16)).astype(np.float32)
    expectation = expectation_of(RESIZE.call(node_of(x, attrs, sizes=[1, 4, 11, 23])))
    values = expectation.values.ravel()
    bound = expectation.accepted_range(np.arange(values.size), open_answers=False).spread(values)
    assert 0 < np.median(bound) < limit
    assert bound.max() <= expectation.widest_error() < 1e-2
