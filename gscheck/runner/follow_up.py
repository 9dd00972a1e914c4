"""Further requests that narrow down a failure. They add to a result's explanation, and never change its status."""

from collections.abc import Callable
from dataclasses import replace

from gscheck.execute.executor import Executor, execute
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.verdict import judge
from gscheck.model.backend import Info
from gscheck.model.case import Case
from gscheck.model.observation import Observation
from gscheck.model.request import NodeRequest
from gscheck.model.result import Result, Status

_ONLY_WITH_DYNAMIC_AXES = "only with dynamic axes"


def follow_up(
    result: Result,
    case: Case,
    observation: Observation,
    expected: Callable[[Info], Expected | NothingExpected],
    executor: Executor,
) -> Result:
    """If a case failed with `--dynamic-axes`, try it with fixed sizes, and say so if it passes then."""
    call = observation.call
    if call is None or not call.dynamic_axes or case.expect_error:
        return result
    retry = execute(NodeRequest(replace(call, dynamic_axes=False)), executor)
    if retry.outputs is None or judge(case, retry, expected(retry.backend.info)).status is not Status.PASS:
        return result
    return replace(
        result,
        details=("it passes in a fresh session with fixed sizes, so a size may be kept from an earlier call",),
        suspects=(),
        pattern=_ONLY_WITH_DYNAMIC_AXES,
        cause=_ONLY_WITH_DYNAMIC_AXES,
    )
