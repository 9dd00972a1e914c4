"""The rounding errors of a correct runtime, as random noise in a reference run.

The noise is several times as large as real rounding. A few runs with it then span what rounding can do, and they
take each jump that rounding can cause, such as that of an ArgMax between two values that are nearly equal.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, Precision
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.families import CONVERTING, DECIDES_BY_ARITHMETIC, EXACT, size_behind_errors, terms_in_sum
from gscheck.ops.kernels.quantised import Levels
from gscheck.oracle.graph.node_kernels import Value, Values, is_float_tensor
from gscheck.oracle.graph.reference import Rounding

NARROW_TYPES = ("bfloat16", "float16")  # The coarser comes first.

#: The noise of float32 arithmetic, as a share of a value. It covers sums of a few thousand terms, and approximations.
_ARITHMETIC_NOISE = 64 * PRECISION["float32"].unit
#: The noise of one rounding, such as that to 16 bits, as a multiple of the most that it can be.
_ROUNDINGS = 4
#: Attention masks are this large or larger, and say nothing about the size of the values beside them.
MASK_SIZE = 1e3
_SAMPLED_ELEMENTS = 4099
#: A static tensor up to this size is taken for a shape or its scales, in which any noise would change other shapes.
_MAX_SHAPE_LENGTH = 16


class ArithmeticNoise(NamedTuple):
    """One node may move an element by a share of its size, and by a floor."""

    share: float = _ARITHMETIC_NOISE
    floor: float = 0.0


@dataclass(frozen=True)
class WorkingTypes:
    """The types in which a correct runtime may hold a model's tensors."""

    declared: Mapping[str, str]
    #: From `--precision`, or from the backend. Every float tensor may then be held in this type.
    precision: str | None = None

    def narrow_type(self, name: str) -> str | None:
        """The coarsest 16-bit type that a float tensor may have, if it may have one."""
        return next((each for each in NARROW_TYPES if each in (self.declared.get(name), self.precision)), None)

    def narrow_precision(self, name: str) -> Precision | None:
        dtype = self.narrow_type(name)
        return PRECISION[dtype] if dtype else None

    def arithmetic_noise(self, node: GraphNode, inputs: Values, output: Array) -> ArithmeticNoise:
        """The errors of a long sum grow with the square root of its length."""
        # Hardware that multiplies in bfloat16 always adds in float32.
        unit = PRECISION["float16" if self.precision == "float16" else "float32"].unit
        arrays = [inputs.get(name) for name in node.proto.input]
        of_sum = unit * math.sqrt(max(terms_in_sum(node.op, arrays, output) - 1, 0))
        share = max(_ARITHMETIC_NOISE, of_sum)
        return ArithmeticNoise(share, floor=_ARITHMETIC_NOISE * size_behind_errors(node.op, arrays, output))


def typical_size(values: Array) -> float:
    """The median size of the values that are neither zero nor masked."""
    sample = abs(values.reshape(-1)[:: values.size // _SAMPLED_ELEMENTS | 1].astype(np.float64))
    sample = sample[(sample > 0) & (sample < MASK_SIZE)]
    return float(np.median(sample)) if sample.size else 0.0


def narrowing_noise(values: Array, precision: Precision) -> Array:
    return np.asarray(_ROUNDINGS * precision.unit * (abs(values) + precision.smallest_normal))


def _is_whole(value: Value) -> bool:
    """Masks, counts and sizes are whole numbers, and a runtime computes those exactly."""
    return not is_float_tensor(value) or all(np.array_equal(part, np.rint(part)) for part in (value.flat[:64], value))


class Noise(Rounding):
    changes_values = True

    def __init__(self, model: Model, types: WorkingTypes, seed: int, sign: int) -> None:
        """Two runs that differ only in `sign` get opposite noise, so one of them moves a value towards a near jump."""
        self._model = model
        self._types = types
        self._random = np.random.default_rng(seed)
        self._sign = sign

    def entering(self, name: str, value: Array) -> Array:
        """A runtime may work with wider values than the 16-bit ones that it exposes, or narrower than it is given."""
        dtype = self._types.narrow_type(name)
        is_stored_so = name in self._model.initializers and self._types.declared.get(name) == dtype
        if dtype is None or is_stored_so or _is_whole(value) or self._is_shape(name, value):
            return value
        # A 16-bit feed hides no wider value. One rounding is left for a kernel that itself works in 16 bits.
        is_fed_so = name not in self._model.producers and self._types.declared.get(name) == dtype
        return self._shaken(value, narrowing_noise(value, PRECISION[dtype]) / (_ROUNDINGS if is_fed_so else 1))

    def before(self, node: GraphNode, inputs: Values) -> Values:
        """Where large terms cancel, a result inherits their errors. Those act like small changes of the inputs."""
        if node.op in DECIDES_BY_ARITHMETIC:
            shake, names = self._shaken_unless_short, node.reads
        elif node.op not in EXACT and not all(map(_is_whole, inputs.values())):
            shake, names = self._shaken, node.data
        else:
            return inputs
        floats = {name: inputs[name] for name in names if is_float_tensor(inputs[name])}
        return {**inputs, **{name: shake(x, _ARITHMETIC_NOISE * abs(x)) for name, x in floats.items()}}

    def after(self, node: GraphNode, name: str, value: Array, inputs: Values) -> Array:
        precision = self._types.narrow_precision(name)
        # A conversion to float32 rounds at most once, which is nothing beside the noise of the node that reads it.
        is_exact = not precision if node.op in CONVERTING else node.op in EXACT
        if is_exact or _is_whole(value) or self._is_shape(name, value):
            return value
        share, floor = self._types.arithmetic_noise(node, inputs, value)
        reach = share * abs(value) + floor
        return self._shaken(value, reach + narrowing_noise(value, precision) if precision else reach)

    def quantised(self, node: GraphNode, levels: Levels) -> Array:
        """A runtime may add the zero point before it rounds, and that sum has an error of its own."""
        reach = _ROUNDINGS * PRECISION["float32"].unit * (levels.limits.max - levels.limits.min)
        return replace(levels, steps=self._shaken_unless_short(levels.steps, reach)).rounded()

    def _is_shape(self, name: str, value: Array) -> bool:
        return value.size <= _MAX_SHAPE_LENGTH and self._model.is_static(name)

    def _shaken_unless_short(self, value: Array, reach: Array | float) -> Array:
        """Arithmetic on numbers of a few bits is exact, so a tie between two levels has one right answer there."""
        with np.errstate(all="ignore"):
            return self._shaken(value, np.where(value == value.astype(np.float16), 0, reach))

    def _shaken(self, value: Array, reach: Array | float) -> Array:
        """No value changes its sign, since a square root or a logarithm may follow, and zeros stay."""
        shaken = self._random.random(value.shape, np.float32).astype(value.dtype, copy=False)
        with np.errstate(all="ignore"):  # This is much of a noisy run's time, so it works in place.
            shaken -= 0.5
            shaken *= 2 * self._sign
            shaken *= reach
            shaken += abs(value)
            np.copysign(shaken, value, out=shaken)
        np.copyto(shaken, value, where=(value == 0) | ~np.isfinite(shaken))
        return shaken
