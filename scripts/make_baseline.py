"""Write the bundled baseline from real runs of every bundled suite.

Usage: python -m scripts.make_baseline [BACKEND...]

Each entry's reason is the name of its fault, one of the causes below, or else the result's own message.
"""

import itertools
import json
import math
import re
import sys
from dataclasses import replace
from functools import partial

import gscheck
from gscheck import bundled
from gscheck.core.case import Case
from gscheck.core.result import Result, Status
from gscheck.core.run import Run
from gscheck.files import write_file
from gscheck.fixture.loading import ALL_OPERATORS, LoadedFixtures
from gscheck.judge.baseline.entries import Baseline, ClassEntry, ClassKey
from gscheck.judge.baseline.file import change_baseline
from gscheck.judge.baseline.updating import updated
from gscheck.judge.outputs import ORACLE_CANNOT_JUDGE_ITSELF
from gscheck.text import shorten

#: Every result that does not pass is recorded for these, so that `--strict` works. To keep the file small, only
#: failures are recorded for the other backends.
COMPLETE = ("numpy", "ort", "webgpu")
BACKENDS = (*COMPLETE, "torch", "openvino", "ort:webgpu", "onnx-reference")
#: The onnx package's reference would take many minutes over outputs larger than this.
MAX_SIZE_FOR_ONNX_REFERENCE = 512
#: These backends fail so many of these suites' cases that a list of them would be large, and of little use.
LEFT_OUT = list(itertools.product(("openvino", "onnx-reference"), ("resize", "roialign", "deformconv", "gradients")))
MAX_REASON_LENGTH = 90
#: The causes of wrong values that the catalogue does not name: the backend, a pattern for the id, and the cause.
CAUSES = [
    ("ort", r"affinegrid::.*f16", "There is no float16 kernel, and the operator's function body runs in float16."),
    ("ort", r"_linear_.*_(far|absurd)$", "Far outside, the linear weights no longer sum to 1."),
    (
        "ort",
        r"resize::.*(crop_channels_last|crop.*_last)",
        "With the channels last, the wrong points are extrapolated.",
    ),
    ("ort", r"resize::rank4_int8_cubic.*_last", "With the channels last, cubic gives wrong values for int8."),
    ("torch", r"resize::antialias_to_one", "With an output of one column, every row gets the first row's value."),
    ("torch", r"resize::.*(keeps_the_size|same_size|nearly_)", "A short cut for some sizes ignores the scale."),
    ("torch", r"gradients::gridsample_f32", "A position overflows, and dGrid is NaN."),
    ("torch", r"f16|bfloat16", "It works in 16 bits."),
    (
        "torch",
        r"_(far|absurd)$",
        "For a coordinate near the type's limit, the position overflows and the result is NaN.",
    ),
    ("openvino", r"empty_image|caseB_empty", "An empty image is read all the same."),
    ("openvino", r"over_2p24", "Pixels past 2^24 are misaddressed."),
    ("openvino", r"affinegrid::wide_f32", "Along a wide axis the coordinates drift beyond rounding."),
    ("ort:webgpu", r"resize::.*_last", "A tensor whose channels come last is resized along other axes."),
    ("ort:webgpu", r"_far|_absurd|extreme", "Far coordinates give NaN and other wrong values."),
    ("ort:webgpu", r"before_the_start", "Going backwards, a start before the first element is not clamped to it."),
    ("onnx-reference", r"rank\d_(\w+_grid_)?b?f16", "It works in 16 bits."),
    ("onnx-reference", r"rank\d_f64", "The position is held in float32."),
    ("onnx-reference", r"cubic_border", "Cubic with border clamps the position before it chooses the taps."),
]
#: The same for errors whose own message says little.
CAUSES_OF_ERRORS = [
    ("ort", r"affinegrid::.*f16", "There is no float16 kernel, and the operator's function body runs in float16."),
    ("ort", r"resize::.*int\d+_cubic", "The kernel is registered for this type, but cubic reads it as float32."),
    ("torch", r"gradients::", "A NaN coordinate crashes the backward pass."),
    ("ort", r"pad::wrap_empty_batch", "The path for an empty input does not know the mode wrap."),
]
#: These return stray memory, so the size of their error differs from run to run: the backend, and a pattern for the id.
STRAY_MEMORY = [("torch", r"f16|bfloat16"), ("openvino", r"empty")]


