from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gscheck.backends.registry import parse_backend
from gscheck.core.backend import BackendRecord, Info
from gscheck.core.result import Result, Status
from gscheck.core.run import RunLog
from gscheck.judge.baseline.entries import BackendEntry, Baseline, CaseEntry, CaseKey
from gscheck.judge.baseline.file import change_baseline, load_baseline
from gscheck.judge.baseline.updating import updated
from gscheck.runner.conclusion import Observed, conclude

KEY = CaseKey("f::c", "b", 20)
#: A run in which nothing is judged changes no baseline, so each has this result too.
PASSING = Result("f", "other", "b", "ai.onnx.GridSample", 20, Status.PASS)


def log_with(status, wrong=0):
    """A run of two cases: the one that KEY names, and one that passes."""
    result = Result("f", "c", "b", "ai.onnx.GridSample", 20, Status(status), message="what it said").changed(
        wrong=wrong
    )
    return RunLog((BackendRecord(parse_backend("b=ort"), Info("ORT", "2")),), (result, PASSING))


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
        ("fail", "skip", 0, "changed", 0, 1),
        ("skip", "skip", 0, "known", 0, 0),
        ("skip", "pass", 0, "fixed", 0, 1),
    ],
)
def test_standing(recorded, status, wrong, standing, exit_code, strict_exit_code):
    baseline = Baseline({KEY: CaseEntry(Status(recorded), "why", wrong=3)}, backends={"b": BackendEntry("2")})
    run = conclude(Observed(log_with(status, wrong)), baseline=baseline)
    assert run.results[0].status == status
    assert run.results[0].standing == standing
    assert run.exit_code == exit_code
    assert conclude(Observed(log_with(status, wrong)), baseline=baseline, strict=True).exit_code == strict_exit_code


def test_an_update_keeps_edited_reasons_and_what_was_not_run(tmp_path):
    not_run = CaseKey("f::elsewhere", "b", 20)
    old = Baseline({KEY: CaseEntry(Status.FAIL, "my words", wrong=3), not_run: CaseEntry(Status.ERROR, "crash")})
    change_baseline(tmp_path / "known.json", lambda _: updated(old, log_with("fail", wrong=5), whole_fixtures=True))
    new = load_baseline(str(tmp_path / "known.json"))
    assert new.cases == {**old.cases, KEY: CaseEntry(Status.FAIL, "my words", wrong=5)}
    assert new.backends == {"b": BackendEntry("2")}
    assert updated(old, log_with("error"), whole_fixtures=True).cases[KEY].reason == "what it said"
    assert list(updated(old, log_with("pass"), whole_fixtures=True).cases) == [not_run]


#: Twenty-four cases, eight for each of three modes.
TRAITS = [{"rank": f"{3 + number % 2}-D", "mode": str(number // 8)} for number in range(24)]
NOT_RUN = [Status.UNSUPPORTED, Status.SKIP]


@st.composite
def logs(draw):
    """Most cases of a mode have the same status, so that classes form."""
    statuses = st.sampled_from([Status.PASS, Status.FAIL, *NOT_RUN])
    by_mode = {mode: draw(statuses) for mode in "012"}
    odd_ones = draw(st.dictionaries(st.integers(0, len(TRAITS) - 1), statuses, max_size=3))
    results = [
        Result("f", str(number), "b", "op", 20, odd_ones.get(number, by_mode[traits["mode"]])).changed(traits=traits)
        for number, traits in enumerate(TRAITS)
    ]
    return replace(log_with("pass"), results=(*results, PASSING))


@given(earlier=logs(), log=logs(), shards=st.integers(1, 3), decline=st.sampled_from(NOT_RUN))
@pytest.mark.slow
def test_after_an_update_the_run_is_green_and_losing_any_pass_is_red(earlier, log, shards, decline):
    baseline = updated(Baseline(), earlier, whole_fixtures=True)
    for shard in range(shards):
        baseline = updated(
            baseline, replace(log, results=(*log.results[shard:-1:shards], PASSING)), whole_fixtures=shards == 1
        )
    assert conclude(Observed(log), baseline=baseline, strict=True).failing == []

    passes = [result for result in log.results if result.status is Status.PASS]
    lost = replace(log, results=tuple(replace(result, status=decline) for result in passes))
    assert len(conclude(Observed(lost), baseline=baseline, strict=True).failing) == len(passes)
