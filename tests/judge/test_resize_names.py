"""Each of Resize's faults is told from all the others."""

import functools

import numpy as np
import pytest

import gscheck
from gscheck.core.backend import Info
from gscheck.ops.resize.attributes import path_of
from gscheck.ops.resize.faults import FAULTS
from tests.support import faulty_resize
from tests.support.cases import RESIZE
from tests.support.in_process import run_here

pytestmark = pytest.mark.slow

#: The ends of the names of the few cases that show the faults which ordinary ones do not.
RARE = {
    "input_copied": ("same_size", "keeps_the_size"),
    "roi_ignored_at_scale_1": (
        "to_301",
        "crop_at_the_same_size",
        "unchanged",
        "rank3_f32_linear_crop_to_301_subnormal",
    ),
    "axis_copied": ("same_size", "same_size_by_double"),
    "pixels_doubled": ("floor_double", "ceil_double"),
    "single_pixel_at_roi_start": ("to_a_pixel", "crop_to_1"),
    "last_pixel_extrapolated": ("crop_ties", "crop_prefer_floor_ties"),
    "runs_pytorch_half_pixel": ("to_a_pixel",),
    "spare_tap_leaks": ("with_nan", "with_infinity"),
    "nonfinite_pixels_dropped": ("with_nan", "with_infinity"),
    "subnormals_flushed": ("half_subnormal", "half_tiny"),
    "small_values_flushed": ("half_subnormal", "half_tiny"),
    "float32_positions": ("other_type",),
    "float32_result": ("other_type",),
    "offset_in_16_bits": ("many_pixels",),
    "overshoot_wraps": ("uint8_cubic_half_grown_c35", "uint8_cubic_half_double_c8"),
}


@functools.cache
def suite():
    return gscheck.load(suite="resize")


def cases_for(*names):
    small = [case for case in suite() if sum(tensor.size for tensor in case.node.tensors) < 2000]
    endings = tuple(ending for name in names for ending in RARE.get(name, ()))
    return small[::17] + [case for case in suite() if case.name.endswith(endings)][:24]


class Simulated:
    """A backend that has one fault of the catalogue."""

    info = Info("simulated", "1")

    def __init__(self, fault):
        self._fault = fault

    def run(self, call):
        (output,) = call.outputs
        forms = self._fault.forms[:1] if self._fault.applies(path_of(output.rank, output.dtype, call.keywords)) else []
        values = RESIZE.catalogue.simulator(call).at(np.arange(output.size))(forms).values
        return [values.reshape(output.shape).astype(np.float64 if self._fault.changes_type else values.dtype)]


@pytest.mark.slow
@pytest.mark.parametrize("fault", [fault for fault in FAULTS if not fault.needs_large], ids=lambda fault: fault.name)
def test_every_fault_of_the_catalogue_is_named(fault):
    findings = run_here(Simulated(fault), cases_for(fault.name)).findings
    assert [finding.fault and finding.fault.name for finding in findings] == [fault.name]


#: The two kernels of 8-bit images take none of these cases.
NAMED = [
    name
    for name, (_, faults) in faulty_resize.KERNELS.items()
    if faults and name not in ("offsets_in_16_bits", "at_most_64_taps")
]


@pytest.mark.parametrize("name", NAMED)
def test_a_kernel_that_was_written_without_the_catalogue_gets_the_name_of_its_fault(name):
    kernel, faults = faulty_resize.KERNELS[name]
    findings = run_here(kernel, cases_for(*faults)).findings
    assert [(finding.fault or finding.resembles).name for finding in findings] == faults
