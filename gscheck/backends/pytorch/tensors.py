"""Arrays to PyTorch's tensors on a device, in the memory layout that `-O layout=` asks for, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gscheck.backends.guards import GUARD_BYTES, GuardedInput, checksum, checksum_of_blocks
from gscheck.backends.per_operator.torch_functions import COORDINATE_INPUTS
from gscheck.backends.protocol import MisbehavedError
from gscheck.blocks import slices
from gscheck.core import dtypes
from gscheck.core.dtypes import Array, name_of, numpy_dtype
from gscheck.core.node import Call
from gscheck.core.tensor import MemoryLayout, Shape

# The ways in which `-O layout=` places an input's values in memory.
#
# A layout is made on the host, as flat memory and the strides of a view of it. Only the flat memory is copied to a
# device, because a copy of the view itself may come out contiguous.


#: PyTorch has a channels-last format for these ranks only.
_CHANNELS_LAST_RANKS = (4, 5)
#: A strided view starts this far into its memory. It stays aligned, so that a vectorised load does not crash.
_OFFSET_BYTES = 256
#: What the gaps of a strided input hold. It is far from ordinary data, fits float16, and wraps in a narrow integer.
#: It is not NaN, because an output that is full of NaN looks like one that was never written.
_GAP_VALUE = -23131
#: What the gaps of a grid hold. A coordinate far outside the image could crash a kernel, so this one is inside.
_GAP_COORDINATE = 0.618

#: On these devices a storage is a plain address, so it can be cut.
FLAT_MEMORY = ("cpu", "cuda")


@dataclass(frozen=True)
class Placement:
    """An array's values in flat memory. The strides and the offset count elements."""

    memory: Array
    strides: tuple[int, ...]
    offset: int = 0


def placement_of(call: Call, position: int, layout: MemoryLayout) -> Placement:
    """A layout that the case states for the input comes before the backend's."""
    array, layout = call.inputs[position], call.layouts.get(call.input_names[position], layout)
    assert array is not None
    return place(array, layout, holds_coordinates=(call.op, position) in COORDINATE_INPUTS)


def place(array: Array, layout: MemoryLayout, *, holds_coordinates: bool = False) -> Placement:
    """`holds_coordinates` says that the array is a grid, whose last axis holds the coordinates of a point."""
    axes = list(range(array.ndim))
    if layout is MemoryLayout.STRIDED:
        return _with_gaps(array, holds_coordinates)
    if layout is MemoryLayout.BROADCAST:  # Autograd expands the gradient of a sum so, without copying it.
        placed = _with_gaps(array, holds_coordinates)
        repeats = [array.shape[axis] > 1 and (array == array.take([0], axis)).all() for axis in axes]
        return replace(placed, strides=tuple(0 if repeats[axis] else placed.strides[axis] for axis in axes))
    if layout is MemoryLayout.CHANNELS_LAST and array.ndim in _CHANNELS_LAST_RANKS:
        if holds_coordinates:
            # A contiguous grid has its coordinates last already. Models make the other kind, by permuting a flow field
            # of the shape [N, 2, H, W].
            return _in_order(array, [0, axes[-1], *axes[1:-1]])
        return _in_order(array, [0, *axes[2:], 1])
    return _in_order(array, axes)


def _in_order(array: Array, axes: Sequence[int]) -> Placement:
    """The values with no gaps. `axes` lists the outermost axis first."""
    strides = [0] * array.ndim
    step = 1
    for axis in reversed(axes):
        strides[axis] = step
        step *= max(array.shape[axis], 1)
    return Placement(array.transpose(axes).ravel(), tuple(strides))