def reason(result: Result) -> str:
    if result.diagnosis or result.resembles:
        return result.resembles or result.diagnosis[0]
    if not result.broken:
        return shorten(result.message, MAX_REASON_LENGTH)
    for backend, id_pattern, cause in CAUSES if result.status is Status.FAIL else CAUSES_OF_ERRORS:
        if backend == result.backend and re.search(id_pattern, result.id):
            return cause
    return result.message


def cases_for(backend: str) -> list[Case]:
    suites = [suite for suite in bundled.suite_names() if (backend, suite) not in LEFT_OUT]
    cases = LoadedFixtures([], suites, operators=ALL_OPERATORS).cases()
    if backend == "onnx-reference":
        return [case for case in cases if case.node.outputs[0].size <= MAX_SIZE_FOR_ONNX_REFERENCE]
    return cases


def recorded_afresh(baseline: Baseline, backend: str, run: Run) -> Baseline:
    others = replace(
        baseline,
        cases={key: entry for key, entry in baseline.cases.items() if key.backend != backend},
        classes={key: entry for key, entry in baseline.classes.items() if key.backend != backend},
    )
    # Declines are left out of the backends that are not in COMPLETE. A new entry takes its reason from the message.
    left_out = [Status.SKIP] if backend in COMPLETE else [Status.SKIP, Status.UNSUPPORTED, Status.UNVERIFIED]
    results = [replace(result, message=reason(result)) for result in run.results if result.status not in left_out]
    recorded = updated(others, replace(run, results=tuple(results)), whole_fixtures=backend in COMPLETE)

    cases = dict(recorded.cases)
    for key, entry in {**baseline.cases, **recorded.cases}.items():
        is_stray = any(key.backend == name and re.search(id_pattern, key.id) for name, id_pattern in STRAY_MEMORY)
        if is_stray and entry.deviation is not None:
            # Stray memory may be right by chance, so the worst that any run has seen is kept.
            wrong = max(entry.wrong, baseline.cases.get(key, entry).wrong)
            cases[key] = replace(entry, wrong=wrong, deviation=math.inf, nonfinite=0)
    # Users cannot add the skips of their own fixtures and options to this baseline, so it ignores all skips.
    backends = {**recorded.backends, backend: replace(recorded.backends[backend], records_skips=False)}
    return with_unpinned_as_classes(replace(recorded, cases=cases, backends=backends), backend, run)


def with_unpinned_as_classes(baseline: Baseline, backend: str, run: Run) -> Baseline:
    """The reference cannot judge itself on thousands of cases. It takes less room to list a suite's others."""
    unpinned = [result for result in run.results if result.message == ORACLE_CANNOT_JUDGE_ITSELF]
    if backend not in COMPLETE or not unpinned:
        return baseline
    classes = {key: entry for key, entry in baseline.classes.items() if key.backend != backend}
    for suite in {result.fixture for result in unpinned}:
        passing = frozenset(each.case for each in run.results if each.fixture == suite and each.status is Status.PASS)
        classes[ClassKey(suite, backend, None, Status.UNVERIFIED, ())] = ClassEntry("no pin", passing)
    covered = {(result.id, backend) for result in unpinned}
    cases = {key: entry for key, entry in baseline.cases.items() if (key.id, key.backend) not in covered}
    return replace(baseline, cases=cases, classes=classes)


def without_spaces(entry: re.Match) -> str:
    return json.dumps(json.loads(entry[1]), separators=(",", ":"))


def main(backends: list[str]) -> None:
    for backend in backends:
        run = gscheck.run(cases_for(backend), backend)
        change_baseline(bundled.BASELINE, partial(recorded_afresh, backend=backend, run=run))
    write_file(bundled.BASELINE, re.sub(r"(?m)^ +(\{.*\})(?=,?$)", without_spaces, bundled.BASELINE.read_text()))


if __name__ == "__main__":
    main(sys.argv[1:] or list(BACKENDS))
