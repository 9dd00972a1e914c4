import re
import shlex

import pytest

import gscheck
from tests.support import needs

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
def test_it_finds_a_fault_and_shrinks_it_to_one_point(cli, fault):
    said = cli("fuzz", "-b", needs.faulty_kernel(fault), "--count", 100, "-o", "found.json", code=1).stdout
    node = nodes_by_cause(cli.folder / "found.json")[fault]
    assert node.inputs[0].size <= 4
    assert node.outputs[0].size == 1

    again = re.search(r"again: gscheck run (.*)", said)[1]
    replayed = cli.results(*shlex.split(again), code=1)
    assert {result["status"] for result in replayed.values()} == {"fail"}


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


def test_a_correct_kernel_leaves_no_file(cli):
    correct = f"py:{needs.ROOT}/tests/support/correct_kernels.py:separable"
    assert "nothing found" in cli("fuzz", "-b", correct, "--count", 100).stdout
    assert not list(cli.folder.iterdir())


def test_the_reference_cannot_judge_itself(cli):
    cli("fuzz", "-b", "numpy", "--count", 3, code=5)
