"""The guards around the buffers of a `py:` function, and the C example that meets them."""

import functools
import itertools
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.backends.guards import GUARD_BYTES, find_writes, poisoned_buffer
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.python_function import FunctionBackend
from gscheck.core import dtypes
from gscheck.core.backend import Info
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from tests.support import needs
from tests.support.cases import tensor


def run(function, x, *outputs):
    call = Call("Op", Opset(20), {}, {}, ("x",), (x,), outputs or (Tensor("y", x.dtype.name, x.shape),))
    return FunctionBackend(function, Info("kernel", "1")).run(call)


@settings(max_examples=50)
@given(st.sampled_from(sorted(dtypes.ALL)), st.integers(0, 9), st.sets(st.integers(-3, 12)))
def test_every_write_is_found_where_it_was_made(dtype, size, written):
    output = Tensor("y", dtype, (size,))
    buffer = poisoned_buffer(output)
    elements = buffer.view(dtypes.numpy_dtype(dtype))
    for index in written:
        elements[GUARD_BYTES // elements.itemsize + index] = np.nan if dtype in dtypes.FLOATS else 1
    writes = find_writes(buffer, output)
    assert writes.underrun == sum(index < 0 for index in written)
    assert writes.overrun == sum(index >= size for index in written)
    assert writes.unwritten.tolist() == [index not in written for index in range(size)]


def test_an_integer_that_equals_the_poison_is_told_from_one_that_was_never_written():
    every_value = np.arange(256, dtype=np.uint8)
    (y,) = run(lambda x, *, out: np.copyto(out, x), every_value)
    assert y.tolist() == every_value.tolist()
    with pytest.raises(MisbehavedError, match=r"^1 of 256 elements never written, the first at y\[200\]$"):
        run(lambda x, *, out: np.copyto(out, x, where=x != 200), every_value)


def neighbour(x, index):
    """What C reads as `x[index]`, wherever that is."""
    return np.lib.stride_tricks.as_strided(x, [2], [index * x.itemsize])[1:]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "uint8", "int32"])
@pytest.mark.parametrize(("index", "side"), [(4, "past the end"), (-1, "before the start")])
def test_a_stray_read_is_named_in_every_type(dtype, index, side):
    x = np.arange(4).astype(dtypes.numpy_dtype(dtype))
    with pytest.raises(MisbehavedError, match=rf'y\[3\] depends on the memory {side} of the input "x"'):
        run(lambda x: np.concatenate([x[:3], neighbour(x, index)]), x)


def test_only_an_answer_that_follows_a_guard_is_a_stray_read():
    x = np.float32([1, np.nan])
    (y,) = run(lambda x: np.concatenate([x, neighbour(x, 2)])[:2], x)
    assert y.tobytes() == x.tobytes()
    answers = itertools.cycle([np.uint8([1]), np.uint8([2]), np.uint8([3])])
    assert run(lambda x: next(answers), np.uint8([0]))[0].tolist() == [1]


def test_a_write_next_to_an_input_is_a_change():
    with pytest.raises(MisbehavedError, match='changed its input "x"'):
        run(lambda x: neighbour(x, 2).fill(0) or x, np.ones(2))


def test_several_outputs_come_as_a_tuple():
    outputs = Tensor("total", "float64", ()), Tensor("signs", "bool", (2,))

    def kernel(x, *, out):
        out[0][...] = x.sum()
        out[1][...] = x < 0

    assert [y.tolist() for y in run(kernel, np.array([-1.0, 3.0]), *outputs)] == [2, [True, False]]
    with pytest.raises(MisbehavedError, match=r"the first at signs\[0\]"):
        run(lambda x, *, out: out[0].fill(0), np.zeros(2), *outputs)


def test_a_function_that_works_without_a_buffer_gets_none():
    def negate(x, *, out):
        return np.negative(x, out=out)

    @functools.wraps(negate)
    def decorated(x):
        return negate(x, out=np.empty_like(x))

    functions = [
        lambda x, *, out=None: -x,
        lambda out: -out,
        lambda x, **attrs: -x,
        functools.partial(negate, out=None),
        decorated,
        np.negative,
    ]
    assert [run(function, np.ones(1))[0].tolist() for function in functions] == [[-1]] * len(functions)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("", "", ""),
        ("i < count;", "i < count / 4 * 4;", "2 of 30 elements never written, the first at y[0,1,2,3]"),
        ("y[i] = sample", "y[i + 2] = y[i] = sample", "overrun: 2 elements written past the end of y"),
        ("int64_t count =", "y[-1] = 0; int64_t count =", "underrun: 1 element written before the start of y"),
        (
            "int64_t count =",
            "volatile float spare = x[batch * channels * height * width]; (void)spare; int64_t count =",
            "",
        ),
        (
            "y[i] = sample",
            "y[i] = (i == 7 ? 0 * x[batch * channels * height * width] : 0) + sample",
            'stray read: y[0,0,1,2] depends on the memory past the end of the input "x"',
        ),
    ],
    ids=["right", "tail", "overrun", "underrun", "harmless read", "stray read"],
)
def test_the_c_example_with_a_planted_bug(cli, write, right, wrong, message):
    needs.c_compiler()
    write((needs.EXAMPLES / "library.c").read_text().replace(right, wrong), "library.c")
    shutil.copy(needs.EXAMPLES / "library.py", cli.folder)
    command = ["cc", "-Wall", "-Werror", "-shared", "-fPIC", "library.c", "-lm", "-o", "library.so"]
    subprocess.run(command, cwd=cli.folder, check=True)
    inputs = {"x": tensor([1, 2, 4, 6], {"kind": "random"}), "grid": tensor([1, 3, 5, 2], {"kind": "random"})}
    write([{"name": "warp", "inputs": inputs, "outputs": {"y": tensor([1, 2, 3, 5])}}])

    result = cli.results("cases.json", "-b", "py:library.py:warp", code=1 if message else 0)["warp"]
    assert (result["status"], result["message"]) == ("fail" if message else "pass", message)
