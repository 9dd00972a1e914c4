import numpy as np
import onnx
import onnxruntime
import pytest

import gscheck
from gscheck.runner.selection import select
from tests.support.cases import row_case

VERDICT_KEYS = ("op", "case", "backend", "opset", "status", "wrong", "open", "oracle")


def verdicts(cli, *arguments):
    """ort counts as a GPU here, so that skip rules must survive the round trip too."""
    report = cli.report(*arguments, "-b", "ort", "-b", "numpy", "-O", "ort.gpu=true", code=None)
    return sorted(tuple(result[key] for key in VERDICT_KEYS) for result in report["results"])


def bytes_by_case(cases):
    return {case.name: [tensor.array().tobytes() for tensor in case.node.tensors if tensor.build] for case in cases}


@pytest.mark.slow
def test_onnxs_node_tests_import_and_pass(cli):
    cli("import", "--node-tests", "GridSample", "-o", "node.json")
    assert [result["status"] for result in cli.results("node.json", "-b", "numpy").values()] == ["pass"] * 18


@pytest.mark.parametrize(
    ("suite", "pattern"),
    [
        ("published", "ort_"),
        pytest.param("edge", "rank4_f16_nearest_border", marks=pytest.mark.slow),
        *(pytest.param(suite, "_", marks=pytest.mark.slow) for suite in ("affinegrid", "pad", "slice", "invalid")),
    ],
)
def test_export_then_import_keeps_every_value_and_verdict(cli, suite, pattern):
    selection = ["--suite", suite, "-k", pattern]
    cli("export", *selection, "-o", "exported")
    cli("import", "exported", "-o", "imported")
    assert verdicts(cli, "imported") == verdicts(cli, *selection)
    originals = select(gscheck.load(suite=suite), [pattern])
    assert bytes_by_case(gscheck.load(cli.folder / "imported")) == bytes_by_case(originals)


def test_an_export_runs_without_gscheck(cli, write):
    write([row_case("../a"), row_case("_A")])
    cli("export", "cases.json", "-o", "out")
    assert sorted(path.name for path in (cli.folder / "out").iterdir()) == ["_A_2", "_a"]
    folder = cli.folder / "out" / "_a"
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    tensors = [onnx.load_tensor(path) for path in folder.glob("*/*.pb")]
    feeds = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    expected = feeds.pop("y")
    (actual,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, feeds)
    np.testing.assert_array_equal(actual, expected)


def test_what_cannot_be_imported_is_named(cli, write):
    write([row_case("good"), row_case("broken")])
    cli("export", "cases.json", "-o", "out")
    write(b"\xff\xff", "out/broken/test_data_set_0/input_0.pb")
    assert "broken: left out: a tensor cannot be read" in cli("import", "out", "-o", "back.json", code=1).stdout
    assert [case.name for case in gscheck.load(cli.folder / "back.json")] == ["good"]
    assert "no model.onnx" in cli("import", "absent", "-o", "back.json", code=2).stderr
