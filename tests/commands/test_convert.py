import numpy as np
import onnx
import onnxruntime
import pytest

import gscheck
from gscheck.core.tensor import Tolerance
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
    cli("import", "--node-tests", "GridSample", "-o", "node.json", env={})
    assert [result["status"] for result in cli.results("node.json", "-b", "numpy").values()] == ["pass"] * 18


@pytest.mark.parametrize(
    ("suite", "pattern"),
    [
        ("published", "ort_"),
        pytest.param("edge", "rank4_f16_nearest_border", marks=pytest.mark.slow),
        *(pytest.param(suite, "_", marks=pytest.mark.slow) for suite in ("affinegrid", "pad", "slice", "invalid")),
    ],
)
@pytest.mark.slow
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
    left_out = cli("import", "out", "-o", "back.json", code=1).stdout.splitlines()[0]
    assert left_out.startswith("broken: left out: ")
    assert "is not a usable .pb file" in left_out
    assert [case.name for case in gscheck.load(cli.folder / "back.json")] == ["good"]
    assert "no model.onnx" in cli("import", "absent", "-o", "back.json", code=2).stderr


def imported_outputs(cli):
    cli("import", "out", "-o", "back.json")
    return {case.name: case.node.outputs[0] for case in gscheck.load(cli.folder / "back.json")}


def test_an_output_that_was_edited_after_the_export_becomes_a_pin(cli, write):
    cli("export", write([row_case("edited"), row_case("untouched"), row_case("nan", xs=["NaN"])]), "-o", "out")
    edited = onnx.numpy_helper.from_array(np.float32([[[[1, 2]]]]), "y")
    write(edited.SerializeToString(), "out/edited/test_data_set_0/output_0.pb")
    outputs = imported_outputs(cli)
    assert outputs["edited"].array().ravel().tolist() == [1, 2]
    assert not outputs["untouched"].pinned
    assert not outputs["nan"].pinned


def test_the_tolerance_is_written_and_read_where_onnx_test_runner_has_it(cli, write):
    cli("export", write([row_case(tolerance=0.25, relTolerance=1e-6)]), "-o", "out")
    config = cli.folder / "out" / "row" / "config.txt"
    assert config.read_text() == "per_sample_tolerance: 0.25\nrelative_per_sample_tolerance: 1e-06\n"
    config.write_bytes(
        b"per_sample_tolerance:0.5\r\nrelative_per_sample_tolerance : 0.125\r\npost_processing: true\r\n"
    )
    assert imported_outputs(cli)["row"].tolerance == Tolerance(0.5, 0.125)

    # A test from elsewhere has neither gscheck's metadata nor a data.json.
    model = onnx.load(config.with_name("model.onnx"))
    del model.metadata_props[:]
    onnx.save(model, config.with_name("model.onnx"))
    config.with_name("data.json").unlink()
    assert imported_outputs(cli)["row"].tolerance == Tolerance(0.5, 0.125)
    config.write_text("per_sample_tolerance: tight")
    assert 'config.txt: the tolerance "tight" is not a number' in cli("import", "out", "-o", "b.json", code=2).stderr


@pytest.mark.slow
def test_the_node_tests_of_several_operators_are_all_imported(cli):
    cli("import", "--node-tests", "Concat", "--node-tests", "GridSample", "-o", "out", env={})
    assert sorted(path.name for path in (cli.folder / "out").glob("*.json")) == [
        "ai.onnx.Concat.json",
        "ai.onnx.GridSample.json",
    ]
