"""The Python interface: load cases, run them, judge an output, and call the reference."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from gscheck.backends.registry import parse_backends
from gscheck.core.backend import BackendSpec, Info
from gscheck.core.case import Case
from gscheck.core.node import Call
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Result, Status
from gscheck.core.run import Run
from gscheck.errors import GscheckError
from gscheck.fixture.loading import LoadedFixtures
from gscheck.ops import DEFAULT_OPERATOR, find_operator, grid_sample
from gscheck.report import formatting
from gscheck.runner.conclusion import conclude
from gscheck.runner.jobs import make_jobs
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.sources.fixtures import run_jobs
from gscheck.runner.sources.saved.arrays import to_array, to_fixture_attrs, to_outputs, to_precision
from gscheck.runner.sources.saved.call import SavedCall
from gscheck.runner.sources.saved.source import judge_given
from gscheck.workers.given_function import FunctionSpec, function_spec
from gscheck.workers.worker import DEFAULT_TIMEOUT

__all__ = ["Call", "GscheckError", "Info", "Result", "Run", "assert_conforms", "grid_sample", "load", "run"]


def load(*paths: str | os.PathLike[str], suite: str | None = None, op: str | None = None) -> list[Case]:
    """Read the cases of some files and folders, and of a bundled suite. Raises GscheckError if any is invalid."""
    return LoadedFixtures(map(Path, paths), [suite] if suite else [], op=op).cases()


def run(
    cases: Iterable[Case],
    *backends: str | Callable[..., Any],
    tolerance: str = "fixture",
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run cases on backends. Each is written as for `-b`, or is a function. With none, the cases run on `ort`.

    A function is called as the `py:` backend calls one, but in this process. So a crash ends the process, and
    `timeout` cannot stop a call: it only makes an error of an answer that comes too late.
    """
    if tolerance not in tuple(ToleranceMode):
        raise GscheckError(f'unknown tolerance "{tolerance}"', 'use "fixture" or "auto"')
    specs = _backend_specs(backends)
    # A function need not be thread-safe, so it gets one case at a time.
    lanes = 1 if any(isinstance(spec, FunctionSpec) for spec in specs) else None
    options = RunOptions(policy=Policy(ToleranceMode(tolerance)), timeout=timeout, lanes=lanes)
    with Lane(specs, timeout) as lane:
        finished = conclude(run_jobs(make_jobs(list(cases), options), lane, options))
    if finished.interrupted:
        raise KeyboardInterrupt
    return finished


def _backend_specs(backends: Sequence[object]) -> list[BackendSpec]:
    """The specs keep the order of the arguments. A function gets a label that no other backend has."""
    names = [backend for backend in backends if isinstance(backend, str)]
    if len(names) == len(backends):
        return parse_backends(names)
    specs = parse_backends(names) if names else []
    for position, backend in enumerate(backends):
        if callable(backend):
            specs.insert(position, function_spec(backend, [spec.label for spec in specs]))
        elif not isinstance(backend, str):
            cause = f"backend {position + 1} is of type {type(backend).__name__}"
            raise GscheckError(cause, 'give a name such as "ort", or a function')
    return specs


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
        given = SavedCall("actual", operator, attrs, tuple(arrays), to_outputs(actual), gpu)
        policy = Policy(precision=to_precision(precision), position_precision=to_precision(position_precision))
        judged = judge_given(given, policy, gpu_option="gpu=True")
    except GscheckError as error:
        raise error.with_traceback(None) from None  # The mistake is the caller's, so gscheck's frames are only noise.
    if judged.results[0].status is not Status.PASS:
        raise AssertionError(_describe_failure(judged))
    if part := formatting.mostly_unchecked(judged):
        warnings.warn(f"it conforms only in part, with {part}; {judged.results[0].message}", stacklevel=2)


def _describe_failure(judged: Run) -> str:
    (result,) = judged.results
    lines = formatting.explanation(result)
    lines += [f"fix: {finding.fault.fix}" for finding in judged.findings if finding.fault]
    lines += [f"warning: {warning}" for warning in formatting.warnings(judged)]
    heading = f"{result.status.upper()}  {result.op_name} of {result.facts.shapes}, {formatting.opset_name(result)}"
    return "\n  ".join([heading, *lines])
