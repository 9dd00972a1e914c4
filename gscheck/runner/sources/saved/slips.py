"""Hints for the usual slips in passing arrays: the wrong order, layout or type.

A slip is named only if undoing it makes all the types and shapes fit.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.errors import GscheckError
from gscheck.judge.messages import find_mismatch
from gscheck.runner.sources.saved.call import SavedCall, make_node

#: With more arrays than this, a swap that fits would be chance.
_MAX_SWAPPED_ARRAYS = 4
_LIST_DTYPES = ("float64", "int64")
LIST_HINT = "NumPy makes float64 or int64 of a list of numbers, so give each array the type that the kernel had"


def find_slip(given: SavedCall) -> str:
    """A hint for arrays whose types and shapes do not fit together. It is empty if no slip explains that."""
    for hint, corrected in _corrections(given):
        with suppress(GscheckError):
            node, _ = make_node(corrected)
            if find_mismatch(corrected.outputs, node.outputs) is None:
                return hint
    return ""


def as_float32(given: SavedCall) -> SavedCall | None:
    """If the outputs are float64 arrays of float32 values, as a list of those gives, every float64 array as float32."""
    for output in given.outputs:
        if output.dtype != np.float64 or not np.array_equal(_narrow_list_type(output), output, equal_nan=True):
            return None
    arrays = [*given.inputs, *given.outputs]
    narrowed = [_narrow_list_type(each) if each is not None and each.dtype == np.float64 else each for each in arrays]
    return _with_arrays(given, narrowed)


def _corrections(given: SavedCall) -> Iterator[tuple[str, SavedCall]]:
    """Each hint, with the arrays as they would be without that slip. The likelier slips come first."""
    inputs = range(len(given.inputs))
    outputs = range(len(given.inputs), len(given.inputs) + len(given.outputs))
    arrays = [*given.inputs, *given.outputs]

    def changed(change: Callable[[Array], Array], *positions: int) -> SavedCall:
        return _with_arrays(
            given,
            [change(array) if at in positions and array is not None else array for at, array in enumerate(arrays)],
        )

    yield LIST_HINT, changed(_narrow_list_type, *outputs)
    yield LIST_HINT, changed(_narrow_list_type, *inputs[:1], *outputs)
    yield "the output lacks its batch axis", changed(_add_batch_axis, *outputs)
    yield "the output has one leading axis too many", changed(_drop_leading_axis, *outputs)
    yield "the output seems to have its channels last, and ONNX has them second", changed(_channels_first, *outputs)
    yield (
        "the first input and the output seem to have their channels last, and ONNX has them second",
        changed(_channels_first, *inputs[:1], *outputs),
    )
    yield "the arrays seem to lack their batch axis", changed(_add_batch_axis, *inputs, *outputs)
    for position in inputs:
        yield f"input {position + 1} seems to lack its batch axis", changed(_add_batch_axis, position)
        yield f"the second axis of input {position + 1} seems to belong last", changed(_channels_last, position)
    if len(arrays) <= _MAX_SWAPPED_ARRAYS and all(array is not None for array in arrays):
        yield from _reorderings(given)


def _reorderings(given: SavedCall) -> Iterator[tuple[str, SavedCall]]:
    arrays = [*given.inputs, *given.outputs]
    names = [f"input {number}" for number in range(1, len(given.inputs) + 1)]
    names += ["the output"] * len(given.outputs)
    if len(given.outputs) == 1 and len(given.inputs) > 1:
        # This is what a call with the arguments (x, grid, y), in place of (y, x, grid), gives.
        yield (
            "the arrays seem to be out of order: the last input fits as the output",
            _with_arrays(given, [arrays[-1], *arrays[:-1]]),
        )
    for one, other in combinations(range(len(arrays)), 2):
        swapped = list(arrays)
        swapped[one], swapped[other] = arrays[other], arrays[one]
        yield f"{names[one]} and {names[other]} seem to be swapped", _with_arrays(given, swapped)


def _with_arrays(given: SavedCall, arrays: list[Array | None]) -> SavedCall:
    """`arrays` holds the inputs and then the outputs."""
    count = len(given.inputs)
    outputs = tuple(array for array in arrays[count:] if array is not None)
    return replace(given, inputs=tuple(arrays[:count]), outputs=outputs)


def _narrow_list_type(array: Array) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(np.float32) if array.dtype.name in _LIST_DTYPES else array


def _add_batch_axis(array: Array) -> Array:
    return array[np.newaxis]


def _drop_leading_axis(array: Array) -> Array:
    return array.squeeze(0) if array.shape[:1] == (1,) else array


def _channels_first(array: Array) -> Array:
    return np.moveaxis(array, -1, 1) if array.ndim > 2 else array


def _channels_last(array: Array) -> Array:
    return np.moveaxis(array, 1, -1) if array.ndim > 2 else array
