"""Judge ResNet-18 side by side with Polygraphy, and see how the time grows with the number of nodes.

Usage: python -m tests.benchmarks.whole_model POLYGRAPHY [--pairs N]

Polygraphy runs ONNX Runtime twice with every tensor marked as an output, and compares the two runs. Both are timed as
whole commands. Memory is the largest sum over a command's processes of their resident sets, read from /proc.
"""

import argparse
import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

from tests.benchmarks.pairs import ROOT
from tests.support import real_models
from tests.support.models import deep_model

GSCHECK = [sys.executable, "-m", "gscheck", "run"]
SAMPLING_SECONDS = 0.005
PAGE_BYTES = 4096
BLOCK_COUNTS = (20, 200, 2000)  # A block has two nodes.


def resident_bytes(process):
    """Of a process and all its descendants. One that has just ended counts as nothing."""
    try:
        own = int(Path(f"/proc/{process}/statm").read_text().split()[1]) * PAGE_BYTES
        threads = Path(f"/proc/{process}/task").iterdir()
        children = [child for thread in threads for child in (thread / "children").read_text().split()]
    except OSError:
        return 0
    return own + sum(map(resident_bytes, children))


def seconds(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def peak_bytes(command):
    """Sampling takes processor time, so this is a run of its own."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(SAMPLING_SECONDS)
    assert process.returncode == 0, command
    return peak


def medians(measure, commands, turns):
    """The commands take turns, so that a busy spell of the machine slows them all alike."""
    rows = [[measure(command) for command in commands] for _ in range(turns + 1)]
    return [statistics.median(column) for column in zip(*rows[1:], strict=True)]  # The first turn warms the disk cache.


def beside_polygraphy(polygraphy, pairs):
    model, feeds = real_models.build("resnet")
    commands = [
        [*GSCHECK, model, "--feeds", feeds],
        [polygraphy, "run", model, "--onnxrt", "--onnxrt", "--onnx-outputs", "mark", "all"],
    ]
    ours, theirs = medians(seconds, commands, pairs)
    print(f"time: gscheck {ours:.2f} s, Polygraphy {theirs:.2f} s, a ratio of {ours / theirs:.2f}", flush=True)
    ours, theirs = (peak / 2**20 for peak in medians(peak_bytes, commands, pairs))
    print(f"memory: gscheck {ours:.0f} MiB, Polygraphy {theirs:.0f} MiB, a ratio of {ours / theirs:.2f}", flush=True)


def growth(turns):
    with tempfile.TemporaryDirectory() as folder:
        models = [Path(folder, f"{count}.onnx") for count in BLOCK_COUNTS]
        for count, path in zip(BLOCK_COUNTS, models, strict=True):
            onnx.save(deep_model(blocks=count, channels=16, size=16), path)
        times = medians(seconds, [[*GSCHECK, path] for path in models], turns)
    for count, now, before in zip(BLOCK_COUNTS, times, [None, *times], strict=False):
        print(f"{2 * count:,} nodes: {now:.2f} s" + (f", {now / before:.1f} times as long" if before else ""))


def main():
    parser = argparse.ArgumentParser(description="Time the judging of whole models.")
    parser.add_argument("polygraphy", help="the polygraphy command, in an environment that has onnxruntime")
    parser.add_argument("--pairs", type=int, default=7, metavar="N")
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "gscheck", quiet=1)  # pip does the same when it installs a package.
    beside_polygraphy(arguments.polygraphy, arguments.pairs)
    growth(min(arguments.pairs, 3))


if __name__ == "__main__":
    main()
