"""Faults in which an attribute is ignored or given the wrong value."""

from typing import Any

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs
from gscheck.ops.gridsample.faults.base import GridCondition, GridFaulty
from gscheck.ops.gridsample.reference import PADDINGS, unnormalise
from gscheck.ops.sampling.faults.registry import INTERPOLATING, MULTI_AXIS, Condition, FaultRegistry
from gscheck.ops.sampling.taps import Axis

faults = FaultRegistry()
KIND = "attributes"


@faults.add(
    "wrong_default",
    KIND,
    "An attribute that is left out gets the wrong default.",
    "Default to mode linear, padding_mode zeros and align_corners 0.",
    variants=[{"align_corners": 1}, {"padding_mode": "border"}, {"mode": "nearest"}],
    per_path=False,
)
class WrongDefault(GridFaulty):
    """The variant maps an attribute to the default that the kernel gives it."""

    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        return {name: value for name, value in variant.items() if name not in stated}


class Substituted(GridFaulty):
    """The variant maps an attribute to the value that the kernel uses, whatever the case says."""

    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        return dict(variant)


@faults.add(
    "old_spelling_unknown",
    KIND,
    'The mode names before opset 20 are not recognised, so "bicubic" runs as the default, linear.',
    'Accept "bilinear" and "bicubic" as well as "linear" and "cubic".',
    per_path=False,
    when=Condition(modes=["cubic"]),
)
class OldSpellingUnknown(GridFaulty):
    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        return {"mode": "linear"} if stated.get("mode") == "bicubic" else {}


for _name, _asked, _used in [
    ("linear_as_nearest", "linear", "nearest"),
    ("nearest_as_linear", "nearest", "linear"),
    ("cubic_as_linear", "cubic", "linear"),
    ("linear_as_cubic", "linear", "cubic"),
]:
    faults.add(
        _name,
        KIND,
        f"The mode {_asked} runs as {_used}.",
        f"Implement {_asked}, or refuse it; never fall through to another mode.",
        variants=[{"mode": _used}],
        when=Condition(modes=[_asked]),
    )(Substituted)


@faults.add(
    "new_spelling_unknown",
    KIND,
    'The mode names of opset 20 are not recognised, so "linear" and "cubic" fall through to nearest.',
    'Accept "linear" and "cubic" as well as "bilinear" and "bicubic".',
    per_path=False,
    when=Condition(modes=INTERPOLATING),
)
class NewSpellingUnknown(GridFaulty):
    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        return {"mode": "nearest"} if stated.get("mode") in ("linear", "cubic") else {}


for _name, _asked, _used, _fix in [
    ("zeros_as_border", "zeros", "border", "Leave out each tap that lies outside, instead of clamping it."),
    ("border_as_zeros", "border", "zeros", "Clamp each tap's index to the image."),
    ("border_as_reflection", "border", "reflection", "Clamp each tap's index to the image, instead of mirroring it."),
    ("reflection_as_border", "reflection", "border", "Mirror each tap's index into the image, instead of clamping it."),
    ("reflection_as_zeros", "reflection", "zeros", "Mirror each tap's index into the image."),
]:
    faults.add(
        _name,
        KIND,
        f"The padding {_asked} runs as {_used}.",
        _fix,
        variants=[{"padding_mode": _used}],
        when=GridCondition(paddings=[_asked]),
    )(Substituted)

faults.add(
    "mode_ignored",
    KIND,
    "Every mode runs as the same one.",
    "Read the attribute mode, and refuse a mode that is not implemented.",
    variants=[{"mode": "linear"}, {"mode": "nearest"}],
    per_path=False,
)(Substituted)

faults.add(
    "padding_ignored",
    KIND,
    "Every padding runs as the same one.",
    "Read the attribute padding_mode, and refuse a padding that is not implemented.",
    variants=[{"padding_mode": padding} for padding in PADDINGS],
    per_path=False,
)(Substituted)

faults.add(
    "always_aligned",
    KIND,
    "align_corners is taken as 1 whatever it says.",
    "With align_corners 0, the position is ((g + 1) * size - 1) / 2.",
    variants=[{"align_corners": 1}],
    when=GridCondition(aligned=False),
)(Substituted)

faults.add(
    "never_aligned",
    KIND,
    "align_corners is taken as 0 whatever it says.",
    "With align_corners 1, the position is (g + 1) / 2 * (size - 1).",
    variants=[{"align_corners": 0}],
    when=GridCondition(aligned=True),
)(Substituted)


@faults.add(
    "aligned_on_some_axes",
    KIND,
    "align_corners 1 is applied to some axes and not to the others.",
    "Un-normalise every axis with the same formula.",
    variants=[{0}, {1}, {0, 1}, {1, 2}],
    when=GridCondition(aligned=True, ranks=MULTI_AXIS),
)
class AlignedOnSomeAxes(GridFaulty):
    """The variant holds the numbers of the axes that are aligned."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        return unnormalise(coordinate.astype(self.position_type), axis.size, aligned=axis.number in self.variant)
