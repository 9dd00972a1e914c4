import pytest

from gscheck.backends.registry import parse_backend
from gscheck.judge.baseline import Baseline, Entry, EntryKey, load_baseline, save_baseline
from gscheck.judge.summary import summarise
from gscheck.model.backend import BackendRecord, Info
from gscheck.model.result import Result, Status
from gscheck.model.run import RunLog

KEY = EntryKey("f::c", "b", 20)


def log_with(status, wrong=0):
    """A run of two cases: the one that KEY names, and one that passes."""
    result = Result("f", "c", "b", "ai.onnx.GridSample", 20, Status(status), "what it said", wrong=wrong)
    passing = Result("f", "other", "b", "ai.onnx.GridSample", 20, Status.PASS)
    return RunLog((BackendRecord(parse_backend("b=ort"), Info("ORT", "2")),), (result, passing))


@pytest.mark.parametrize(
    ("recorded", "status", "wrong", "standing", "exit_code", "strict_exit_code"),
    [
        ("fail", "fail", 3, "known", 0, 0),
        ("fail", "fail", 2, "known", 0, 0),
        ("fail", "fail", 4, "changed", 1, 1),
        ("fail", "error", 0, "changed", 1, 1),
        ("fail", "pass", 0, "fixed", 0, 1),
        ("fail", "unsupported", 0, "changed", 0, 1),
        ("unsupported", "unsupported", 0, "known", 0, 0),
        ("unsupported", "fail", 1, "changed", 1, 1),
        ("error", "error", 0, "known", 0, 0),
        ("fail", "skip", 0, None, 0, 0),
    ],
)
def test_standing(recorded, status, wrong, standing, exit_code, strict_exit_code):
    baseline = Baseline({KEY: Entry(Status(recorded), "why", wrong=3)})
    run = summarise(log_with(status, wrong), baseline=baseline)
    assert run.results[0].status == status
    assert run.results[0].standing == standing
    assert run.exit_code == exit_code
    assert summarise(log_with(status, wrong), baseline=baseline, strict=True).exit_code == strict_exit_code


def test_an_update_keeps_edited_reasons_and_what_was_not_run(tmp_path):
    not_run = EntryKey("f::elsewhere", "b", 20)
    old = Baseline({KEY: Entry(Status.FAIL, "my words", 3), not_run: Entry(Status.ERROR, "crash")}, {"b": "1"})
    save_baseline(tmp_path / "known.json", old.updated(log_with("fail", wrong=5)))
    new = load_baseline(str(tmp_path / "known.json"))
    assert new == Baseline({**old.entries, KEY: Entry(Status.FAIL, "my words", 5)}, {"b": "2"})
    assert old.updated(log_with("error")).entries[KEY].reason == "what it said"
    assert list(old.updated(log_with("pass")).entries) == [not_run]
