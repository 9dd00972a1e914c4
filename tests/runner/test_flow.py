"""The three steps, each by itself: plan, execute and judge."""

import builtins
import subprocess
import threading
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

import gscheck
from gscheck.backends.protocol import NoKernelError
from gscheck.backends.registry import parse_backend
from gscheck.core.backend import BackendRecord, Info
from gscheck.core.case import Case, SkipRule
from gscheck.core.node import Opset
from gscheck.core.observation import (
    Crashed,
    Declined,
    Misbehaved,
    NodeRequest,
    NotRun,
    Observation,
    Raised,
    Returned,
    TimedOut,
)
from gscheck.core.run import RunLog
from gscheck.judge.verdict import judge
from gscheck.ops.gridsample.recipes import node_of
from gscheck.oracle.expected import Answer, expect
from gscheck.runner.check import check_case
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.jobs import Job
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.runner.plan import plan
from gscheck.workers.executor import execute
from tests.support.cases import ROW
from tests.support.in_process import executor_for

#: Three points of the image ROW. The first is an exact tie, which goes to the even pixel, so the answer is 10, 40, 80.
X = np.float32(ROW).reshape(1, 1, 1, 4)
GRID = np.float32([[-0.5, 0], [0.25, 0], [0.75, 0]]).reshape(1, 1, 3, 2)
CASE = Case("row", "ai.onnx.GridSample", node_of(X, GRID, {"mode": "nearest"}))


def backend_with(spec="phone=exec:adb", **info):
    return BackendRecord(parse_backend(spec), Info("a phone", "1", **info))


def returned(*values, dtype=np.float32):
    return Returned((np.array(values, dtype).reshape(1, 1, 1, -1),))


def verdict_on(outcome, case=CASE):
    return judge(case, Observation(backend_with(), outcome, Opset(20)), expect(case))


def test_an_array_is_judged_with_no_worker_file_or_thread(monkeypatch):
    def forbidden(*arguments, **keywords):
        raise AssertionError("judging must not need this")

    monkeypatch.setattr(subprocess, "Popen", forbidden)
    monkeypatch.setattr(threading.Thread, "start", forbidden)
    monkeypatch.setattr(builtins, "open", forbidden)
    monkeypatch.setattr("io.open", forbidden)

    assert verdict_on(returned(10, 40, 80)).status == "pass"
    result = verdict_on(returned(20, 40, 80))
    assert result.status == "fail"
    assert result.message == "1 of 3 elements differs; worst y[0,0,0,0]: got 20, expected 10 (allowed ±1.1e-4)"
    monkeypatch.undo()  # The catalogue is imported on first use.
    (result,) = conclude(Observed(RunLog((backend_with(),), (result,)), lambda _: CASE)).results
    assert "ties_up" in [suspect.name for suspect in result.suspects]


@pytest.mark.parametrize(
    ("outcome", "status", "failure"),
    [
        (returned(10, 40, 81), "fail", "wrong values"),
        (returned(10, 40), "fail", "wrong shape"),
        (returned(10, 40, 80, dtype=np.float64), "fail", "wrong type"),
        (Returned(()), "fail", "wrong output count"),
        (Misbehaved("overrun", "wrote past the end", returned(10, 40, 80).outputs), "fail", "misbehaviour"),
        (Declined("no nearest"), "unsupported", None),
        (Raised("KeyError"), "error", "exception"),
        (Crashed("SIGSEGV"), "error", "crash"),
        (TimedOut("no answer"), "error", "timeout"),
    ],
)
def test_each_outcome_has_its_verdict(outcome, status, failure):
    result = verdict_on(outcome)
    assert result.status == status
    assert result.failure == failure


def test_judging_twice_gives_equal_frozen_results():
    first = verdict_on(returned(20, 40, 80))
    again = verdict_on(returned(20, 40, 80))
    assert first.changed(sample=None, plane=None) == again.changed(sample=None, plane=None)
    with pytest.raises(FrozenInstanceError):
        first.message = ""


@pytest.mark.parametrize(
    ("case", "backend", "status"),
    [
        (CASE, backend_with(ranks=(5, 5)), "unsupported"),
        (replace(CASE, opset_stated=True), backend_with(opsets=(16, 19)), "unsupported"),
        (replace(CASE, skip_gpu=SkipRule("todo", "later")), backend_with(gpu=True), "skip"),
        (CASE, backend_with("mine=numpy:"), "unverified"),
        (replace(CASE, node=None, unbuildable_reason="an unknown generator"), backend_with(), "unverified"),
    ],
)
def test_planning_needs_only_what_the_backend_says_of_itself(case, backend, status):
    planned = plan(Job(case), backend, DEFAULT_OPTIONS)
    assert isinstance(planned, NotRun)
    assert planned.status == status


def test_an_older_opset_is_one_more_call_of_the_request():
    linear = replace(CASE, node=node_of(X, GRID, {"mode": "linear"}))
    spellings = []

    class OnlyOpset16:
        info = Info("old", "1")

        def run(self, call):
            spellings.append(call.attrs["mode"])
            if call.opset.version >= 20:
                raise NoKernelError("too new")
            return [gscheck.grid_sample(*call.inputs)]

    executor = executor_for(OnlyOpset16())
    request = plan(Job(linear), executor.backend, DEFAULT_OPTIONS)
    assert isinstance(request, NodeRequest)
    observation = execute(request, executor)
    assert spellings == ["linear", "bilinear"]
    assert observation.opset.version < 20
    assert judge(linear, observation, expect(linear)).status == "pass"


def test_a_kernel_in_this_process_cannot_change_the_inputs_of_the_reference():
    def clears_its_inputs(x, grid, **attrs):
        x[...] = 0
        return np.zeros((1, 1, 1, 3), np.float32)

    (checked,) = check_case(CASE, [executor_for(clears_its_inputs)])
    assert checked.result.wrong == 3


def test_the_oracle_runs_once_for_all_backends_and_not_at_all_if_they_decline():
    calls = []

    def oracle(call):
        calls.append(call)
        return Answer([gscheck.grid_sample(*call.inputs, **call.keywords)])

    def declines(x, grid, **attrs):
        raise NotImplementedError

    check_case(CASE, [executor_for(declines)], oracle=oracle)
    assert len(calls) == 0
    check_case(CASE, [executor_for(gscheck.grid_sample), executor_for(gscheck.grid_sample)], oracle=oracle)
    assert len(calls) == 1


def test_an_exception_that_comes_only_with_dynamic_axes_is_explained():
    class NeedsFixedSizes:
        info = Info("static", "1")

        def run(self, call):
            if call.dynamic_axes:
                raise ValueError("unknown size")
            return [gscheck.grid_sample(*call.inputs, **call.keywords)]

    (checked,) = check_case(CASE, [executor_for(NeedsFixedSizes())], RunOptions(dynamic_axes=True))
    assert checked.result.status == "error"
    assert checked.result.cause == "only with dynamic axes"
