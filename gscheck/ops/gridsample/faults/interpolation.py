"""Faults in which nearest picks the wrong pixel, or cubic takes the wrong weights."""

from collections.abc import Callable

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.gridsample.faults.base import GridCondition, GridFaulty, KeepsSign
from gscheck.ops.sampling.faults.registry import MULTI_AXIS, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import Axis, Taps, cubic_weights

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


class OtherRounding(KeepsSign):
    """The variant is the name of a rule, and whether a position outside is folded before it is rounded."""

    def bring_near(self, position: Array, axis: Axis) -> Array:
        rule, fold_first = self.variant
        near = super().bring_near(position, axis)
        if fold_first and self.padding_mode != "zeros":
            near = self.fold(near, axis)
        return np.asarray(_RULES[rule](near))


def _add_rounding(
    name: str, rules: list[str], description: str, *, fix: str = _TO_EVEN, ranks: range | None = None
) -> None:
    variants = combinations(rules, [False, True])
    condition = Condition(modes=["nearest"], ranks=ranks)
    faults.add(name, "nearest", description, fix, variants=variants, when=condition)(OtherRounding)


_add_rounding(
    "ties_differ_by_rank",
    ["away"],
    "Nearest rounds ties to even in an image, but away from zero in a volume.",
    fix="Use one rounding function, half to even, for every rank.",
    ranks=MULTI_AXIS[1:],
)
_add_rounding("ties_up", ["up"], "Nearest rounds a tie up, as floor(position + 0.5) does.")
_add_rounding("ties_away_from_zero", ["away"], "Nearest rounds a tie away from zero, as C's round does.")
_add_rounding("ties_down", ["down"], "Nearest rounds a tie down.")
_add_rounding(
    "nearest_low_edge",
    ["truncate after adding"],
    "Nearest adds 0.5 and truncates, so that the pixel before the first reads the first, and ties go up.",
)
_add_rounding(
    "nearest_floors", ["floor", "truncate"], "Nearest drops the fraction of the position instead of rounding."
)


@faults.add(
    "cubic_coefficient",
    "cubic",
    "Cubic uses another coefficient than -0.75, such as Catmull-Rom's -0.5.",
    "Use Keys' kernel with a = -0.75.",
    variants=[-0.5, -1.0],
    when=Condition(modes=["cubic"]),
)
class CubicCoefficient(GridFaulty):
    def weights(self, t: Array) -> list[Array]:
        return cubic_weights(t, a=self.variant)


class PositionPadded(GridFaulty):
    """Applies the padding to the position, and not only to its taps. The variant says to which positions."""

    def all_taps(self, points: Array) -> list[Taps]:
        positions = [self.near_position(self.coordinates[points, axis.number], axis) for axis in self.axes]
        edge = 0 if self.align_corners else 0.5
        outside = [(p < -edge) | (p > axis.size - 1 + edge) for p, axis in zip(positions, self.axes, strict=True)]
        taps = []
        for position, axis in zip(positions, self.axes, strict=True):
            folded = self.fold(position, axis)
            if self.variant == "off this axis":
                folded = np.where(outside[axis.number], folded, position)
            elif self.variant == "off any axis":
                folded = np.where(np.any(outside, axis=0), folded, position)
            taps.append(self.taps_at(folded, axis))
        return taps


faults.add(
    "cubic_position_clamped",
    "cubic",
    "Cubic with border clamps the position to the image before it chooses the taps.",
    "Leave the position alone, and clamp each of the four taps.",
    variants=["all", "off this axis", "off any axis"],
    when=GridCondition(modes=["cubic"], paddings=["border"]),
)(PositionPadded)

faults.add(
    "cubic_position_folded",
    "cubic",
    "Cubic with reflection folds the position and clamps it, which loses the fraction in the outer half pixel.",
    "Leave the position alone, and mirror each of the four taps.",
    variants=["all"],
    when=GridCondition(modes=["cubic"], paddings=["reflection"], aligned=False),
)(PositionPadded)


@faults.add(
    "cubic_result_clipped",
    "cubic",
    "Cubic's result is clipped to the range of the pixels.",
    "Do not clip: cubic overshoots at a step, and that is right.",
    variants=["channel", "tensor"],
    when=Condition(modes=["cubic"]),
)
class CubicResultClipped(GridFaulty):
    """The variant says whose range that is."""

    def sample(self, points: Array) -> Array:
        if self.variant == "tensor":
            low, high = np.fmin.reduce(self.x, axis=None), np.fmax.reduce(self.x, axis=None)
        else:
            images = self.x.reshape(self.batch, self.channels, -1)
            item = points // self.points_per_item
            low, high = np.fmin.reduce(images, axis=2)[item], np.fmax.reduce(images, axis=2)[item]
        return np.asarray(np.minimum(np.maximum(super().sample(points), low), high))
