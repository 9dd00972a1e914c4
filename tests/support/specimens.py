"""Every kernel of the tests in one table, with the run that tests it and what is true of it.

A specimen's name is also an attribute of this module, so `-b py:tests.support.specimens:NAME` runs it.
"""

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from tests.support import (
    black_box,
    confined_kernels,
    correct_kernels,
    fast_path_kernels,
    faulty_resize,
    further_gradient_kernels,
    gradient_kernels,
    half_kernels,
    more_gradient_kernels,
    optimised_kernels,
    resize_kernels,
    tiled_kernel,
)
from tests.support.first_drafts.first import kernels as first_drafts
from tests.support.first_drafts.second import kernels as second_drafts

RESIZE = ("--suite", "resize")


class Specimen(NamedTuple):
    make: Callable
    #: The faults of the catalogue that describe its bugs. To be given any other name is a false lead.
    faults: tuple = ()
    bugs: int = 1
    arguments: tuple = ()


SPECIMENS = {}


def add(prefix, name, kernel, *facts, **more):
    SPECIMENS[f"{prefix}_{name}".lower()] = Specimen(lambda: kernel, *facts, **more)


for name, kernel in correct_kernels.KERNELS.items():
    add("correct", name, kernel, bugs=0)
for kernel in resize_kernels.KERNELS:
    add("correct_resize", kernel.__name__, kernel, bugs=0, arguments=RESIZE)
for name in half_kernels.ORDERS:
    add("correct_half", name, getattr(half_kernels, name), bugs=0, arguments=("--precision", "float16"))
add("correct", "tiled", tiled_kernel.tiled(), bugs=0, arguments=("-k", "rank4_f32"))

for name, kernel in black_box.KERNELS.items():
    is_large = name in ("offset_in_float32", "past_dispatch_limit")
    add("plain", name, kernel, (name,), arguments=("--suite", "large") if is_large else ())

for name, (kernel, faults) in faulty_resize.KERNELS.items():
    add("resize", name, kernel, tuple(faults), arguments=RESIZE)

for side in tiled_kernel.SIDES[:2]:
    add("tiled", side, tiled_kernel.tiled(side), ("one_past_the_end",), arguments=("-k", "rank4_f32"))

FAULTS = {
    "paired_load_crosses_row": ("one_past_the_end",),
    "position_stored_in_half": ("float16_positions",),
    "depth_ties_round_up": ("ties_up", "ties_differ_by_rank"),
    "single_precision_weights": ("float32_result", "float32_positions"),
    "edge_shortcut_too_early": ("cubic_position_clamped",),
    "masks_by_multiplying": ("stand_in_times_zero",),
    "vector_path_clamps": ("zeros_as_border", "padding_ignored"),
    "same_size_is_copied": ("input_copied",),
    "border_by_clamped_grid": ("border_by_clamped_grid",),
    "grid_clamped": ("grid_clamped",),
    "small_values_flushed": ("small_values_flushed",),
    "float16_result": ("float16_result",),
    "nonfinite_pixels_dropped": ("nonfinite_pixels_dropped",),
    "three_faults": ("cubic_as_linear", "reflection_as_border", "never_aligned"),
    "vectors_of_16_multiply_the_first_pixel_by_zero": ("stand_in_times_zero",),
    "four_channels_overflow_an_integer": ("far_cast_overflows",),
    "nearly_the_identity_is_copied": ("input_copied",),
    "a_grid_inside_needs_no_padding": ("zeros_as_border", "padding_ignored"),
    "whole_tiles_of_a_square_fold_once": ("one_fold_only",),
    "EXCLUDE_FAR_EDGE": ("exclude_outside_ignored",),
    "faint_results_are_snapped_to_zero": ("small_values_flushed",),
    "MASK_BY_WEIGHT": ("stand_in_times_zero",),
    "ZERO_WEIGHT_TAPS": ("stand_in_times_zero",),
    "CAST_BEFORE_CLAMP": ("far_cast_overflows",),
    "REFLECT_ONCE": ("one_fold_only",),
    "REFLECT_ONE_BOUNCE": ("one_fold_only",),
    "NEAREST_TIES_UP": ("ties_up", "ties_away_from_zero"),
    "INSIDE_NEAREST_TIES": ("ties_up", "ties_away_from_zero"),
    "FLOAT_OFFSET": ("offset_in_float32",),
    "CUBIC_INTERIOR_MARGIN": ("one_past_the_end",),
    "INSIDE_MARGIN": ("one_past_the_end",),
    "CUBIC_CLAMPS_CENTRE": ("cubic_position_clamped",),
    "TAIL_BATCH_OFFSET": ("first_image_reused",),
    "TAIL_FORGETS_BATCH": ("first_image_reused",),
    "BIASED_FLOOR": ("truncation_for_floor",),
    "NARROW_ROW_OFFSETS": ("offset_in_16_bits",),
    "TRUNCATED_WEIGHTS": ("fixed_point_weights", "integer_result_biased"),
    "COARSE_WEIGHTS": ("fixed_point_weights", "integer_result_biased"),
    "DOUBLE_AVERAGE": ("integer_result_biased",),
    "NEAREST_STEP": ("step_in_fixed_point",),
    "NEAREST_STEP_DRIFT": ("step_in_fixed_point",),
    "SAME_SIZE_COPY": ("input_copied",),
    "SAME_SIZE_SKIP": ("axis_copied",),
    "STALE_RING": ("first_image_reused", "channels_repeated"),
    "STALE_ROW_CACHE": ("first_image_reused", "channels_repeated"),
    "MIXED_ANTIALIAS": ("filter_narrowed_when_enlarging",),
    "ANTIALIAS_BOTH_AXES": ("filter_narrowed_when_enlarging",),
    "TAIL_WRAPS": ("overshoot_wraps",),
    "TAIL_NO_SATURATE": ("overshoot_wraps",),
    "ROW_BUFFER_OVERFLOW": ("overshoot_wraps",),
    "TAP_CAP": ("wide_filter_cut_off",),
    "NEAREST_REPEAT": ("pixels_doubled", "nearest_floors"),
}

