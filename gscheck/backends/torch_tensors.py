"""Arrays to PyTorch's tensors on a device, and back.

PyTorch cannot convert bfloat16 to NumPy, so those values come back as 16-bit integers.
"""

from typing import Any

from gscheck.backends.changed_inputs import checksum, checksum_of_blocks
from gscheck.backends.guarded_inputs import GuardedInput
from gscheck.backends.guarded_outputs import GUARD_BYTES
from gscheck.backends.layouts import Placement
from gscheck.backends.protocol import MisbehavedError
from gscheck.blocks import slices
from gscheck.model import dtypes
from gscheck.model.dtypes import Array, name_of, numpy_dtype
from gscheck.model.tensor import Shape

#: On these devices a storage is a plain address, so it can be cut.
FLAT_MEMORY = ("cpu", "cuda")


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