def _with_gaps(array: Array, holds_coordinates: bool) -> Placement:
    """One unused element follows each element, each row, each plane and so on.

    So no stride is 1 or follows from another, and each is larger than the contiguous one. A kernel that assumes
    contiguous strides therefore stays inside the memory.
    """
    strides: list[int] = []
    extent = 1
    for size in reversed(array.shape):
        strides.insert(0, extent + 1)
        extent = size * strides[0]
    offset = _OFFSET_BYTES // array.itemsize
    gap = np.array(_GAP_COORDINATE if holds_coordinates else _GAP_VALUE).astype(array.dtype)
    memory = np.full(offset + extent + 1, gap)
    byte_strides = [stride * array.itemsize for stride in strides]
    np.ndarray(array.shape, array.dtype, memory.view(np.uint8).data, _OFFSET_BYTES, byte_strides)[...] = array
    return Placement(memory, tuple(strides), offset)


# Arrays to PyTorch's tensors on a device, and back.
#
# PyTorch cannot convert bfloat16 to NumPy, so those values come back as 16-bit integers.


class DeviceInput:
    """An input as the kernel gets it, and what is needed to tell afterwards whether the kernel changed it."""

    def __init__(self, torch: Any, device: Any, shape: Shape, placement: Placement, held: GuardedInput) -> None:
        """`held` holds the memory of the `placement`."""
        self._torch = torch
        self._memory = torch.from_numpy(held.buffer).to(device)
        storage, offset = self._memory.untyped_storage(), placement.offset
        if device.type in FLAT_MEMORY:  # The guards lie outside the storage, so the tensor looks like a new one.
            storage = storage[GUARD_BYTES : GUARD_BYTES + held.values.nbytes]
        else:
            offset += GUARD_BYTES // held.values.itemsize
        empty = torch.empty(0, dtype=getattr(torch, name_of(held.values.dtype)), device=device)
        self.tensor = empty.set_(storage, offset, shape, placement.strides)
        self._view_before = self._view()
        self._checksum_before = checksum(held.buffer)

    def was_changed(self) -> bool:
        """A write to a gap or a guard counts, and so does a method such as `transpose_`, which changes the view."""
        if self._view() != self._view_before:
            return True
        # The memory is read back in blocks, so that a large input is not held twice.
        blocks = (_to_array(self._torch, self._memory[block]) for block in slices(self._memory.numel()))
        return checksum_of_blocks(blocks) != self._checksum_before

    def _view(self) -> tuple[object, ...]:
        return self.tensor.data_ptr(), self.tensor.dtype, self.tensor.shape, self.tensor.stride()


def read_output(torch: Any, device: Any, returned: object) -> Array:
    """Raises MisbehavedError unless the kernel returned a dense tensor on the device, of a type that ONNX has."""
    if not isinstance(returned, torch.Tensor):
        raise MisbehavedError("no tensor returned", f"returned {type(returned).__name__}, not a tensor")
    if returned.device.type != device.type:
        message = f"returned a tensor on {returned.device}, and the inputs are on {device}"
        raise MisbehavedError("a tensor on another device returned", message)
    if returned.layout != torch.strided:
        raise MisbehavedError("no dense tensor returned", f"returned a {returned.layout} tensor, not a dense one")
    if str(returned.dtype).removeprefix("torch.") not in dtypes.ALL:
        raise MisbehavedError("a tensor of another type returned", f"returned a tensor of the type {returned.dtype}")
    return _to_array(torch, returned).copy()  # It may be a view of an input, or of memory that the kernel uses again.


def name_in_errors(torch: Any, array: Array) -> str:
    """What PyTorch's errors call the array's type, such as "Half" for float16."""
    tensor_type: str = torch.empty(0, dtype=getattr(torch, name_of(array.dtype))).type()
    return tensor_type.rpartition(".")[2].removesuffix("Tensor")


def _to_array(torch: Any, tensor: Any) -> Array:
    """The tensor may be on any device, have any strides, and require a gradient."""
    if tensor.dtype == torch.bfloat16:
        bits: Array = tensor.view(torch.int16).numpy(force=True)
        return bits.view(numpy_dtype("bfloat16"))
    array: Array = tensor.numpy(force=True)
    return array