for name, kernel in confined_kernels.KERNELS.items():
    add("confined", name, kernel, FAULTS.get(name, ()))
for name, kernel in optimised_kernels.KERNELS.items():
    add("optimised", name, kernel, FAULTS.get(name, ()), bugs=3 if name == "three_faults" else 1)
for name in ("keeps_the_last_grid", "keeps_the_grid_at_an_address"):
    add("optimised", name, getattr(optimised_kernels, name))


def on_images(make):
    """The fast paths are written for 4-D tensors that are not empty. On others they would have a second bug."""
    kernel = make()

    def run(x, grid, **attrs):
        if x.ndim != 4 or not x.size or not grid.size:
            raise NotImplementedError("takes only images")
        return kernel(x, grid, **attrs)

    return run


for name, make in fast_path_kernels.KERNELS.items():
    SPECIMENS[f"fast_{name}"] = Specimen(functools.partial(on_images, make), FAULTS.get(name, ()))


def compiled(glue, source, function, slip):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    os.environ["FIRST_DRAFT_LIBRARY"] = glue.build(source, slip, folder)
    return function


for prefix, glue in (("first", first_drafts), ("second", second_drafts)):
    for source, function, slips, arguments in (
        ("grid_sample.c", glue.grid_sample, glue.GRID_SAMPLE_SLIPS, ()),
        ("resize_u8.c", glue.resize, glue.RESIZE_SLIPS, RESIZE),
    ):
        for slip in ("NONE", *slips):
            make = functools.partial(compiled, glue, source, function, slip)
            specimen = Specimen(make, FAULTS.get(slip, ()), int(slip != "NONE"), arguments)
            SPECIMENS[f"{prefix}_{function.__name__}_{slip}".lower()] = specimen


#: By the end of a backward kernel's name, the faults that give its values wherever it is wrong.
GRADIENT_FAULTS = {
    "cliff_at_last_pixel": ("slope_past_the_end",),
    "no_padding_derivative": ("gradient_through_clamp",),
    "ties_away": ("ties_away_from_zero",),
    "narrow_sums": ("sums_in_16_bits",),
    "multiplied_mask": ("stand_in_times_zero",),
    "rim_skipped": ("whole_sample_masked",),
    "border_lost": ("border_as_zeros",),
    "short_window": ("gather_window_too_short",),
    "first_image_only": ("first_image_only",),
    "same_shape_copied": ("input_copied", "axis_copied"),
    "flat_on_pixels": ("kink_has_another_slope",),
    "scaled_twice": ("grid_factor_squared",),
    "grid_clipped": ("grid_clamped", "zeros_as_border"),
    "narrow_positions": ("float16_positions",),
    "always_aligned": ("always_aligned",),
    "other_layout": ("dy_channels_last",),
    "first_coordinate_only": ("dgrid_missing",),
    "half_pixel_lost": ("output_centre_missing",),
    "single_output_in_corner": ("runs_pytorch_half_pixel",),
    "whole_gain": ("grid_factor_misaligned",),
    "cubic_point_clamped": ("cubic_position_clamped",),
    "lost_updates": ("updates_lost",),
    "volume_without_dgrid": ("dgrid_missing",),
    "doubling_shortcut": ("pixels_doubled",),
    "scale_from_lengths": ("scale_recomputed",),
    "rows_strided_by_height": ("row_stride_wrong",),
    "batch_offset_missing": ("first_image_reused",),
}
for op, names in gradient_kernels.CORRECT.items():
    for name in names:
        add("correct_backward", name, getattr(gradient_kernels, name), bugs=0, arguments=("--op", op))
for module in (gradient_kernels, more_gradient_kernels, further_gradient_kernels):
    for op, names in module.FAULTY.items():
        for name in names:
            faults = GRADIENT_FAULTS.get(name.partition("_grad_")[2], ())
            add("backward", name, getattr(module, name), faults, arguments=("--op", op))


@functools.cache
def __getattr__(name):
    if name in SPECIMENS:
        return SPECIMENS[name].make()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
