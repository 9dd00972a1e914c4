"""Estimate how far rounding can move a case's outputs, by seeing how far they move when its inputs are nudged.

Where large terms cancel, a result inherits their rounding errors, which may be far larger than itself. A kernel's
rounding acts much like a small relative change of each input, so the oracle is run on such inputs. This is an estimate
and no bound.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import Array, is_float, name_of
from gscheck.core.node import Call
from gscheck.oracle.opinions import Ask, have_same_form

#: A kernel may be off by as much as if each input had been rounded this many times. A running sum of n terms of mixed
#: sign errs by up to about the square root of n in these units, so this covers several thousand terms with a margin.
_ROUNDINGS = 128
#: Random nudges may cancel by chance, so each element's largest response to this many sets of them counts.
_DRAWS = 8
#: An error that is this many times the whole output's largest estimate from the first draws needs no more of them.
_FIRST_DRAWS = 2
_HOPELESS = 100
#: Each draw is tried at two relative sizes. Both are well above the noise of an oracle that computes in float32.
_LARGE_STEP = 2.0**-16
_SMALL_STEP = 2.0**-20


class Sensitivity:
    def __init__(self, call: Call, outputs: Sequence[Array], ask: Ask, unit: float, *, complex_output: bool) -> None:
        """`outputs` are the oracle's for `call`, and `unit` is the unit roundoff of a correct kernel."""
        self._call = call
        self._outputs = outputs
        self._ask = ask
        self._unit = unit
        self._complex_output = complex_output
        self._largest_slopes = [np.zeros(output.shape) for output in outputs]
        self._draws = 0
        self._first_ceilings: list[float] = []

    def estimate(self, number: int, observed_error: float) -> Array | None:
        """The error that rounding may cause in each element of an output.

        It is None if rounding is plainly not the cause of `observed_error`, which spares most of the work.
        """
        if not is_float(self._outputs[number].dtype) or not np.isfinite(observed_error) or self._rounds_only_once:
            return None
        if not self._first_ceilings:
            self._draw_until(_FIRST_DRAWS)
            self._first_ceilings = [float(self._error(each).max(initial=0)) for each in range(len(self._outputs))]
        if observed_error > _HOPELESS * self._first_ceilings[number]:
            return None
        self._draw_until(_DRAWS)
        return self._error(number)

    def _error(self, number: int) -> Array:
        slopes = self._largest_slopes[number]
        if self._complex_output:
            # A part may be zero for every input, as the imaginary one of a real signal's mean is. A kernel still
            # computes it with complex products, which mix the errors of both parts.
            slopes = np.broadcast_to(slopes.max(axis=-1, keepdims=True, initial=0), slopes.shape)
        return np.asarray(slopes * (_ROUNDINGS * self._unit))

    def _draw_until(self, count: int) -> None:
        for seed in range(self._draws, count):
            steep, gentle = self._slopes(seed, _LARGE_STEP), self._slopes(seed, _SMALL_STEP)
            for largest, first, second in zip(self._largest_slopes, steep, gentle, strict=True):
                # At a jump, as Floor has, the response does not shrink with the step. That is not rounding error.
                is_smooth = np.isfinite(first) & (first <= 2 * second) & (second <= 2 * first)
                np.maximum(largest, np.where(is_smooth, first, 0.0), out=largest)
            self._draws = seed + 1

    def _slopes(self, seed: int, step: float) -> list[Array]:
        """How far each element moves, in units of `step`, if each input changes by up to that fraction of itself."""
        random = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            inputs = []
            for array in self._call.inputs:
                if array is not None and name_of(array.dtype) in ("float32", "float64"):
                    array = np.asarray(array * (1 + step * random.uniform(-1, 1, array.shape)), array.dtype)
                inputs.append(array)
            moved = self._ask(replace(self._call, inputs=tuple(inputs)))
            if moved is None or not have_same_form(moved, self._outputs):
                moved = self._outputs
            pairs = zip(moved, self._outputs, strict=True)
            return [abs(after.astype(np.float64) - before.astype(np.float64)) / step for after, before in pairs]

    @cached_property
    def _rounds_only_once(self) -> bool:
        """Whether each element is a function of one element of one or two inputs, as in Add.

        Such an operator has no partial results to round, so it must be accurate however much its operands cancel.
        It shows in that a few elements come out the same when they are computed alone.
        """
        arrays = self._call.inputs
        output = self._outputs[0]
        if len(arrays) > 2 or len(self._outputs) > 1 or not output.size:
            return False
        try:
            spread = [None if array is None else np.broadcast_to(array, output.shape) for array in arrays]
        except ValueError:
            return False
        for element in {0, output.size // 2, output.size - 1}:
            one_element = tuple(slice(index, index + 1) for index in np.unravel_index(element, output.shape))
            inputs = tuple(None if array is None else np.array(array[one_element]) for array in spread)
            alone = self._ask(replace(self._call, inputs=inputs))
            if alone is None or not _is_same_number(alone[0], output[one_element]):
                return False
        return True


def _is_same_number(first: Array, second: Array) -> bool:
    """NumPy's vector and scalar code may differ in the last bits."""
    return first.size == 1 and bool(np.allclose(first.astype(float), second.astype(float), 1e-12, 0, equal_nan=True))
