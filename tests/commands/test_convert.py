import numpy as np
import onnx
import onnxruntime

import gscheck
from gscheck.ops import find_operator
from tests.support.cases import row_case


def test_onnxs_node_tests_import_and_pass(cli):
    cli("import", "--node-tests", "GridSample", "-o", "node.json")
    assert [result["status"] for result in cli.results("node.json", "-b", "numpy").values()] == ["pass"] * 18


def test_export_then_import_keeps_every_value_and_verdict(cli):
    chosen = ["--suite", "affinegrid", "--suite", "pad", "--suite", "slice", "--suite", "invalid", "-k", "_"]
    for selection in (
        chosen,
        ["--suite", "published", "-k", "ort_"],
        ["--suite", "edge", "-k", "rank4_f16_nearest_border"],
    ):
        out = f"out{len(selection)}{selection[1]}"
        cli("export", *selection, "-o", out)
        cli("import", out, "-o", f"{out}.back")
        reports = [
            cli.report(*what, "-b", "ort", "-b", "numpy", "-O", "ort.gpu=true", code=None)
            for what in (selection, [f"{out}.back"])
        ]
        keys = ("op", "case", "backend", "opset", "status", "wrong", "open", "oracle")
        before, after = (sorted(tuple(r[key] for key in keys) for r in report["results"]) for report in reports)
        assert before == after
        originals = {
            (find_operator(c.op).name, c.name): c for suite in selection[1:-2:2] for c in gscheck.load(suite=suite)
        }
        for case in gscheck.load(cli.folder / f"{out}.back"):
            old, new = (c.node for c in (originals[find_operator(case.op).name, case.name], case))
            assert [t.array().tobytes() for t in old.tensors if t.build] == [
                t.array().tobytes() for t in new.tensors if t.build
            ]


def test_an_export_runs_without_gscheck(cli, write):
    write([row_case("../a"), row_case("_A")])
    cli("export", "cases.json", "-o", "out")
    assert sorted(path.name for path in (cli.folder / "out").iterdir()) == ["_A_2", "_a"]
    folder = cli.folder / "out" / "_a"
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    tensors = {t.name: onnx.numpy_helper.to_array(t) for t in map(onnx.load_tensor, folder.glob("*/*.pb"))}
    expected = tensors.pop("y")
    np.testing.assert_array_equal(onnxruntime.InferenceSession(folder / "model.onnx").run(None, tensors)[0], expected)


def test_what_cannot_be_imported_is_named(cli, write):
    write([row_case("good"), row_case("broken")])
    cli("export", "cases.json", "-o", "out")
    write(b"\xff\xff", "out/broken/test_data_set_0/input_0.pb")
    assert "broken: left out: a tensor cannot be read" in cli("import", "out", "-o", "back.json", code=1).stdout
    assert [case.name for case in gscheck.load(cli.folder / "back.json")] == ["good"]
    assert "no model.onnx" in cli("import", "absent", "-o", "back.json", code=2).stderr
