"""The base classes of faulty samplers. A fault is the reference with one stage overridden."""

from typing import Any

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs
from gscheck.ops.sampling.sampler import Sampler


class Faulty(Sampler):
    """A sampler with a fault.

    Each operator has one class that derives from both this and its own sampler. The faults in this package derive
    from this class alone: they are mix-ins, which `FaultRegistry.include` joins to that operator's class.
    """

    #: One of the `variants` with which the fault was registered.
    variant: Any

    @staticmethod
    def wrong_attributes(variant: Any, stated: Attrs) -> Attrs:
        """The values that the kernel uses in place of the right ones. `stated` is what the case itself spells out."""
        return {}

    def garbage(self, points: Array) -> Array | bool:
        """Where the result is whatever was in memory. The mask broadcasts to (points, channels)."""
        return False


class CorrectExceptGarbage(Faulty):
    """A fault that gives the correct value wherever it gives no garbage, so no value needs computing again."""
