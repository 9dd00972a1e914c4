"""Try the filters that image libraries have and ONNX has not. A photograph is enough for this, unlike for measuring."""

from collections.abc import Sequence

from gscheck.diagnose.measured.axes import with_each_edge
from gscheck.diagnose.measured.filters import OtherFilter, known_filters
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.tools.identify.pair import Pair, Points, some_lines, thinned
from gscheck.tools.identify.resizes import usual_maps
from gscheck.tools.identify.rounding import Rounding

#: They are ranked on a grid of so many points along each axis.
_GRID = 24


def with_other_filter(pair: Pair, pixels: Points) -> Sequence[AxisMap] | None:
    """The maps that give these pixels of the output, if there are any."""
    points = thinned(pixels, _GRID)
    actual = pair.output_at(points)

    def error(axes: Sequence[AxisMap]) -> float:
        predicted = pair.resampled(axes, points)
        return float(abs((predicted.clip(*pair.limits) if pair.is_whole else predicted) - actual).mean())

    all_filters = dict.fromkeys(
        zip(*(known_filters(size / output_size) for size, output_size in pair.sizes), strict=True)
    )
    candidates = (
        [axis if axis.is_copied else axis._replace(filter=filter) for axis, filter in zip(axes, filters, strict=True)]
        for filters in all_filters
        if isinstance(filters[0], OtherFilter)
        for axes in usual_maps(pair)
    )
    # The edge rule changes few pixels, so it is chosen after the filter.
    best = min(zip(*(with_each_edge(axis, axis) for axis in min(candidates, key=error)), strict=True), key=error)
    rounding = Rounding.of(pair, best, pixels)
    return best if all(rounding.explains(pair, best, lines) for lines in some_lines(pixels)) else None
