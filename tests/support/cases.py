"""Small cases, as a fixture spells them and as the judge takes them."""

import functools

import numpy as np

import gscheck
from gscheck import bundled
from gscheck.core.policy import DEFAULT_POLICY, ToleranceMode
from gscheck.core.tensor import Output
from gscheck.judge.compare import Criterion
from gscheck.ops import find_operator, operator_of
from gscheck.ops.gridsample.expectation import GridSampleExpectation
from gscheck.ops.gridsample.reference import GridSampler

ROW = [10, 20, 40, 80]
GRID_SAMPLE = find_operator("GridSample")
RESIZE = find_operator("Resize")


@functools.cache
def default_cases():
    return [case for suite in bundled.DEFAULT_SUITES for case in gscheck.load(suite=suite)]


def tensor(shape, values=None, dtype="float32", **more):
    """`values` is a list, or a generator such as {"kind": "random"}."""
    entry = {"dtype": dtype, "shape": list(shape)}
    if isinstance(values, dict):
        entry["data"] = values
    elif values is not None:
        entry["data"] = {"kind": "values", "values": values}
    return entry | more


def row_case(name="row", xs=(-0.125, 0.375), pin=None, attrs=None, dtype="float32", **more):
    """Points along the one-row image ROW. With the defaults, the answer is 25 and 50."""
    grid = [value for x in xs for value in (x, 0)]
    return {
        "name": name,
        "attrs": attrs or {},
        "inputs": {"x": tensor([1, 1, 1, 4], ROW, dtype), "grid": tensor([1, 1, len(xs), 2], grid)},
        "outputs": {"y": tensor([1, 1, 1, len(xs)], pin, dtype)},
        **more,
    }


def random_case(name, x, grid, dtype="float32", **attrs):
    inputs = {"x": tensor(x, {"kind": "random"}, dtype), "grid": tensor(grid, {"kind": "random", "scale": 1.3}, dtype)}
    return {
        "name": name,
        "attrs": attrs,
        "inputs": inputs,
        "outputs": {"y": tensor([*x[:2], *grid[1:-1]], None, dtype)},
    }


def line(pixels, xs, dtype=np.float32):
    """An image and a grid with one spatial axis."""
    return np.array(pixels, dtype).reshape(1, 1, -1), np.array(xs, np.float32).reshape(1, -1, 1)


def criterion_for(x, grid, *, tolerance=None, auto=False, pin=None, allow_nan=True, **attrs):
    sampler = GridSampler(x, grid, **attrs)
    values = sampler.run()
    build = None if pin is None else lambda: np.array(pin, x.dtype).reshape(values.shape)
    output = Output("y", x.dtype.name, values.shape, build, "", tolerance, allow_nan)
    return Criterion(
        output, GridSampleExpectation(sampler, values), ToleranceMode.AUTO if auto else ToleranceMode.FIXTURE
    )


def accepts(criterion, values):
    """For each element, whether that value would pass."""
    actual = np.array(values, criterion.expected.dtype)
    return (~criterion.compare(actual).wrong).tolist()


def classes_of(node):
    """A GridSample node's class on each dimension."""
    return GRID_SAMPLE.space.classes_at(GRID_SAMPLE.space.measure(GRID_SAMPLE.traits(node), GRID_SAMPLE.call(node)))


def expectation_of(call):
    """What the built-in reference expects of a call's one output."""
    operator = operator_of(call)
    (expectation,) = operator.expectations(call, operator.reference(call), DEFAULT_POLICY)
    return expectation
