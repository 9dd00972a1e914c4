import re
import shlex

import pytest

import gscheck
from gscheck.ops.gridsample import dimensions
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, OUTPUT_SIZES
from gscheck.tools.fuzz.campaign import Campaign, Draws
from tests.support import needs
from tests.support.cases import GRID_SAMPLE, classes_of
from tests.support.correct_kernels import tap_by_tap
from tests.support.in_process import executor_for

CRASHES_ON_THREE_CHANNELS = """
import os
import gscheck

def kernel(x, grid, **attrs):
    if x.shape[1] > 2:
        os.abort()
    return gscheck.grid_sample(x, grid, **attrs)
"""


def nodes_by_cause(path):
    return {case.name.partition("_")[2]: case.node for case in gscheck.load(path)}


@pytest.mark.parametrize("fault", ["far_replaced_by_edge", pytest.param("cubic_coefficient", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_it_finds_a_fault_and_shrinks_it_to_one_point(cli, fault):
    said = cli("fuzz", "-b", needs.faulty_kernel(fault), "--count", 100, "-o", "found.json", code=1).stdout
    node = nodes_by_cause(cli.folder / "found.json")[fault]
    assert node.inputs[0].size <= 4
    assert node.outputs[0].size == 1

    again = re.search(r"again: gscheck run (.*)", said)[1]
    replayed = cli.results(*shlex.split(again), code=1)
    assert {result["status"] for result in replayed.values()} == {"fail"}


@pytest.mark.slow
def test_the_same_seed_and_count_give_the_same_file_and_never_overwrite_it(cli):
    for _ in range(2):
        cli("fuzz", "-b", needs.faulty_kernel("ties_up"), "--count", 20, "--seed", 1, code=1)
    assert (cli.folder / "fuzz-1.json").read_text() == (cli.folder / "fuzz-1-2.json").read_text()


@pytest.mark.slow
def test_a_crash_is_shrunk_too(cli, write):
    write(CRASHES_ON_THREE_CHANNELS, "k.py")
    cli("fuzz", "-b", "py:k.py:kernel", "--count", 4, "-o", "found.json", code=1)
    (node,) = nodes_by_cause(cli.folder / "found.json").values()
    assert node.inputs[0].size == node.outputs[0].size == 3
    assert node.attrs == {}
    assert "SIGABRT" in cli("run", "found.json", "-b", "py:k.py:kernel", code=1).stdout


@pytest.mark.slow
def test_a_correct_kernel_leaves_no_file(cli):
    correct = f"py:{needs.ROOT}/tests/support/correct_kernels.py:separable"
    assert "nothing found" in cli("fuzz", "-b", correct, "--count", 50).stdout
    assert not list(cli.folder.iterdir())


def test_the_draws_reach_every_class_of_shape_and_data():
    draws = Draws(GRID_SAMPLE.space, seed=0, patterns=["dtype=float32", "rank=4"])
    seen = {item for number in range(500) for item in classes_of(draws.node(number)).items()}
    wanted = [dimensions.RELATION, CHANNELS, BATCH, OUTPUT_SIZES[0], *dimensions.DATA_DIMENSIONS]
    assert [value for dimension in wanted for value in dimension.classes if (dimension, value) not in seen] == []
    assert any(dimension in dimensions.LIMITS.values() and value == "2,049 to 4,096" for dimension, value in seen)


def test_k_confines_both_drawing_and_shrinking():
    seen = set()

    def off_by_one(x, grid, **attrs):
        seen.add((x.ndim, x.dtype.name, attrs["mode"]))
        return tap_by_tap(x, grid, **attrs) + 1

    search = Campaign(GRID_SAMPLE, executor_for(off_by_one), 0, ["rank=5", "dtype=float16", "nearest"])
    assert search.run(count=3, seconds=None)
    assert seen == {(5, "float16", "nearest")}


def test_a_k_that_matches_nothing_is_a_usage_error(cli):
    assert "no random case matches rank=9" in cli("fuzz", "-b", "numpy", "-k", "rank=9", code=2).stderr


def test_few_draws_go_to_what_the_backend_declines_and_none_of_the_rest_is_starved():
    def is_supported(path):
        return path.dtypes == {"float32"} and (path.rank == 4 or (path.rank, path.mode) == (5, "linear"))

    draws = Draws(GRID_SAMPLE.space, seed=0)
    paths = []
    for number in range(500):
        paths.append(GRID_SAMPLE.traits(draws.node(number)))
        draws.record(number, declined=not is_supported(paths[-1]))
    taken = list(filter(is_supported, paths))
    assert len(taken) > 400  # About 180 would be, if nothing were learnt.
    assert set(taken) == set(filter(is_supported, draws.paths))
    assert GRID_SAMPLE.traits(draws.node(0)) == paths[0]


def test_a_search_learns_from_declines():
    def only_cubic_images(x, grid, **attrs):
        if (x.ndim, attrs["mode"]) != (4, "cubic"):
            raise NotImplementedError
        return tap_by_tap(x, grid, **attrs)

    search = Campaign(GRID_SAMPLE, executor_for(only_cubic_images), seed=0)
    assert search.run(count=100, seconds=None) == []
    assert search.counts["pass"] > 50  # About 17 would, if nothing were learnt.


def test_the_reference_cannot_judge_itself(cli):
    cli("fuzz", "-b", "numpy", "--count", 3, code=5)


def test_the_command_that_replays_keeps_the_time_limit(cli, script):
    printed = cli("fuzz", *script("raise ValueError"), "--timeout", "30", "--count", "1", "--time", "1", code=1).stdout
    assert "--timeout 30" in printed.splitlines()[-1]
