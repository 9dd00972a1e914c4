"""Give a backend its new inputs in the memory of the last ones, as a runtime with a memory arena does.

A kernel that takes the same address to mean the same data is then wrong in every run, and not just when the allocator
happens to give that address again.
"""

from dataclasses import replace
from itertools import zip_longest

from gscheck.backends.guarded_inputs import MAX_KEPT_BYTES
from gscheck.model.dtypes import Array
from gscheck.model.node import Call


class InputBuffers:
    def __init__(self) -> None:
        self._kept: list[Array | None] = []

    def filled_for(self, call: Call) -> Call:
        """The same call, with inputs that are writable and that lie in the kept buffers where those fit."""
        pairs = zip_longest(call.inputs, self._kept[: len(call.inputs)])
        inputs = tuple(None if array is None else _in_buffer(array, kept) for array, kept in pairs)
        self._kept = [array if array is not None and array.nbytes <= MAX_KEPT_BYTES else None for array in inputs]
        return replace(call, inputs=inputs)


def _in_buffer(array: Array, kept: Array | None) -> Array:
    if kept is not None and (kept.shape, kept.dtype) == (array.shape, array.dtype) and kept.flags.writeable:
        kept[...] = array
        return kept
    # An array that was read-only in gscheck arrives read-only, and some runtimes refuse such an array.
    return array if array.flags.writeable else array.copy()
