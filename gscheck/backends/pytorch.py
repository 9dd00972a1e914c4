"""`torch` and `torch:DEVICE`: PyTorch's own functions, in the case's own types."""

import re
from collections.abc import Sequence
from typing import Any

from gscheck.backends.kernels.torch_functions import FUNCTIONS
from gscheck.backends.protocol import Backend, BrokenBackendError, first_line, need
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array, name_of, numpy_dtype
from gscheck.model.node import Call

_LIMITATION = re.compile(
    r"not implemented|only supports|n[o']t support|unsupported|non-empty spatial"
    r"|non-zero|expected scalar type|same dtype",
    re.IGNORECASE,
)


class TorchBackend:
    def __init__(self, device: str) -> None:
        self.torch = torch = need("torch")
        try:
            self.device = torch.device(device)
            torch.zeros(1, device=self.device).cpu()
        except Exception as error:
            raise BackendUnavailableError(f'PyTorch cannot use the device "{device}": {first_line(error)}') from error
        # TensorFloat-32 would be a silent substitute for float32.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        gpu = self.device.type != "cpu"
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type.upper()
        self.info = Info("PyTorch", str(torch.__version__), name, gpu, features=frozenset({"shader-f16"}))

    def run(self, call: Call) -> Sequence[Array]:
        if call.op not in FUNCTIONS:
            raise NotImplementedError(f"gscheck maps no PyTorch function to {call.op}")
        try:
            tensors = [None if array is None else self._tensor(array) for array in call.inputs]
            return [self._array(FUNCTIONS[call.op](self.torch, *tensors, **call.keywords))]
        except (RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, NotImplementedError) or _LIMITATION.search(str(error)):
                raise NotImplementedError(first_line(error)) from error
            if "CUDA error" in str(error):  # it sticks to the process, and would fail every later case
                raise BrokenBackendError(first_line(error)) from error
            raise

    # NumPy and PyTorch share no bfloat16, so those values cross as bits.

    def _tensor(self, array: Array) -> Any:
        if name_of(array.dtype) == "bfloat16":
            return self.torch.from_numpy(array.view("i2")).view(self.torch.bfloat16).to(self.device)
        return self.torch.from_numpy(array).to(self.device)

    def _array(self, tensor: Any) -> Array:
        bits = tensor.dtype == self.torch.bfloat16
        array: Array = (tensor.view(self.torch.int16) if bits else tensor).cpu().numpy()
        return array.view(numpy_dtype("bfloat16")) if bits else array


def start(argument: str, options: Options) -> Backend:
    return TorchBackend(argument or "cpu")
