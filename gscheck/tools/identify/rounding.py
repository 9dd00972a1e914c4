"""When and how a function rounds its values to whole numbers, and clamps those that overshoot."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.tools.identify.pair import Pair, Points, thinned

_DIRECTIONS: dict[str, Callable[[Array], Array]] = {
    "": np.asarray,
    "to the nearest": lambda values: np.floor(values + 0.5),
    "down": np.floor,
}
#: The rules are compared on a grid of so many points along each axis.
_GRID = 32
#: A plainer rule wins unless its error is so many times that of the best. No rule is exact for weights of few bits.
_CLEARLY_WORSE = 1.5
#: The mean error of a rule that is exact but for a few ties.
_EXACT = 0.01


class Rounding(NamedTuple):
    direction: str = ""  # It is empty if the values are not rounded.
    clamps: bool = False
    #: If it is done after each axis, and not only at the end, the order of the image axes.
    order: tuple[int, ...] = ()
    #: Whether it gives nearly every value exactly. If not, it does not show at which step the function rounds.
    is_exact: bool = False

    @staticmethod
    def of(pair: Pair, axes: Sequence[AxisMap], pixels: Points) -> "Rounding":
        """The rule with which these maps come nearest to the output, at a sample of some pixels."""
        if all(axis.filter.mode == "nearest" for axis in axes):
            return Rounding()
        rules = [Rounding(), Rounding(clamps=True)]
        if pair.is_whole:
            first_to_last = tuple(range(len(axes)))
            orders = [(), first_to_last[::-1], first_to_last] if len(axes) > 1 else [()]
            directions = list(filter(None, _DIRECTIONS))
            rules += [Rounding(direction, True, order) for order in orders for direction in directions]
        points = thinned(pixels, _GRID)
        actual = pair.output_at(points)
        errors = [float(abs(rule.output(pair, axes, points) - actual).mean()) for rule in rules]
        best = next(number for number, error in enumerate(errors) if error <= _CLEARLY_WORSE * min(errors))
        return rules[best]._replace(is_exact=errors[best] < _EXACT)

    def output(self, pair: Pair, axes: Sequence[AxisMap], points: Points) -> Array:
        def finish(values: Array) -> Array:
            rounded = _DIRECTIONS[self.direction](values)
            return rounded.clip(*pair.limits) if self.clamps else rounded

        return finish(pair.resampled(axes, points, self.order, finish if self.order else np.asarray))

    def explains(self, pair: Pair, axes: Sequence[AxisMap], points: Points) -> bool:
        """The tolerance allows for the rounding itself, but not for clamping, which can change a value by far more."""
        difference = self._replace(direction="").output(pair, axes, points)
        difference -= pair.output_at(points)
        return bool(max(difference.max(), -difference.min()) <= pair.tolerance)
