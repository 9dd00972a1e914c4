"""Families of ONNX operators, by what rounding does in them. A model's nodes are judged with these."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs


class Family:
    """The operators whose names match a pattern. Use it as `"Relu" in family`."""

    def __init__(self, pattern: str) -> None:
        self._matches = cache(re.compile(pattern).fullmatch)

    def __contains__(self, op: str) -> bool:
        return self._matches(op) is not None


#: They only move, choose or compare values, so a kernel has nothing to round.
EXACT = Family(
    r"Identity|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Expand|Tile|Concat|Split|Slice|Pad|Trilu|Gather(Elements|ND)?"
    r"|DepthToSpace|SpaceToDepth|ReverseSequence|Compress|Where|OneHot|Shape|Size|NonZero|Constant(OfShape)?|.*Sequence.*"
    r"|Abs|Neg|Relu|Clip|(Arg|Reduce)?(Max|Min)|(Global)?MaxPool|TopK|Unique|Equal|(Greater|Less)(OrEqual)?|IsInf|IsNaN"
    r"|Floor|Ceil|Round|Sign|Hardmax|Cast(Like)?"
)
#: They read the shape of their input, and none of its values.
READS_SHAPE = Family(r"Shape|Size")
#: Their outputs are floats that change in steps.
STEPS = Family(r"Floor|Ceil|Round|Sign|Hardmax")
#: They round a result to the levels of an integer type.
QUANTISING = Family(r"(Dynamic)?QuantizeLinear|QLinear.*|QGemm")
#: They stand around another node, and say in which type it is to work.
CONVERTING = Family(r"(Dynamic)?QuantizeLinear|DequantizeLinear|Cast(Like)?")
#: Their outputs are not floats, yet depend on float arithmetic inside them.
DECIDES_BY_ARITHMETIC = Family(r"(Dynamic)?QuantizeLinear|QLinear.*|QGemm|NonMaxSuppression")
#: They compare values, and so have no defined result for NaN.
ORDERING = Family(r"(Arg|Reduce)?(Max|Min)|(Global)?MaxPool|TopK|Hardmax|Unique")
#: Later opsets replaced them by an operator for which gscheck has a reference.
RETIRED = Family(r"Upsample")

_RANDOM = Family(r"Random.*|Bernoulli|Multinomial")
_APPROXIMATED = Family(
    r"Sigmoid|Tanh|Erf|.*Gelu|Softplus|Mish|Swish|[CS]?[Ee]lu|Sin|Cos|Log(Softmax)?|.*Loss|RNN|GRU|LSTM"
)
_SAMPLING = Family(r"GridSample|Resize|Upsample|RoiAlign|DeformConv")
#: In an image of up to this size, rounding a position does no more than the rest of a kernel's arithmetic.
_PIXELS_WITHIN_NOISE = 32
_REDUCING = Family(r"Reduce.*|.*Pool")
_ALONG_A_ROW = Family(r".*MatMul|Gemm|.*Softmax|.*Normalization|CumSum|RNN|GRU|LSTM|Einsum")


def is_random(op: str, inputs: Iterable[Any]) -> bool:
    if op == "Dropout":
        _, ratio, training_mode = (*inputs, None, None)[:3]
        drops_nothing = ratio is not None and not ratio.any()
        return training_mode is not None and bool(training_mode.any()) and not drops_nothing
    return op in _RANDOM


def has_several_answers(op: str, attrs: Attrs, data: Sequence[Array]) -> bool:
    """Whether the specification lets a node give another answer than its oracle does."""
    if op == "DynamicQuantizeLinear":
        return bool(data) and not data[0].any()  # Its formulas then divide 0 by 0.
    return (op == "TopK" and not attrs.get("sorted", 1)) or (op == "RoiAlign" and attrs.get("mode") == "max")


def is_another_answer(op: str, attrs: Attrs, actual: Sequence[Array], expected: Sequence[Array]) -> bool:
    """For a node that has several answers, whether `actual` may be one of them. A TopK may choose only the order."""
    if op != "TopK":
        return True
    axis = attrs.get("axis", -1)
    return all(
        ours.shape == theirs.shape and np.array_equal(np.sort(ours, axis), np.sort(theirs, axis))
        for ours, theirs in zip(actual, expected, strict=True)
    )


def size_behind_errors(op: str, inputs: Sequence[Any], output: Array) -> float:
    """Some kernels have errors that are small beside this size, but not beside an element that is smaller."""
    if op in ("DFT", "STFT"):  # A fast transform mixes every element into every other.
        return _largest(output)
    if op in _SAMPLING:  # The rounding of a position grows with the image, and moves it towards any other value.
        return _largest(output) * max(inputs[0].shape[2:], default=0) / _PIXELS_WITHIN_NOISE
    return 1.0 if op in _APPROXIMATED else 0.0


def _largest(values: Array) -> float:
    return float(abs(values).max(initial=0, where=np.isfinite(values)))


def terms_in_sum(op: str, inputs: Sequence[Any], output: Array) -> int:
    """About how many terms a kernel adds up for one element of the output."""
    if op in ("Conv", "ConvTranspose"):
        return int(inputs[1].size // max(output.shape[1], 1))
    if op in _REDUCING:
        return int(inputs[0].size // max(output.size, 1))
    if op in _ALONG_A_ROW:
        return math.prod(inputs[0].shape[-1:])
    return 1
