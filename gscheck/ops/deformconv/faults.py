"""The known wrong DeformConv kernels. To add one, write its function and list it in `FAULTS`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.ops.deformconv.reference import DeformPool, Geometry, pool_for
from gscheck.ops.fault import EVERY_PATH, Fault, fault, on
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, NOWHERE, AxisMap, Taps
from gscheck.ops.sampling.faults import arithmetic, memory
from gscheck.ops.sampling.faults import taps as shared
from gscheck.ops.sampling.faults.simulator import Change, Site
from gscheck.ops.sampling.faults.taps import MULTI_AXIS, moving
from gscheck.ops.sampling.pools.simulator import PoolSimulator, with_input

#: The positions of the inputs.
_X, _W, _BIAS, _MASK = 0, 1, 3, 4
_TWO_AXES = on(ranks=MULTI_AXIS)
_OFFSET_LAYOUT = "The channels of offset are [offset group][kernel point][axis], with the outermost axis first."
_EDGE_RULE = "Test each tap against the image. One outside counts as a pixel of value 0, and keeps its weight."


def simulator(call: Call) -> PoolSimulator:
    return PoolSimulator(call, pool_for)


def _with_fields(wrong: Callable[[Array], Array], *names: str) -> Change:
    """The kernel misreads some of the pool's arrays, where the call has them."""

    def pool(right: DeformPool) -> DeformPool:
        present = [name for name in names if getattr(right, name) is not None]
        changes: dict[str, Any] = {name: wrong(getattr(right, name)) for name in present}
        return replace(right, **changes)

    return Change(pool=pool)


def _with_geometry(wrong: Callable[[Geometry], Geometry]) -> Change:
    return Change(pool=lambda pool: replace(pool, geometry=wrong(pool.geometry)))


def _first_along(axis: int) -> Callable[[Array], Array]:
    return lambda array: np.broadcast_to(array.take([0], axis), array.shape)


# Where the kernel lies


def _ignored(name: str, field: str, usual: int) -> Fault:
    change = _with_geometry(lambda right: right._replace(**{field: (usual,) * len(right.kernel)}))
    fix = "A position is output index * stride - pad + kernel index * dilation + offset."
    return Fault(f"{name}_ignored", f"Positions are worked out as if {name} were all {usual}.", fix, [change])


_IGNORED = (
    _ignored("strides", "strides", 1),
    _ignored("dilations", "dilations", 1),
    _ignored("pads", "pads_before", 0),
)


@fault(
    "An axis gets the stride, the dilation or the pad of another.",
    "Each list has the outermost axis first. pads has all the beginnings, and then all the ends.",
    ["strides", "dilations", "pads_before"],
    ["reversed", "the first", "the last"],
    applies=_TWO_AXES,
)
def attribute_of_another_axis(field: str, whose: str) -> Change:
    def wrong(right: Geometry) -> Geometry:
        values = getattr(right, field)
        choices = {
            "reversed": values[::-1],
            "the first": values[:1] * len(values),
            "the last": values[-1:] * len(values),
        }
        return right._replace(**{field: choices[whose]})

    return _with_geometry(wrong)


@fault(
    "The wrong entries of pads are taken as the beginnings.",
    "pads has all the beginnings, and then all the ends. Only the beginnings move a position.",
    ["the ends", "every second"],
)
def pads_misread(which: str) -> Change:
    def wrong(right: Geometry) -> Geometry:
        pads = right.pads_after if which == "the ends" else (right.pads_before + right.pads_after)[::2]
        return right._replace(pads_before=pads)

    return _with_geometry(wrong)


@fault("The kernel is mirrored, as in a true convolution.", "ONNX's convolutions are correlations.")
def kernel_mirrored() -> Change:
    return with_input(_W, lambda w, call: np.flip(w, tuple(range(2, w.ndim))))


# Offsets and the mask


@fault("The offsets are not applied, so it is a plain convolution.", "Add each sample's offset to its position.")
def offsets_ignored() -> Change:
    return _with_fields(np.zeros_like, "offsets")


@fault("A sample's offsets are read with the innermost axis first.", _OFFSET_LAYOUT, applies=_TWO_AXES)
def offset_axes_swapped() -> Change:
    return _with_fields(lambda offsets: offsets[:, :, :, ::-1], "offsets")


