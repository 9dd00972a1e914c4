import difflib
import json

import numpy as np
import pytest

import gscheck
from gscheck import bundled
from tests.support.cases import row_case, tensor


def pins(path):
    return {
        case.name: y.array().ravel().tolist() if y.pinned else None
        for case in gscheck.load(path)
        for y in case.node.outputs
    }


def big_case(name="big"):
    inputs = {"x": tensor([1, 2, 5, 5]), "grid": tensor([1, 70, 70, 2], {"kind": "random"})}
    return {"name": name, "inputs": inputs, "outputs": {"y": tensor([1, 2, 70, 70], tolerance=0)}}


@pytest.mark.slow
def test_pins_change_no_verdict_on_the_published_cases(cli, write):
    original = json.loads(bundled.suite_path("published").read_text())
    original["cases"] = [case for case in original["cases"] if "16m" not in case["name"]]
    path = write(original)
    before = cli.results(path, code=None)
    said = cli("gen", path, "--in-place").stdout
    after = cli.results(path, code=None)
    assert {name: r["status"] for name, r in after.items()} == {name: r["status"] for name, r in before.items()}
    unpinned = {name for name, r in cli.results(path, "-b", "numpy").items() if r["status"] != "pass"}
    assert unpinned == {name for name, result in before.items() if result["open"]}
    assert all(f'case "{name}", outputs.y: left unpinned' in said for name in unpinned)

    pinned = path.read_bytes()
    cli("gen", path, "--in-place", "--force")
    forced = path.read_bytes()
    cli("gen", path, "--in-place", "--force")
    assert path.read_bytes() == forced
    document = json.loads(pinned)
    for old, new in zip(original["cases"], document["cases"], strict=True):
        if "data" not in old["outputs"]["y"]:
            new["outputs"]["y"].pop("data", None)
    assert json.dumps(document) == json.dumps(original)  # every other key, in its order, with its $refs


COMMENTED = """\
// About this file.
{"op": "GridSample", "cases": [
\t{"name": "é", /* inline */
\t "inputs": {"x": {"dtype": "float32", "shape": [1, 1, 2], "data": {"kind": "cycle", /* why */ "values": [1e0, 3]}},
\t\t"grid": {"dtype": "float32", "shape": [1, 1, 1], "data": {"kind": "values", "values": [0.0]}}},
\t "outputs": {"y": {
\t\t"dtype": "float32",
\t\t"shape": [1, 1, 1]COMMA // the shape
\t}}},
]}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("comma", ["", ","])
def test_only_the_pin_is_added(cli, write, encoding, comma):
    text = COMMENTED.replace("COMMA", comma).replace("\n", "\r\n")
    path = write(text.encode(encoding))
    cli("gen", path, "--in-place")
    pin = '\r\n\t\t"data": {"kind": "values", "values": [2]}' + comma
    assert path.read_bytes() == text.replace(f"{comma} // the shape", f", // the shape{pin}").encode(encoding)


def test_a_comment_inside_replaced_data_stays(cli, write):
    path = write(COMMENTED.replace("COMMA", ""))
    cli("gen", path, "--in-place", "--inputs")
    assert ("/* why */" in path.read_text(), "cycle" in path.read_text(), pins(path)) == (True, False, {"é": [2]})


def test_a_pin_is_replaced_only_with_force(cli, write):
    path = write([row_case("stale", pin=[25, 51]), row_case("good", pin=[25, 50])])
    before = path.read_text()
    assert "the reference gives 50, pinned 51" in cli("gen", path, "--check", code=1).stdout
    assert "--force replaces it" in cli("gen", path, "--in-place").stdout
    assert path.read_text() == before
    cli("gen", path, "--in-place", "--force")
    assert pins(path) == {"stale": [25, 50], "good": [25, 50]}
    assert sum(line[0] == "+" for line in difflib.ndiff(before.splitlines(), path.read_text().splitlines())) == 1
    cli("gen", path, "--check")


def test_a_pin_may_settle_an_open_question(cli, write):
    path = write([row_case(xs=["NaN"], pin=[7])])
    cli("gen", path, "--check")
    cli("gen", path, "--in-place", "--force")
    assert pins(path) == {"row": [7]}


def test_large_tensors_go_to_npy_files_that_travel_with_the_fixture(cli, write):
    path = write({"cases": [big_case("../a"), big_case("__a")]}, "GridSample.json")
    (case, _) = gscheck.load(path)
    cli("gen", path, "-o", "first/out.json", "--inputs")
    cli("gen", "first", "-o", "second")
    assert len(list(cli.folder.glob("second/out.data/*.npy"))) == 4
    (moved, _) = gscheck.load(cli.folder / "second" / "out.json")
    for old, new in zip(case.node.build_inputs(), moved.node.build_inputs(), strict=True):
        np.testing.assert_array_equal(old, new, strict=True)
    assert cli.report("second", "-b", "numpy")["summary"]["pass"] == 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_pins_are_exact_in_every_float_type(cli, write, dtype):
    small, big = row_case(xs=[0.1, 0.7], dtype=dtype, tolerance=0), big_case()
    big["inputs"]["x"]["dtype"] = big["outputs"]["y"]["dtype"] = dtype
    cli("gen", write([small, big]), "--in-place")
    assert cli.report("cases.json", "-b", "numpy")["summary"]["pass"] == 2


@pytest.mark.parametrize("arguments", [[], ["--check", "--in-place"], ["--check", "--force"]])
def test_usage(cli, write, arguments):
    assert "Usage" in cli("gen", write([row_case()]), *arguments, code=2).stderr


def test_an_attribute_that_is_given_in_args_is_converted_too(cli, write):
    case = row_case(args={"mode": "linear"})
    del case["attrs"]
    cli("gen", write([case]), "--opset", 16, "--in-place")
    assert json.loads((cli.folder / "cases.json").read_text())["cases"][0]["args"] == {"mode": "bilinear"}
