"""A failure that no fault explains has its taps measured. Each kernel here has a bug whose taps are known exactly."""

import json

import numpy as np
import pytest

import gscheck
from gscheck.diagnose.measured.axes import Guess, MeasuredTaps, fit_axes
from gscheck.fixture.loading import load_or_default
from gscheck.ops.fault import Catalogue
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.filters import Filter
from tests.support.in_process import run_here

HEIGHT, WIDTH = 12, 16


def tensor(shape, seed):
    return {"dtype": "float32", "shape": shape, "data": {"kind": "random", "seed": seed}}


def literal(array, dtype="float32"):
    return {"dtype": dtype, "shape": list(array.shape), "data": {"kind": "values", "values": array.ravel().tolist()}}


def warp_case(name="warp", seed=1):
    grid = np.random.default_rng(seed).uniform(-1.05, 1.05, (1, 9, 11, 2)).round(4)
    return {
        "name": name,
        "inputs": {
            "x": tensor([1, 2, HEIGHT, WIDTH], seed),
            "grid": literal(grid),
        },
        "outputs": {"y": {"dtype": "float32", "shape": [1, 2, 9, 11]}},
    }


def bilinear(x, grid, *, weigh=lambda weight: weight, checks_the_right_edge=True):
    """Under `zeros` and with unaligned corners."""
    position = ((grid[0].astype(np.float64) + 1) * [WIDTH, HEIGHT] - 1) / 2
    floor = np.floor(position).astype(int)
    flat = np.pad(x[0].reshape(len(x[0]), -1), ((0, 0), (0, 2 * WIDTH)))
    total = 0
    for step in np.ndindex(2, 2):
        column, row = np.moveaxis(floor + step, -1, 0)
        weight = weigh((1 - abs(position - floor - step)).prod(axis=-1))
        is_read = (column >= 0) & (row >= 0) & (row < HEIGHT) & ((column < WIDTH) | (not checks_the_right_edge))
        total = total + flat[:, row * WIDTH + column] * weight * is_read
    return total[None].astype(x.dtype)


@pytest.fixture
def measure(write, monkeypatch):
    """The one failure of a kernel on a case, with no catalogue to help."""
    monkeypatch.setattr(Catalogue, "faults", ())

    def failure_of(kernel, case=None, **top):
        cases = load_or_default([write([case or warp_case()], **top)], [], None).cases()
        (failure,) = run_here(kernel, cases, auto=True).failing
        return failure.evidence.measured

    return failure_of


def said(measurement):
    return "\n".join(measurement.statements)


def test_a_measured_shift_is_not_offered_a_precision_that_would_hide_it(write):
    def shifted(x, grid, **_):
        return bilinear(x, grid + 0.02 / np.array([WIDTH, HEIGHT]))

    cases = load_or_default([write([warp_case()])], [], None).cases()
    (failure,) = run_here(shifted, cases, auto=True).failing
    assert "0.01 pixels too high" in said(failure.evidence.measured)
    assert failure.evidence.narrower is None


def test_a_tap_past_the_end_of_a_row_is_found_in_the_next_row(measure):
    measurement = measure(lambda x, grid, **_: bilinear(x, grid, checks_the_right_edge=False))
    stray = [tap for tap in measurement.taps if tap.right == 0]
    assert stray
    assert {tap.index[-1] for tap in stray} == {0}
    assert f"the tap ({WIDTH}, " in said(measurement)


def test_weights_of_seven_bits_are_found(measure):
    measurement = measure(lambda x, grid, **_: bilinear(x, grid, weigh=lambda weight: np.floor(weight * 128) / 128))
    assert "weights are multiples of 1/128, and sum to" in said(measurement)
    assert [tap.measured for tap in measurement.taps] == pytest.approx(
        [np.floor(tap.right * 128) / 128 for tap in measurement.taps], abs=1e-5
    )


def test_positions_that_drift_are_found_with_their_rate(measure):
    def resize(x, roi, scales, sizes, **_):
        positions = (np.arange(90) + 0.5) * 200 / 90 - 0.5 + 3.1e-4 * np.arange(90)
        return np.apply_along_axis(lambda line: np.interp(positions, np.arange(200), line), -1, x).astype(x.dtype)

    sizes = [1, 1, 6, 90]
    case = {
        "name": "wide",
        "attrs": {"mode": "linear"},
        "inputs": {"X": tensor([1, 1, 6, 200], 1), "sizes": literal(np.array(sizes), "int64")},
        "outputs": {"Y": {"dtype": "float32", "shape": sizes}},
    }
    assert "along x, positions drift by 3.1e-4 pixels for each output pixel" in said(measure(resize, case, op="Resize"))


