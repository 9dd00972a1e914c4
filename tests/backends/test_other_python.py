"""`-O python=PATH`: a built-in backend's worker under another interpreter."""

import os
import sys

import pytest

from tests.backends.test_runtimes import CUBIC_BORDER, statuses
from tests.support.cases import row_case, tensor
from tests.support.environments import Environment, old_ort_python


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("venv"), "numpy", "onnxruntime").python


def test_it_needs_only_numpy_and_the_runtime(cli, write, python):
    write([row_case("first"), row_case("bfloat16", dtype="bfloat16"), row_case("empty", xs=[]), row_case("last")])
    results = cli.results("cases.json", "-O", f"python={python}")
    assert statuses(results) == {"first": "pass", "bfloat16": "unsupported", "empty": "pass", "last": "pass"}

    write([row_case("bfloat16", dtype="bfloat16", pin=[25, 50])])
    results = cli.results("cases.json", "-b", "numpy", "-O", f"python={python}", code=5)
    assert "ml_dtypes" in results["bfloat16"]["message"]


@pytest.mark.slow
def test_an_operator_that_only_onnx_knows(cli, write, python):
    inputs = {"input": tensor([1], [3], "int64")}
    write([{"name": "fill", "attrs": {"value": 2.5}, "inputs": inputs, "outputs": {"y": tensor([3], [2.5] * 3)}}],
          op="ai.onnx.ConstantOfShape")  # fmt: skip
    report = cli.report("cases.json", "-b", "ort", "-b", "numpy", "-O", f"python={python}", code=5)
    assert [result["status"] for result in report["results"]] == ["pass", "unsupported"]


def test_gschecks_packages_do_not_leak_in(cli, write, python, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    done = cli("run", write([row_case()]), "-b", "onnx-reference", "-O", f"python={python}", code=3)
    assert f"onnx is not installed; run: {python} -m pip install onnx" in done.stderr


def test_a_function_can_use_gscheck_and_is_restarted_under_the_same_interpreter(cli, write, python):
    write(
        f"""
import os, sys, gscheck
assert sys.executable == "{python}"
def f(x, grid, **attrs):
    if grid.size == 2:
        os.abort()
    return gscheck.grid_sample(x, grid, **attrs)
f.info = gscheck.Info("mine", "1")
""",
        "k.py",
    )
    write([row_case("crash", xs=[0]), row_case("next")])
    results = cli.results("cases.json", "-b", "py:k.py:f", "-O", f"python={python}", code=1)
    assert statuses(results) == {"crash": "error", "next": "pass"}


def test_an_old_runtime_with_numpy_1(cli, write):
    option = f"python={old_ort_python()}"
    report = cli.report(write([row_case(), CUBIC_BORDER]), "-O", option, code=1)
    assert report["backends"][0]["version"] == "1.16.3"
    assert [result["status"] for result in report["results"]] == ["pass", "fail"]
    assert 'no provider "cuda"' in cli("run", "cases.json", "-b", "ort:cuda", "-O", option, code=3).stderr


def test_an_interpreter_that_cannot_be_used(cli, write):
    write([row_case()])
    assert 'cannot run the interpreter "absent"' in cli("run", "cases.json", "-O", "python=absent", code=3).stderr
    bare = Environment(cli.folder / "bare").python
    assert f"{bare} -m pip install numpy" in cli("run", "cases.json", "-O", f"python={bare}", code=3).stderr


def test_a_program_gets_the_option_itself(cli, write):
    write("import sys; sys.exit(input())", "echo.py")
    done = cli("run", write([row_case()]), "-b", f"exec:{sys.executable} echo.py", "-O", "python=absent", code=3)
    assert '"python": "absent"' in done.stderr
