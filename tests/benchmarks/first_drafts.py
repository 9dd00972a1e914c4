"""How many slips of two optimised C kernels the suites catch. The kernels were written without sight of the suites.

Usage: python -m tests.benchmarks.first_drafts [SLIP ...]
"""

import os
import subprocess
import sys
import tempfile

from tests.support.first_drafts import kernels

#: For each kernel: its source, its slips, and the arguments of the run that tests it.
KERNELS = {
    "grid_sample": ("grid_sample.c", kernels.GRID_SAMPLE_SLIPS, []),
    "resize": ("resize_u8.c", kernels.RESIZE_SLIPS, ["--suite", "resize"]),
}


def run(function, slip, *options):
    source, _, arguments = KERNELS[function]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"FIRST_DRAFT_LIBRARY": kernels.build(source, slip, folder)}
        command = [sys.executable, "-m", "gscheck", "run", *arguments, "-b", f"k=py:{kernels.__file__}:{function}"]
        return subprocess.run([*command, *options], env=environment, capture_output=True, text=True)


def main():
    caught = []
    for function, (_, slips, _) in KERNELS.items():
        for slip in ("NONE", *slips):
            if sys.argv[1:] and slip not in sys.argv[1:]:
                continue
            done = run(function, slip, "-x")
            first_failure = next((line for line in done.stdout.splitlines() if line.startswith(("FAIL", "ERR"))), "")
            print(f"{function} {slip}: {first_failure or done.stdout.splitlines()[-1]}", flush=True)
            if slip != "NONE":
                caught.append(done.returncode == 1)
    print(f"{sum(caught)} of {len(caught)} slips caught")


if __name__ == "__main__":
    main()
