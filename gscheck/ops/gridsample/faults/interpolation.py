"""Nearest picks the wrong pixel, or cubic weighs the wrong way."""

from collections.abc import Callable

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.ops.gridsample.faults.base import MULTI_AXIS, FaultRegistry, Faulty, each
from gscheck.ops.gridsample.reference import Axis, Taps, keys_inner, keys_outer
from gscheck.ops.gridsample.rounding import Rounding

faults = FaultRegistry()

_RULES: dict[str, Callable[[Array], Array]] = {
    "up": lambda p: np.floor(p + 0.5),
    "down": lambda p: np.ceil(p - 0.5),
    "away": lambda p: np.sign(p) * np.floor(abs(p) + 0.5),
    "floor": np.floor,
    "truncate": np.trunc,
    "truncate after adding": lambda p: np.trunc(p + 0.5),
}
_TO_EVEN = "Round half to even, as nearbyint and WGSL's round do."


class OtherRounding(Faulty):
    """The form is a rule, and whether a position outside is folded before it is rounded."""

    def bring_near(self, position: Array, axis: Axis) -> Array:
        rule, fold_first = self.variant
        near = np.where(abs(position) < 1 << 24, position.astype(np.float64), super().bring_near(position, axis))
        if fold_first and self.padding_mode != "zeros":
            near = Rounding(self).fold(near, axis)
        return np.asarray(_RULES[rule](near))


def _rounding(name: str, rules: list[str], wrong: str, fix: str = _TO_EVEN, **only: str | range) -> None:
    register = faults.add(
        name, "nearest", wrong, fix, forms=each(rules, [False, True]), only=only | {"mode": "nearest"}
    )
    register(OtherRounding)


_rounding(
    "ties_differ_by_rank",
    ["away"],
    "Nearest rounds ties to even in an image, but away from zero in a volume.",
    "Use one rounding function, half to even, for every rank.",
    rank=MULTI_AXIS[1:],
)
_rounding("ties_up", ["up"], "Nearest rounds a tie up, as floor(position + 0.5) does.")
_rounding("ties_away_from_zero", ["away"], "Nearest rounds a tie away from zero, as C's round does.")
_rounding("ties_down", ["down"], "Nearest rounds a tie down.")
_rounding(
    "nearest_low_edge",
    ["truncate after adding"],
    "Nearest adds 0.5 and truncates, so that the pixel before the first reads the first, and ties go up.",
)
_rounding("nearest_floors", ["floor", "truncate"], "Nearest drops the fraction of the position instead of rounding.")


@faults.add(
    "cubic_coefficient",
    "cubic",
    "Cubic uses another coefficient than -0.75, such as Catmull-Rom's -0.5.",
    "Use Keys' kernel with a = -0.75.",
    forms=[-0.5, -1.0],
    mode="cubic",
)
class CubicCoefficient(Faulty):
    def weights(self, t: Array) -> list[Array]:
        a = self.variant
        return [keys_outer(1 + t, a), keys_inner(t, a), keys_inner(1 - t, a), keys_outer(2 - t, a)]


class PositionPadded(Faulty):
    """The form says which positions are moved: all, or only those that lie off the image."""

    def all_taps(self, points: Array) -> list[Taps]:
        positions = [self.bring_near(self.position(self.coordinates[points, a.number], a), a) for a in self.axes]
        edge = 0 if self.align_corners else 0.5
        off = [(p < -edge) | (p > axis.size - 1 + edge) for p, axis in zip(positions, self.axes, strict=True)]
        taps = []
        for position, axis in zip(positions, self.axes, strict=True):
            moved = {"all": True, "off this axis": off[axis.number], "off any axis": np.any(off, axis=0)}[self.variant]
            indices, weights = self.taps(np.where(moved, Rounding(self).fold(position, axis), position))
            taps.append(Taps([self.pad(index, axis) for index in indices], weights))
        return taps


faults.add(
    "cubic_position_clamped",
    "cubic",
    "Cubic with border clamps the position to the image before it chooses the taps.",
    "Leave the position alone, and clamp each of the four taps.",
    forms=["all", "off this axis", "off any axis"],
    mode="cubic",
    padding="border",
)(PositionPadded)

faults.add(
    "cubic_position_folded",
    "cubic",
    "Cubic with reflection folds the position and clamps it, which loses the fraction in the outer half pixel.",
    "Leave the position alone, and mirror each of the four taps.",
    forms=["all"],
    mode="cubic",
    padding="reflection",
    alignment="unaligned",
)(PositionPadded)


@faults.add(
    "cubic_result_clipped",
    "cubic",
    "Cubic's result is clipped to the range of the pixels.",
    "Do not clip: cubic overshoots at a step, and that is right.",
    forms=["channel", "tensor"],
    mode="cubic",
)
class CubicResultClipped(Faulty):
    def sample(self, points: Array) -> Array:
        planes = self.x.reshape(self.batch, self.channels, -1)
        low, high = planes.min(axis=2)[points // self.points], planes.max(axis=2)[points // self.points]
        if self.variant == "tensor":
            low, high = planes.min(), planes.max()
        return np.asarray(np.minimum(np.maximum(super().sample(points), low), high))
