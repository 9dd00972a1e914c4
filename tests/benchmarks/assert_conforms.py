"""The time that `assert_conforms` takes on a small case that passes, after the first call.

Usage: python -m tests.benchmarks.assert_conforms
"""

import statistics
import timeit
from functools import partial

import numpy as np

import gscheck
from tests.support.correct_kernels import separable

CALLS = 200

if __name__ == "__main__":
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 3, 16, 16), np.float32)
    grid = random.uniform(-1.1, 1.1, (1, 8, 8, 2)).astype(np.float32)
    for mode in ("nearest", "linear", "cubic"):
        # The output is not the reference's own, for which the comparison has a shortcut.
        y = separable(x, grid, mode=mode, padding_mode="zeros", align_corners=0)
        check = partial(gscheck.assert_conforms, y, x, grid, mode=mode)
        first, *later = timeit.repeat(check, number=1, repeat=CALLS + 1)
        print(f"{mode}: first call {first * 1e3:.1f} ms, then a median of {statistics.median(later) * 1e3:.2f} ms")
