"""Consecutive Resize cases that catch a kernel whose tables are cached by too short a key.

Each case differs from the one before it in one respect, so a key that leaves that respect out finds a stale table. A
new scale keeps the output's size, or the shapes alone would tell the two calls apart.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gscheck.ops.resize.attributes import CROP, TRANSFORMATION
from gscheck.ops.resize.recipes import ResizeRecipe
from gscheck.ops.sampling.images import PixelRecipe

#: What is new, and the recipe.
Step = tuple[str, ResizeRecipe]

#: For each spatial axis, the innermost first: its name, its size, and two scales that give the same output size. The
#: scales are far enough apart for `nearest` to take another pixel. The first is not the ratio of the sizes, or a
#: stale table would look like a scale that was worked out from them.
AXES = [("width", 5, 1.58, 1.42), ("height", 7, 0.7, 0.58), ("depth", 3, 1.6, 1.35)]
#: The attributes that change in each mode, in this order. Each stays as it is set.
NEW_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "nearest": {TRANSFORMATION: "asymmetric", "nearest_mode": "floor", "mode": "linear"},
    "linear": {TRANSFORMATION: "asymmetric", "antialias": 1, "mode": "cubic"},
    "cubic": {TRANSFORMATION: "asymmetric", "cubic_coeff_a": -0.5, "exclude_outside": 1},
}


class Calls:
    """Builds one sequence. Each method adds the steps for one kind of thing that a key may leave out."""

    def __init__(self, dtype: str, attrs: dict[str, Any], *, channels_last: bool = False, axes: int = 2) -> None:
        self.channels_last = channels_last
        innermost = axes if channels_last else axes + 1
        #: The place of each spatial axis in the tensor's shape.
        self.places = {name: innermost - number for number, (name, *_) in enumerate(AXES[:axes])}
        shape, scales = [1] + [3] * (axes + 1), [1.0] * (axes + 2)
        for name, size, scale, _ in AXES[:axes]:
            shape[self.places[name]], scales[self.places[name]] = size, scale
        pixels = PixelRecipe(seed=1, low=0, high=255)
        self.steps: list[Step] = [("first", ResizeRecipe(dtype, tuple(shape), pixels, attrs, None, scales, None))]

    @property
    def last(self) -> ResizeRecipe:
        return self.steps[-1][1]

    def start_with(self, **changes: Any) -> "Calls":
        self.steps = [("first", replace(self.last, **changes))]
        return self

    def start_with_sizes(self) -> "Calls":
        return self.start_with(scales=None, sizes=list(self.last.node().outputs[0].shape))

    def change(self, what: str, **changes: Any) -> "Calls":
        self.steps.append((f"new_{what}", replace(self.last, **changes)))
        return self

    def new_scales(self) -> "Calls":
        for name, *_, scale in AXES[: len(self.places)]:
            self.change(f"{name}_scale", scales=changed(self.last.scales, self.places[name], scale))
        return self

    def new_pixels(self) -> "Calls":
        return self.change("pixels", pixels=replace(self.last.pixels, seed=2))

    def new_attributes(self, **attrs: Any) -> "Calls":
        for name, value in (attrs or NEW_ATTRIBUTES[self.last.attrs["mode"]]).items():
            self.change(name.removeprefix("coordinate_"), attrs={**self.last.attrs, name: value})
        return self

    def new_shapes(self) -> "Calls":
        for name, place in self.places.items():
            self.change(f"output_{name}", sizes=changed(self.last.sizes, place, self.last.sizes[place] + 1))
            self.change(f"input_{name}", shape=tuple(changed(self.last.shape, place, self.last.shape[place] + 1)))
        # A table of offsets has the number of channels in it, if they come last.
        place = -1 if self.channels_last else 1
        shape, sizes = tuple(changed(self.last.shape, place, 4)), changed(self.last.sizes, place, 4)
        return self.change("channel_count", shape=shape, sizes=sizes)

    def new_regions(self) -> "Calls":
        rank = len(self.last.shape)
        for name, place in self.places.items():
            self.change(f"{name}_start", roi=changed(self.last.roi, place, 0.31))
            self.change(f"{name}_end", roi=changed(self.last.roi, rank + place, 1.23))
        return self.new_attributes(extrapolation_value=7.0)


def changed(values: Any, index: int, value: float) -> list:
    copy = list(values)
    copy[index] = value
    return copy


def sequences() -> Iterator[tuple[str, Calls]]:
    """Each comes with a word for its cases' names. A kernel may have a cache of its own for each mode and type."""
    for mode in NEW_ATTRIBUTES:
        attrs = {"mode": mode}
        yield "scales", Calls("float32", attrs).new_scales().new_pixels().new_attributes()
        yield "scales", Calls("uint8", attrs).new_scales().new_attributes()
        yield "scales", Calls("uint8", attrs, channels_last=True).new_scales().new_attributes()
    for mode in ("linear", "cubic"):
        yield "scales", Calls("float32", {"mode": mode, "antialias": 1}).new_scales()
    for mode in ("nearest", "linear"):
        cropping = Calls("float32", {"mode": mode, TRANSFORMATION: CROP})
        yield "roi", cropping.start_with(roi=[0, 0, 0.04, 0.04, 1, 1, 0.93, 0.93]).start_with_sizes().new_regions()

    linear, named = {"mode": "linear"}, {"mode": "linear", "axes": (2, 3)}
    yield "scales", Calls("float16", linear).new_scales()
    yield "scales", Calls("float32", linear, axes=3).new_scales()
    yield "sizes", Calls("float32", linear).start_with_sizes().new_shapes().change("type", dtype="uint8")
    yield "sizes", Calls("uint8", linear, channels_last=True).start_with_sizes().new_shapes()
    square = Calls("float32", named).start_with(shape=(1, 3, 4, 4), scales=[1.5, 1.7])
    yield "axes", square.new_attributes(axes=(3, 2))
    stretched = Calls("float32", named).start_with(scales=None, sizes=[5, 6])
    yield "policy", stretched.new_attributes(keep_aspect_ratio_policy="not_smaller")
