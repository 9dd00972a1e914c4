"""Write the bundled baseline from real runs of every bundled suite.

Usage: python -m scripts.make_baseline [BACKEND...]

Each entry's reason is its diagnosis, one of the causes below, or else the result's own message.
"""

import json
import re
import sys
from dataclasses import replace

import gscheck
from gscheck import bundled
from gscheck.judge.baseline import Baseline
from gscheck.model.case import Case
from gscheck.model.result import Result, Run, Status
from gscheck.runner.baselines import write_baseline
from gscheck.text import shorten

#: These get every result that is not a pass, so that `--strict` works. For size, the others get their failures.
COMPLETE = ("numpy", "ort", "webgpu")
BACKENDS = (*COMPLETE, "torch", "openvino", "ort:webgpu", "onnx-reference")
#: The causes of failures that the catalogue does not name: the backend, a pattern for the id, and the cause.
CAUSES = [
    ("ort", r"affinegrid::.*f16", "There is no float16 kernel, and the operator's function body runs in float16."),
    ("ort", r"pad::wrap_empty_batch", "The path for an empty input does not know the mode wrap."),
    ("ort", r"_linear_.*_far$", "Far outside, the linear weights no longer sum to 1."),
    ("torch", r"f16|bfloat16", "The kernel works in the inputs' own 16-bit type."),
    ("openvino", r"empty_image|caseB_empty", "An empty image is read all the same."),
    ("openvino", r"over_2p24", "Pixels past 2^24 are misaddressed."),
    ("openvino", r"affinegrid::wide_f32", "Along a wide axis the coordinates drift beyond rounding."),
    ("ort:webgpu", r"_far$", "Far coordinates give NaN and other wrong values."),
    ("ort:webgpu", r"before_the_start", "Going backwards, a start before the first element is not clamped to it."),
    ("onnx-reference", r"rank\d_(\w+_grid_)?b?f16", "It works in the inputs' own 16-bit type."),
    ("onnx-reference", r"rank\d_f64", "The position is held in float32."),
    ("onnx-reference", r"cubic_border", "Cubic with border clamps the position before it chooses the taps."),
]


def reason(result: Result) -> str:
    if result.diagnosis:
        return next(suspect.wrong for suspect in result.suspects if suspect.name == result.diagnosis[0])
    causes = (cause for backend, ids, cause in CAUSES if backend == result.backend and re.search(ids, result.id))
    if result.status is Status.ERROR and result.backend != "ort":
        return result.message
    return next(causes, result.message) if result.broken else shorten(result.message, 90)


def run_on(backend: str, cases: list[Case]) -> Run:
    """The onnx package's reference would take many minutes over the larger cases, and has no path for them."""
    slow = backend == "onnx-reference"
    return gscheck.run([case for case in cases if not slow or case.node.outputs[0].size <= 512], backend)


def main(backends: list[str]) -> None:
    cases = [case for suite in bundled.suite_names() for case in gscheck.load(suite=suite)]
    baseline = Baseline.from_json(json.loads(bundled.BASELINE.read_text()))
    for backend in backends:
        run = run_on(backend, cases)
        kept = (result for result in run.results if result.broken or backend in COMPLETE)
        others = {key: entry for key, entry in baseline.entries.items() if key[1] != backend}
        run = replace(run, results=tuple(replace(result, message=reason(result)) for result in kept))
        baseline = replace(baseline, entries=others).updated(run)
        write_baseline(bundled.BASELINE, baseline)


if __name__ == "__main__":
    main(sys.argv[1:] or list(BACKENDS))
