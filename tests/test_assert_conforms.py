import traceback

import ml_dtypes
import numpy as np
import pytest

import gscheck
from tests.support import needs
from tests.support.correct_kernels import KERNELS, flush_everything

RANDOM = np.random.default_rng(0)
X = RANDOM.random((1, 3, 6, 7), np.float32)
GRID = RANDOM.uniform(-1.1, 1.1, (1, 4, 5, 2)).astype(np.float32)
DEFAULTS = {"mode": "linear", "padding_mode": "zeros", "align_corners": 0}
Y = KERNELS["separable"](X, GRID, **DEFAULTS)


def failure(*arguments, raises=AssertionError, **keywords):
    with pytest.raises(raises) as caught:
        gscheck.assert_conforms(*arguments, **keywords)
    return str(caught.value)


def channels_last(array):
    return np.moveaxis(array, 1, -1)


@pytest.mark.parametrize("kernel", KERNELS.values())
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_correct_kernels_pass_in_any_spelling(kernel, dtype):
    x = X.astype(dtype)
    y = kernel(x, GRID, mode="cubic", padding_mode="border", align_corners=1)
    gscheck.assert_conforms(y, x, GRID, mode="bicubic", padding_mode="border", align_corners=True)


def test_arrays_may_come_in_any_form():
    gscheck.assert_conforms([Y], np.asfortranarray(X), GRID.astype(">f4"), align_corners=None)
    gscheck.assert_conforms([[[25.0]]], [[[10.0, 20, 40, 80]]], [[[-0.125]]], mode="bilinear", align_corners=np.False_)
    gscheck.assert_conforms(Y[:0], X[:0], GRID[:0])


def test_a_failure_reads_like_one_of_run():
    heading, count, place, diagnosis, *_ = failure(Y, X, GRID, align_corners=True).splitlines()
    assert heading == "FAIL  GridSample of [1, 3, 6, 7], [1, 4, 5, 2], opset 20"
    assert count.startswith("  60 of 60 elements differ; worst y[")
    assert place.startswith("  at grid (")
    assert diagnosis.startswith("  looks like: never_aligned.")


def test_one_slightly_wrong_element_fails():
    y = Y.copy()
    y[0, 1, 2, 3] += 1e-4
    assert "1 of 60 elements differs; worst y[0,1,2,3]" in failure(y, X, GRID)


@pytest.mark.parametrize(
    ("arguments", "mismatch", "hint"),
    [
        ((channels_last(Y), X, GRID), "shape [1, 4, 5, 3], expected [1, 3, 4, 5]", "output seems to have its channels"),
        ((channels_last(Y), channels_last(X), GRID), "expected [1, 6, 4, 5]", "first input and the output"),
        ((Y[0], X, GRID), "shape [3, 4, 5], expected [1, 3, 4, 5]", "lacks its batch axis"),
        ((X, Y, GRID), "shape [1, 3, 6, 7], expected [1, 3, 4, 5]", "input 1 and the output seem to be swapped"),
        ((Y.tolist(), X, GRID), "type float64, expected float32", "of a list"),
        ((Y, X.tolist(), GRID), "type float32, expected float64", "of a list"),
        ((Y.tolist(), X.tolist(), GRID.tolist()), "elements differ", "as float32 it passes"),
    ],
)
def test_a_wrong_shape_or_type_fails_with_a_hint(arguments, mismatch, hint):
    message = failure(*arguments)
    assert mismatch in message
    assert hint in message


