"""The suites catch the slips of optimised kernels and of converters, and pass the same kernels once they are mended."""

import contextlib
import functools

import numpy as np
import pytest

import gscheck
from gscheck.ops import find_operator
from gscheck.oracle.expected import expect
from gscheck.runner.jobs import make_jobs, shard
from gscheck.runner.options import RunOptions
from tests.support.cases import GRID_SAMPLE, default_cases
from tests.support.table_kernel import caching, fixed_point
from tests.support.tiled_kernel import SIDES, tiled

#: It works out the taps of a constant grid beforehand, and clamps them as a Gather needs, whatever the padding.
CONVERTER = """
import onnx
import onnxruntime

def mended(model, feeds):
    return onnxruntime.InferenceSession(model).run(None, feeds)

def clamping(model, feeds):
    proto = onnx.load_from_string(model)
    for attribute in proto.graph.node[0].attribute:
        if attribute.name == "padding_mode" and proto.graph.initializer:
            attribute.s = b"border"
    return mended(proto.SerializeToString(), feeds)
"""


class Trial:
    """One case, built once for all the kernels that are tried on it."""

    def __init__(self, case):
        self.name = case.name
        self.call = find_operator(case.op).call(case.node)
        (self.criterion,) = expect(case).criteria

    def fails(self, kernel):
        with contextlib.suppress(NotImplementedError):
            y = kernel(*self.call.inputs, **self.call.keywords)
            return y.shape != self.criterion.output.shape or self.criterion.compare(y).wrong_count > 0
        return False


def failing(kernel, trials):
    return [trial.name for trial in trials if trial.fails(kernel)]


@functools.cache
def resize_cases():
    return gscheck.load(suite="resize")


def image_trials(word, mode, padding):
    cases = [case for case in default_cases() if word in case.name and case.name.startswith("rank4_f32")]
    paths = [GRID_SAMPLE.traits(case.node) for case in cases]
    chosen = zip(cases, paths, strict=True)
    return [Trial(case) for case, path in chosen if (path.mode, path.padding_mode) == (mode, padding)]


@pytest.mark.parametrize(
    ("mode", "padding", "tile", "channels"),
    [("linear", "zeros", (1, 64), 8), ("nearest", "border", (16, 16), 16), ("cubic", "reflection", None, 8)],
)
def test_a_guard_that_is_off_by_one_fails_at_its_side(mode, padding, tile, channels):
    trials = image_trials("zoom_to", mode, padding)
    assert failing(tiled(None, tile=tile, channels=channels), trials) == []
    for side in SIDES:
        (name,) = failing(tiled(side, tile=tile, channels=channels), trials)
        assert name.endswith(side)


@pytest.mark.parametrize("word", ["corner_at", "_random_"])
def test_the_slanted_and_the_random_grids_each_find_a_loose_guard_too(word):
    trials = image_trials(word, "linear", "zeros")
    assert failing(tiled(None, tile=(1, 8), channels=4), trials) == []
    assert [side for side in SIDES if failing(tiled(side, tile=(1, 8), channels=4), trials)] == list(SIDES)


@pytest.mark.slow
def test_a_converter_that_mishandles_a_constant_grid_fails(cli, write):
    write(CONVERTER, "converter.py")
    selection = ["--suite", "core", "-k", "rank4_f32_nearest", "-k", "constant"]
    cli("run", *selection, "-b", "onnx:converter.py:mended")
    results = cli.results(*selection, "-b", "onnx:converter.py:clamping", code=1)
    statuses = {name.split("_")[3]: result["status"] for name, result in results.items()}
    assert statuses == {"zeros": "fail", "border": "pass", "reflection": "fail"}


@functools.cache
def sequences_by_shard():
    jobs = make_jobs(resize_cases(), RunOptions())
    shards = [shard(jobs, index, 11) for index in range(1, 12)]
    return [[Trial(job.case) for job in each if "sequence" in job.case.name] for each in shards]


@pytest.mark.parametrize(
    ("left_out", "steps"),
    [
        (None, []),
        ("scales", ["width_scale", "height_scale", "depth_scale"]),
        ("roi", ["width_start", "width_end", "height_start", "height_end"]),
        ("input_shape", ["input_width", "input_height"]),
        ("coordinate_transformation_mode", ["transformation_mode"]),
        *[(name, [name]) for name in ("mode", "nearest_mode", "cubic_coeff_a", "exclude_outside", "antialias", "axes")],
        ("extrapolation_value", ["extrapolation_value"]),
    ],
)
def test_a_resize_cache_whose_key_is_too_short_fails_even_in_shards(left_out, steps):
    failed = [name for trials in sequences_by_shard() for name in failing(caching(left_out), trials)]
    assert bool(failed) == bool(steps)
    every_step = [trial.name for trials in sequences_by_shard() for trial in trials]
    assert {name for name in every_step for step in steps if f"_new_{step}" in name} <= set(failed)


def test_the_narrow_tables_of_an_8_bit_resize_fail():
    def trials(*words):
        return [Trial(case) for case in resize_cases() if all(word in case.name for word in ("uint8_linear", *words))]

    pictures, rows, thumbnails = trials("half_picture"), trials("very_wide"), trials("thumbnail")
    assert failing(fixed_point(), [*pictures, *rows, *thumbnails]) == []
    assert len(failing(fixed_point(offset_type=np.uint16), pictures)) == 2
    assert len(failing(fixed_point(offset_type=np.uint16), rows)) == 2
    assert len(failing(fixed_point(max_taps=64), thumbnails)) == 2
