"""No correct kernel may fail under `--tolerance auto`.

Usage: python -m tests.benchmarks.soundness [CASES [BACKEND...]]
"""

import sys

import numpy as np

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.model.case import Case
from tests.support import correct_kernels
from tests.support.cases import GRID_SAMPLE
from tests.support.in_process import run_here


def drawn(count, *, ordinary):
    for seed in range(count):
        yield Case(
            str(seed),
            GRID_SAMPLE.qualified_name,
            GRID_SAMPLE.fuzzer.draw(np.random.default_rng([2026, seed]), ordinary=ordinary),
        )


def check(name, count):
    """The kernels get far and non-finite inputs too. Runtimes have real bugs there, and PyTorch in float16."""
    if name in correct_kernels.KERNELS:
        return run_here(correct_kernels.KERNELS[name], drawn(count, ordinary=False), auto=True)
    cases = drawn(count, ordinary=True)
    if name.startswith("torch"):
        cases = (case for case in cases if case.node.outputs[0].dtype in ("float32", "float64"))
    return run_here(start_backend(parse_backend(name)), cases, auto=True)


if __name__ == "__main__":
    false_failures = 0
    for name in sys.argv[2:] or [*correct_kernels.KERNELS, "ort", "torch", "webgpu"]:
        run = check(name, int(sys.argv[1]) if sys.argv[1:] else 10_000)
        print(f"{name}: {', '.join(f'{count} {status}' for status, count in run.counts().items())}", flush=True)
        for result in run.failing[:5]:
            print(f"  seed {result.case}, {', '.join(result.traits.values())}: {result.message}", *result.details)
        false_failures += len(run.failing)
    sys.exit(bool(false_failures))
