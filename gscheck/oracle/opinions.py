"""Second opinions: what established runtimes answer to a case, and whether two answers are the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Call
from gscheck.core.observation import RUNTIME_PACKAGES, Observation
from gscheck.core.tensor import Tolerance
from gscheck.judge.compare import DEFAULT_TOLERANCES, allowance, distance

#: Runs a call on one backend. It gives None if the backend has no answer, whatever the reason.
Ask = Callable[[Call], Sequence[Array] | None]


@dataclass(frozen=True)
class Opinion:
    runtime: str  # As `-b` names it.
    call: Call  # The case in the float types in which the runtime took it.
    outputs: Sequence[Array]  # In the case's own types.
    #: The runtime lacks float64 and got rounded inputs. It can then confirm the oracle, but not contradict it.
    had_rounded_inputs: bool


def independent_runtimes(observation: Observation) -> list[str]:
    """The runtimes that had no part in what a backend returned, as far as that can be told."""
    backend = observation.backend
    name = backend.info.name.lower().replace(" ", "")
    return [
        runtime
        for runtime, package in RUNTIME_PACKAGES.items()
        if runtime != backend.spec.id.kind and package not in name and runtime not in observation.loaded_runtimes
    ]


def differences(first: Array, second: Array, rounding: Array | None = None) -> Array:
    """A flat mask of the elements that differ by more than the default tolerance, and by more than `rounding`.

    The question is whether two implementations mean the same, so float64 is held only to float32's tolerance.
    """
    dtype = name_of(second.dtype)
    tolerance = DEFAULT_TOLERANCES.get("float32" if dtype == "float64" else dtype, Tolerance())
    allowed = allowance(second.reshape(-1), tolerance)
    if rounding is not None:
        allowed = np.maximum(allowed, rounding.reshape(-1))
    return np.asarray(distance(first.reshape(-1), second.reshape(-1)) > allowed)


def are_alike(first: Sequence[Array], second: Sequence[Array]) -> bool:
    """Whether two lists of outputs have the same shapes and types, and no `differences`."""
    return have_same_form(first, second) and not any(
        differences(*pair).any() for pair in zip(first, second, strict=True)
    )


def have_same_form(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return [(array.shape, array.dtype) for array in first] == [(array.shape, array.dtype) for array in second]
