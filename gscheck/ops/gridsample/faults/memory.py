"""Faults in which the wrong element is read, or some are never written.

Those that do not involve the grid are in ops/sampling/faults/memory.py.
"""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.gridsample.faults.base import GridFaulty
from gscheck.ops.sampling.faults import memory as shared
from gscheck.ops.sampling.faults.memory import INDEXING
from gscheck.ops.sampling.faults.registry import MULTI_AXIS, Condition, FaultRegistry
from gscheck.ops.sampling.taps import Taps

faults = FaultRegistry()


faults.include(shared.faults, ["offset_in_16_bits", "offset_in_float32", "first_image_reused"], base=GridFaulty)


@faults.add(
    "first_grid_reused",
    INDEXING,
    "Every batch item uses the first item's grid.",
    "Add the batch stride to the offset into the grid.",
)
class FirstGridReused(GridFaulty):
    def all_taps(self, points: Array) -> list[Taps]:
        return super().all_taps(points % self.points_per_item)


faults.include(shared.faults, ["channels_repeated", "input_channels_last", "output_channels_last"], base=GridFaulty)


@faults.add(
    "grid_planar",
    INDEXING,
    "The grid is read as one plane for each axis, with all the x before all the y.",
    "A point's coordinates lie side by side, along the grid's last axis.",
    when=Condition(ranks=MULTI_AXIS),
)
class GridPlanar(GridFaulty):
    def all_taps(self, points: Array) -> list[Taps]:
        planes = self.grid.reshape(self.batch, -1, self.points_per_item)
        item, point = np.divmod(points, self.points_per_item)
        return [self.padded_taps(planes[item, axis.number, point], axis) for axis in self.axes]


faults.include(
    shared.faults,
    [
        "row_stride_wrong",
        "input_copied",
        "channel_tail_unwritten",
        "point_tail_unwritten",
        "past_dispatch_limit",
        "nothing_written",
    ],
    base=GridFaulty,
)
