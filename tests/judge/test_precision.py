"""Diagnosis at a narrow precision, and the advice that a run gives when only narrow arithmetic fails it."""

import functools

import numpy as np
import pytest

from gscheck.backends.python_function import FunctionBackend
from gscheck.core.backend import Info
from gscheck.core.policy import KernelPrecision, Policy
from gscheck.errors import GscheckError
from gscheck.report.formatting import precision_notes
from tests.support import black_box, half_kernels
from tests.support.at_precision import fuzzed_cases, run_at
from tests.support.cases import GRID_SAMPLE, default_cases


@functools.cache
def small_cases(step, mode=None):
    """Later revisions are left out, as each new case would move the slice."""
    cases = [case for case in default_cases() if case.origin.revision <= 2]
    cases = [case for case in cases if sum(tensor.size for tensor in case.node.tensors) < 3000]
    return [case for case in cases if mode in (None, GRID_SAMPLE.keywords(case.node)["mode"])][::step]


def names_in(run):
    return {fault.name for finding in run.findings for fault in (finding.fault, finding.resembles) if fault}


def test_an_unknown_type_is_refused():
    for keyword in ("precision", "position_precision"):
        with pytest.raises(GscheckError, match=r"'half' is not a working precision; use float16"):
            Policy(**{keyword: "half"})
    with pytest.raises(GscheckError, match="in what npu declares, 'int8' is not"):
        Policy().precision_for(Info("npu", "1", precision="int8"))


@pytest.mark.slow
def test_a_backend_declares_its_precision_and_the_policy_overrides_it():
    cases = list(fuzzed_cases(4))
    backend = FunctionBackend(half_kernels.tap_by_tap, Info("npu", "1", precision="float16"))
    declared = run_at(backend, cases)
    assert (declared.exit_code, declared.precision_on("kernel")) == (0, KernelPrecision("float16"))
    overridden = run_at(backend, cases, "float32")
    assert (overridden.exit_code, overridden.precision_on("kernel")) == (1, KernelPrecision("float32"))


def test_an_excerpt_has_the_values_of_the_elements():
    for case in fuzzed_cases(10):
        call = GRID_SAMPLE.call(case.node)
        (whole,) = GRID_SAMPLE.reference(call)
        elements = np.unique(np.random.default_rng(0).integers(whole.size, size=20))
        excerpt, places = GRID_SAMPLE.bound.excerpt(call, elements)
        np.testing.assert_array_equal(GRID_SAMPLE.reference(excerpt)[0].flat[places], whole.flat[elements])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "mode"),
    [
        ("ties_up", "nearest"),
        ("cubic_coefficient", "cubic"),
        ("never_aligned", "linear"),
        ("other_mirror", "linear"),
        ("weights_renormalised", "linear"),
        ("half_pixel_shift", "nearest"),
    ],
)
def test_a_fault_in_a_half_kernel_is_named(fault, mode):
    run = run_at(half_kernels.FaultyBackend(fault), small_cases(10, mode), "float16")
    assert run.findings[0].title == fault


@pytest.mark.slow
def test_a_fault_that_the_precision_allows_is_never_named():
    run = run_at(half_kernels.half_positions, small_cases(28), "float16")
    suspects = {suspect.name for result in run.results for suspect in result.suspects}
    assert run.failing
    assert suspects.isdisjoint({"float16_result", "float16_weights", "float16_sums", "float32_positions"})
    assert "--precision float16 --position-precision float16 would accept all" in precision_notes(run, "kernel")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "precision"),
    [
        (half_kernels.separable, KernelPrecision("float16")),
        (half_kernels.half_positions, KernelPrecision("float16", "float16")),
        (half_kernels.kernel("fold_first", "bfloat16"), KernelPrecision("bfloat16")),
        (black_box.float16_positions, KernelPrecision(positions="float16")),
        (black_box.float32_positions, KernelPrecision(positions="float32")),
        (black_box.float32_result, KernelPrecision("float32")),
    ],
    ids=lambda value: value.options if isinstance(value, KernelPrecision) else "",
)
def test_the_setting_that_a_run_advises_does_pass(kernel, precision):
    in_float64 = [case for case in small_cases(1, "linear") if case.node.outputs[0].dtype == "float64"]
    cases = small_cases(61) + in_float64[:6]
    run = run_at(kernel, cases)
    assert {result.narrower.precision for result in run.failing} == {precision}
    assert run_at(kernel, cases, precision.values, precision.positions).exit_code == 0


@pytest.mark.slow
def test_half_values_are_not_taken_for_half_positions():
    cases = [case for case in small_cases(7) if case.node.outputs[0].dtype == "float16"]
    for backend in (half_kernels.tap_by_tap, half_kernels.FaultyBackend("ties_up")):
        run = run_at(backend, cases)
        assert len(run.failing) > 15
        assert names_in(run).isdisjoint({"float16_positions", "float16_throughout"})


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend",
    [half_kernels.FaultyBackend("ties_up"), black_box.fixed_point_weights, black_box.far_cast_overflows],
    ids=["beside narrow arithmetic", "inside the bound of bfloat16", "where float16 positions are open"],
)
def test_no_setting_is_advised_that_would_fail_or_hide_a_real_fault(backend):
    run = run_at(backend, small_cases(28))
    assert run.failing
    assert precision_notes(run, "kernel") == []


def test_large_errors_are_not_put_down_to_bfloat16_although_its_bound_for_cubic_holds_them():
    def kernel(x, grid, **attrs):
        cubic, linear = (black_box.correct(x, grid, **attrs | {"mode": mode}) for mode in ("cubic", "linear"))
        return cubic + np.float32(0.6) * (linear - cubic)

    cases = [case for case in small_cases(1, "cubic") if "rank4_f32" in case.name and "landmarks" in case.name][:8]
    run = run_at(kernel, cases)
    assert run_at(kernel, cases, "bfloat16").exit_code == 0
    assert [result.narrower for result in run.failing] == [None] * len(cases)
