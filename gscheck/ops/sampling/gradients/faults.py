"""Faults that any backward pass can have, in how it reads dY and in how it adds up dX."""

import numpy as np

from gscheck.core.dtypes import Array, numpy_dtype
from gscheck.core.policy import KernelPrecision
from gscheck.ops.fault import Fault, fault, on
from gscheck.ops.sampling.gradients.image import Targets
from gscheck.ops.sampling.gradients.simulator import BackwardChange


@fault(
    "Where several points add to one pixel of dX, all updates but one are lost.",
    "Add atomically, or with np.add.at or index_add, or let each pixel gather from its points.",
    ["of each tap", "the last", "the first"],
)
def updates_lost(kept: str) -> BackwardChange:
    def adding(total: Array, targets: Targets, terms: Array) -> None:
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


def _sums_in(dtype: str) -> Fault:
    def adding(total: Array, targets: Targets, terms: Array) -> None:
        narrow = total.astype(numpy_dtype(dtype))
        np.add.at(narrow, targets.addresses.reshape(-1), terms.astype(narrow.dtype).reshape(-1))
        total[...] = narrow

    return Fault(
        f"{dtype}_sums",
        f"dX is accumulated in {dtype}, so a pixel that many points hit stops growing.",
        "Accumulate in a float32 buffer, and round only the result.",
        [BackwardChange(only=0, adding=adding)],
        on(dtypes=[dtype]),
        per_path=False,
        narrows_to=KernelPrecision(values=dtype),
    )


FAULTS = (
    updates_lost,
    dx_missing,
    dx_not_cleared,
    dy_ignored,
    first_dy_reused,
    _sums_in("float16"),
    _sums_in("bfloat16"),
)