def test_no_slip_is_named_that_does_not_fit():
    assert failure(Y[..., 1:], X, GRID).splitlines()[1:] == ["  y has the shape [1, 3, 4, 4], expected [1, 3, 4, 5]"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((Y, GRID, X), {}, "input 1 and input 2 seem to be swapped"),
        ((X, GRID, Y), {}, "the last input fits as the output"),
        ((Y[0], X[0], GRID[0]), {}, "the arrays seem to lack their batch axis"),
        ((Y, X), {}, 'needs the input "grid"'),
        ((Y, X, GRID, GRID), {}, "got 3 inputs, but GridSample has x and grid"),
        ((None, X, GRID), {}, "actual holds object"),
        ((Y, [[1], [1, 2]], GRID), {}, "input 1 cannot be converted to an array"),
        ((Y, X, GRID), {"padding": "zeros"}, 'did you mean "padding_mode"?'),
        ((Y, X, GRID), {"mode": {"cubic"}}, "is not one of linear, nearest or cubic"),
        ((Y, X, GRID), {"op": "GridSampler"}, "unknown operator"),
        ((GRID, np.ones((1, 2, 3), np.float32)), {"op": "AffineGrid"}, 'needs the input "size"'),
        ((GRID, np.ones((1, 2, 3), np.float32), [1, 1, -4, 5]), {"op": "AffineGrid"}, "-4"),
        (((X, X), X), {"op": "Split", "num_outputs": 3}, "got 2 outputs, but num_outputs is 3"),
        ((X, X), {"op": "Softmax", "axis": 9}, "not valid for Softmax"),
    ],
)
def test_invalid_arguments_are_no_assertion_errors(arguments, keywords, message):
    assert message in failure(*arguments, raises=gscheck.GscheckError, **keywords)


def test_what_cannot_be_checked_does_not_pass():
    assert failure(Y, X, GRID * np.nan).startswith("UNVERIFIED")
    assert "is random" in failure(X, X, op="RandomUniformLike")


def test_only_a_gpu_may_flush_subnormals():
    x = X * np.float32(1e-39)
    y = flush_everything(x, GRID, **DEFAULTS)
    assert "use gpu=True" in failure(y, x, GRID)
    gscheck.assert_conforms(y, x, GRID, gpu=True)


@pytest.mark.parametrize("keywords", [{"mode": "cubic"}, {"mode": "wrong"}])
def test_its_own_frames_are_hidden(keywords):
    with pytest.raises((AssertionError, gscheck.GscheckError)) as caught:
        gscheck.assert_conforms(Y, X, GRID, **keywords)
    frames = [frame for frame, _ in traceback.walk_tb(caught.tb)]
    assert [frame.f_code.co_filename for frame in frames if not frame.f_locals.get("__tracebackhide__")] == [__file__]


def test_a_built_in_operator_starts_no_process(monkeypatch):
    monkeypatch.delattr("gscheck.oracle.asking.Worker")
    gscheck.assert_conforms(np.pad(X, 1), X, [1] * 8, op="Pad")
    gscheck.assert_conforms(np.concatenate([X, X], 1), X, X, op="Concat", axis=1)
    assert "expected [3, 5, 8, 9]" in failure(X, X, op="Pad", pads=(1,) * 8)


@pytest.mark.slow
def test_other_operators_are_judged_by_the_oracle():
    softmax = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    gscheck.assert_conforms(softmax, X, op="Softmax", axis=1)
    assert "elements differ" in failure(softmax, X, op="Softmax")
    assert "expected [1, 3, 6, 7]" in failure(softmax[0], X, op="Softmax", axis=1)
    gscheck.assert_conforms(X.repeat(2, 2), X, None, np.float32([1, 1, 2, 1]), op="Resize")


@pytest.mark.slow
def test_torch_tensors():
    needs.backend("torch")
    import torch

    x, grid = torch.tensor(X, requires_grad=True), torch.tensor(GRID)
    sample = torch.nn.functional.grid_sample
    gscheck.assert_conforms(sample(x, grid, align_corners=True), x, grid, align_corners=True)
    y = sample(x.bfloat16().float(), grid, align_corners=False).bfloat16()
    gscheck.assert_conforms(y, x.bfloat16(), grid)
    assert "type bfloat16, expected float32" in failure(y, x, grid)
