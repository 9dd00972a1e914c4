"""An integer Resize may be off by a unit or two in any element, but not on average, and it must saturate."""

import functools

import numpy as np
import pytest

import gscheck
from tests.support import needs
from tests.support.image_libraries import PIPELINES, images_and_sizes
from tests.support.in_process import run_here
from tests.support.resize_kernels import axis_by_axis


def unrounded(x, *lists, **attrs):
    return axis_by_axis(x.astype(np.float32), *lists, **attrs).astype(np.float64)


def casting(cast):
    """A kernel for 8-bit images that is right but for its final cast."""

    def kernel(x, *lists, **attrs):
        if attrs["mode"] == "nearest":
            raise NotImplementedError
        return cast(unrounded(x, *lists, **attrs), np.iinfo(x.dtype)).astype(np.int64).astype(x.dtype)

    return kernel


@functools.cache
def integer_cases():
    cases = gscheck.load(suite="resize")
    return [case for case in cases if case.node.inputs[0].dtype == "uint8" and case.node.outputs[0].size < 2000]


def conforms(actual, x, **attrs):
    gscheck.assert_conforms(actual, x, op="Resize", sizes=list(actual.shape), **attrs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cast", "fault"),
    [
        (lambda y, limits: (np.rint(y) + 1).clip(limits.min, limits.max), "integer_result_biased"),
        (lambda y, limits: (np.rint(y) - 1).clip(limits.min, limits.max), "integer_result_biased"),
        (lambda y, limits: np.ceil(y).clip(limits.min, limits.max), "integer_result_biased"),
        (lambda y, limits: np.rint(y), "overshoot_wraps"),
    ],
    ids=["one more", "one less", "rounded up", "wrapped"],
)
def test_a_wrong_cast_fails_the_suite_and_is_named(cast, fault):
    assert [finding.title for finding in run_here(casting(cast), integer_cases()).findings] == [fault]


@pytest.mark.slow
@pytest.mark.parametrize(("cast", "is_reported"), [(np.rint, False), (np.trunc, True)])
def test_truncation_passes_and_is_reported(cast, is_reported):
    run = run_here(casting(lambda y, limits: cast(y).clip(limits.min, limits.max)), integer_cases())
    assert run.exit_code == 0
    assert any("truncates" in remark for result in run.results for remark in result.remarks) == is_reported


def test_a_flat_image_may_be_one_too_bright_in_a_place_but_not_throughout():
    x, y = np.full((8, 8), 100, np.uint8), np.full((13, 11), 100, np.uint8)
    y[3, 4] = 101
    conforms(y, x, mode="linear")
    with pytest.raises(AssertionError, match=r"1\.00 too high on average"):
        conforms(np.full_like(y, 101), x, mode="linear")


def test_an_overshoot_must_saturate():
    x = np.uint8([0, 0, 255, 255])
    conforms(np.uint8([0, 0, 0, 58, 197, 255, 255, 255]), x, mode="cubic")
    with pytest.raises(AssertionError, match="overshoot_wraps"):
        conforms(np.uint8([0, 247, 229, 58, 197, 26, 8, 255]), x, mode="cubic")


@pytest.mark.slow
@pytest.mark.parametrize("name", PIPELINES)
def test_real_image_libraries_pass(name):
    needs.module(name.split()[0])
    resize, attrs = PIPELINES[name]
    for image, size in images_and_sizes(45):
        conforms(resize(image, size), image, **attrs)
