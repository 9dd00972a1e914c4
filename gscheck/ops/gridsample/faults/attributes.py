"""An attribute is misread."""

from gscheck.model.dtypes import Array
from gscheck.ops.gridsample.faults.base import MULTI_AXIS, SMOOTH, FaultRegistry, Faulty
from gscheck.ops.gridsample.reference import Axis, Sampler

faults = FaultRegistry()
KIND = "attributes"


@faults.add(
    "wrong_default",
    KIND,
    "An attribute that is left out gets the wrong default.",
    "Default to mode linear, padding_mode zeros and align_corners 0.",
    forms=[("align_corners", 1), ("padding_mode", "border"), ("mode", "nearest")],
    per_path=False,
)
class WrongDefault(Faulty):
    def misread(self) -> None:
        if self.variant[0] not in self.call.attrs:
            setattr(self, *self.variant)


class Substituted(Faulty):
    def misread(self) -> None:
        setattr(self, *self.variant)


@faults.add(
    "old_spelling_unknown",
    KIND,
    'The mode names before opset 20 are not recognised, so "bicubic" runs as the default, linear.',
    'Accept "bilinear" and "bicubic" as well as "linear" and "cubic".',
    per_path=False,
    mode="cubic",
)
class OldSpellingUnknown(Faulty):
    def misread(self) -> None:
        if self.call.attrs.get("mode") == "bicubic":
            self.mode = "linear"


for _asked, _used in [("linear", "nearest"), ("nearest", "linear"), ("cubic", "linear"), ("linear", "cubic")]:
    faults.add(
        f"{_asked}_as_{_used}",
        KIND,
        f"The mode {_asked} runs as {_used}.",
        f"Implement {_asked}, or refuse it; never fall through to another mode.",
        forms=[("mode", _used)],
        mode=_asked,
    )(Substituted)


@faults.add(
    "new_spelling_unknown",
    KIND,
    'The mode names of opset 20 are not recognised, so "linear" and "cubic" fall through to nearest.',
    'Accept "linear" and "cubic" as well as "bilinear" and "bicubic".',
    per_path=False,
    mode=SMOOTH,
)
class NewSpellingUnknown(Faulty):
    def misread(self) -> None:
        if self.call.attrs.get("mode") in SMOOTH:
            self.mode = "nearest"


for _asked, _used, _fix in [
    ("zeros", "border", "Leave out each tap that lies outside, instead of clamping it."),
    ("border", "zeros", "Clamp each tap's index to the image."),
    ("border", "reflection", "Clamp each tap's index to the image, instead of mirroring it."),
    ("reflection", "border", "Mirror each tap's index into the image, instead of clamping it."),
    ("reflection", "zeros", "Mirror each tap's index into the image."),
]:
    faults.add(
        f"{_asked}_as_{_used}",
        KIND,
        f"The padding {_asked} runs as {_used}.",
        _fix,
        forms=[("padding_mode", _used)],
        padding=_asked,
    )(Substituted)

faults.add(
    "always_aligned",
    KIND,
    "align_corners is taken as 1 whatever it says.",
    "With align_corners 0, the position is ((g + 1) * size - 1) / 2.",
    forms=[("align_corners", 1)],
    alignment="unaligned",
)(Substituted)

faults.add(
    "never_aligned",
    KIND,
    "align_corners is taken as 0 whatever it says.",
    "With align_corners 1, the position is (g + 1) / 2 * (size - 1).",
    forms=[("align_corners", 0)],
    alignment="aligned",
)(Substituted)


@faults.add(
    "aligned_on_some_axes",
    KIND,
    "align_corners 1 is applied to some axes and not to the others.",
    "Un-normalise every axis with the same formula.",
    forms=[{0}, {1}, {0, 1}, {1, 2}],
    alignment="aligned",
    rank=MULTI_AXIS,
)
class AlignedOnSomeAxes(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return Sampler(self.x, self.grid, align_corners=int(axis.number in self.variant)).position(coordinate, axis)
