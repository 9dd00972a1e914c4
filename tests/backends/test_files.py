"""The `files` backend, and the exports that its outputs come from."""

import io
import shlex
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.backends.registry import parse_backend, start_backend
from gscheck.runner.check import check_jobs
from gscheck.runner.jobs import make_jobs
from gscheck.runner.options import DEFAULT_OPTIONS
from gscheck.workers.in_process import InProcessExecutor
from tests.support import needs
from tests.support.cases import row_case, tensor

RIGHT = np.float32([[[[25, 50]]]])
DATA_SET = "test_data_set_0"


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def pb(array):
    return onnx.numpy_helper.from_array(array).SerializeToString()


def judge_here(fixture, folder):
    """The results by case name. With no worker, this is quick."""
    spec = parse_backend(f"files:{folder}")
    jobs = make_jobs(gscheck.load(fixture), DEFAULT_OPTIONS)
    verdicts = check_jobs(jobs, [InProcessExecutor(spec, start_backend(spec))])
    return {checked.result.case: checked.result for (checked,) in verdicts}


def remove_marks(folder):
    """Make a case's folder what gscheck 0.1.0 wrote."""
    for path in [folder / "model.onnx", *folder.glob("*/*.pb")]:
        message = onnx.load(path) if path.suffix == ".onnx" else onnx.load_tensor(path)
        message.ClearField("doc_string")
        path.write_bytes(message.SerializeToString())


def test_every_kind_of_returned_file(tmp_path, write):
    returned = {
        "raw": ({"output_0.bin": RIGHT.tobytes(), "output_0.log": b""}, "pass", ""),
        "npy": ({f"{DATA_SET}/output_0.NPY": npy(RIGHT.astype(">f4"))}, "pass", ""),
        "pb": ({f"{DATA_SET}/output_0.pb": pb(RIGHT)}, "pass", ""),
        "wrong": ({"output_0.bin": (RIGHT + 1).tobytes()}, "fail", "2 of 2 elements differ"),
        "shape": ({"output_0.npy": npy(RIGHT[0])}, "fail", "y has the shape [1, 1, 2]"),
        "type": ({"output_0.pb": pb(RIGHT.astype(np.float16))}, "fail", "y has the type float16"),
        "short": ({"output_0.bin": RIGHT.tobytes()[:-1]}, "error", "output_0.bin is too short"),
        "long": ({"output_0.bin": RIGHT.tobytes() * 2}, "error", "output_0.bin is too long"),
        "short_npy": ({"output_0.npy": npy(RIGHT)[:-1]}, "error", "output_0.npy cannot be read"),
        "short_pb": ({"output_0.pb": pb(RIGHT)[:-1]}, "error", "output_0.pb cannot be read"),
        "two": ({"output_0.bin": RIGHT.tobytes(), "output_0.npy": npy(RIGHT)}, "error", "several files hold output_0"),
        "no_file": ({"output_1.bin": b""}, "error", "no output_0 came back"),
        "no_folder": ({}, "error", "there is no folder"),
        "empty": ({"output_0.bin": b""}, "pass", ""),
        "invalid": ({"output_0.bin": RIGHT.tobytes()}, "unsupported", "refused invalid inputs"),
    }
    special = {"empty": {"xs": ()}, "invalid": {"attrs": {"mode": "none"}, "expectError": True}}
    write([row_case(name, **special.get(name, {})) for name in returned])
    for name, (files, _, _) in returned.items():
        for file, content in files.items():
            write(content, f"back/{name}/{file}")

    results = judge_here(tmp_path / "cases.json", tmp_path / "back")
    for name, (_, status, message) in returned.items():
        assert (name, results[name].status) == (name, status)
        assert message in results[name].message
    assert results["short"].details[0].endswith("short/output_0.bin has 7 bytes, but float32 [1, 1, 1, 2] takes 8")


def test_the_exported_expected_output_never_passes(cli, write):
    statuses = {
        "untouched": "error",
        "moved": "error",
        "stripped": "error",
        "released": "error",
        "released_stripped": "error",
        "beside": "fail",
        "released_beside": "fail",
        "overwritten": "pass",
        "other_inputs": "error",
        "other_attributes": "error",
    }
    cli("export", write([row_case(name) for name in statuses]), "-o", "out")
    out = cli.folder / "out"
    for name in statuses:
        if "released" in name:
            remove_marks(out / name)
        if "stripped" in name:
            (out / name / "model.onnx").unlink()
        if "beside" in name or "other" in name:
            write((RIGHT + 1).tobytes(), f"out/{name}/{DATA_SET}/output_0.bin")
    shutil.move(out / "moved" / DATA_SET / "output_0.pb", out / "moved")
    write(pb(RIGHT), f"out/overwritten/{DATA_SET}/output_0.pb")
    changes = {"other_inputs": {"xs": (0, 0)}, "other_attributes": {"attrs": {"mode": "cubic"}}}
    write([row_case(name, **changes.get(name, {})) for name in statuses])

    results = judge_here(cli.folder / "cases.json", out)
    assert {name: result.status for name, result in results.items()} == statuses


