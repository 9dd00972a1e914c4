"""Compile a package's program, and run it on a WebGPU device."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gscheck.backends.guards import GUARD_BYTES, checksum, poisoned_buffer, require_no_changes, run_guarded, values_in
from gscheck.backends.package.arguments import StoredTensor
from gscheck.backends.package.program import PlannedBinding, PlannedPass, Program, Scratch
from gscheck.backends.package.templates import Templates
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.webgpu.device import BINDING_ALIGNMENT, NO_F16, GpuDevice
from gscheck.backends.webgpu.kernel import Buffer, Dispatch, Kernel, guarded_buffer, load_kernel
from gscheck.backends.webgpu.wgsl_text import (
    Access,
    ShaderError,
    find_contract_mismatch,
    uses_f16,
    with_f16_enabled,
    without_comments,
)
from gscheck.core.dtypes import Array, numpy_dtype
from gscheck.core.tensor import Tensor

_ARRAY_LENGTH = re.compile(r"\barrayLength\s*\(\s*&\s*(\w+)")
_ARRAY_OF_F16 = re.compile(r"array<f16\b")
_LIMIT = re.compile(r"maxCompute|max_compute_")
_LIMITS_HINT = 'a package has WebGPU\'s default limits, unless "requires" asks for more'


class CompiledProgram:
    def __init__(self, program: Program, gpu: GpuDevice, templates: Templates) -> None:
        self._program = program
        self.gpu = gpu
        self._templates = templates
        #: The outputs, in the types that their buffers hold.
        self._held_outputs = {name: _as_held(output) for name, output in program.arguments.outputs.items()}
        self._buffers: dict[str, Buffer] = {}  # All but the outputs'.
        self._dispatches: list[Dispatch] = []
        #: The buffers whose length a shader asks for. A guard would make them seem longer than they are.
        self._measured: set[str] = set()
        for each in program.passes:
            self._add_pass(each)

    def run(self) -> list[Array]:
        """Return the outputs. Raises MisbehavedError if one is not wholly written, or if anything else is."""
        try:
            held = run_guarded(self._run_on, list(self._held_outputs.values()))
            self._require_values_in_range(held)
        except MisbehavedError as error:
            raise MisbehavedError(error.problem, str(error), self._in_own_types(error.outputs)) from None
        return self._in_own_types(held)

    def load(self, poisoned: Sequence[Array] = ()) -> AbstractContextManager[Kernel]:
        """`poisoned` may hold a `poisoned_buffer` for each output."""
        poisoned = poisoned or [poisoned_buffer(output) for output in self._held_outputs.values()]
        outputs = {
            name: guarded_buffer(self.gpu, buffer, binds_guard=name not in self._measured)
            for name, buffer in zip(self._held_outputs, poisoned, strict=True)
        }
        return load_kernel(self.gpu, self._buffers | outputs, self._dispatches)

    # Compiling

    def _add_pass(self, planned: PlannedPass) -> None:
        code = self._templates.render(planned.shader, planned.scope)
        pipeline = self._compile(code, planned)
        names = [self._add_buffer(binding) for binding in planned.bindings]
        self._dispatches.append(Dispatch(pipeline, names, planned.workgroups))
        measured = set(_ARRAY_LENGTH.findall(without_comments(code)))
        if measured - {binding.slot.name for binding in planned.bindings}:
            self._measured.update(names)  # The shader has names of its own for its buffers, so it may mean any.
        for name, binding in zip(names, planned.bindings, strict=True):
            if binding.slot.name in measured:
                self._measured.add(name)

    def _compile(self, code: str, planned: PlannedPass) -> Any:
        slots = [binding.slot for binding in planned.bindings]
        needs_f16 = uses_f16(code)
        if needs_f16 and "shader-f16" not in self.gpu.features:
            raise NotImplementedError(NO_F16)
        try:
            accesses = tuple(slot.access for slot in slots)
            return self.gpu.compile(with_f16_enabled(code) if needs_f16 else code, accesses, planned.entry_point)
        except ShaderError as error:
            if _LIMIT.search(str(error)):
                error = ShaderError(f"{error}; {_LIMITS_HINT}")
            mismatch = None if error.line else find_contract_mismatch(code, slots, planned.entry_point, "the manifest")
            raise self._templates.explain(planned.shader, planned.scope, mismatch or error) from None

    def _add_buffer(self, binding: PlannedBinding) -> str:
        """Return the buffer's name."""
        if not isinstance(binding.content, str):
            name = f"uniform {len(self._buffers)}"
            self._buffers[name] = Buffer(binding.content, is_uniform=True)
            return name
        name = binding.content
        if name in self._held_outputs:
            self._require_room(self._held_outputs[name])
        elif name in self._program.scratch and name not in self._buffers:
            self._buffers[name] = self._scratch_buffer(name, self._program.scratch[name])
        elif name not in self._buffers:
            stored = self._program.arguments.inputs[name]
            self._require_room(_as_held(stored))
            self._buffers[name] = Buffer(_held_values(stored))
        return name

    def _scratch_buffer(self, name: str, scratch: Scratch) -> Buffer:
        """A runtime reuses its buffers, so a pass that reads what no pass has written gets poison, and not zeros."""
        tensor = Tensor(name, scratch.storage.held_as, (scratch.size,))
        self._require_room(tensor)
        return Buffer(values_in(poisoned_buffer(tensor), tensor), is_cleared=scratch.starts_as_zeros)

    def _require_room(self, tensor: Tensor) -> None:
        if tensor.nbytes > self.gpu.max_binding_bytes:
            raise NotImplementedError(f"{tensor.name} is larger than a binding of {self.gpu.max_binding_bytes:,} bytes")

    # Running

    def _run_on(self, poisoned: list[Array]) -> None:
        with self.load(poisoned) as kernel:
            kernel.run()
            for name, buffer in zip(self._held_outputs, poisoned, strict=True):
                self._read_output(kernel, name, buffer)
            changed = [name for name in self._program.arguments.inputs if self._was_changed(kernel, name)]
        require_no_changes(changed, list(map(values_in, poisoned, self._held_outputs.values())))

    def _was_changed(self, kernel: Kernel, input_name: str) -> bool:
        """Only an input that some pass binds as writable is read back."""
        if not any(binding.slot.access is Access.WRITE for binding in self._bindings_of(input_name)):
            return False
        return checksum(kernel.read(input_name)) != checksum(self._buffers[input_name].content)

    def _read_output(self, kernel: Kernel, name: str, buffer: Array) -> None:
        # A shader that packs two float16 values into a word cannot write the last of an odd number alone.
        end = buffer.size - GUARD_BYTES
        is_packed = not all(_ARRAY_OF_F16.match(binding.wgsl_type) for binding in self._bindings_of(name))
        padding = -end % BINDING_ALIGNMENT if is_packed else 0
        rest_of_word = slice(end, end + padding)
        poison = buffer[rest_of_word].copy()
        buffer[...] = kernel.read(name)
        buffer[rest_of_word] = poison

    def _bindings_of(self, name: str) -> list[PlannedBinding]:
        bindings = (binding for each in self._program.passes for binding in each.bindings)
        return [binding for binding in bindings if isinstance(binding.content, str) and binding.content == name]

    def _require_values_in_range(self, held: Sequence[Array]) -> None:
        """A small integer is held in a whole word, and the next kernel reads all of it. So the shader must wrap it."""
        for name, words, values in zip(self._held_outputs, held, self._in_own_types(held), strict=True):
            if not np.issubdtype(values.dtype, np.integer):
                continue
            outside = words[words != values]
            if outside.size:
                message = f"{name} holds {outside[0]}, which is outside the range of {values.dtype}"
                raise MisbehavedError("values outside the range of the output's type", message, held)

    def _in_own_types(self, held: Sequence[Array]) -> list[Array]:
        pairs = zip(held, self._program.arguments.outputs.values(), strict=True)
        return [values.astype(numpy_dtype(output.tensor.dtype), copy=False) for values, output in pairs]


def _as_held(stored: StoredTensor) -> Tensor:
    return Tensor(stored.tensor.name, stored.storage.held_as, stored.tensor.shape)


def _held_values(stored: StoredTensor) -> Array:
    values = stored.tensor.array()
    held = values.astype(stored.storage.held_as, copy=False)
    if held.itemsize < values.itemsize and not np.array_equal(held, values):
        raise NotImplementedError(f"holds {stored.tensor.name} as {stored.storage.dtype}, which its values do not fit")
    return held
