"""Consecutive cases with the same input shapes reach one kernel in order, so that its stale state shows."""

import pytest

import gscheck
from gscheck.backends.onnx_runtimes.ort import OrtBackend
from gscheck.runner.jobs import group_jobs, make_jobs, shard
from gscheck.runner.options import RunOptions
from tests.support.cases import GRID_SAMPLE, row_case

#: The kernel answers with its last output whenever that has the right shape. The pause lets every lane take part.
STALE_OUTPUT = """
time.sleep(0.05)
last = getattr(np, "last_output", y)
np.last_output = y
y = last if last.shape == y.shape else y
"""


def pairs(count):
    return [row_case(f"{size}_{x}", xs=[x] * size) for size in range(1, count + 1) for x in (0.25, 0.5)]


@pytest.mark.slow
def test_lanes_keep_pairs_together(cli, write, script):
    write(pairs(12))
    results = cli.results("cases.json", *script(STALE_OUTPUT), "-j", 2, code=1)
    assert [result["status"] for result in results.values()] == ["pass", "fail"] * 12


@pytest.mark.slow
def test_shards_keep_pairs_together(cli, write, script):
    write(pairs(4))
    results = cli.results("cases.json", *script(STALE_OUTPUT), "--shard", "2/2", code=1)
    assert [result["status"] for result in results.values()] == ["pass", "fail"] * 2


def test_a_long_series_is_still_shared_out_and_a_shard_joins_no_groups(write):
    path = write([row_case(str(number)) for number in range(14)])
    jobs = make_jobs(gscheck.load(path), RunOptions())
    assert [len(group) for group in group_jobs(jobs)] == [6, 6, 2]
    assert [len(shard(jobs, index, 2)) for index in (1, 2)] == [8, 6]
    assert [len(group) for group in group_jobs(jobs[:1] + jobs[6:12])] == [1, 6]


def test_a_runtime_keeps_its_last_session_and_no_other(write):
    first, same_model, other_model, _ = (GRID_SAMPLE.call(case.node) for case in gscheck.load(write(pairs(2))))
    sessions = OrtBackend("", {}).sessions
    session = sessions.get(first)
    assert sessions.get(same_model) is session
    assert sessions.get(other_model) is not session
    assert sessions.get(first) is not session