def test_ignored_strides_are_found(measure):
    def column_major(x, grid, **_):
        return bilinear(x.reshape(1, 2, WIDTH, HEIGHT).transpose(0, 1, 3, 2), grid)

    assert f"with the strides [384, 192, 1, {HEIGHT}]" in said(measure(column_major))


@pytest.mark.parametrize(
    ("finish", "statement"),
    [
        (lambda y: np.maximum(y, 0), "it clamps: sums"),
        (lambda y: np.sin(20 * y), "it is not linear in x"),
        (lambda y: y + 3, "is 3 if x is all zeros"),
    ],
)
def test_a_kernel_that_is_not_linear_is_not_blamed_for_its_taps(measure, finish, statement):
    measurement = measure(lambda x, grid, **_: finish(bilinear(x, grid)))
    assert statement in said(measurement)
    assert "where it should weigh" not in said(measurement)


def test_a_few_dozen_calls_measure_all_the_pixels(measure):
    images = set()

    def kernel(x, grid, **_):
        if x.shape == (1, 2, HEIGHT, WIDTH):
            images.add(x.tobytes())
        return bilinear(x, grid) * np.float32(0.9)

    assert "weights are 0.9 times the right ones" in said(measure(kernel))
    assert len(images) < 60


def test_a_name_that_fits_one_image_by_chance_is_dropped(write):
    """The image is symmetric about a diagonal, so on it negated coordinates give what swapped ones give."""
    rng = np.random.default_rng(0)
    image, grid = rng.random((8, 8)).round(3), rng.uniform(-0.8, 0.8, (1, 6, 6, 2)).round(3)
    case = {
        "name": "mirrored",
        "inputs": {
            "x": literal((image + image[::-1, ::-1].T)[None, None]),
            "grid": literal(grid),
        },
        "outputs": {"y": {"dtype": "float32", "shape": [1, 1, 6, 6]}},
    }
    cases = load_or_default([write([case])], [], None).cases()

    def suspects(change):
        (failure,) = run_here(lambda x, grid, **_: gscheck.grid_sample(x, change(grid)), cases, auto=True).failing
        return [each.name for each in failure.evidence.suspects]

    assert suspects(lambda grid: grid[..., ::-1])
    assert not suspects(np.negative)


KERNEL = """
import gscheck
def leaky(x, grid, **attributes):
    return gscheck.grid_sample(x * 0.9 + x[:, :, ::-1] * 0.1, grid, **attributes)
"""


@pytest.mark.slow
def test_reports_and_explain_show_the_taps_and_judge_has_none(cli, write, tmp_path):
    write([warp_case()])
    write(KERNEL, "leaky.py")
    backend = ("-b", "py:leaky.py:leaky")
    (result,) = cli.results("cases.json", *backend, "--html", "report.html", code=1).values()
    taps = result["measured"]["taps"]
    assert sum(tap["measured"] for tap in taps) == pytest.approx(sum(tap["right"] for tap in taps), abs=1e-4)
    assert sum(tap["measured"] for tap in taps if not tap["right"]) == pytest.approx(0.1, abs=0.05)
    assert result["measured"]["element"] in (tmp_path / "report.html").read_text()
    index = result["measured"]["element"].strip("y[]")
    explained = cli("explain", "cases.json", "warp", "--index", index, *backend).stdout
    assert all(f"x[{','.join(map(str, tap['index']))}]" in explained for tap in taps)

    rng = np.random.default_rng(0)
    x, grid = rng.random((1, 1, 8, 8), np.float32), rng.uniform(-1, 1, (1, 6, 6, 2)).astype(np.float32)
    for name, array in {"x": x, "grid": grid, "y": gscheck.grid_sample(x[:, :, ::-1] * 0.1 + x * 0.9, grid)}.items():
        np.save(tmp_path / f"{name}.npy", array)
    cli("judge", "x.npy", "grid.npy", "--actual", "y.npy", "--json", "judged.json", code=1)
    assert json.loads((tmp_path / "judged.json").read_text())["results"][0]["measured"] is None


def test_a_filter_that_is_far_wider_than_the_measured_taps_is_not_tried():
    """Comparing its 65,536 taps with each other would take 200 GB."""
    right = AxisMap(0, 1 << 22, 1, Filter("linear", stretch=32768.0), "border").at(np.arange(1.0, 49) * 32768 + 0.25)
    indices, _, weights = right.with_filter(stretch=1.0).taps()
    (found,) = fit_axes(MeasuredTaps([indices], weights, np.full(48, 1e-6)), [Guess(right, 32768.0)])
    assert (found.filter.mode, found.filter.stretch) == ("linear", 1)
