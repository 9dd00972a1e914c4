"""`torch` and `torch:DEVICE`: PyTorch's own functions, run in the case's data types with no conversion."""

import re
from collections.abc import Sequence
from typing import Any

from gscheck.backends.changed_inputs import require_no_changes
from gscheck.backends.device_faults import is_device_fault
from gscheck.backends.per_operator.torch_functions import FUNCTIONS
from gscheck.backends.protocol import Backend, BrokenBackendError, first_line, import_optional
from gscheck.blocks import slices
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array, name_of, numpy_dtype
from gscheck.model.node import Call

#: PyTorch raises ordinary errors for what it does not support, so only their text tells them from failures.
_LIMITATION = re.compile(
    r"not implemented|only supports|n[o']t support|unsupported|non-empty spatial"
    r"|non-zero|expected scalar type|same dtype",
    re.IGNORECASE,
)


class TorchBackend:
    def __init__(self, device: str) -> None:
        torch = import_optional("torch")
        self.torch = torch
        try:
            self.device = torch.device(device)
            torch.zeros(1, device=self.device).cpu()  # A device that is missing fails only when it is used.
        except Exception as error:
            raise BackendUnavailableError(f'PyTorch cannot use the device "{device}": {first_line(error)}') from error
        # These would silently compute float32 in the less precise TensorFloat-32.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
        self.info = Info(
            "PyTorch",
            str(torch.__version__),
            self._device_name(),
            gpu=self.device.type != "cpu",
            # Fixtures mark their float16 cases with this WebGPU feature, and PyTorch has float16 on every device.
            features=frozenset({"shader-f16"}),
        )

    def run(self, call: Call) -> Sequence[Array]:
        if call.op not in FUNCTIONS:
            raise NotImplementedError(f"gscheck maps no PyTorch function to {call.op}")
        try:
            tensors = [None if array is None else self._to_tensor(array) for array in call.inputs]
            output = FUNCTIONS[call.op](self.torch, *tensors, **call.keywords)
            outputs = [self._to_array(output)]
            require_no_changes(self._changed_copies(call, tensors), outputs)
            return outputs
        except (RuntimeError, TypeError, ValueError) as error:
            if is_device_fault(error):
                raise BrokenBackendError(first_line(error)) from error
            if isinstance(error, NotImplementedError) or _LIMITATION.search(str(error)):
                raise NotImplementedError(first_line(error)) from error
            raise

    def _changed_copies(self, call: Call, tensors: Sequence[Any]) -> list[str]:
        """The names of the inputs whose copies on the device were changed.

        On the CPU a tensor shares the memory of its array, and the worker checks the arrays of every backend.
        """
        changed = []
        for name, array, tensor in zip(call.input_names, call.inputs, tensors, strict=True):
            if array is not None and tensor.data_ptr() != array.ctypes.data and not self._has_same_bits(tensor, array):
                changed.append(name)
        return changed

    def _has_same_bits(self, tensor: Any, array: Array) -> bool:
        """The tensor is read back in blocks, so that a large input is not held twice."""
        on_device, on_host = tensor.reshape(-1), array.reshape(-1)
        blocks = slices(array.size)
        return all(self._to_array(on_device[block]).tobytes() == on_host[block].tobytes() for block in blocks)

    def _device_name(self) -> str:
        if self.device.type == "cuda":
            return str(self.torch.cuda.get_device_name(self.device))
        return str(self.device.type.upper())

    # PyTorch cannot convert bfloat16 to or from NumPy, so those values are passed as 16-bit integers.

    def _to_tensor(self, array: Array) -> Any:
        if name_of(array.dtype) == "bfloat16":
            return self.torch.from_numpy(array.view("int16")).view(self.torch.bfloat16).to(self.device)
        return self.torch.from_numpy(array).to(self.device)

    def _to_array(self, tensor: Any) -> Array:
        if tensor.dtype == self.torch.bfloat16:
            bits: Array = tensor.view(self.torch.int16).cpu().numpy()
            return bits.view(numpy_dtype("bfloat16"))
        array: Array = tensor.cpu().numpy()
        return array


def start(argument: str, options: Options) -> Backend:
    return TorchBackend(argument or "cpu")
