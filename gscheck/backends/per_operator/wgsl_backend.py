"""`webgpu` and `wgsl:FILE`: choose a shader's contract, and run a GridSample shader, in pieces if a case is large."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gscheck
from gscheck.backends import per_operator
from gscheck.backends.guards import Writes, find_writes, poisoned_buffer
from gscheck.backends.per_operator.wgsl_source import CONTRACT, specialisation_for
from gscheck.backends.protocol import Backend, Stopwatch, read_user_file
from gscheck.backends.webgpu.kernel import Buffer, Kernel, guarded_buffer, kernel_stopwatch
from gscheck.backends.wgsl.backend import OperatorShaderBackend
from gscheck.backends.wgsl.directive import Directive
from gscheck.backends.wgsl.interface import Interface
from gscheck.backends.wgsl.launcher import Launcher, require_exact_writes
from gscheck.backends.wgsl.shader import Shader
from gscheck.core.backend import Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.ops.gridsample.operator import GridSample
from gscheck.text import fingerprint

# These are axes of the output. Its remaining axes are the grid's points.
_BATCH_AXIS = 0
_CHANNEL_AXIS = 1

_MAX_SPATIAL_AXES = 4  # `Params` holds the spatial sizes in a vec4.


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


class GridSampleShaderBackend:
    def __init__(self, shader: Shader, name: str, version: str, options: Options) -> None:
        self._launcher = Launcher(shader, options)
        self.gpu = self._launcher.gpu
        self.info = self.gpu.info(name, version)
        self.setup = {"op": GridSample().qualified_name}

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
        writes = Writes(call.outputs[0], whole.y, whole.unwritten, underrun=0, overrun=overrun)
        require_exact_writes(writes, "count", [whole.y])
        return [whole.y]

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        pipeline = self._pipeline_for(call)
        with ExitStack() as loaded:
            kernels = [loaded.enter_context(self._load(pipeline, piece)) for piece in self._pieces(_whole_case(call))]
            yield kernel_stopwatch(self.gpu, kernels)

    def _pieces(self, whole: Piece) -> Iterator[Piece]:
        return split_to_fit(whole, self._launcher.max_tensor_bytes)

    def _load(self, pipeline: Any, piece: Piece) -> AbstractContextManager[Kernel]:
        buffers = {
            "x": Buffer(piece.x),
            "grid": Buffer(piece.grid),
            "y": guarded_buffer(self.gpu, poisoned_buffer(Tensor.of("y", piece.y))),
            "params": Buffer(_params(piece), is_uniform=True),
        }
        return self._launcher.load(pipeline, buffers, piece.y.size)

    def _pipeline_for(self, call: Call) -> Any:
        if call.op != GridSample.name:
            raise NotImplementedError(f"runs GridSample, not {call.op}")
        return self._launcher.pipeline(specialisation_for(call))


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


def _start(text: str, file_name: str, name: str, version: str, options: Options) -> Backend:
    directive = Directive(text, file_name)
    operator = directive.operator()
    if isinstance(operator, GridSample):
        shader = Shader(text, file_name, CONTRACT, directive.read(CONTRACT.choices))
        return GridSampleShaderBackend(shader, name, version, options)
    interface = Interface(operator, directive)
    shader = Shader(text, file_name, interface.contract, interface.listed)
    return OperatorShaderBackend(shader, interface, name, version, options)


def start_built_in(argument: str, options: Options) -> Backend:
    text = (resources.files(per_operator) / per_operator.BUILT_IN_SHADER).read_text()
    return _start(text, per_operator.BUILT_IN_SHADER, "gscheck's WGSL kernel", gscheck.__version__, options)


def start_for_file(argument: str, options: Options) -> Backend:
    raw = read_user_file(Path(argument))
    return _start(raw.decode("utf-8-sig", errors="replace"), argument, Path(argument).name, fingerprint(raw), options)
