"""Faults that any backward pass can have, in how it reads dY and in how it adds up dX."""

import numpy as np

from gscheck.core.dtypes import Array, DType
from gscheck.core.policy import KernelPrecision
from gscheck.ops.fault import fault, on
from gscheck.ops.sampling.gradients.simulator import BackwardChange, add_all
from gscheck.ops.sampling.gradients.targets import Targets


@fault(
    "Where several points add to one pixel of dX, all updates but one are lost.",
    "Add atomically, or with np.add.at or index_add, or let each pixel gather from its points.",
    ["of each tap", "the last", "the first"],
)
def updates_lost(kept: str) -> BackwardChange:
    def adding(total: Array, targets: Targets, terms: Array, dtype: DType) -> None:
        if kept == "of each tap":  # That is what `dX[indices] += terms` does, once for each tap.
            for tap in np.unique(targets.taps):
                total[targets.addresses[targets.taps == tap]] += terms[targets.taps == tap]
        else:
            order = slice(None, None, 1 if kept == "the last" else -1)
            total[targets.addresses[order]] = terms[order]

    return BackwardChange(only=0, adding=adding)


@fault(
    "dX is added to without being cleared first, or is never written.",
    "Fill dX with zeros before the first update. Memory from empty() holds anything.",
)
def dx_not_cleared() -> BackwardChange:
    return BackwardChange(only=0, is_unwritten=True)


@fault("dX is all zeros.", "Add each point's dY, times the weight of each tap, to that tap's pixel.")
def dx_missing() -> BackwardChange:
    return BackwardChange(only=0, dy=np.zeros_like)


@fault(
    "dY is taken to be all ones, which it is only if the loss is a sum.", "Multiply every term by its element of dY."
)
def dy_ignored() -> BackwardChange:
    return BackwardChange(dy=np.ones_like)


@fault(
    "Every batch item, or every channel, gets the dY of the first.",
    "Add the strides of the batch and the channels to the offset into dY.",
    [0, 1],
    applies=on(ranks=range(3, 11)),
)
def first_dy_reused(axis: int) -> BackwardChange:
    return BackwardChange(dy=lambda dy: np.broadcast_to(dy[(slice(None),) * axis + (slice(1),)], dy.shape))


@fault(
    "dY is read as if its channels came last, or the reverse.",
    "Read dY with the layout of Y.",
    [1, -1],
    applies=on(ranks=range(3, 11)),
)
def dy_channels_last(axis: int) -> BackwardChange:
    def dy(right: Array) -> Array:
        last = np.moveaxis(right, 1, -1)
        return np.moveaxis(right.reshape(last.shape), -1, 1) if axis == 1 else last.reshape(right.shape)

    return BackwardChange(dy=dy)


@fault(
    "Only the first batch item, or the first channel, gets a gradient.",
    "Loop or launch over the batch times the channels.",
    [0, 1],
    applies=on(ranks=range(3, 11)),
)
def first_image_only(axis: int) -> BackwardChange:
    return BackwardChange(dy=lambda dy: np.where(np.indices(dy.shape, sparse=True)[axis] == 0, dy, np.zeros_like(dy)))


@fault(
    "dX is accumulated in its own 16-bit type, so a pixel that many points hit stops growing.",
    "Accumulate in a float32 buffer, and round only the result.",
    applies=on(dtypes=["float16", "bfloat16"]),
    per_path=False,
    narrows_to=KernelPrecision(values="float16"),
)
def sums_in_16_bits() -> BackwardChange:
    def adding(total: Array, targets: Targets, terms: Array, dtype: DType) -> None:
        narrow = total.astype(dtype)
        add_all(narrow, targets, terms.astype(dtype), dtype)
        total[...] = narrow

    return BackwardChange(only=0, adding=adding)


FAULTS = (
    updates_lost,
    dx_missing,
    dx_not_cleared,
    dy_ignored,
    first_dy_reused,
    dy_channels_last,
    first_image_only,
    sums_in_16_bits,
)
