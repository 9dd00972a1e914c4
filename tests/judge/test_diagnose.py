import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gscheck
from gscheck.core import dtypes
from gscheck.ops.gridsample.faults import FAULTS as CATALOGUE
from gscheck.ops.gridsample.recipes import node_of
from tests.support import black_box, correct_kernels, needs
from tests.support.cases import GRID_SAMPLE, default_cases
from tests.support.in_process import run_here


@functools.cache
def cases():
    """A slice of the default suites is enough to name a fault."""
    small = [case for case in default_cases() if sum(tensor.size for tensor in case.node.tensors) < 100_000]
    released = [case for case in small if case.origin.revision == 1]
    return released[::11] + [case for case in small if "int32_linear" in case.name]


def test_the_catalogue_has_names_and_sentences():
    assert len({fault.name for fault in CATALOGUE}) == len(CATALOGUE) >= 40
    assert all(fault.description.endswith(".") and fault.fix.endswith(".") for fault in CATALOGUE)
    assert set(black_box.KERNELS) <= {fault.name for fault in CATALOGUE}


@pytest.mark.parametrize(
    "name",
    [
        "ties_up",
        "cubic_position_clamped",
        "other_mirror",
        "far_cast_overflows",
        "far_weights_lost",
        "far_replaced_by_edge",
        "stand_in_times_zero",
        "wrong_output_type",
        "offset_in_16_bits",
        "whole_sample_masked",
    ],
)
def test_the_first_finding_names_the_fault(name):
    assert run_here(black_box.KERNELS[name], cases()).findings[0].title == name


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), dtype=st.sampled_from(sorted(dtypes.ALL)))
@pytest.mark.slow
def test_every_fault_runs_on_any_case(seed, dtype):
    node = GRID_SAMPLE.space.draw(np.random.default_rng(seed))
    x, grid = node.build_inputs()
    node = node_of(dtypes.round_to(x.astype(np.float64), dtypes.numpy_dtype(dtype)), grid, node.attrs)
    call, traits = GRID_SAMPLE.call(node), GRID_SAMPLE.traits(node)
    elements = np.arange(node.outputs[0].size)[-5:]
    simulate = GRID_SAMPLE.catalogue.simulator(call).at(elements)
    for fault in CATALOGUE:
        if not fault.applies(traits):
            continue
        for form in fault.forms:
            values = simulate([form]).values
            assert (values.shape, values.dtype.name) == (elements.shape, dtype), fault.name


PATHS = [("linear", "zeros", 1), ("nearest", "border", 0), ("cubic", "reflection", 1)]


def simulator_on(mode, padding_mode, align_corners):
    rng = np.random.default_rng(0)
    x, grid = rng.normal(size=(2, 5, 3, 4)).astype(np.float32), rng.uniform(-1.6, 1.6, (2, 3, 3, 2)).astype(np.float32)
    attrs = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    node = node_of(x, grid, attrs)
    simulate = GRID_SAMPLE.catalogue.simulator(GRID_SAMPLE.call(node)).at(np.arange(node.outputs[0].size))
    faults = [fault for fault in CATALOGUE if fault.applies(GRID_SAMPLE.traits(node))]
    return faults, lambda *faults: simulate([fault.forms[0] for fault in faults]).values


@pytest.mark.parametrize("path", PATHS)
def test_any_fault_and_a_wrong_attribute_give_the_values_of_that_fault_under_the_other_attribute(path):
    faults, simulate = simulator_on(*path)
    other_faults, with_other_alignment = simulator_on(*path[:2], 1 - path[2])
    wrong_alignment = next(each for each in faults if each.name == ("never_aligned" if path[2] else "always_aligned"))
    both = [fault for fault in faults if fault in other_faults and not fault.forms[0].change.attributes]
    assert len(both) > 20
    for fault in both:
        for pair in itertools.permutations([fault, wrong_alignment]):
            np.testing.assert_array_equal(simulate(*pair), with_other_alignment(fault), fault.name)


