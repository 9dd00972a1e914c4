"""Put several faults into one sampler.

A fault overrides a stage of the reference and calls `super()` for the rest, so a class that inherits from two faults
has both. The only obstacle is that each of them reads its own value from `self.variant`. Two faults must not
give the same name to a helper method of their own, which a test checks.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from gscheck.ops.fault import FaultForm
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.faults.registry import SamplerFault


def sampler_and_value(variant: FaultForm) -> tuple[type[Faulty], Any]:
    """A fault's class, and what it reads as `self.variant`."""
    assert isinstance(variant.fault, SamplerFault)
    return variant.fault.sampler, variant.fault.variants[variant.number]


@cache
def class_with_all(variants: tuple[FaultForm, ...]) -> type[Faulty]:
    return type("Combined", tuple(_with_own_variant(*sampler_and_value(variant)) for variant in variants), {})


def _with_own_variant(sampler_class: type[Faulty], value: Any) -> type[Faulty]:
    """A subclass in which `self.variant` has this value for as long as one of the fault's own methods runs."""
    subclass = type(sampler_class.__name__, (sampler_class,), {})

    def override(name: str) -> Callable[..., Any]:
        def method(self: Faulty, *arguments: Any) -> Any:
            callers_value = self.variant
            self.variant = value
            try:
                return getattr(super(subclass, self), name)(*arguments)
            finally:
                self.variant = callers_value

        return method

    for base in sampler_class.__mro__:
        if issubclass(base, Faulty):
            for name, member in vars(base).items():
                if inspect.isfunction(member):
                    setattr(subclass, name, override(name))
    return subclass
