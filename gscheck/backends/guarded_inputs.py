"""Input buffers that show whether a kernel's answer depends on the memory next to an input.

A buffer is raw bytes: a guard, the input, and another guard. A stray read is named only if the outputs change with what
a guard holds, so a vector load that passes the end and drops the spare lanes is right.
"""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gscheck.backends.changed_inputs import checksum
from gscheck.backends.guarded_outputs import GUARD_BYTES, values_in
from gscheck.backends.protocol import MisbehavedError
from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.tensor import Tensor

#: A guard is full of the first byte, which makes a NaN in every float type. The second makes an ordinary number.
GUARD_FILLS = (0xFF, 0x3F)
#: A larger input is not kept after its call, so that a worker does not hold on to its memory.
MAX_KEPT_BYTES = 4 << 20


class Side(StrEnum):
    END = "past the end"
    START = "before the start"


#: The names of the misbehaviours, by which failures are grouped.
STRAY_READS = {side: f"memory read {side} of an input" for side in Side}


class Guard(NamedTuple):
    input_name: str
    side: Side


class GuardedInput:
    def __init__(self, like: Array) -> None:
        self.buffer = np.empty(like.nbytes + 2 * GUARD_BYTES, np.uint8)
        self.values = values_in(self.buffer, Tensor.of("", like))
        self._guards = {Side.START: self.buffer[:GUARD_BYTES], Side.END: self.buffer[-GUARD_BYTES:]}
        self._fills: dict[Side, int] = {}

    def fits(self, array: Array) -> bool:
        return (self.values.shape, self.values.dtype) == (array.shape, array.dtype) and self.values.flags.writeable

    def fill(self, array: Array, altered: Collection[Side]) -> None:
        self.values[...] = array
        for side, guard in self._guards.items():
            guard[...] = self._fills[side] = GUARD_FILLS[side in altered]

    def still_holds(self, array: Array) -> bool:
        """Whether the buffer is as `fill` left it, guards included."""
        guards_hold = all((guard == self._fills[side]).all() for side, guard in self._guards.items())
        return guards_hold and checksum(self.values) == checksum(array)


class GuardedInputs:
    """It puts new inputs into the buffers of the last ones where those fit, so a cache must not go by an address."""

    def __init__(self) -> None:
        self._kept: dict[int, GuardedInput] = {}

    def hold(self, position: int, name: str, array: Array, altered: Collection[Guard] = ()) -> GuardedInput:
        """The guards that are `altered` get the second of the GUARD_FILLS."""
        held = self._kept.pop(position, None)
        if held is None or not held.fits(array):
            held = GuardedInput(array)
        if array.nbytes <= MAX_KEPT_BYTES:
            self._kept[position] = held
        held.fill(array, [guard.side for guard in altered if guard.input_name == name])
        return held


def checked_for_stray_reads(
    run: Callable[[Collection[Guard]], Sequence[Array]], call: Call, outputs: Sequence[Array]
) -> Sequence[Array]:
    """`run` calls the kernel with some guards altered. Raises MisbehavedError if that changes its `outputs`."""
    if not any(map(_may_come_from_a_guard, outputs)):
        return outputs
    outputs = deepcopy(outputs)  # The kernel may use the same memory for its next answer.

    def first_change(altered: Collection[Guard]) -> str | None:
        return _first_difference(call.outputs, outputs, run(altered))

    guards = [Guard(name, side) for name in call.feeds for side in Side]
    if not first_change(guards):
        return outputs
    for guard in guards:
        if element := first_change([guard]):
            # A kernel that has a race, or that returns uninitialised memory, changes its answer for no reason.
            if first_change(()) or first_change(()):
                break
            message = f'stray read: {element} depends on the memory {guard.side} of the input "{guard.input_name}"'
            raise MisbehavedError(STRAY_READS[guard.side], message, outputs)
    return outputs


def _may_come_from_a_guard(output: object) -> bool:
    """A float shows it by a NaN, even after a weight of zero. An integer cannot show it."""
    array = np.asarray(output)
    dtype = dtypes.name_of(array.dtype)
    return bool(np.isnan(array).any()) if dtype in dtypes.FLOATS else dtype in dtypes.INTEGERS


def _first_difference(declared: Sequence[Tensor], first: Sequence[Array], second: Sequence[Array]) -> str | None:
    """An element whose bits differ, such as "y[0,2]"."""
    for output, one, other in zip(declared, map(np.asarray, first), map(np.asarray, second), strict=False):
        if one.nbytes == other.nbytes:
            differs = np.frombuffer(one.tobytes(), np.uint8) != np.frombuffer(other.tobytes(), np.uint8)
            if differs.any():
                index = np.unravel_index(differs.argmax() // one.itemsize, one.shape)
                return f"{output.name}[{','.join(map(str, index))}]"
    return None
