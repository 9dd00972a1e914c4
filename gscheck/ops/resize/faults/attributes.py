"""Faults in which an attribute is ignored, or another value is used in its place."""

from typing import Any

from gscheck.core.node import Attrs
from gscheck.ops.resize.attributes import CROP, NEAREST_MODES, TRANSFORMATION
from gscheck.ops.resize.faults.base import ResizeFaulty, all_except, under
from gscheck.ops.sampling.faults.registry import INTERPOLATING, Condition, FaultRegistry

faults = FaultRegistry()
KIND = "attributes"


class Replaced(ResizeFaulty):
    """The variant holds the attributes that the kernel uses, whatever the case says."""

    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        return dict(variant)


def _add(name: str, description: str, fix: str, when: Condition, *variants: Attrs) -> None:
    # Each fault needs a class of its own, because faults are combined by inheriting from their classes.
    faults.add(name, KIND, description, fix, variants=variants, when=when)(type(name, (Replaced,), {}))


_FOLLOW_RULE = "Round the position as nearest_mode says. Its default is round_prefer_floor."
_add(
    "ties_up",
    "A position halfway between two pixels goes to the higher one.",
    "Under round_prefer_floor, take ceil(position - 0.5).",
    under(nearest_mode=["round_prefer_floor"]),
    {"nearest_mode": "round_prefer_ceil"},
)
_add(
    "ties_down",
    "A position halfway between two pixels goes to the lower one.",
    "Under round_prefer_ceil, take floor(position + 0.5).",
    under(nearest_mode=["round_prefer_ceil"]),
    {"nearest_mode": "round_prefer_floor"},
)
_add(
    "nearest_rounds",
    "Nearest takes the nearest pixel even where nearest_mode is floor or ceil.",
    _FOLLOW_RULE,
    under(nearest_mode=["floor", "ceil"]),
    {"nearest_mode": "round_prefer_floor"},
    {"nearest_mode": "round_prefer_ceil"},
)
for _rule, _direction in (("floor", "down"), ("ceil", "up")):
    _add(
        f"nearest_{_rule}s",
        f"Nearest always rounds the position {_direction}.",
        _FOLLOW_RULE,
        under(nearest_mode=[other for other in NEAREST_MODES if other != _rule]),
        {"nearest_mode": _rule},
    )

for _transformation in ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"):
    _add(
        f"runs_{_transformation}",
        f"Positions are those of {_transformation}, whatever the transformation.",
        f"Follow {TRANSFORMATION}, whose default is half_pixel, or refuse a value that the kernel lacks.",
        under(all_except(_transformation)),
        {TRANSFORMATION: _transformation},
    )

_FOLLOW_MODE = "Follow mode, whose default is nearest, or refuse a value that the kernel lacks."
_add(
    "runs_linear",
    "Linear is run in place of another mode.",
    _FOLLOW_MODE,
    under(modes=["nearest", "cubic"]),
    {"mode": "linear"},
)
_add(
    "runs_nearest",
    "Nearest is run in place of another mode.",
    _FOLLOW_MODE,
    under(modes=INTERPOLATING),
    {"mode": "nearest"},
)
_add(
    "cubic_coefficient_fixed",
    "Cubic uses a fixed coefficient.",
    "Use cubic_coeff_a, whose default is -0.75.",
    under(modes=["cubic"]),
    {"cubic_coeff_a": -0.75},
    {"cubic_coeff_a": -0.5},
)
_add(
    "antialias_ignored",
    "The filter is not widened, although antialias is 1.",
    "On an axis that shrinks, stretch the filter by 1 / scale and normalise its weights.",
    under(antialias=[1]),
    {"antialias": 0},
)
_add(
    "antialias_always",
    "The filter is widened on an axis that shrinks, although antialias is 0.",
    "Without antialias, linear reads two pixels along an axis and cubic four, whatever the scale.",
    under(antialias=[0]),
    {"antialias": 1},
)
_add(
    "exclude_outside_ignored",
    "Taps outside the image read its edge, although exclude_outside is 1.",
    "Give such taps no weight, and normalise the others.",
    under(modes=INTERPOLATING, exclude_outside=[1]),
    {"exclude_outside": 0},
)
_add(
    "exclude_outside_always",
    "Taps outside the image are left out, as in Pillow, although exclude_outside is 0.",
    "Let such taps read the nearer edge.",
    under(modes=INTERPOLATING, exclude_outside=[0]),
    {"exclude_outside": 1},
)
_add(
    "extrapolation_value_ignored",
    "A point outside the image gives 0.",
    "Write extrapolation_value there.",
    under([CROP]),
    {"extrapolation_value": 0.0},
)
