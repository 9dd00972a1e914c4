"""The Python interface: load cases, run them, judge an output, and call the reference."""

import os
from collections.abc import Iterable
from pathlib import Path

from gscheck.backends.registry import parse_backends
from gscheck.errors import GscheckError
from gscheck.execute.worker import DEFAULT_TIMEOUT
from gscheck.fixture.loading import LoadedFixtures
from gscheck.judge.summary import summarise
from gscheck.model.backend import Info
from gscheck.model.case import Case
from gscheck.model.node import Call
from gscheck.model.policy import Policy, ToleranceMode
from gscheck.model.result import Result, Status
from gscheck.model.run import Run
from gscheck.ops import DEFAULT_OPERATOR, find_operator, grid_sample
from gscheck.report.formatting import explanation, opset_name, warnings
from gscheck.runner.given.arguments import to_array, to_fixture_attrs, to_outputs, to_precision
from gscheck.runner.given.judging import judge_given
from gscheck.runner.given.node import Given
from gscheck.runner.jobs import make_jobs
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.run import run_jobs

__all__ = ["Call", "GscheckError", "Info", "Result", "Run", "assert_conforms", "grid_sample", "load", "run"]


def load(*paths: str | os.PathLike[str], suite: str | None = None, op: str | None = None) -> list[Case]:
    """Read the cases of some files and folders, and of a bundled suite. Raises GscheckError if any is invalid."""
    return LoadedFixtures(map(Path, paths), [suite] if suite else [], op=op).cases()


def run(cases: Iterable[Case], *backends: str, tolerance: str = "fixture", timeout: float = DEFAULT_TIMEOUT) -> Run:
    """Run cases on backends that are written as for `-b`. With no backend, they run on `ort`."""
    if tolerance not in tuple(ToleranceMode):
        raise GscheckError(f'unknown tolerance "{tolerance}"', 'use "fixture" or "auto"')
    options = RunOptions(policy=Policy(ToleranceMode(tolerance)), timeout=timeout)
    with Lane(parse_backends(backends), timeout) as lane:
        log = run_jobs(make_jobs(list(cases), options), lane, options)
    if log.interrupted:
        raise KeyboardInterrupt
    return summarise(log)


def assert_conforms(
    actual: object,
    *inputs: object,
    op: str = DEFAULT_OPERATOR,
    precision: object = None,
    position_precision: object = None,
    gpu: bool = False,
    **attributes: object,
) -> None:
    """Raise AssertionError unless `actual` is a right output of the operator for these inputs and attributes.

    Each tensor may be anything that converts to an array. The inputs are in ONNX's order, with None for one that is
    left out. `precision` and `position_precision` are the float types in which the kernel may compute, and `gpu` lets
    it flush subnormals. An output that cannot be checked at all fails too. Invalid arguments raise GscheckError.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line as the place of the failure.
    try:
        operator = find_operator(op)
        arrays = [None if value is None else to_array(value, f"input {at}") for at, value in enumerate(inputs, 1)]
        attrs = to_fixture_attrs(operator, attributes)
        given = Given("actual", operator, attrs, tuple(arrays), to_outputs(actual), gpu)
        policy = Policy(precision=to_precision(precision), position_precision=to_precision(position_precision))
        judged = judge_given(given, policy, gpu_option="gpu=True")
    except GscheckError as error:
        raise error.with_traceback(None) from None  # The mistake is the caller's, so gscheck's frames are only noise.
    if judged.results[0].status is not Status.PASS:
        raise AssertionError(_describe_failure(judged))


def _describe_failure(judged: Run) -> str:
    (result,) = judged.results
    lines = explanation(result)
    lines += [f"fix: {finding.fault.fix}" for finding in judged.findings if finding.fault]
    lines += [f"warning: {warning}" for warning in warnings(judged)]
    heading = f"{result.status.upper()}  {result.op_name} of {result.shapes}, {opset_name(result)}"
    return "\n  ".join([heading, *lines])
