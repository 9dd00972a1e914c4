"""How tight the rounding bound is, and that no correct kernel fails under `--tolerance auto`.

Usage: python -m tests.benchmarks.soundness [CASES [BACKEND...]]
"""

import sys

import numpy as np

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION, round_to
from gscheck.ops.gridsample.draws import draw_small
from gscheck.ops.gridsample.recipes import node_of
from tests.support import correct_kernels
from tests.support.cases import GRID_SAMPLE, criterion_for
from tests.support.in_process import run_here

NUMPY_KERNELS = correct_kernels.KERNELS | correct_kernels.GPU_KERNELS


def drawn(count, *, ordinary):
    for seed in range(count):
        yield Case(
            str(seed),
            GRID_SAMPLE.qualified_name,
            draw_small(np.random.default_rng([2026, seed]), ordinary=ordinary),
        )


def drawn_at_the_limits(count):
    """The fuzzer's small cases, with values that it seldom or never draws: huge, infinite and subnormal ones."""
    for case in drawn(count, ordinary=False):
        rng = np.random.default_rng([2027, int(case.name)])
        x, grid = (tensor.array() for tensor in case.node.inputs)
        limits = PRECISION[x.dtype.name]
        noise = rng.uniform(-1, 1, x.shape)
        huge = noise * limits.largest
        infinite = np.copysign(np.inf, noise)
        tiny = noise * limits.smallest_normal * rng.choice([1, 4, 100])
        pixels = round_to([huge, infinite, tiny][rng.integers(3)], x.dtype)
        x = np.where(rng.random(x.shape) < rng.choice([0.1, 0.5, 1]), pixels, x)
        near_zero = rng.uniform(-1, 1, grid.shape) * PRECISION[grid.dtype.name].smallest_normal
        grid = np.where(rng.random(grid.shape) < rng.choice([0, 0.3]), round_to(near_zero, grid.dtype), grid)
        yield Case(case.name, case.op, node_of(x, grid, case.node.attrs))


def check_at_the_limits(name, count):
    return run_here(NUMPY_KERNELS[name], drawn_at_the_limits(count), auto=True, gpu=name in correct_kernels.GPU_KERNELS)


def check(name, count):
    """Only the NumPy kernels get far and non-finite inputs, and PyTorch gets no float16, to avoid real bugs."""
    if name in NUMPY_KERNELS:
        gpu = name in correct_kernels.GPU_KERNELS
        return run_here(NUMPY_KERNELS[name], drawn(count, ordinary=False), auto=True, gpu=gpu)
    cases = drawn(count, ordinary=True)
    if name.startswith("torch"):
        cases = (case for case in cases if case.node.outputs[0].dtype in ("float32", "float64"))
    return run_here(start_backend(parse_backend(name)), cases, auto=True)


def median_bound(mode, padding_mode):
    """On a 16x16 float32 image of unit variance, at random points inside it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 4, 16, 16)).astype(np.float32)
    grid = rng.uniform(-1, 1, (1, 32, 32, 2)).astype(np.float32)
    criterion = criterion_for(x, grid, mode=mode, padding_mode=padding_mode)
    return float(np.median(criterion.rounding_bound(np.arange(criterion.output.size))))


def report(title, run):
    """Print a run's counts and its first failures, and return the number of failures."""
    print(f"{title}: {', '.join(f'{count} {status}' for status, count in run.counts().items())}", flush=True)
    for result in run.failing[:5]:
        print(f"  seed {result.case}, {', '.join(result.traits.values())}: {result.message}", *result.details)
    return len(run.failing)


if __name__ == "__main__":
    for padding_mode in ("zeros", "reflection"):
        for mode in ("linear", "cubic"):
            print(f"median bound, {mode}, {padding_mode}: {median_bound(mode, padding_mode):.1e}")
    false_failures = 0
    case_count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for name in sys.argv[2:] or [*NUMPY_KERNELS, "ort", "torch", "webgpu"]:
        false_failures += report(name, check(name, case_count))
        if name in NUMPY_KERNELS:
            false_failures += report(f"{name}, at the limits", check_at_the_limits(name, case_count))
    sys.exit(bool(false_failures))
