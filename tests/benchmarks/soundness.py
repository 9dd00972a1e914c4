"""How tight the rounding bound is, and that no correct kernel fails under `--tolerance auto`.

Usage: python -m tests.benchmarks.soundness [CASES [BACKEND...]]
"""

import sys

import numpy as np

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.model.case import Case
from tests.support import correct_kernels
from tests.support.cases import GRID_SAMPLE, criterion_for
from tests.support.in_process import run_here


def drawn(count, *, ordinary):
    for seed in range(count):
        yield Case(
            str(seed),
            GRID_SAMPLE.qualified_name,
            GRID_SAMPLE.fuzzer.draw(np.random.default_rng([2026, seed]), ordinary=ordinary),
        )


def check(name, count):
    """Only the NumPy kernels get far and non-finite inputs, and PyTorch gets no float16, to avoid real bugs."""
    if name in correct_kernels.KERNELS:
        return run_here(correct_kernels.KERNELS[name], drawn(count, ordinary=False), auto=True)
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


if __name__ == "__main__":
    for padding_mode in ("zeros", "reflection"):
        for mode in ("linear", "cubic"):
            print(f"median bound, {mode}, {padding_mode}: {median_bound(mode, padding_mode):.1e}")
    false_failures = 0
    for name in sys.argv[2:] or [*correct_kernels.KERNELS, "ort", "torch", "webgpu"]:
        run = check(name, int(sys.argv[1]) if sys.argv[1:] else 10_000)
        print(f"{name}: {', '.join(f'{count} {status}' for status, count in run.counts().items())}", flush=True)
        for result in run.failing[:5]:
            print(f"  seed {result.case}, {', '.join(result.traits.values())}: {result.message}", *result.details)
        false_failures += len(run.failing)
    sys.exit(bool(false_failures))
