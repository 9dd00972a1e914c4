"""Relates a sampling operator's output elements to the image: where each one samples it, and where wrong ones lie."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.parts import Region, SamplePoints
from gscheck.ops.sampling.sampler import Sampler

#: Gives the positions of some points in pixels, as (points, axes).
PositionsOf = Callable[[Array], Array]

#: The words for the low and the high side of x, y and z.
_SIDES = (("left of", "right of"), ("above", "below"), ("in front of", "behind"))
#: A position is far if it lies this many times the axis's size from the first pixel.
_FAR_IN_IMAGE_SIZES = 1e4
#: About this many points are enough to estimate what share of the output a region covers.
_SAMPLED_POINTS = 1 << 12
#: In a larger output, most regions can be ruled out on about this many wrong points.
_SCREENED_POINTS = 64


def regions_of(sampler: Sampler, positions_of: PositionsOf, wrong: Array) -> Iterator[Region]:
    """The most telling regions come first."""
    wrong = wrong.reshape(sampler.batch, sampler.channels, sampler.points_per_item)
    yield from _position_regions(sampler, positions_of, wrong)
    wrong_count = int(np.count_nonzero(wrong))
    yield _index_region("batch item", np.asarray(wrong.any(axis=(1, 2))), wrong_count)
    yield _index_region("channel", np.asarray(wrong.any(axis=(0, 2))), wrong_count)


def sample_points_of(sampler: Sampler, positions_of: PositionsOf, elements: Array) -> SamplePoints | None:
    if sampler.x.size == 0:
        return None
    points, images = sampler.split(elements)
    positions = positions_of(points)
    image = sampler.x.reshape(-1, *sampler.x.shape[2:])[images[-1]]
    if image.ndim == 1:
        return SamplePoints(image[None], np.column_stack([positions, np.zeros(len(points))]))
    # Of a volume, show the plane that is nearest to the last point. An image has no outer axes.
    outer_position = np.nan_to_num(positions[-1, 2:][::-1])
    outer_index = np.rint(outer_position.clip(0, np.array(image.shape[:-2]) - 1)).astype(int)
    return SamplePoints(image[tuple(outer_index)], positions[:, :2])


def listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.7g}" for value in values)


def place(sampler: Sampler, position: list[float]) -> str:
    """Where one position lies, such as "left of and above the image"."""
    sides = []
    for axis, p in zip(sampler.axes, position, strict=True):
        low_side, high_side = _SIDES[axis.number] if axis.number < len(_SIDES) else ("beyond", "beyond")
        if p < 0:
            sides.append(low_side)
        elif p > axis.size - 1:
            sides.append(high_side)
    if all(-0.5 <= p <= axis.size - 0.5 for axis, p in zip(sampler.axes, position, strict=True)):
        return "at the edge of the image" if sides else "inside the image"
    if not sides:
        return "nowhere"  # A coordinate is NaN.
    return f"{' and '.join(dict.fromkeys(sides))} the image"


def _position_regions(sampler: Sampler, positions_of: PositionsOf, wrong: Array) -> Iterator[Region]:
    """`wrong` is a mask of (batch items, channels, points)."""
    point_is_wrong = np.reshape(wrong.any(axis=1), -1)
    wrong_points = np.flatnonzero(point_is_wrong)
    # An odd step does not keep to the same columns of a grid whose width is a power of two.
    step = max(len(point_is_wrong) // _SAMPLED_POINTS, 1) | 1
    sampled = np.arange(0, len(point_is_wrong), step)
    if step > 1:
        screened = wrong_points[:: max(len(wrong_points) // _SCREENED_POINTS, 1)]
        if not any(mask.all() for mask in _region_masks(sampler, positions_of(screened)).values()):
            return
    masks = _region_masks(sampler, positions_of(np.concatenate([sampled, wrong_points])))
    for description, mask in masks.items():
        of_sampled, of_wrong = mask[: len(sampled)], mask[len(sampled) :]
        if of_wrong.all():
            yield Region(description, float(of_sampled.mean()), len(wrong_points))


def _region_masks(sampler: Sampler, positions: Array) -> dict[str, Array]:
    """For each region, which of the positions lie in it."""
    p = np.ascontiguousarray(positions.T)  # NumPy is slow to reduce along a short last axis.
    last = np.array([[axis.size - 1] for axis in sampler.axes])
    with np.errstate(all="ignore"):
        return {
            "only at far coordinates": (abs(p) > _FAR_IN_IMAGE_SIZES * (last + 1)).any(axis=0),
            "only on ties": np.any(list(map(sampler.is_tie, p, sampler.axes)), axis=0),
            "only outside the image": ((p < -0.5) | (p > last + 0.5)).any(axis=0),
            "only at and beyond the edge of the image": ((p < 0) | (p > last)).any(axis=0),
            "only inside the image": ((p >= -0.5) & (p <= last + 0.5)).all(axis=0),
        }


def _index_region(noun: str, has_error: Array, wrong_count: int) -> Region:
    """The batch items or the channels that hold all errors. `has_error` has one value for each."""
    indices = np.flatnonzero(has_error)
    first = indices[0]
    independent_errors = wrong_count - 1  # One of the errors chose the region.
    if len(indices) == 1:
        return Region(f"only in {noun} {first}", 1 / len(has_error), independent_errors)
    return Region(f"only in {noun}s from {first} on", 1 - first / len(has_error), independent_errors)
