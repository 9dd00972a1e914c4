import signal
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

import gscheck
from tests.support import needs, optimised_kernels
from tests.support.cases import default_cases, row_case


@pytest.mark.slow
def test_load_and_run(write):
    run = gscheck.run(gscheck.load(write([row_case(pin=[25, 50]), row_case("wrong", pin=[0, 0])])), "numpy", "ort")
    verdicts = [(result.case, result.backend, result.status) for result in run.results]
    assert verdicts == [
        ("row", "numpy", "pass"),
        ("row", "ort", "pass"),
        ("wrong", "numpy", "fail"),
        ("wrong", "ort", "fail"),
    ]
    assert run.exit_code == 1


def test_an_invalid_fixture_raises(write):
    with pytest.raises(gscheck.GscheckError, match="1 value, but shape"):
        gscheck.load(write([row_case(pin=[1])]))


def test_every_public_name_exists():
    assert all(getattr(gscheck, name) for name in gscheck.__all__)


@pytest.fixture
def cases(write):
    return gscheck.load(write([row_case("first", pin=[25, 50]), row_case("second", xs=[-0.25, 0.25], pin=[20, 40])]))


def shifted(x, grid, by=0, **attributes):
    return gscheck.grid_sample(x, grid, **attributes) + by


def test_functions_and_names_keep_their_order_and_get_distinct_labels(cases):
    def ort(*inputs, **attributes):
        return shifted(*inputs, **attributes)

    lambdas = [lambda *inputs, by=by, **attributes: shifted(*inputs, by, **attributes) for by in (0, 1)]
    run = gscheck.run(cases[:1], ort, "ort", *lambdas, partial(shifted, by=1))
    assert [(result.backend, result.status, result.again) for result in run.results] == [
        ("ort-2", "pass", ""),
        ("ort", "pass", ""),
        ("<lambda>", "pass", ""),
        ("<lambda>-2", "fail", ""),
        ("shifted", "fail", ""),
    ]


@pytest.mark.slow
def test_a_function_gets_the_verdicts_that_it_gets_in_a_worker():
    path = needs.EXAMPLES / "kernel.py"
    namespace = {}
    exec(path.read_text(), namespace)  # As in a notebook, the function belongs to no module that can be imported.
    cases = [case for case in default_cases() if "nearest" in case.name]
    here, in_worker = (
        [(result.id, result.status, result.message, result.diagnosis) for result in gscheck.run(cases, each).results]
        for each in (namespace["grid_sample"], f"py:{path}:grid_sample")
    )
    assert here == in_worker
    assert {status for _, status, *_ in here} >= {"pass", "fail", "unsupported"}


@pytest.mark.slow
def test_a_long_run_calls_a_closure_on_the_callers_thread(cases, monkeypatch):
    monkeypatch.setattr("gscheck.runner.sources.fixtures.usable_cores", lambda: 16)
    threads = []

    def kernel(*inputs, **attributes):
        threads.append(threading.current_thread())
        return shifted(*inputs, **attributes)

    assert gscheck.run(cases * 250, kernel).exit_code == 0
    assert threads == [threading.current_thread()] * 500


@pytest.mark.slow
def test_the_callers_numpy_error_settings_do_not_break_the_judge():
    def kernel(*inputs, **attributes):
        with np.errstate(all="ignore"):
            return gscheck.grid_sample(*inputs, **attributes)

    cases = gscheck.load(suite="edge")
    with np.errstate(all="raise"):
        assert gscheck.run(cases, kernel).exit_code == 0


def test_info_and_out(cases):
    def kernel(x, grid, *, out, **attributes):
        out[..., 0] = gscheck.grid_sample(x, grid, **attributes)[..., 0]

    assert "1 of 2 elements never written" in gscheck.run(cases, kernel).results[0].message
    kernel.info = gscheck.Info("mine", "1", ranks=(5, 5))
    assert gscheck.run(cases, kernel).results[0].status == "unsupported"


@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        (lambda x: 1 / 0, "error", "ZeroDivisionError"),
        (lambda x: sys.exit(3), "error", "SystemExit: 3"),
        (lambda x: time.sleep(0.6), "error", "no answer within 0.5 s"),
        (lambda x: x.fill(0), "fail", "input"),
    ],
)
def test_a_function_that_misbehaves_harms_no_other_backend(cases, action, status, message):
    def kernel(x, grid, **attributes):
        y = gscheck.grid_sample(x, grid, **attributes)
        action(x)
        return y

    bad, good = gscheck.run(cases[:1], kernel, shifted, timeout=0.05 if "answer" in message else 60).results
    assert (bad.status, good.status) == (status, "pass")
    assert message in bad.message


def test_a_function_gets_its_inputs_at_the_same_address_again(cases):
    results = gscheck.run(cases, optimised_kernels.keeps_the_grid_at_an_address).results
    assert [result.status for result in results] == ["pass", "fail"]


def test_the_tolerance_applies_to_a_function(write):
    cases = gscheck.load(write([row_case(pin=[25, 50], tolerance=1)]))
    nearly = partial(shifted, by=0.5)
    assert [gscheck.run(cases, nearly, tolerance=mode).exit_code for mode in ("fixture", "auto")] == [0, 1]


def test_ctrl_c_stops_a_function_that_hangs(cases):
    stopped = []

    def kernel(*inputs, **attributes):
        try:
            signal.raise_signal(signal.SIGINT)
            time.sleep(20)
        finally:
            stopped.append(True)

    with pytest.raises(KeyboardInterrupt):
        gscheck.run(cases, kernel)
    assert stopped == [True]


def test_a_backend_that_is_neither_a_name_nor_a_function(cases):
    with pytest.raises(gscheck.GscheckError, match="backend 2 is of type list"):
        gscheck.run(cases, "ort", [shifted])