def test_a_missing_folder_cannot_start(cli, write):
    assert "there is no folder absent" in cli("run", write([row_case()]), "-b", "files:absent", code=3).stderr


@pytest.mark.slow
def test_cases_that_share_a_name_keep_their_folders(cli, write):
    write([row_case("a b", xs=["NaN", 0]), row_case("other")], "first.json")
    write([row_case("A/b", xs=[0.375, -0.125]), row_case("a_b")], "second.json")
    fixtures = ["first.json", "second.json"]
    for selection in (["--fair"], ["-k", "second"]):
        cli("export", *fixtures, *selection, "-o", "out")
        assert {path.name for path in (cli.folder / "out").iterdir()} - {"other"} == {"A_b_2", "a_b_3"}
        shutil.rmtree(cli.folder / "out")
    write(RIGHT[..., ::-1].tobytes(), "back/A_b_2/output_0.bin")
    write(RIGHT[..., ::-1].tobytes(), "back/a_b_3/output_0.bin")

    def statuses(*options):
        results = cli.results(*fixtures, "-b", "files:back", *options, code=None)
        return {name: result["status"] for name, result in results.items() if name in ("A/b", "a_b")}

    right = {"A/b": "pass", "a_b": "fail"}
    assert statuses("-k", "second", "-j", "2") == right
    assert statuses("--shard", "1/2") | statuses("--shard", "2/2") == right
    again = cli.results(*fixtures, "-b", "files:back", code=1)["a_b"]["again"]
    assert cli.results(*shlex.split(again)[2:], code=1)["a_b"]["wrong"] == 2

    # Without the first fixture, the names would lead to the folders of other cases.
    write(RIGHT.tobytes(), "back/A_b/output_0.bin")
    write(RIGHT.tobytes(), "back/A_b_3/output_0.bin")
    alone = cli.results("second.json", "-b", "files:back", code=1)["A/b"]
    assert (alone["status"], alone["message"]) == ("error", "several exported cases have this name")


@pytest.mark.slow
def test_bundled_cases_that_share_a_name_keep_their_folders(cli):
    suites = ["--suite", "concat", "--suite", "slice"]
    cli("export", *suites, "-k", "type_int8", "-o", "out")
    subprocess.run([sys.executable, needs.EXAMPLES / "device.py", "out", "back"], cwd=cli.folder, check=True)
    assert cli.summary(*suites, "--case", "slice::type_int8", "-b", "files:back") == {"pass": 1}


@pytest.mark.slow
def test_several_outputs_and_other_opsets(cli, write):
    halves = {"inputs": {"input": tensor([2], [1, 2])}, "outputs": {"a": tensor([1], [1]), "b": tensor([1], [2])}}
    write([{"name": name, **halves} for name in ("both", "swapped", "one")], op="Split")
    for name, values in {"both": [1, 2], "swapped": [2, 1], "one": [1]}.items():
        for number, value in enumerate(values):
            write(np.float32(value).tobytes(), f"back/{name}/output_{number}.bin")
    results = cli.report("cases.json", "-b", "files:back", "--opset", "20,21", code=1)["results"]
    assert [result["status"] for result in results if result["opset"] == 20] == ["pass", "fail", "error"]
    assert {result["message"] for result in results if result["opset"] == 21} == {
        "`export` writes the case at opset 20"
    }


@pytest.mark.slow
def test_outputs_from_a_script_get_the_verdicts_of_ort(cli):
    selection = ["--suite", "edge", "-k", "padding_mode=border", "-k", "align_corners=0"]
    cli("export", *selection, "-o", "out")
    subprocess.run([sys.executable, needs.EXAMPLES / "device.py", "out", "back"], cwd=cli.folder, check=True)
    results = cli.report(*selection, "-b", "ort", "-b", "files=files:back", code=None)["results"]

    def verdicts(label):
        keys = ("case", "status", "wrong", "open", "diagnosis")
        return [[result[key] for key in keys] for result in results if result["backend"] == label]

    assert verdicts("files") == verdicts("ort")
    assert sum(result["status"] == "pass" and result["open"] > 0 for result in results) > 20
