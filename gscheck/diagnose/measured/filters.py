"""The filters that image libraries have and ONNX has not, so that a measured one can be called by its name."""

import math
from functools import cache

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.filters import Filter, normalised

#: An interpolating spline never ends, but from this distance on its weights are below 1e-4.
_SPLINE_SUPPORT = 12


class OtherFilter(Filter):
    """Its `coefficient` is the number of lobes of "lanczos", and the order of "spline".

    The other modes are means. An output pixel covers `stretch` input pixels, and "area" weighs each by its overlap.
    "box" takes those whose centres it covers, and "touched" all those that it overlaps, with equal weights.
    """

    @property
    def support(self) -> int:
        return {"lanczos": int(self.coefficient), "spline": _SPLINE_SUPPORT}.get(self.mode, 1)

    def around(self, position: Array) -> tuple[Array, Array]:
        reach = math.ceil(self.support * self.stretch) + 1
        indices = np.floor(position).astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
        return indices, normalised(self._weights(indices - position))

    def _weights(self, offset: Array) -> Array:
        half, distance = self.stretch / 2, abs(offset) / self.stretch
        match self.mode:
            case "lanczos":
                return np.asarray(np.sinc(distance) * np.sinc(distance / self.support) * (distance < self.support))
            case "spline":
                return np.interp(distance, *_cardinal_spline(int(self.coefficient)), right=0)
            case "area":
                return np.asarray((np.minimum(offset + 0.5, half) - np.maximum(offset - 0.5, -half)).clip(0))
            case "box":
                return np.asarray((-half < offset) & (offset <= half), np.float64)
        return np.asarray(abs(offset).round(9) < round(half + 0.5, 9), np.float64)


@cache
def _cardinal_spline(order: int) -> tuple[Array, Array]:
    """A fine table of the spline that is 1 at one pixel and 0 at all the others."""

    def b_spline(x: Array) -> Array:
        knots = range(order + 2)
        terms = ((-1) ** k * math.comb(order + 1, k) * (x + (order + 1) / 2 - k).clip(0) ** order for k in knots)
        return np.where(abs(x) < (order + 1) / 2, sum(terms), 0) / math.factorial(order)

    pixels = np.arange(-2 * _SPLINE_SUPPORT, 2 * _SPLINE_SUPPORT + 1)
    shares = np.linalg.solve(b_spline(pixels[:, None] - pixels), (pixels == 0).astype(np.float64))
    distances = np.linspace(0, _SPLINE_SUPPORT, 128 * _SPLINE_SUPPORT + 1)
    return distances, b_spline(distances[:, None] - pixels) @ shares


def known_filters(step: float) -> list[Filter]:
    """For an axis whose output pixels lie `step` input pixels apart. The plainest come first, and some may repeat."""
    filters = [Filter("nearest", nearest_rule=rule) for rule in _NEAREST_WORDS]
    for stretch in (1.0, max(step, 1.0)):
        filters += [Filter("linear", stretch=stretch), Filter("cubic", stretch=stretch)]
        filters += [OtherFilter("lanczos", lobes, stretch=stretch) for lobes in (2, 3, 4, 5)]
    filters += [OtherFilter("area", stretch=step), OtherFilter("touched", stretch=step)]
    filters.append(OtherFilter("box", stretch=max(step, 1.0)))
    return filters + [OtherFilter("spline", order) for order in (2, 3, 4, 5)]


_NEAREST_WORDS = {
    "round_prefer_even": "with ties to even",
    "round_prefer_floor": "with ties down",
    "round_prefer_ceil": "with ties up",
    "floor": "always rounding down",
    "ceil": "always rounding up",
}
_MEAN_WORDS = {
    "area": "the mean over an output pixel's area",
    "touched": "the plain mean of all the pixels that an output pixel touches",
    "box": "the plain mean of the pixels whose centres an output pixel covers",
}


def describe_filter(filter: Filter) -> str:
    if filter.mode == "nearest":
        return f"nearest, {_NEAREST_WORDS[filter.nearest_rule]}"
    if filter.mode in _MEAN_WORDS:
        return _MEAN_WORDS[filter.mode]
    name = {
        "linear": "linear",
        "cubic": f"cubic with the coefficient {filter.coefficient:.3g}",
        "lanczos": f"Lanczos with {filter.coefficient:g} lobes",
        "spline": f"an interpolating spline of order {filter.coefficient:g}",
    }[filter.mode]
    return name if filter.stretch == 1 else f"{name}, antialiased ({filter.stretch:.4g} times as wide)"
