"""Run a shader under the contract that follows from its operator's signature."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import numpy as np

from gscheck.backends.guards import find_writes, poisoned_buffer, values_in
from gscheck.backends.protocol import Stopwatch
from gscheck.backends.webgpu.kernel import Buffer, Kernel, guarded_buffer, kernel_stopwatch
from gscheck.backends.wgsl.interface import PARAMS, Bound, Interface
from gscheck.backends.wgsl.launcher import Launcher, require_exact_writes
from gscheck.backends.wgsl.shader import Shader
from gscheck.core.backend import Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.ops.operator import Operator, require_valid

_I32 = np.iinfo(np.int32)


class OperatorShaderBackend:
    def __init__(self, shader: Shader, interface: Interface, name: str, version: str, options: Options) -> None:
        self._interface = interface
        self._launcher = Launcher(shader, options)
        self.gpu = self._launcher.gpu
        self.info = self.gpu.info(name, version)
        self.setup = {"op": interface.operator.qualified_name}

    def run(self, call: Call) -> Sequence[Array]:
        bound = self._interface.bind(call)
        with self._load(call, bound) as kernel:
            kernel.run()
            writes = {name: find_writes(kernel.read(name), output) for name, output in self._outputs(bound).items()}
        outputs = [each.values for name, each in writes.items() if name in bound]
        for name, each in writes.items():
            require_exact_writes(each, f"{name}.size", outputs)
        return outputs

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        with self._load(call, self._interface.bind(call)) as kernel:
            yield kernel_stopwatch(self.gpu, [kernel])

    def _load(self, call: Call, bound: Bound) -> AbstractContextManager[Kernel]:
        interface, launcher = self._interface, self._launcher
        specialisation = {**launcher.shader.first_specialisation, **interface.specialisation(call, bound)}
        pipeline = launcher.pipeline(specialisation)
        inputs = interface.bind(_with_i32_indices(interface.operator, call))
        for name, tensor in inputs.items():
            if tensor.nbytes > launcher.max_tensor_bytes:
                raise NotImplementedError(f"{name} is larger than a binding of {launcher.max_tensor_bytes:,} bytes")

        buffers = {
            name: Buffer(inputs[name].array() if name in inputs else np.zeros(0)) for name, _ in interface.inputs
        }
        for name, output in self._outputs(bound).items():
            poisoned = poisoned_buffer(output)
            if name in interface.zeroed:
                values_in(poisoned, output)[...] = 0
            buffers[name] = guarded_buffer(self.gpu, poisoned)
        buffers[PARAMS] = Buffer(interface.params(call, bound, specialisation))
        return launcher.load(pipeline, buffers, interface.count(bound))

    def _outputs(self, bound: Bound) -> dict[str, Tensor]:
        """An output that the call leaves out is bound as an empty one, so that any write to it is an overrun."""
        return {name: bound.get(name) or Tensor(name, "float32", (0,)) for name, _ in self._interface.outputs}


def _with_i32_indices(operator: Operator, call: Call) -> Call:
    """WGSL has no 64-bit integers, so such indices are clamped.

    No axis that fits a binding is as long as the largest i32, so an index that was past its end stays so. Where a value
    means something else, clamping changes the output's shape, and the case is declined.
    """
    clamped = list(call.inputs)
    narrowed = list(call.inputs)
    is_changed = False
    for position, array in enumerate(call.inputs):
        if array is not None and array.dtype == np.int64:
            clamped[position] = values = np.asarray(array.clip(_I32.min, _I32.max))
            narrowed[position] = values.astype(np.int32)
            is_changed |= not np.array_equal(values, array)
    if is_changed:
        try:
            require_valid(operator, replace(call, inputs=tuple(clamped)))
        except ValueError:
            raise NotImplementedError("an int64 input has a value that does not fit an i32") from None
    return replace(call, inputs=tuple(narrowed))
