"""Speed and memory, side by side in one run. Needs PyTorch.

Usage: python -m tests.benchmarks.speed

Rivals take turns, and each figure is the median of its turns. Memory is the peak of the largest process.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gscheck import bundled

PUBLISHED = bundled.suite_path("published")
GSCHECK = str(Path(sys.executable).with_name("gscheck"))
TURNS = 5


def process(*command):
    """Wall time in seconds, and the peak in MiB of the largest among the process and those that it waited for."""
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode in (0, 1), command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def in_turn(*commands, turns=TURNS):
    samples = [[process(*command) for command in commands] for _ in range(turns)]
    return [tuple(map(statistics.median, zip(*column, strict=True))) for column in zip(*samples, strict=True)]


def compare(title, ours, theirs):
    ratios = f"{ours[0] / theirs[0]:.2f} times the time, {ours[1] / theirs[1]:.2f} times the memory"
    print(f"{title}: {ours[0]:.2f} s and {ours[1]:.0f} MiB against {theirs[0]:.2f} s and {theirs[1]:.0f} MiB; {ratios}")


def timed(*functions, turns=TURNS):
    def once(function):
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    samples = [[once(function) for function in functions] for _ in range(turns)]
    return map(statistics.median, zip(*samples, strict=True))


def commands():
    script = [sys.executable, Path(__file__).with_name("plain_script.py"), PUBLISHED]
    compare("published on ort, against the plain script", *in_turn([GSCHECK, "run", "--suite", "published"], script))
    for title, command in {
        "--help": ["--help"],
        "validate": ["validate", PUBLISHED],
        "the default run": ["run"],
    }.items():
        print(f"{title}: {in_turn([GSCHECK, *command])[0][0]:.2f} s")


def scaling(folder):
    document = json.loads(PUBLISHED.read_text())
    small = [case for case in document["cases"] if "16m" not in case["name"]]
    big = next(case for case in document["cases"] if case["name"] == "dispatch_cliff_nchw_over_16m_elements")

    def run(name, cases):
        (path := folder / f"{name}.json").write_text(json.dumps(document | {"cases": cases}))
        return [GSCHECK, "run", path]

    def many(count):
        return run(count, [small[n % len(small)] | {"name": str(n)} for n in range(count)])

    def tall(times):
        big["inputs"]["grid"]["shape"][1] = big["outputs"]["y"]["shape"][2] = 256 * times
        return run(f"x{times}", [big])

    compare("9,200 cases against 920", *in_turn(many(9200), many(920), turns=3))
    compare("167M elements against 16.7M", *in_turn(tall(10), tall(1), turns=3))


def reference():
    import numpy as np
    import onnx.reference
    import torch

    import gscheck
    from gscheck.core.node import Call, Opset
    from gscheck.onnx_io.node_model import serialise

    large = [case.node.build_inputs() for case in gscheck.load(suite="published") if "16m" in case.name]
    wide = [[torch.from_numpy(array).double() for array in arrays] for arrays in large]
    ours, theirs = timed(
        lambda: [gscheck.grid_sample(*arrays).shape for arrays in large],
        lambda: [torch.nn.functional.grid_sample(*tensors, align_corners=False).shape for tensors in wide],
    )
    print(f"the three large cases: {ours:.2f} s against PyTorch's {theirs:.2f} s; {ours / theirs:.2f} times")

    rng = np.random.default_rng(0)
    x, grid = rng.normal(size=(1, 4, 32, 32)).astype("f4"), rng.uniform(-1, 1, (1, 32, 32, 2)).astype("f4")
    call = Call.of("GridSample", Opset(20), x, grid)
    evaluator = onnx.reference.ReferenceEvaluator(onnx.load_from_string(serialise(call)))
    ours, theirs = timed(
        lambda: [gscheck.grid_sample(x, grid) for _ in range(100)], lambda: evaluator.run(None, call.feeds)
    )
    print(f"1x4x32x32: {ours * 10:.2f} ms against onnx's {theirs:.2f} s; {theirs / ours * 100:,.0f} times faster")


if __name__ == "__main__":
    compileall.compile_dir(Path(bundled.__file__).parent, quiet=1)  # as pip does when it installs a package
    commands()  # first, while this process is small: a child's peak starts from its parent's size
    with tempfile.TemporaryDirectory() as scratch:
        scaling(Path(scratch))
    reference()
