"""What ties the shared fault machinery to Resize: the base of its faulty samplers, and their conditions."""

from collections.abc import Collection

from gscheck.core.node import Attrs, Call
from gscheck.ops.resize.attributes import SHIFTED, TRANSFORMATION, TRANSFORMATIONS
from gscheck.ops.resize.reference import Resizer, resizer_for
from gscheck.ops.resize.scaling import scalings_of
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.faults.registry import Condition
from gscheck.ops.sampling.faults.simulator import SamplerSimulator

#: The transformations whose positions depend on the scale, and not just on the two sizes.
BY_SCALE = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", SHIFTED)
#: The transformations that put positions before the first pixel.
CENTRED = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")


class ResizeFaulty(Faulty, Resizer):
    """Resize with a fault."""


def under(
    transformations: Collection[str] | None = None,
    *,
    modes: Collection[str] | None = None,
    ranks: Collection[int] | None = None,
    **attributes: Collection[str | int],
) -> Condition:
    """A condition on the transformation and the other attributes. Each is given as the values that it may have."""
    if transformations is not None:
        attributes[TRANSFORMATION] = transformations
    return Condition(modes=modes, ranks=ranks, attributes=attributes)


def all_except(*excluded: str) -> list[str]:
    return [name for name in (*TRANSFORMATIONS, SHIFTED) if name not in excluded]


class ResizeSimulator(SamplerSimulator):
    def __init__(self, call: Call) -> None:
        super().__init__(call, resizer_for(call))
        self._scalings = scalings_of(call)

    def new_sampler(self, sampler_class: type[Faulty], keywords: Attrs) -> Faulty:
        assert issubclass(sampler_class, ResizeFaulty)
        return sampler_class(self.call.present_inputs[0], self._scalings, keywords, self.correct.precision)
