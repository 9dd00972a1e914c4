"""Numbers keep their exact values through JSON, and are rounded only once into a tensor's type."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gscheck.core import dtypes
from gscheck.core.json_values import to_json_values
from gscheck.fixture.values import to_array


@pytest.mark.parametrize("name", sorted(dtypes.ALL - {"bool"}))
@given(raw=st.binary(min_size=64, max_size=64))
@example(raw=np.full(16, 0x15AE43FD, "<u4").tobytes())  # 7.038531e-26: its shortest digits round twice
@example(raw=bytes([0, 0, 0, 0, 0, 0, 0, 128] * 8))  # -0
def test_values_survive_json_bit_for_bit(name, raw):
    array = np.frombuffer(raw, dtypes.numpy_dtype(name))
    again = to_array(json.loads(json.dumps(to_json_values(array), allow_nan=False)), name)
    with np.errstate(invalid="ignore"):
        is_nan = np.isnan(array)
    assert again[~is_nan].tobytes() == array[~is_nan].tobytes()
    assert np.isnan(again[is_nan]).all()


def test_spellings():
    assert to_json_values(np.array([0.1, 2, np.nan, -np.inf], "f4")) == [0.1, 2, "NaN", "-Infinity"]
    assert to_json_values(np.array([2**62 + 1])) == ["4611686018427387905"]
    assert to_json_values(np.array([True, False])) == [1, 0]
    assert to_array([70000, 10**400], "float16").tolist() == [np.inf, np.inf]


def test_bfloat16_is_rounded_once():
    just_above_a_tie = float(1 + Fraction(1, 2**8) + Fraction(1, 2**40))
    assert float(to_array([just_above_a_tie], "bfloat16")[0]) == 1 + 2**-7


def test_integers_saturate():
    assert dtypes.round_to(np.array([1e30, -1e30, 2.5]), np.dtype("i8")).tolist() == [2**63 - 1, -(2**63), 2]
