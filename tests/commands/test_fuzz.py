import pytest

import gscheck
from tests.support import needs


def found(cli, name="found.json"):
    return {case.name.partition("_")[2]: case.node for case in gscheck.load(cli.folder / name)}


@pytest.mark.parametrize("seed", [0, 1])
def test_it_finds_and_shrinks_onnx_runtimes_far_bug(cli, seed):
    cli("fuzz", "--seed", seed, "--count", 150, "-o", "found.json", code=1)
    far = [node for cause, node in found(cli).items() if cause.startswith("far_")]
    assert far
    assert all(node.inputs[0].size <= 4 and node.outputs[0].size == 1 for node in far)
    assert {result["status"] for result in cli.results("found.json", code=1).values()} == {"fail"}


def test_the_same_seed_and_count_give_the_same_file(cli):
    for _ in range(2):
        cli("fuzz", "--count", 60, "--seed", 1, code=1)
    assert (cli.folder / "fuzz-1.json").read_text() == (cli.folder / "fuzz-1-2.json").read_text()


def test_a_crash_is_shrunk_too(cli, write):
    write(
        "import os, gscheck\ndef f(x, grid, **k):\n    if x.shape[1] > 2: os.abort()\n"
        "    return gscheck.grid_sample(x, grid, **k)",
        "k.py",
    )
    cli("fuzz", "-b", "py:k.py:f", "--count", 4, "-o", "found.json", code=1)
    (node,) = found(cli).values()
    assert (node.inputs[0].size, node.outputs[0].size, node.attrs) == (3, 3, {})
    assert "SIGABRT" in cli("run", "found.json", "-b", "py:k.py:f", code=1).stdout


def test_a_correct_kernel_leaves_no_file(cli):
    assert (
        "nothing found"
        in cli("fuzz", "-b", f"py:{needs.ROOT}/tests/support/correct_kernels.py:separable", "--count", 100).stdout
    )
    assert not list(cli.folder.iterdir())


def test_the_reference_cannot_judge_itself(cli):
    cli("fuzz", "-b", "numpy", "--count", 3, code=5)
