"""Where `-O layout=` puts each value. These tests need no PyTorch."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gscheck.backends.pytorch.tensors import MemoryLayout, place
from gscheck.backends.registry import parse_backends
from gscheck.core.backend import BackendRecord, Info
from gscheck.core.dtypes import numpy_dtype
from gscheck.judge.baseline.entries import Baseline


@given(
    st.lists(st.integers(0, 3), max_size=5),
    st.sampled_from(["float16", "bfloat16", "float64", "uint8", "int64", "bool"]),
    st.sampled_from(MemoryLayout),
    st.booleans(),
)
def test_a_layout_keeps_the_values_and_a_contiguous_read_stays_in_its_memory(shape, dtype, layout, is_grid):
    array = np.arange(math.prod(shape)).astype(numpy_dtype(dtype)).reshape(shape)
    placed = place(array, layout, holds_coordinates=is_grid)
    assert placed.memory.dtype == array.dtype
    assert placed.offset + array.size <= placed.memory.size
    for index in np.ndindex(*shape):
        assert placed.memory[placed.offset + int(np.dot(index, placed.strides))] == array[index]


def test_no_stride_of_a_strided_input_can_be_guessed():
    x = np.ones((2, 3, 1, 4), np.float16)
    placed = place(x, MemoryLayout.STRIDED)
    guesses = [size * stride for size, stride in zip(x.shape[1:], placed.strides[1:], strict=True)]
    assert all(stride > guess for stride, guess in zip(placed.strides, [*guesses, 1], strict=True))
    assert np.count_nonzero(placed.memory < -20_000) == placed.memory.size - x.size


@pytest.mark.parametrize(
    ("options", "variant"),
    [
        ([], ""),
        (["layout=contiguous", "gpu=true"], ""),
        (["layout=strided"], " layout=strided"),
        (["layout=strided", "function=k.py:f"], " function=k.py:f layout=strided"),
    ],
)
def test_the_name_in_a_baseline(options, variant):
    (spec,) = parse_backends(["mine=torch:cpu"], options)
    backend = BackendRecord(spec, Info("PyTorch", "2"))
    assert Baseline().name_of(backend) == f"mine{variant}"
    assert Baseline(names_backends_by_id=True).name_of(backend) == f"torch{variant}"


def test_bad_options(cli):
    def error(option):
        return cli("run", "--suite", "concat", "-b", "torch", "-O", option, code=3).stderr

    assert "use contiguous, channels_last, strided or broadcast" in error("layout=nhwc")
    assert "write function=FILE.py:NAME" in error("function=kernel.py")
