"""Guarded buffers, which show a kernel that reads or writes outside a tensor, skips an element or changes an input."""

import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gscheck.backends.protocol import MisbehavedError
from gscheck.core import dtypes
from gscheck.core.dtypes import INTEGERS, Array, item_size, numpy_dtype
from gscheck.core.node import Call
from gscheck.core.observation import UNWRITTEN
from gscheck.core.tensor import Tensor
from gscheck.text import all_of, plural

# Input buffers that show whether a kernel's answer depends on the memory next to an input.
#
# A buffer is raw bytes: a guard, the input, and another guard. A stray read is named only if the outputs change with
# what a guard holds, so a vector load that passes the end and drops the spare lanes is right.


#: A guard is full of the first byte, which makes a NaN in every float type. The second makes an ordinary number.
GUARD_FILLS = (0xFF, 0x3F)
#: A larger input is not kept after its call, so that a worker does not hold on to its memory.
MAX_KEPT_BYTES = 4 << 20

#: The output starts this far into its buffer, and is followed by as much again.
GUARD_BYTES = 1 << 16
#: A float's poison is a NaN that no arithmetic produces.
_NAN_BITS = {"float16": 0x7EA5, "bfloat16": 0x7FE5, "float32": 0x7FC5A5A5, "float64": 0x7FFDA5A5A5A5A5A5}
_PROBLEM = "an input was changed"
_READ_BYTES = 1 << 20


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


# Output buffers that show which elements a kernel did not write, and whether it wrote outside them.
#
# A buffer is raw bytes: a guard, the output, and another guard. All of it starts full of *poison*, a bit pattern that a
# kernel is not expected to write. Nothing here knows where the kernel runs, so the bytes may be copied to a GPU and
# back.


def _poison(dtype: str, *, inverted: bool) -> Array:
    """One element of poison, as an unsigned integer of the type's size. `inverted` flips all of its bits."""
    size = item_size(dtype)
    bits = np.array(_NAN_BITS.get(dtype, int.from_bytes(b"\xa5" * size)), f"u{size}")
    return np.asarray(~bits) if inverted else bits


def poisoned_buffer(output: Tensor, *, inverted: bool = False) -> Array:
    """The bytes of a new buffer for an output."""
    bits = _poison(output.dtype, inverted=inverted)
    return np.full(output.size + 2 * GUARD_BYTES // bits.itemsize, bits).view(np.uint8)


def values_in(buffer: Array, output: Tensor) -> Array:
    """The output, as a view of its buffer."""
    return buffer[GUARD_BYTES:-GUARD_BYTES].view(numpy_dtype(output.dtype)).reshape(output.shape)


@dataclass(frozen=True)
class Writes:
    """What a kernel did to the buffer of one output."""

    output: Tensor
    values: Array
    unwritten: Array  # A mask of the `values` that still hold the poison.
    underrun: int  # The number of elements written before the start.
    overrun: int  # The number of elements written past the end.


def find_writes(buffer: Array, output: Tensor, *, inverted: bool = False) -> Writes:
    """`buffer` holds the bytes of a `poisoned_buffer` after the kernel has run."""
    bits = _poison(output.dtype, inverted=inverted)
    guard = GUARD_BYTES // bits.itemsize
    is_poison = buffer.view(bits.dtype) == bits
    return Writes(
        output,
        values_in(buffer, output),
        unwritten=is_poison[guard:-guard].reshape(output.shape),
        underrun=int(np.count_nonzero(~is_poison[:guard])),
        overrun=int(np.count_nonzero(~is_poison[-guard:])),
    )


def checked_outputs(all_writes: Sequence[Writes]) -> list[Array]:
    """The outputs' values. Raises MisbehavedError unless the kernel wrote all of each, and nothing outside it."""
    outputs = [writes.values for writes in all_writes]
    for writes in all_writes:
        name = writes.output.name
        if writes.overrun:
            message = f"overrun: {plural(writes.overrun, 'element')} written past the end of {name}"
            raise MisbehavedError("elements written past the end of the output", message, outputs)
        if writes.underrun:
            message = f"underrun: {plural(writes.underrun, 'element')} written before the start of {name}"
            raise MisbehavedError("elements written before the start of the output", message, outputs)
        if count := np.count_nonzero(writes.unwritten):
            first = ",".join(map(str, np.unravel_index(writes.unwritten.argmax(), writes.output.shape)))
            total = plural(writes.output.size, "element")
            message = f"{count:,} of {total} never written, the first at {name}[{first}]"
            raise MisbehavedError(UNWRITTEN, message, outputs)
    return outputs


def run_guarded(kernel: Callable[[list[Array]], object], outputs: Sequence[Tensor]) -> list[Array]:
    """Call `kernel` with a poisoned buffer for each output, and return the checked outputs."""

    def run_once(*, inverted: bool) -> list[Writes]:
        buffers = [poisoned_buffer(output, inverted=inverted) for output in outputs]
        kernel(buffers)
        return [find_writes(buffer, output, inverted=inverted) for buffer, output in zip(buffers, outputs, strict=True)]

    all_writes = run_once(inverted=False)
    if any(writes.output.dtype in INTEGERS and writes.unwritten.any() for writes in all_writes):
        # Any bit pattern can be a right integer, such as 165 in uint8, but no element can equal two different poisons.
        all_writes = [
            replace(first, unwritten=first.unwritten & second.unwritten) if first.output.dtype in INTEGERS else first
            for first, second in zip(all_writes, run_once(inverted=True), strict=True)
        ]
    return checked_outputs(all_writes)


# Notice a kernel that writes to its inputs. In a model, that corrupts a tensor which other nodes still read.
#
# The inputs are compared by checksum, so that a large one is never held twice.


def checksum(array: Array) -> int:
    """A checksum of the elements' bits, so a NaN equals itself, and 0 differs from -0."""
    return checksum_of_blocks([array])


def checksum_of_blocks(blocks: Iterable[Array]) -> int:
    """The same as the `checksum` of the array that was cut into these blocks."""
    running = 0
    for block in blocks:
        running = zlib.crc32(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data, running)
    return running


def file_checksum(path: Path) -> int:
    """The same as the `checksum` of the array whose raw values the file holds."""
    running = 0
    with path.open("rb") as stream:
        while chunk := stream.read(_READ_BYTES):
            running = zlib.crc32(chunk, running)
    return running


def require_no_changes(changed_names: Sequence[str], outputs: Sequence[Array]) -> None:
    """Raise MisbehavedError if any input is named. The error keeps the outputs, so that they are still judged."""
    if changed_names:
        noun = "input" if len(changed_names) == 1 else "inputs"
        names = all_of(f'"{name}"' for name in changed_names)
        raise MisbehavedError(_PROBLEM, f"the kernel changed its {noun} {names}", outputs)
