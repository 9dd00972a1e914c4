"""The known wrong RoiAlign kernels. To add one, write its function and list it in `FAULTS`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs, Call
from gscheck.ops.fault import EVERY_PATH, fault, on
from gscheck.ops.roialign.reference import TRANSFORMATION, RoiPool, Sides, pool_for
from gscheck.ops.sampling.faults import arithmetic, memory
from gscheck.ops.sampling.faults import taps as shared
from gscheck.ops.sampling.faults.simulator import Change, Site, terms_of, weighted_sum
from gscheck.ops.sampling.faults.taps import substitution
from gscheck.ops.sampling.pools.pool import Pool
from gscheck.ops.sampling.pools.simulator import PoolSimulator, with_input

_SHIFTED = on(coordinate_transformation_mode=["half_pixel"])
_UNSHIFTED = on(coordinate_transformation_mode=["output_half_pixel"])
_AVERAGING = on(mode=["avg"])
_EDGE_RULE = "A sample below -1 or above the size is 0. Any other is clamped to the range from 0 to size - 1."


def simulator(call: Call) -> PoolSimulator:
    def usual(pool: Pool) -> Change:
        assert isinstance(pool, RoiPool)
        return Change(summing=_largest_term if pool.takes_largest_tap else weighted_sum)

    return PoolSimulator(call, pool_for, usual)


def _largest_term(weights: Array, pixels: Array) -> Array:
    return np.asarray(terms_of(weights, pixels).max(axis=0))


def _with_boxes(wrong: Callable[[Array, float], Array]) -> Change:
    """The kernel acts as if it had other boxes. `wrong` takes them in float64, and spatial_scale."""
    return with_input(1, lambda rois, call: wrong(rois.astype(np.float64), call.keywords["spatial_scale"] or 1))


def _with_sides(wrong: Callable[[Sides], Sides]) -> Change:
    return Change(pool=lambda pool: replace(pool, sides=list(map(wrong, pool.sides))))


def _recounted(side: Sides, rule: Callable[[Array], Array] = np.ceil) -> Sides:
    return side._replace(samples=rule(side.length / side.bins).clip(0).astype(np.int64)) if side.is_adaptive else side


# Attributes

_SUBSTITUTIONS = (
    substitution(
        "runs_output_half_pixel",
        "No box is moved by half a pixel, as before opset 16.",
        "Under half_pixel, which is the default from opset 16 on, subtract 0.5 from the scaled coordinates.",
        {TRANSFORMATION: "output_half_pixel"},
        applies=_SHIFTED,
    ),
    substitution(
        "runs_half_pixel",
        "Every box is moved by half a pixel.",
        "Under output_half_pixel, and at opset 10, subtract nothing, and make each box at least one pixel large.",
        {TRANSFORMATION: "half_pixel"},
        applies=_UNSHIFTED,
    ),
    substitution(
        "max_as_avg",
        "The mode max runs as avg.",
        "Implement max, or refuse it.",
        {"mode": "avg"},
        applies=on(mode=["max"]),
    ),
    substitution(
        "avg_as_max",
        "The mode avg runs as max.",
        "Read mode, whose default is avg.",
        {"mode": "max"},
        applies=_AVERAGING,
    ),
    substitution(
        "spatial_scale_ignored",
        "The boxes are taken to be in pixels of X.",
        "Multiply every coordinate by spatial_scale.",
        {"spatial_scale": 1.0},
    ),
)


@fault(
    "Where sampling_ratio is 0, or only where it is left out, a bin gets a fixed number of samples.",
    "Along each axis, take ceil(the box's size / the output's size) samples.",
    [1, 2],
    ["0 or left out", "left out"],
)
def adaptive_sampling_missing(ratio: int, when: str) -> Change:
    def attributes(stated: Attrs) -> Attrs:
        is_replaced = "sampling_ratio" not in stated or (when != "left out" and not stated["sampling_ratio"])
        return {"sampling_ratio": ratio} if is_replaced else {}

    return Change(attributes=attributes)


sampling_ratio_ignored = substitution(
    "sampling_ratio_ignored",
    "A bin's number of samples does not follow sampling_ratio.",
    "Take sampling_ratio samples along each axis. If it is 0, take ceil(the box's size / the output's size).",
    *({"sampling_ratio": ratio} for ratio in (0, 1, 2)),
)


# Boxes


@fault("Every box samples the first image.", "Read each box's batch item from batch_indices.")
def batch_indices_ignored() -> Change:
    return with_input(2, lambda items, call: np.zeros_like(items))


@fault(
    "The boxes are taken to be sorted by batch item, or to be shared out evenly among the images.",
    "Read each box's batch item from batch_indices, and keep the boxes in their order.",
    ["sorted", "shared out"],
)
def batch_indices_assumed(how: str) -> Change:
    def items(right: Array, call: Call) -> Array:
        return np.sort(right) if how == "sorted" else np.arange(len(right)) * len(call.present_inputs[0]) // len(right)

    return with_input(2, items)


@fault("A box is read as y1, x1, y2, x2.", "The order is x1, y1, x2, y2.")
def box_axes_swapped() -> Change:
    return _with_boxes(lambda boxes, scale: boxes[:, [1, 0, 3, 2]])


@fault(
    "A box is too large: its end counts as one more pixel, or is read as its size.",
    "The size is x2 - x1, with nothing added.",
    ["after scaling", "before scaling", "as its size"],
)
def box_end_misread(how: str) -> Change:
    def wrong(boxes: Array, scale: float) -> Array:
        added = {"after scaling": 1 / scale, "before scaling": 1, "as its size": boxes[:, :2]}[how]
        return np.hstack([boxes[:, :2], boxes[:, 2:] + added])

    return _with_boxes(wrong)


@fault("A box's corners are rounded to whole pixels, as in RoiPool.", "Round no coordinate.", [np.rint, np.floor])
def box_rounded(rule: Callable[[Array], Array]) -> Change:
    return _with_boxes(lambda boxes, scale: rule(boxes * scale) / scale)


@fault("A box is clipped to the image before it is cut into bins.", "Leave the box alone. " + _EDGE_RULE, [0, 1])
def box_clipped(short_by: int) -> Change:
    def wrong(rois: Array, call: Call) -> Array:
        height, width = call.present_inputs[0].shape[2:]
        limits = (np.array([width, height] * 2) - short_by) / (call.keywords["spatial_scale"] or 1)
        return np.asarray(rois.astype(np.float64).clip(0, limits))

    return with_input(1, wrong)


@fault(
    "Half a pixel is subtracted before spatial_scale is applied.",
    "The start is x1 * spatial_scale - 0.5.",
    applies=_SHIFTED,
)
def shift_before_scale() -> Change:
    return _with_boxes(lambda boxes, scale: boxes - 0.5 + 0.5 / scale)


@fault(
    "Only a box's start is moved by half a pixel, so the box grows.",
    "Subtract 0.5 from both corners.",
    applies=_SHIFTED,
)
def only_start_shifted() -> Change:
    return _with_sides(lambda side: _recounted(side._replace(length=side.length + 0.5)))


@fault(
    "Under half_pixel too, a small box is made one pixel large.",
    "Apply max(size, 1) only under output_half_pixel.",
    applies=_SHIFTED,
)
def small_box_enlarged() -> Change:
    return _with_sides(lambda side: _recounted(side._replace(length=np.maximum(side.length, 1))))


@fault(
    "Under output_half_pixel, a small box is not made one pixel large.",
    "Apply max(size, 1) to the width and to the height.",
    applies=_UNSHIFTED,
)
def small_box_not_enlarged() -> Change:
    moved = _with_boxes(lambda boxes, scale: boxes + 0.5 / scale)
    return moved._replace(attributes=lambda stated: {TRANSFORMATION: "half_pixel"})


# Samples


@fault(
    "The number of samples in a bin is rounded the wrong way.",
    "Take ceil(the box's size / the output's size), in floating point.",
    [
        lambda ratio: np.maximum(np.floor(ratio), 1),
        lambda ratio: np.maximum(np.floor(ratio + 0.5), 1),
        lambda ratio: np.floor(ratio) + 1,
        np.floor,
    ],
)
def sample_count_misrounded(rule: Callable[[Array], Array]) -> Change:
    return _with_sides(lambda side: _recounted(side, rule))


@fault(
    "A bin's number of samples along one axis is that of the other.",
    "Count the samples along x from the width, and along y from the height.",
    [(1, 1), (0, 0), (1, 0)],
)
def sample_count_of_another_axis(numbers: tuple[int, int]) -> Change:
    def pool(right: RoiPool) -> RoiPool:
        counts = [right.sides[number].samples for number in numbers]
        return replace(
            right, sides=[side._replace(samples=each) for side, each in zip(right.sides, counts, strict=True)]
        )

    return Change(pool=pool)


@fault(
    "A bin gets at most a fixed number of samples along an axis.",
    "Loop over all of them, since a large box has any number.",
    [2, 4, 8, 16],
    per_path=False,
)
def sample_count_capped(limit: int) -> Change:
    return _with_sides(
        lambda side: side._replace(samples=np.minimum(side.samples, limit)) if side.is_adaptive else side
    )


@fault("A sample lies at the start of its share of the bin.", "Sample i lies at (i + 0.5) / count of the bin.")
def samples_not_centred() -> Change:
    return Change(pool=lambda pool: replace(pool, centre=0.0))


@fault(
    "A bin with no samples, as an empty box has, is 0 divided by 0.",
    "Divide by max(count, 1).",
    applies=lambda path: _SHIFTED(path) and _AVERAGING(path),
)
def empty_bin_is_nan() -> Change:
    return Change(result=lambda total, site: np.where(site.sampler.sample_counts(site.points), total, np.nan))


@fault("The samples are summed, and not averaged.", "Divide by their number.", applies=_AVERAGING)
def sum_not_divided() -> Change:
    return Change(result=lambda total, site: total * site.sampler.sample_counts(site.points))


@fault(
    "The mean is taken over the samples inside the image only.",
    "A sample outside counts as 0, and still counts.",
    applies=_AVERAGING,
)
def outside_samples_not_counted() -> Change:
    def result(total: Array, site: Site) -> Array:
        pool: RoiPool = site.sampler
        counts = pool.sample_counts(site.points)
        return np.asarray(total * counts / np.maximum(counts - pool.outside_counts(site.points, margin=1), 1))

    return Change(result=result)


@fault(
    "The search for the largest value starts at 0.",
    "Start with the first sample.",
    [True, False],
    applies=on(mode=["max"]),
)
def max_starts_at_zero(takes_largest_tap: bool) -> Change:
    return Change(
        pool=lambda pool: replace(pool, takes_largest_tap=takes_largest_tap),
        result=lambda total, site: np.maximum(total, 0),
    )


# The edge of the image


@fault(
    "A sample becomes 0 at the wrong distance from the image, or never does.", _EDGE_RULE, [np.inf, 0.0, 0.5, 1 - 1e-9]
)
def outside_limit_wrong(margin: float) -> Change:
    return Change(axis=lambda axis, site: axis._replace(margin=margin))


@fault("A sample beyond the outer pixels fades towards 0, as in GridSample.", _EDGE_RULE)
def edge_fades() -> Change:
    return Change(axis=lambda axis, site: axis._replace(padding="zeros"))


@fault("A sample beyond the last pixel reads the start of the next row or channel.", _EDGE_RULE)
def one_past_the_end() -> Change:
    return Change(
        axis=lambda axis, site: axis._replace(size=axis.size + 1).at(np.where(axis.is_outside(), -9, axis.position))
    )


@fault(
    "A sample outside the image is the first pixel times 0, which is NaN if that pixel is Inf or NaN.",
    "Skip such a sample; do not give it weights of 0.",
    per_path=False,
)
def stand_in_times_zero() -> Change:
    def result(total: Array, site: Site) -> Array:
        pool: RoiPool = site.sampler
        first_pixels = pool.x[pool.items[site.points // pool.points_per_item], site.images, 0, 0]
        return np.where((pool.outside_counts(site.points, margin=1) > 0) & ~np.isfinite(first_pixels), np.nan, total)

    return Change(result=result)


@fault("The output's height and width are exchanged where the bins are cut.", "output_height counts rows, along y.")
def bins_of_another_axis() -> Change:
    def pool(right: RoiPool) -> RoiPool:
        pairs = zip(right.sides, right.sides[::-1], strict=True)
        return replace(right, sides=[_recounted(side._replace(bins=other.bins)) for side, other in pairs])

    return Change(pool=pool)


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    *_SUBSTITUTIONS,
    adaptive_sampling_missing,
    sampling_ratio_ignored,
    batch_indices_ignored,
    batch_indices_assumed,
    box_axes_swapped,
    box_end_misread,
    box_rounded,
    box_clipped,
    shift_before_scale,
    only_start_shifted,
    empty_bin_is_nan,
    small_box_enlarged,
    small_box_not_enlarged,
    sample_count_misrounded,
    sample_count_of_another_axis,
    sample_count_capped,
    samples_not_centred,
    bins_of_another_axis,
    sum_not_divided,
    outside_samples_not_counted,
    max_starts_at_zero,
    outside_limit_wrong,
    edge_fades,
    one_past_the_end,
    stand_in_times_zero,
    shared.half_pixel_shift,
    shared.weights_swapped.but(applies=EVERY_PATH),
    *arithmetic.IN_A_POOL,
    memory.offset_in_16_bits,
    memory.row_stride_wrong,
    *memory.LAYOUTS[1:],
    *memory.UNWRITTEN[:3],
)
