"""Judge every pretrained model at every precision, on ONNX Runtime and on OpenVINO, and check each finding.

Usage: python -m tests.benchmarks.real_models [NAME ...]

A finding is checked on its reproducer. ONNX Runtime runs that with no optimisations, so that it computes each node by
itself in float32. The finding is confirmed if that gives the accepted values, and the backend does not.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from tests.support import real_models

BACKENDS = ("ort", "openvino")


def is_confirmed(folder):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    feeds = {value.name: np.load(folder / f"input_{number}.npy") for number, value in enumerate(session.get_inputs())}

    def is_accepted(number, values):
        low, high = np.load(folder / f"accepted_{number}.npy")
        return ((low <= values) & (values <= high)).any(axis=0).all()

    plain = session.run(None, feeds)
    got = [np.load(folder / f"got_{number}.npy") for number in range(len(plain))]
    return all(itertools.starmap(is_accepted, enumerate(plain))) and not all(
        itertools.starmap(is_accepted, enumerate(got))
    )


def judged(model, feeds, backend):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gscheck", "run", model, "--feeds", feeds, "-b", backend]
        command += ["--json", f"{folder}/report.json", "--reproducer", f"{folder}/bugs"]
        done = subprocess.run(command, capture_output=True, text=True)
        report = json.loads(Path(folder, "report.json").read_text())
        confirmed = sum(map(is_confirmed, Path(folder).glob("bugs/*")))
    lines = [next(line for line in done.stdout.splitlines() if line.startswith(("OK", "FAILED", "NOTHING")))]
    if report["findings"]:
        lines[0] += f"; {confirmed} of {len(report['findings'])} findings confirmed"
    lines += [f"    {finding['smallest'].partition('::')[2]}: {finding['cause']}" for finding in report["findings"]]
    return "\n".join(lines)


def main():
    for name, precision in itertools.product(sys.argv[1:] or real_models.NAMES, real_models.PRECISIONS):
        try:
            model, feeds = real_models.build(name, precision)
        except real_models.Unavailable as reason:
            print(f"{name} {precision}: {reason}", flush=True)
            continue
        for backend in BACKENDS:
            print(f"{name} {precision} on {backend}: {judged(model, feeds, backend)}", flush=True)


if __name__ == "__main__":
    main()
