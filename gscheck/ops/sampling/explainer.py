"""Relates a sampling operator's output elements to the image, for failure messages, pictures and `explain`."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.parts import Derivation, Explainer, Reads, Region, SamplePoints
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, combine_axes
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sampler import Sampler
from gscheck.text import two_digits

_AXIS_NAMES = ("x", "y", "z")
#: With more combinations of taps than this, each axis's taps are listed by themselves.
_MAX_TABLE_ROWS = 256
#: The words for the low and the high side of x, y and z.
_SIDES = (("left of", "right of"), ("above", "below"), ("in front of", "behind"))
#: A position is far if it lies this many times the axis's size from the first pixel.
_FAR_IN_IMAGE_SIZES = 1e4
#: About this many points are enough to estimate what share of the output a region covers.
_SAMPLED_POINTS = 1 << 12
#: In a larger output, most regions can be ruled out on about this many wrong points.
_SCREENED_POINTS = 64


_Sampler = TypeVar("_Sampler", bound=Sampler)


class SamplingExplainer(Explainer, Generic[_Sampler]):
    """An operator says in words how a point gets its positions. The rest is read from its axis maps."""

    #: What a position is a linear function of, as a noun and as a letter for formulas.
    coordinate_names: tuple[str, str]

    @abstractmethod
    def coordinate(self, sampler: _Sampler, points: Array, axis: AxisMap) -> Array: ...

    @abstractmethod
    def sampler(self, call: Call, policy: Policy = DEFAULT_POLICY) -> _Sampler: ...

    @abstractmethod
    def rounding(self, sampler: _Sampler) -> RoundingModel: ...

    @abstractmethod
    def origin(self, sampler: _Sampler, point: Array) -> str:
        """The words before a point's position, such as "grid (0.5, 0) → pixel". `point` holds one point."""

    @abstractmethod
    def formula(self, sampler: _Sampler, point: Array, axis: AxisMap) -> str:
        """How one point's position along an axis is worked out."""

    def locate(self, call: Call, element: int) -> str:
        sampler = self.sampler(call)
        point, _ = sampler.split(np.array([element]))
        position = _positions(sampler, point)[0].tolist()
        where = "which is extrapolated" if sampler.is_extrapolated(point)[0] else _place(sampler, position)
        return f"at {self.origin(sampler, point)} ({listed(position)}), {where}"

    def regions(self, call: Call, wrong: Array) -> Iterator[Region]:
        """The most telling regions come first."""
        sampler = self.sampler(call)
        wrong = wrong.reshape(sampler.batch, sampler.channels, sampler.points_per_item)
        yield from _position_regions(sampler, wrong)
        wrong_count = int(np.count_nonzero(wrong))
        yield index_region("batch item", np.asarray(wrong.any(axis=(1, 2))), wrong_count)
        yield index_region("channel", np.asarray(wrong.any(axis=(0, 2))), wrong_count)

    @np.errstate(all="ignore")
    def reads(self, call: Call, elements: Array) -> list[Reads]:
        sampler = self.sampler(call)
        points, images = sampler.split(elements)
        taps = [axis.taps() for axis in sampler.axis_maps(points)]
        offsets = combine_axes([each.offsets for each in taps])
        weights = combine_axes([each.weights for each in taps], np.multiply)
        weights = np.where((offsets < NOWHERE) & ~sampler.is_extrapolated(points), weights, 0)
        return list(map(Reads.of, (offsets + images * sampler.plane).T, weights.T))

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        sampler = self.sampler(call)
        if sampler.x.size == 0:
            return None
        points, images = sampler.split(elements)
        return plane_with_points(sampler.x.reshape(-1, *sampler.x.shape[2:])[images[-1]], _positions(sampler, points))

    @np.errstate(all="ignore")
    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        sampler = self.sampler(call, policy)
        if sampler.x.size == 0:
            return Derivation(["The image is empty, so it samples as zeros."])
        point, image = sampler.split(np.array([element]))
        steps = [self.locate(call, element)]
        steps += [f"{axis_name(axis)} = {self.formula(sampler, point, axis)}" for axis in sampler.axes]
        if sampler.is_extrapolated(point)[0]:
            return Derivation(steps, facts=[("extrapolation_value", show(sampler.fill()[0]))])

        taps = [_single_taps(axis) for axis in sampler.axis_maps(point)]
        facts = []
        if math.prod(map(len, taps)) <= _MAX_TABLE_ROWS:
            table, total = _tap_table(sampler, sampler.x.reshape(-1, sampler.plane)[image[0]], taps)
            facts.append(("sum", f"{total:.17g}"))
        else:
            table = _table_by_axis(sampler, taps)
        if sampler.mode != "nearest":
            facts.append(_bound_fact(self.rounding(sampler), element))
        return Derivation(steps, table, facts)


def listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.7g}" for value in values)


# Where points lie


def plane_with_points(image: Array, positions: Array) -> SamplePoints:
    """`positions` is (points, axes). Of a volume, this shows the plane that is nearest to the last point."""
    if image.ndim == 1:
        return SamplePoints(image[None], np.column_stack([positions, np.zeros(len(positions))]))
    outer_position = np.nan_to_num(positions[-1, 2:][::-1])
    outer_index = np.rint(outer_position.clip(0, np.array(image.shape[:-2]) - 1)).astype(int)
    return SamplePoints(image[tuple(outer_index)], positions[:, :2])


def _positions(sampler: Sampler, points: Array) -> Array:
    """As (points, axes)."""
    with np.errstate(all="ignore"):
        return np.array([sampler.exact_position(points, axis) for axis in sampler.axes]).T


def _place(sampler: Sampler, position: list[float]) -> str:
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


def _position_regions(sampler: Sampler, wrong: Array) -> Iterator[Region]:
    """`wrong` is a mask of (batch items, channels, points)."""
    point_is_wrong = np.reshape(wrong.any(axis=1), -1)
    wrong_points = np.flatnonzero(point_is_wrong)
    # An odd step does not keep to the same columns of a grid whose width is a power of two.
    step = max(len(point_is_wrong) // _SAMPLED_POINTS, 1) | 1
    sampled = np.arange(0, len(point_is_wrong), step)
    if len(wrong_points) == len(point_is_wrong):
        return  # Only a region that is the whole output could hold them.
    if step > 1:
        screened = wrong_points[:: max(len(wrong_points) // _SCREENED_POINTS, 1)]
        if not any(mask.all() for mask in _region_masks(sampler, _positions(sampler, screened)).values()):
            return
    points = sampled if step == 1 else np.concatenate([sampled, wrong_points])
    for description, mask in _region_masks(sampler, _positions(sampler, points)).items():
        of_sampled, of_wrong = mask[: len(sampled)], mask[wrong_points] if step == 1 else mask[len(sampled) :]
        if of_wrong.all():
            yield Region(description, float(of_sampled.mean()), len(wrong_points))


def _region_masks(sampler: Sampler, positions: Array) -> dict[str, Array]:
    """For each region, which of the positions lie in it."""
    p = np.ascontiguousarray(positions.T)  # NumPy is slow to reduce along a short last axis.
    last = np.array([[axis.size - 1] for axis in sampler.axes])
    with np.errstate(all="ignore"):
        return {
            "only at far coordinates": (abs(p) > _FAR_IN_IMAGE_SIZES * (last + 1)).any(axis=0),
            "only on ties": np.any([axis.at(p[axis.number]).is_tie() for axis in sampler.axes], axis=0),
            "only outside the image": ((p < -0.5) | (p > last + 0.5)).any(axis=0),
            "only at and beyond the edge of the image": ((p < 0) | (p > last)).any(axis=0),
            "only inside the image": ((p >= -0.5) & (p <= last + 0.5)).all(axis=0),
        }


def index_region(noun: str, has_error: Array, wrong_count: int) -> Region:
    """The batch items or the channels that hold all errors. `has_error` has one value for each."""
    indices = np.flatnonzero(has_error)
    first = indices[0]
    independent_errors = wrong_count - 1  # One of the errors chose the region.
    if len(indices) == 1:
        return Region(f"only in {noun} {first}", 1 / len(has_error), independent_errors)
    nouns = f"{noun}es" if noun.endswith("x") else f"{noun}s"
    return Region(f"only in {nouns} from {first} on", 1 - first / len(has_error), independent_errors)


# How one element is computed


class _Tap(NamedTuple):
    """One tap along one axis."""

    unpadded_index: int
    offset: int
    weight: float


def _single_taps(axis: AxisMap) -> list[_Tap]:
    """The taps of one point. Where most have no weight, those are left out."""
    taps = [_Tap(*values) for values in zip(*(table[:, 0].tolist() for table in axis.taps()), strict=True)]
    return [tap for tap in taps if tap.weight] if axis.is_copied or axis.filter.stretch != 1 else taps


def _tap_table(sampler: Sampler, image: Array, taps: Sequence[Sequence[_Tap]]) -> tuple[list[list[str]], float]:
    """A table with one row for each combination of the axes' taps, and the sum of its terms."""
    table = [[f"tap ({', '.join(map(axis_name, sampler.axes))})", "reads", "weight", "value", "term"]]
    total = 0.0
    for outermost_first in itertools.product(*reversed(taps)):
        row, term = _table_row(sampler, image, outermost_first[::-1])
        table.append(row)
        total += term
    return table, total


def _table_row(sampler: Sampler, image: Array, taps: Sequence[_Tap]) -> tuple[list[str], float]:
    """The row for one tap of each axis, and the term that it adds to the sum."""
    index = [tap.unpadded_index for tap in taps]
    weight = math.prod(tap.weight for tap in taps)
    offset = sum(tap.offset for tap in taps)
    reads, value, term = "nothing (zeros)", "", 0.0
    if offset < NOWHERE:
        pixel = [tap.offset // axis.stride for tap, axis in zip(taps, sampler.axes, strict=True)]
        reads = _tuple_text(pixel)
        if pixel != index:
            reads += " (reflection)" if sampler.axes[0].padding == "reflection" else " (border)"
        value = show(image[offset])
        if weight != 0:
            term = weight * float(image[offset])
    # Adding 0 turns -0 into 0.
    return [_tuple_text(index), reads, f"{weight + 0:.9g}", value, f"{term + 0:.9g}"], term


def _table_by_axis(sampler: Sampler, taps: Sequence[Sequence[_Tap]]) -> list[list[str]]:
    table = [["axis", "tap", "reads", "weight"]]
    for axis, axis_taps in zip(sampler.axes, taps, strict=True):
        for index, offset, weight in axis_taps:
            reads = str(offset // axis.stride) if offset < NOWHERE else "nothing (zeros)"
            table.append([axis_name(axis), str(index), reads, f"{weight:.9g}"])
    return table


def _bound_fact(rounding: RoundingModel, element: int) -> tuple[str, str]:
    bound = rounding.bound(np.array([element]))
    position, arithmetic = two_digits(bound.position[0]), two_digits(bound.arithmetic[0])
    parts = f"{position} from the position, {arithmetic} from weights and sums"
    if bound.flushing[0]:
        parts += f", {two_digits(bound.flushing[0])} from flushed subnormals"
    return "rounding bound", f"±{two_digits(bound.total[0])} before the final cast: {parts}"


def axis_name(axis: AxisMap) -> str:
    return _AXIS_NAMES[axis.number] if axis.number < len(_AXIS_NAMES) else f"axis {axis.number}"


def _tuple_text(numbers: Sequence[int]) -> str:
    return f"({', '.join(map(str, numbers))})"
