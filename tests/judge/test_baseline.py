import pytest

from gscheck.judge.baseline import Baseline, Entry
from gscheck.model.result import BackendRecord, Result, Run, Status

KEY = ("f::c", "b", 20)


def run_of(status, wrong=0, strict=False):
    result = Result("f", "c", "b", "ai.onnx.GridSample", 20, Status(status), "what it said", wrong=wrong)
    passing = Result("f", "other", "b", "ai.onnx.GridSample", 20, Status.PASS)
    return Run((BackendRecord("b", "ort", "ORT", "2"),), (result, passing), strict)


@pytest.mark.parametrize(
    ("recorded", "status", "wrong", "standing", "exit_codes"),
    [
        ("fail", "fail", 3, "known", (0, 0)),
        ("fail", "fail", 2, "known", (0, 0)),
        ("fail", "fail", 4, "changed", (1, 1)),
        ("fail", "error", 0, "changed", (1, 1)),
        ("fail", "pass", 0, "fixed", (0, 1)),
        ("fail", "unsupported", 0, "changed", (0, 1)),
        ("unsupported", "unsupported", 0, "known", (0, 0)),
        ("unsupported", "fail", 1, "changed", (1, 1)),
        ("error", "error", 0, "known", (0, 0)),
        ("fail", "skip", 0, None, (0, 0)),
    ],
)
def test_standing(recorded, status, wrong, standing, exit_codes):
    baseline = Baseline({KEY: Entry(Status(recorded), "why", 3)})
    runs = [baseline.apply(run_of(status, wrong, strict)) for strict in (False, True)]
    assert (runs[0].results[0].status, runs[0].results[0].standing) == (status, standing)
    assert tuple(run.exit_code for run in runs) == exit_codes


def test_an_update_keeps_edited_reasons_and_what_was_not_run():
    elsewhere = ("f::elsewhere", "b", 20)
    old = Baseline({KEY: Entry(Status.FAIL, "my words", 3), elsewhere: Entry(Status.ERROR, "crash")}, {"b": "1"})
    new = Baseline.from_json(old.updated(run_of("fail", 5)).to_json())
    assert new == Baseline({**old.entries, KEY: Entry(Status.FAIL, "my words", 5)}, {"b": "2"})
    assert old.updated(run_of("error")).entries[KEY].reason == "what it said"
    assert list(old.updated(run_of("pass")).entries) == [elsewhere]
