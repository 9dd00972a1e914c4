"""Judge a model that has 100 MB of weights and 20 warps, side by side with ONNX Runtime loading and running it.

Usage: python -m tests.benchmarks.large_model [--pairs N]

gscheck is timed as a whole command. ONNX Runtime is timed inside its process, without starting Python or importing it.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from tests.support.models import deep_model

WARPS, CHANNELS, SIZE = 20, 1120, 16
PLAIN_RUN = """
import time, numpy, onnxruntime
feeds = dict(numpy.load("feeds.npz"))
began = time.perf_counter()
onnxruntime.InferenceSession("model.onnx").run(None, feeds)
print(time.perf_counter() - began)
"""


def write_model(folder: Path, *, external: bool) -> None:
    model = deep_model(warps=WARPS, channels=CHANNELS, size=SIZE)
    onnx.save(model, folder / "model.onnx", save_as_external_data=external)
    rng = np.random.default_rng(1)
    image = rng.standard_normal((1, CHANNELS, SIZE, SIZE), np.float32)
    np.savez(folder / "feeds.npz", x0=image, grid=rng.uniform(-1.1, 1.1, (1, SIZE, SIZE, 2)).astype(np.float32))


def python(folder: Path, *arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def measure(folder: Path, pairs: int) -> str:
    plain, judged = [], []
    for _ in range(pairs):
        plain.append(float(python(folder, "-c", PLAIN_RUN)))
        began = time.perf_counter()
        report = python(folder, "-m", "gscheck", "run", "model.onnx", "--feeds", "feeds.npz")
        judged.append(time.perf_counter() - began)
        assert f"OK: {WARPS} pass" in report, report
    ours, theirs = statistics.median(judged), statistics.median(plain)
    return f"gscheck {ours:.2f} s, ONNX Runtime {theirs:.2f} s; the limit is {3 * theirs + 2:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the judging of a large model.")
    parser.add_argument("--pairs", type=int, default=5, metavar="N")
    pairs = parser.parse_args().pairs
    for place, external in [("inside the model", False), ("in a file of their own", True)]:
        with tempfile.TemporaryDirectory() as scratch:
            write_model(Path(scratch), external=external)
            print(f"weights {place}: {measure(Path(scratch), pairs)}", flush=True)


if __name__ == "__main__":
    main()
