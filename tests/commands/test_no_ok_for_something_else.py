"""OK means that what the user asked about was checked."""

import os
import time

import numpy as np
import pytest

import gscheck
from tests.support.cases import row_case

X = np.float32([[[[10, 20, 40, 80]]]])
GRID = np.float32([[[[-0.125, 0], [0.375, 0]]]])
Y = np.float32([[[[25, 50]]]])


@pytest.mark.parametrize(
    "command",
    ["run --op Relu", "bench --suite core --op Resize", "run cases.json --op Resize", "export --op Relu -o out"],
)
def test_cases_of_another_operator_do_not_stand_in(cli, write, command):
    write([row_case()])
    assert "are of GridSample" in cli(*command.split(), code=2).stderr


def test_an_empty_run_blames_k_only_if_there_is_one(cli, write):
    write([])
    assert "-k" not in cli("run", "cases.json", code=5).stdout
    write([row_case()])
    assert "-k" in cli("run", "cases.json", "-k", "absent", code=5).stdout


def test_merge_refuses_shards_that_were_repeated_differently(cli, write):
    write([row_case("a"), row_case("b", xs=[0])])
    for shard, repeat in [(1, 1), (2, 3)]:
        cli("run", "cases.json", "--shard", f"{shard}/2", "--repeat", repeat, "--json", f"{shard}.json")
    cli("merge", "1.json", "2.json", code=2)


@pytest.mark.slow
def test_a_baseline_says_which_of_its_entries_no_run_can_reach(cli, write):
    write([row_case("wrong", pin=[0, 0]), row_case("right")])
    assert cli.report("cases.json", "--baseline", "known.json", "--update-baseline")["notices"] == []
    write([row_case("right")])
    assert "cases.json::wrong;" in cli.report("cases.json", "--baseline", "known.json")["notices"][0]
    (cli.folder / "cases.json").rename(cli.folder / "renamed.json")
    assert ": cases.json;" in cli.report("renamed.json", "--baseline", "known.json")["notices"][0]


# Outputs from a device


@pytest.fixture
def exported(cli, write):
    """Two exported cases. The device has answered the first."""
    write([row_case("first"), row_case("second")])
    cli("export", "cases.json", "--raw", "-o", "out")
    (case, _) = gscheck.load(cli.folder / "cases.json")
    return write(gscheck.grid_sample(*case.node.build_inputs()).tobytes(), "out/first/output_0.bin")


def statuses(cli, code):
    return [result["status"] for result in cli.results("cases.json", "-b", "files:out", code=code).values()]


@pytest.mark.usefixtures("exported")
def test_a_silent_device_is_an_error_and_one_that_declines_is_not(cli, write):
    assert statuses(cli, code=1) == ["pass", "error"]
    write("no such kernel\r\nat line 3".encode("utf-16"), "out/second/unsupported.txt")
    second = cli.results("cases.json", "-b", "files:out")["second"]
    assert (second["status"], second["message"]) == ("unsupported", "no such kernel")


def test_an_output_that_is_older_than_its_inputs_is_not_judged(cli, exported):
    os.utime(exported, (time.time() - 60,) * 2)
    assert statuses(cli, code=1) == ["error", "error"]


def test_an_export_of_other_inputs_leaves_nothing_that_could_be_taken_for_theirs(cli, write, exported):
    answer = exported.read_bytes()
    cli("export", "cases.json", "--raw", "-o", "out")
    assert statuses(cli, code=1) == ["pass", "error"]

    write([row_case("first", xs=[0.1, 0.2]), row_case("second")])
    cli("export", "cases.json", "-o", "out")
    assert not list(exported.parent.rglob("*.bin"))
    assert exported.with_name("output_0.bin.old").read_bytes() == answer


# One output


def test_a_pass_with_most_elements_unchecked_says_so(cli, tmp_path):
    x, grid = np.ones((1, 3, 4, 4), np.float32), np.full((1, 4, 7, 2), np.nan, np.float32)
    grid[0, 0, 0] = 0
    y = np.full((1, 3, 4, 7), 7, np.float32)
    y[0, :, 0, 0] = 1
    with pytest.warns(UserWarning, match="81 of 84"):
        gscheck.assert_conforms(y, x, grid)

    np.savez(tmp_path / "call.npz", x=x, grid=grid, y=y)
    printed = cli("judge", "call.npz", "--actual", "call.npz").stdout
    assert printed.splitlines()[-1].startswith("OK IN PART, with 81 of 84 elements unchecked")


@pytest.mark.parametrize(
    "arguments",
    [
        "named.npz --actual named.npz",
        "unnamed.npz --actual unnamed.npz",
        "inputs.npz --actual y.bin",
        "inputs.npz --actual y.npz",
    ],
)
@pytest.mark.parametrize(("y", "code"), [(Y, 0), (Y + 1, 1)])
def test_judge_takes_archives_and_raw_outputs(cli, tmp_path, arguments, y, code):
    np.savez(tmp_path / "named.npz", Y=y, grid=GRID, X=X)
    np.savez_compressed(tmp_path / "unnamed.npz", X, GRID, y)
    np.savez(tmp_path / "inputs.npz", image=X, flow=GRID)
    np.savez(tmp_path / "y.npz", result=y)
    y.tofile(tmp_path / "y.bin")
    cli("judge", *arguments.split(), code=code)


def test_a_raw_output_of_the_wrong_size_is_refused(cli, tmp_path):
    np.savez(tmp_path / "inputs.npz", X, GRID)
    Y.astype(np.float16).tofile(tmp_path / "y.bin")
    assert "4 bytes, but float32 [1, 1, 1, 2] takes 8" in cli("judge", "inputs.npz", "--actual", "y.bin", code=2).stderr
