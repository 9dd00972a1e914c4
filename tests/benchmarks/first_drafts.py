"""How many slips of optimised C kernels the suites catch. A language model wrote them without sight of gscheck.

Usage: python -m tests.benchmarks.first_drafts [first|second [SLIP ...]]
"""

import importlib
import os
import subprocess
import sys
import tempfile

SETS = ("first", "second")
#: For each kernel: its source, the table of its slips, and the arguments of the run that tests it.
KERNELS = {
    "grid_sample": ("grid_sample.c", "GRID_SAMPLE_SLIPS", []),
    "resize": ("resize_u8.c", "RESIZE_SLIPS", ["--suite", "resize"]),
}


def run(glue, function, slip):
    source, _, arguments = KERNELS[function]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"FIRST_DRAFT_LIBRARY": str(glue.build(source, slip, folder))}
        command = [sys.executable, "-m", "gscheck", "run", *arguments, "-x", "-b", f"k=py:{glue.__file__}:{function}"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)


def score(name, chosen):
    glue = importlib.import_module(f"tests.support.first_drafts.{name}.kernels")
    caught = []
    for function, (_, table, _) in KERNELS.items():
        for slip in ("NONE", *getattr(glue, table)):
            if chosen and slip not in chosen:
                continue
            done = run(glue, function, slip)
            first_failure = next((line for line in done.stdout.splitlines() if line.startswith(("FAIL", "ERR"))), "")
            print(f"{function} {slip}: {first_failure or done.stdout.splitlines()[-1]}", flush=True)
            if slip != "NONE":
                caught.append(done.returncode == 1)
    print(f"the {name} set: {sum(caught)} of {len(caught)} slips caught")


if __name__ == "__main__":
    for name in sys.argv[1:2] or SETS:
        score(name, sys.argv[2:])
