"""`webgpu` and `wgsl:FILE`: run a GridSample shader under the contract in docs/kernels.md, in pieces if it is large."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gscheck
from gscheck.backends import per_operator
from gscheck.backends.guards import Writes, checked_outputs, find_writes, poisoned_buffer
from gscheck.backends.per_operator.wgsl_source import Shader, Specialisation, needs_f16, specialisation_for
from gscheck.backends.protocol import Backend, MisbehavedError, Stopwatch, read_user_file
from gscheck.backends.webgpu.device import NO_F16, GpuDevice
from gscheck.backends.webgpu.kernel import Buffer, Dispatch, Kernel, guarded_buffer, kernel_stopwatch, load_kernel
from gscheck.backends.webgpu.wgsl_text import Access, ShaderError, Slot, find_contract_mismatch
from gscheck.core.backend import Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.ops.signature import rank_refusal
from gscheck.text import fingerprint

# These are axes of the output. Its remaining axes are the grid's points.
_BATCH_AXIS = 0
_CHANNEL_AXIS = 1

_MAX_SPATIAL_AXES = 4  # `Params` holds the spatial sizes in a vec4.
_SLOTS = (Slot("x", Access.READ), Slot("grid", Access.READ), Slot("y", Access.WRITE), Slot("params", Access.UNIFORM))
#: A case is split until at least this much of a binding is left for the guard.
_MIN_GUARD_BYTES = 4100
_OWN_BINDINGS_HINT = "docs/kernels.md has the contract, and -b pkg:FOLDER runs a shader that has bindings of its own"


class Piece(NamedTuple):
    """A complete GridSample. Its arrays are views, so filling in a piece's output fills in the whole case's."""

    x: Array
    grid: Array
    y: Array
    unwritten: Array  # A mask of the elements of `y` that the shader did not write.


def split_to_fit(piece: Piece, max_bytes: int) -> Iterator[Piece]:
    """Halve a case until every tensor fits a binding. An empty output gives no piece at all."""
    if piece.y.size == 0:
        return
    if max(piece.x.nbytes, piece.grid.nbytes, piece.y.nbytes) <= max_bytes:
        yield piece
        return
    for half in _halves(piece, _axis_to_split(piece, max_bytes)):
        yield from split_to_fit(half, max_bytes)


def _axis_to_split(piece: Piece, max_bytes: int) -> int:
    shape = piece.y.shape
    if shape[_BATCH_AXIS] > 1:
        return _BATCH_AXIS
    # Splitting the channels shrinks the image and the output, but not the grid.
    if shape[_CHANNEL_AXIS] > 1 and max(piece.x.nbytes, piece.y.nbytes) > max_bytes:
        return _CHANNEL_AXIS
    # Splitting the points shrinks the grid and the output, but not the image.
    if piece.x.nbytes <= max_bytes:
        for axis in range(_CHANNEL_AXIS + 1, len(shape)):
            if shape[axis] > 1:
                return axis
    raise NotImplementedError(f"one channel of the image is larger than a binding of {max_bytes:,} bytes")


def _halves(piece: Piece, axis: int) -> Iterator[Piece]:
    if axis == _BATCH_AXIS:
        images = np.array_split(piece.x, 2, axis)
        grids = np.array_split(piece.grid, 2, axis)
    elif axis == _CHANNEL_AXIS:
        images = np.array_split(piece.x, 2, axis)
        grids = [piece.grid, piece.grid]
    else:
        images = [piece.x, piece.x]
        grids = np.array_split(piece.grid, 2, axis - 1)  # The grid has no channel axis.
    outputs = np.array_split(piece.y, 2, axis)
    masks = np.array_split(piece.unwritten, 2, axis)
    return map(Piece, images, grids, outputs, masks)


class ShaderBackend:
    def __init__(self, shader: Shader, name: str, version: str, options: Options) -> None:
        self.shader = shader
        self.gpu = GpuDevice(options.get("adapter"))
        self.info = self.gpu.info(name, version)
        self.max_tensor_bytes = _tensor_limit(self.gpu, options.get("max_binding"))
        # Compile the shader now, so that a compile error is reported once and not for every case.
        if not self._why_unsupported(shader.first_specialisation):
            try:
                self._pipeline(shader.first_specialisation)
            except NotImplementedError as error:
                raise BackendUnavailableError(f"{shader.file_name}: {error}") from None
        self.workgroup_size = shader.workgroup_size()

    def run(self, call: Call) -> Sequence[Array]:
        pipeline = self._pipeline_for(call)
        whole = _whole_case(call)
        overrun = 0
        for piece in self._pieces(whole):
            output = Tensor.of("y", piece.y)
            with self._load(pipeline, piece) as kernel:
                kernel.run()
                writes = find_writes(kernel.read("y"), output)
            piece.y[...] = writes.values
            piece.unwritten[...] = writes.unwritten
            overrun += writes.overrun
        try:
            return checked_outputs([Writes(call.outputs[0], whole.y, whole.unwritten, underrun=0, overrun=overrun)])
        except MisbehavedError as error:
            if not overrun:
                raise
            message = f"{error}; stop at params.count, as the buffer is longer than that"
            raise MisbehavedError(error.problem, message, error.outputs) from None

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        pipeline = self._pipeline_for(call)
        with ExitStack() as loaded:
            kernels = [loaded.enter_context(self._load(pipeline, piece)) for piece in self._pieces(_whole_case(call))]
            yield kernel_stopwatch(self.gpu, kernels)

    def _pieces(self, whole: Piece) -> Iterator[Piece]:
        return split_to_fit(whole, self.max_tensor_bytes)

    def _load(self, pipeline: Any, piece: Piece) -> AbstractContextManager[Kernel]:
        buffers = {
            "x": Buffer(piece.x),
            "grid": Buffer(piece.grid),
            "y": guarded_buffer(self.gpu, poisoned_buffer(Tensor.of("y", piece.y))),
            "params": Buffer(_params(piece), is_uniform=True),
        }
        # Workgroups that do not fit one dimension are laid out in several rows of equal length.
        workgroups = math.ceil(piece.y.size / self.workgroup_size)
        rows = math.ceil(workgroups / self.gpu.max_workgroups)
        dispatch = Dispatch(pipeline, [slot.name for slot in _SLOTS], (math.ceil(workgroups / rows), rows, 1))
        return load_kernel(self.gpu, buffers, [dispatch])

    def _pipeline_for(self, call: Call) -> Any:
        if call.op != "GridSample":
            raise NotImplementedError(f"runs GridSample, not {call.op}")
        specialisation = specialisation_for(call)
        if reason := self._why_unsupported(specialisation):
            raise NotImplementedError(reason)
        return self._pipeline(specialisation)

    def _why_unsupported(self, specialisation: Specialisation) -> str:
        """The reason to decline, or "" if both the shader and the adapter support this specialisation."""
        rank = int(specialisation["rank"])
        listed_ranks = [int(listed) for listed in self.shader.supports["rank"]]
        ranks = range(min(listed_ranks), max(listed_ranks) + 1)
        if rank not in ranks:
            return rank_refusal(ranks, rank)
        if reason := self.shader.why_unsupported(specialisation):
            return reason
        if needs_f16(specialisation) and "shader-f16" not in self.gpu.features:
            return NO_F16
        return ""

    def _pipeline(self, specialisation: Specialisation) -> Any:
        code = self.shader.specialise(specialisation)
        try:
            return self.gpu.compile(code, tuple(slot.access for slot in _SLOTS))
        except ShaderError as error:
            # wgpu gives no place for a shader that is valid WGSL and does not fit the bindings.
            mismatch = None
            if not error.line:
                mismatch = find_contract_mismatch(self.shader.text, _SLOTS, "main", "gscheck's contract")
            if mismatch:
                message = self.shader.format_error(f"{mismatch}; {_OWN_BINDINGS_HINT}", mismatch.line, mismatch.column)
                raise GscheckError(message) from None
            raise GscheckError(self.shader.format_error(str(error), error.line, error.column)) from None


def _tensor_limit(gpu: GpuDevice, max_binding: str | None) -> int:
    """The bytes of the largest tensor that the device can bind, or the `max_binding` option if that is lower."""
    limit = gpu.max_binding_bytes - _MIN_GUARD_BYTES
    if max_binding is None:
        return limit
    if not max_binding.isdecimal():
        raise BackendUnavailableError(f'max_binding is a number of bytes, not "{max_binding}"')
    return min(limit, int(max_binding))


def _whole_case(call: Call) -> Piece:
    x, grid = call.present_inputs
    shape = call.outputs[0].shape
    return Piece(x, grid, y=np.empty(shape, x.dtype), unwritten=np.zeros(shape, bool))


def _params(piece: Piece) -> Array:
    """The shader's `Params` struct."""
    batch, channels, *out_size = piece.y.shape
    in_size = piece.x.shape[2:]
    points = math.prod(out_size)
    fields = [piece.y.size, batch, channels, points, *_size_vector(in_size), *_size_vector(out_size)]
    return np.array(fields, np.uint32)


def _size_vector(sizes: Sequence[int]) -> list[int]:
    """Spatial sizes as the shader gets them: innermost first, and padded with ones."""
    padding = [1] * (_MAX_SPATIAL_AXES - len(sizes))
    return [*reversed(sizes), *padding]


def start_built_in(argument: str, options: Options) -> Backend:
    text = (resources.files(per_operator) / per_operator.BUILT_IN_SHADER).read_text()
    shader = Shader(text, per_operator.BUILT_IN_SHADER)
    return ShaderBackend(shader, "gscheck's WGSL kernel", gscheck.__version__, options)


def start_for_file(argument: str, options: Options) -> Backend:
    raw = read_user_file(Path(argument))
    shader = Shader(raw.decode("utf-8-sig", errors="replace"), argument)
    return ShaderBackend(shader, Path(argument).name, fingerprint(raw), options)
