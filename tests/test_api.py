import pytest

import gscheck
from tests.support.cases import row_case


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