@fault("The offsets are read as one block for each axis.", _OFFSET_LAYOUT, applies=_TWO_AXES)
def offsets_planar() -> Change:
    return _with_fields(lambda offsets: offsets.reshape(offsets.swapaxes(2, 3).shape).swapaxes(2, 3), "offsets")


@fault(
    "The offsets are multiplied by the dilation or the stride.",
    "An offset is in pixels of X.",
    ["dilations", "strides"],
)
def offsets_scaled(field: str) -> Change:
    def pool(right: DeformPool) -> DeformPool:
        return replace(right, offsets=right.offsets * np.array(getattr(right.geometry, field))[:, None])

    return Change(pool=pool)


def _reused(name: str, description: str, fix: str, axis: int) -> Fault:
    """In the offsets and the mask, or in just one of them."""
    choices = (["offsets", "mask"], ["offsets"], ["mask"])
    return Fault(name, description, fix, [_with_fields(_first_along(axis), *fields) for fields in choices])


_REUSED = (
    _reused(
        "first_offset_group_reused",
        "Every channel gets the offsets or the mask of the first offset group.",
        "Channel c belongs to offset group c // (C / offset_group), whatever group is.",
        axis=1,
    ),
    _reused(
        "first_offsets_reused",
        "Every batch item gets the offsets or the mask of the first.",
        "Add the batch stride to the offsets into offset and into mask.",
        axis=0,
    ),
)