@pytest.mark.parametrize("path", PATHS)
def test_any_fault_and_an_unwritten_tail_give_the_values_of_that_fault_without_the_tail(path):
    faults, simulate = simulator_on(*path)
    tail = next(fault for fault in faults if fault.name == "channel_tail_unwritten")
    for fault in faults:
        expected = simulate(fault).reshape(2, 5, 9)
        expected[:, 4] = 0
        np.testing.assert_array_equal(simulate(tail, fault), expected.ravel(), fault.name)


def test_noise_gets_no_name():
    run = run_here(black_box.noise, [case for case in gscheck.load(suite="published") if "16m" not in case.name])
    assert len(run.failing) > 75
    assert [result.id for result in run.results if result.diagnosis] == []


def core(*words):
    return [case for case in cases_of_core() if all(word in case.name for word in words)]


@functools.cache
def cases_of_core():
    return gscheck.load(suite="core")


def test_one_bug_is_one_finding_with_what_its_cases_share():
    def kernel(x, grid, **attrs):
        confined = (x.ndim, attrs["padding_mode"], attrs["align_corners"]) == (5, "reflection", 1)
        return (black_box.other_mirror if confined else black_box.correct)(x, grid, **attrs)

    float32_cases = [case for case in core("landmarks", "_f32_") if "grid" not in case.name]
    (finding,) = run_here(kernel, float32_cases).findings
    assert (finding.title, finding.fault.name) == ("acts like other_mirror", "other_mirror")
    assert finding.shared == "where the input is 5-D, the padding is reflection and the corners are aligned"
    assert finding.results[0].size == min(result.size for result in finding.results)


def spoil(where):
    def kernel(x, grid, **attrs):
        y = correct_kernels.tap_by_tap(x, grid, **attrs)
        mask = np.broadcast_to(where(y, grid), y.shape)
        return np.where(mask, np.random.default_rng(0).normal(size=y.shape) + 9, y).astype(y.dtype)

    return kernel


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (lambda y, g: (abs(g) > 1).any(-1)[:, None], "only outside the image"),
        (lambda y, g: (g[..., 0] * 4 % 1 == 0)[:, None] & (abs(g[..., 0]) < 1)[:, None], "only on ties"),
        (lambda y, g: (np.arange(5) >= 2)[:, None, None], "only in channels from 2 on"),
        (lambda y, g: (np.arange(3) == 1)[:, None, None, None], "only in batch item 1"),
        (lambda y, g: np.arange(y.size).reshape(y.shape) >= 5000, "only from flat index 5,000 on"),
    ],
)
def test_where_no_fault_fits_it_says_where_the_errors_lie(where, words):
    (result,) = run_here(spoil(where), core("rank4_f32_linear_zeros_unaligned_points_263")).results
    assert (result.diagnosis, result.pattern) == ((), words)


@pytest.mark.parametrize(
    ("backend", "named"),
    [
        ("ort", {
            "linear_zeros_far_finite": {"far_replaced_by_edge"},
            "linear_border_far_finite": {"far_replaced_by_edge", "far_weights_lost"},
            "nearest_zeros_far_finite": {"far_replaced_by_edge"},
            "linear_reflection_far_constant_image": {"far_weights_lost"},
            "linear_border_sentinel_1e7": {"far_weights_lost"},
        }),
        ("onnx-reference", {"cubic_border_just_outside": {"cubic_position_clamped"}}),
        ("torch", {
            "f16_position_needs_wider_math": {"float16_positions"},
            "f16_plane_over_65536_pixels": {"offset_in_16_bits"},
        }),
    ],
)  # fmt: skip
@pytest.mark.slow
def test_real_bugs_are_named(backend, named):
    """The versions in constraints.txt have these bugs. If an upgrade mends one, take it off this list."""
    run = gscheck.run([case for case in gscheck.load(suite="edge") if case.name in named], needs.backend(backend))
    assert {result.case: set(result.diagnosis[: len(named[result.case])]) for result in run.results} == named
