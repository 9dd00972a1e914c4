"""Expressions and helpers, with the values and the printing of JavaScript."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.backends.package.expressions import Expression
from gscheck.backends.package.helpers import HELPERS
from gscheck.backends.package.sandbox import Sandbox
from gscheck.errors import Problem
from tests.support import needs


def evaluate(source, **scope):
    return Expression(source, Problem("manifest.json", "")).evaluate(scope)


PRINTED = [
    ("8 / 2", "4"),
    ("4.0", "4"),
    ("1.5 * 2", "3"),
    ("7 / 2", "3.5"),
    ("2 ** 3", "8"),
    ("-7 % 3", "-1"),
    ("1 < 2", "true"),
    ("false", "false"),
    ("[1, 2.0, true]", "1,2,true"),
    ("[1.0, true] | join(', ')", "1, true"),
    ("[{'n': 1.0}] | join(attribute='n')", "1"),
    ("4.0 | string", "4"),
    ("0.00001", "0.00001"),
    ("0.00000015", "1.5e-7"),
    ("1e20", "100000000000000000000"),
    ("1e21", "1e+21"),
    ("1 / 0", "Infinity"),
    ("-1 / 0", "-Infinity"),
    ("0 / 0", "NaN"),
    ("[5, 6].length", "2"),
    ("{'values': 3}.values", "3"),
]


@pytest.mark.parametrize(("source", "printed"), PRINTED)
def test_values_print_as_in_javascript(source, printed):
    assert Sandbox().from_string(f"{{{{ {source} }}}}").render() == printed
    assert evaluate(f"'<' ~ ({source}) ~ '>'") == f"<{printed}>"


@settings(max_examples=100)
@given(st.floats(allow_nan=False))
def test_a_printed_number_reads_back_as_itself(number):
    assert float(evaluate("n ~ ''", n=number)) == number


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("dim([2, 3, 4], 4 / 2)", 4),
        ("dim([2, 3, 4], -1)", 4),
        ("dim([2, 3, 4], 3)", 2),
        ("numel([])", 1),
        ("prefix([2, 3, 4], 2) + suffix([5, 6, 7], 2)", [2, 3, 7]),
        ("[floor(-1.5), ceil(1.5), min(3, 2), max(3, 2), pow(2, 5)]", [-2, 2, 2, 3, 32]),
        ("[log2ceil(0), pow2ceil(0)]", [0, 1]),
        ("[sameShape([2], [2]), sameShape([2], [1, 2])]", [True, False]),
        ("broadcastShape([2, 1, 3], [4, 1])", [2, 4, 3]),
        ("permuteShape([5, 6, 7], reversedAxes(3))", [7, 6, 5]),
        ("[hasAxis([-1], 2, 3), hasAxis([-1], 1, 3)]", [True, False]),
        ("[axisValue([8, 9], [0, -1], 2, 3, 0), axisValue([8, 9], [0, -1], 1, 3, 0)]", [9, 0]),
        ("[isUniqueIntList([2, -1], -4, 4, 4), isUniqueIntList([1, 0], 0, 2), isUniqueIntList([], 0, 0)]", [True] * 3),
        ("[isUniqueIntList([1, 1], 0, 2), isUniqueIntList([2], 0, 2), isUniqueIntList([-1], 0, 2)]", [False] * 3),
        ("[isUniqueIntList([0, 1], 0, 2, 1), isUniqueIntList([0.5], 0, 2), isUniqueIntList({}.a, 0, 2)]", [False] * 3),
        ("[broadcastable([3, 1], [2, 3, 4]), broadcastable([], [2])]", [True, True]),
        ("[broadcastable([4], [1]), broadcastable([1, 4], [4])]", [False, False]),
        ("[rank([5, 6]), cols([5, 6], -1)]", [2, 6]),
        ("[has({'a': 0}, 'a'), has({'a': 0}, 'b'), has({}.a, 'b')]", [True, False, False]),
        ("[pick([[false, 1], [true, 2], [true, 3]], 4), pick([], 4)]", [2, 4]),
        ("[dtypeBytes('float16'), dtypeBytes('f32'), dtypeBytes('bool'), dtypeBytes('int64')]", [2, 4, 4, 8]),
        ("onnxDtypeCode('float16')", 10),
        ("{}.absent | default(3)", 3),
        ({"sizes": ["1 + 1", 3]}, {"sizes": [2, 3]}),
    ],
)
def test_helpers(source, value):
    assert evaluate(source) == value


def test_the_manual_has_every_helper_and_its_examples_print_as_shown():
    page = (needs.ROOT / "docs/packages.md").read_text()
    assert [name for name in HELPERS if not re.search(rf"`{name}[`(]", page)] == []
    examples = re.findall(r"^\| `(.+)` \| `(.+)` \|$", page.partition("| Prints |")[2], re.MULTILINE)
    assert examples
    assert [(source, evaluate(f"({source}) ~ ''")) for source, _ in examples] == examples


def test_a_derived_value_may_have_the_name_of_a_helper():
    assert evaluate("rows + rows([2, 3], 1)", rows=10) == 12


@settings(max_examples=50)
@given(st.integers(0, 2**40), st.integers(1, 2**20))
def test_whole_number_helpers(number, divisor):
    quotient, power, exponent = evaluate("[ceilDiv(n, d), pow2ceil(d), log2ceil(d)]", n=number, d=divisor)
    assert (quotient - 1) * divisor < number <= quotient * divisor
    assert power / 2 < divisor <= power == 2**exponent
    assert evaluate("-n % d", n=number, d=divisor) == math.fmod(-number, divisor)


@settings(max_examples=50)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.data())
def test_shape_helpers_agree_with_an_array(shape, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    array = np.empty(shape, np.uint8)
    outer, size, inner, rows = evaluate("[outer(s, a), dim(s, a), inner(s, a), rows(s, a)]", s=shape, a=axis)
    assert (size, inner, rows) == (array.shape[axis], array.strides[axis], array.take(0, axis).size)
    assert outer * size * inner == evaluate("numel(s)", s=shape) == array.size