@fault(
    "A channel gets the offsets of another offset group.",
    "Channel c belongs to offset group c // (C / offset_group). Count c through all of X, and not within its group.",
    ["counted within its group", "in turns"],
)
def offset_group_miscounted(how: str) -> Change:
    def pool(right: DeformPool) -> DeformPool:
        batch, offset_groups = right.offsets.shape[:2]
        per_offset_group = right.x.shape[1]
        channel = np.arange(offset_groups * per_offset_group)
        per_group = max(len(channel) // len(right.weights), 1)
        owner = channel % offset_groups if how == "in turns" else channel % per_group // per_offset_group
        # Each channel becomes an offset group of its own.
        x, mask = right.x.reshape(batch * len(channel), 1, *right.x.shape[2:]), right.mask
        return replace(right, x=x, offsets=right.offsets[:, owner], mask=None if mask is None else mask[:, owner])

    return Change(pool=pool)


@fault("The mask is not applied.", "Multiply each sample by its entry of mask, or refuse the input.")
def mask_ignored() -> Change:
    return with_input(_MASK, lambda mask, call: None)


@fault(
    "The mask is taken to be a logit, or is clamped to the range from 0 to 1.",
    "Use the mask as it is.",
    [lambda mask: 1 / (1 + np.exp(-mask)), lambda mask: mask.clip(0, 1)],
)
def mask_transformed(wrong: Callable[[Array], Array]) -> Change:
    return _with_fields(lambda mask: wrong(mask.astype(np.float64)), "mask")


# Weights and the bias


@fault("The bias is not added.", "Add B to each output channel, or refuse the input.")
def bias_ignored() -> Change:
    return with_input(_BIAS, lambda bias, call: None)


@fault("Every group gets the bias of the first.", "B has one value for each output channel of all the groups.")
def first_bias_reused() -> Change:
    return with_input(_BIAS, lambda bias, call: np.resize(bias[: len(bias) // call.keywords["group"]], bias.shape))


@fault("Every group uses the weights of the first.", "Add the group's stride to the offset into W.")
def first_weights_reused() -> Change:
    return _with_fields(_first_along(0), "weights")


@fault("Every group reads the channels of the first.", "Group g reads the channels from g * C / group on.")
def first_group_reused() -> Change:
    def wrong(x: Array, call: Call) -> Array:
        return x[:, np.arange(x.shape[1]) % max(x.shape[1] // call.keywords["group"], 1)]

    return with_input(_X, wrong)


@fault("W is read as if its channels came last.", "W is laid out as filters, channels, then the kernel's axes.")
def weights_channels_last() -> Change:
    return with_input(_W, lambda w, call: _channels_last(w))


def _channels_last(array: Array) -> Array:
    return np.moveaxis(array.reshape(np.moveaxis(array, 1, -1).shape), -1, 1)


# The edge of the image


@fault("A tap outside the image reads its edge.", _EDGE_RULE, ["always", "within a pixel"])
def outside_taps_clamped(when: str) -> Change:
    def axis(right: AxisMap, site: Site) -> AxisMap:
        return (
            right._replace(padding="border")
            if when == "always"
            else right._replace(padding=EXTRAPOLATION, margin=1 - 1e-9)
        )

    return Change(axis=axis)


@fault(
    "A sample that lies partly outside gives 0, where it should fade towards 0.",
    _EDGE_RULE,
    ["before the first pixel", "on either side", "after the last pixel", "before it, and the last pixel is repeated"],
)
def whole_sample_masked(where: str) -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        is_low, is_high = axis.position < 0, axis.position > axis.size - 1
        masks = {"before the first pixel": is_low, "on either side": is_low | is_high, "after the last pixel": is_high}
        if where in masks:
            return np.where(masks[where], -2, axis.position)
        return np.where(is_low | (axis.position >= axis.size), -2, np.minimum(axis.position, axis.size - 1))

    return moving(position)


@fault(
    "The last pixel of an axis counts as outside the image, or the one after it as inside.",
    "An index is inside if 0 <= index < size.",
    [-1, 1],
)
def bounds_off_by_one(excess: int) -> Change:
    return shared.padding_at_size(lambda axis: axis.size + excess)


@fault(
    "A tap outside reads a stand-in pixel and multiplies it by zero, which gives NaN if that pixel is Inf or NaN.",
    "Select 0 for the tap, or skip it; do not multiply by a mask.",
    ["the first pixel", "the nearest edge pixel", "index 0 on that axis"],
    per_path=False,
)
def stand_in_times_zero(stand_in: str) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        is_inside = right.offsets < NOWHERE
        others: dict[str, Array | int] = {
            "the first pixel": -NOWHERE // 16,  # The address then lies before the image, whatever the other axes add.
            "the nearest edge pixel": axis._replace(padding="border").pad(right.indices),
            "index 0 on that axis": 0,
        }
        return Taps(right.indices, np.where(is_inside, right.offsets, others[stand_in]), right.weights * is_inside)

    return Change(
        taps=taps,
        addresses=lambda right, start, sampler: np.maximum(right, start),
        summing=shared.sum_of_all_products,
    )


@fault(
    "A far position overflows the cast to an integer, and lands inside the image.",
    "Test the position against the image while it is still a float.",
    applies=on(dtypes=["bfloat16", "float32", "float64"]),
)
def far_cast_overflows() -> Change:
    return moving(lambda axis, site: (np.fmod(axis.position, 2.0**32) + 2.0**31) % 2.0**32 - 2.0**31)


@fault(
    "A sample takes the nearest pixel, or the one before its position.", "Interpolate linearly.", [np.rint, np.floor]
)
def linear_as_nearest(rule: Callable[[Array], Array]) -> Change:
    return moving(lambda axis, site: rule(axis.position))


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    attribute_of_another_axis,
    pads_misread,
    *_IGNORED,
    kernel_mirrored,
    offsets_ignored,
    offset_axes_swapped,
    offsets_planar,
    offsets_scaled,
    *_REUSED,
    offset_group_miscounted,
    mask_ignored,
    mask_transformed,
    bias_ignored,
    first_bias_reused,
    first_weights_reused,
    first_group_reused,
    weights_channels_last,
    outside_taps_clamped,
    whole_sample_masked,
    bounds_off_by_one,
    stand_in_times_zero,
    far_cast_overflows,
    linear_as_nearest,
    shared.half_pixel_shift,
    shared.truncation_for_floor.but(applies=EVERY_PATH),
    shared.weights_swapped.but(applies=EVERY_PATH),
    *arithmetic.IN_A_POOL,
    memory.offset_in_16_bits,
    memory.row_stride_wrong,
    # The pool takes each offset group as a batch item, so these two must act on X itself.
    memory.first_image_reused.but(changes=[with_input(_X, lambda x, call: _first_along(0)(x))]),
    memory.input_channels_last.but(changes=[with_input(_X, lambda x, call: _channels_last(x))]),
    memory.output_channels_last,
    *memory.UNWRITTEN[:3],
)
