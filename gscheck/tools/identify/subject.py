"""What is identified: a function, which runs in a worker, or a saved input with its output."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from gscheck.core.backend import BackendSpec
from gscheck.core.dtypes import Array, DType, name_of
from gscheck.core.node import Call, Opset
from gscheck.core.observation import Declined, Misbehaved, Raised, Returned, TimedOut
from gscheck.core.tensor import Shape
from gscheck.diagnose.measured.noise import ValueRange, random_codes
from gscheck.errors import GscheckError
from gscheck.fixture.limits import MAX_RANK
from gscheck.onnx_io.node_model import BASE_OPSET
from gscheck.onnx_io.tensor_files import read_tensor_file
from gscheck.workers.executor import Executor
from gscheck.workers.worker import Worker

#: Images are held several times over in float64, and measuring an axis takes the square of its size.
MAX_ELEMENTS, MAX_SIZE = 1 << 26, 1 << 14
_WIDEST_PATCH = 8


class NoImageError(GscheckError):
    """The function raised, crashed or hung, or returned no array that could be an image."""


def require_image(what: str, shape: Shape, dtype: DType, error: type[GscheckError] = GscheckError) -> None:
    described = f"{what} is {name_of(dtype)} {list(shape)}"
    if not shape or min(shape) < 1 or name_of(dtype) == "bool":
        raise error(f"{described}, which is no image")
    if math.prod(shape) > MAX_ELEMENTS or max(shape) > MAX_SIZE or len(shape) > MAX_RANK:
        limits = f"{MAX_ELEMENTS:,} elements, {MAX_RANK} axes and {MAX_SIZE:,} pixels along an axis"
        raise error(f"{described}, but identify takes at most {limits}")


def read_image(path: Path) -> Array:
    image = read_tensor_file(path)
    require_image(str(path), image.shape, image.dtype)
    if not np.isfinite(image).all():
        raise GscheckError(f"{path} has values that are NaN or infinite", "save an image that has none")
    return image


class Function:
    """The user's function, with the images that it is given."""

    def __init__(self, name: str, executor: Executor, dtype: DType) -> None:
        self.name = name
        self.values = ValueRange.of(dtype)
        self._executor = executor
        self._rng = np.random.default_rng(0)

    def noise(self, shape: Shape) -> Array:
        """A fresh image on which no filter overshoots."""
        return self.values.image(random_codes(self._rng, shape))

    def extremes(self, shape: Shape) -> Array:
        """A fresh image of black and white patches, from one pixel to several wide. Filters differ most on such."""
        pixels = np.asarray(self.values.ends, self.values.dtype)[self._rng.integers(2, size=shape, dtype=np.uint8)]
        patches, is_fine = pixels, np.zeros((), bool)
        for axis, size in enumerate(shape):
            patches = patches.take(
                np.cumsum(self._rng.random(size) < np.geomspace(1, 1 / _WIDEST_PATCH, size)) - 1, axis
            )
            is_fine = np.logical_xor.outer(is_fine, np.arange(size) // (2 * _WIDEST_PATCH) % 2)
        # Single pixels fill every second square, so that each row and each column has some edges.
        return np.where(is_fine, pixels, patches)

    def __call__(self, x: Array) -> Array:
        """Raises NoImageError, or BackendUnavailableError if the function cannot be loaded."""
        self._executor.backend  # noqa: B018 - A function that cannot be loaded has an error of its own.
        given = f"{name_of(x.dtype)} {list(x.shape)}"
        outcome = self._executor.ask(Call.of("Resize", Opset(BASE_OPSET), np.ascontiguousarray(x))).outcome
        match outcome:
            case Returned(outputs=[y]) | Misbehaved(outputs=[y]):  # Preprocessing may well change its input.
                require_image(f"the output of {self.name}", y.shape, y.dtype, NoImageError)
                if not np.isfinite(y).all():
                    raise NoImageError(f"{self.name} returns NaN or infinite values for {given}, as no Resize does")
                return y
            case Returned():
                raise NoImageError(f"{self.name} returns {len(outcome.outputs)} arrays", "return only the image")
            case Misbehaved():
                raise NoImageError(f"{self.name}, given {given}: {outcome.message}")
        lines = [f"{self.name} gives no output for {given}: {outcome.message}", *getattr(outcome, "details", ())]
        if isinstance(outcome, TimedOut):
            lines.append("if it is slow, and does not hang, give it more with --timeout")
        elif isinstance(outcome, Raised | Declined):
            lines.append("it is called with one NumPy array, which has the --shape and the --dtype")
        raise NoImageError("\n".join(lines))


@contextmanager
def started(spec: BackendSpec, dtype: DType, timeout: float) -> Iterator[Function]:
    with closing(Worker(spec, timeout, limits_to_compile=1)) as worker:
        yield Function(spec.label, worker, dtype)
