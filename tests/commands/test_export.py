import json

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.runner.selection import select
from tests.support.cases import GRID_SAMPLE, row_case, tensor
from tests.support.correct_kernels import GPU_KERNELS, KERNELS


def exported_names(cli):
    return {path.name for path in (cli.folder / "out").iterdir()}


def test_fair_leaves_out_what_a_correct_kernel_may_fail_and_says_why(cli, write):
    infinite, subnormal = row_case("infinite"), row_case("subnormal", attrs={"mode": "nearest"}, tolerance=0)
    infinite["inputs"]["x"] = tensor([1, 1, 1, 4], ["Infinity"] * 4)
    infinite["attrs"] = {"mode": "nearest"}
    subnormal["inputs"]["x"] = tensor([1, 1, 1, 4], [1e-40] * 4)
    write(
        [
            row_case("fair"),
            row_case("empty", xs=[]),
            row_case("open", xs=["NaN"]),
            row_case("pinned_open", xs=["NaN"], pin=[0]),
            row_case("tight", xs=[0.1], tolerance=1e-9),
            row_case("near_tie", xs=[1e-8], attrs={"mode": "nearest"}),
            row_case("invalid", attrs={"mode": "none"}, expectError=True),
            infinite,
            subnormal,
        ]
    )
    assert cli("export", "cases.json", "--fair", "-o", "out").stdout.splitlines() == [
        "left out 7 cases that a correct kernel may fail in a plain comparison:",
        "     2  several right answers, as in cases.json::open",
        "     2  a near tie or a flushed subnormal may give another value, as in cases.json::near_tie",
        "     1  rounding may exceed the tolerance, as in cases.json::tight",
        "     1  no expected output, as in cases.json::invalid",
        "     1  a NaN or an infinity in the expected output, as in cases.json::infinite",
        "out: 2 cases",
    ]
    assert exported_names(cli) == {"fair", "empty"}
    assert "such as cases.json::open (several right answers)\n--fair" in cli("export", "cases.json", "-o", "out").stdout
    assert len(exported_names(cli)) == 9
    assert "still holds 7 of the cases" in cli("export", "cases.json", "--fair", "-o", "out").stderr
    cli("export", "cases.json", "--fair", "-k", "open", "-o", "none", code=5)


def test_an_initializer_is_in_the_model_and_not_among_the_input_files(cli, write):
    case = row_case()
    case["inputs"]["x"]["initializer"] = True
    cli("export", write([case]), "-o", "out")
    graph = onnx.load(cli.folder / "out" / "row" / "model.onnx").graph
    assert ([each.name for each in graph.initializer], [each.name for each in graph.input]) == (["x"], ["grid"])
    files = {path.name: onnx.load_tensor(path).name for path in cli.folder.glob("out/row/*/*.pb")}
    assert files == {"input_0.pb": "grid", "output_0.pb": "y"}


@pytest.mark.slow
def test_fair_leaves_out_a_case_whose_second_output_needs_a_wider_tolerance(cli, write):
    def halves(name, *tolerances):
        outputs = {f"y{number}": tensor([1], tolerance=each) for number, each in enumerate(tolerances)}
        return {"name": name, "inputs": {"input": tensor([2], [1, 2])}, "outputs": outputs}

    cli("export", write([halves("wider", 0, 0.1), halves("tighter", 0.1, 0)], op="Split"), "--fair", "-o", "out")
    assert exported_names(cli) == {"tighter"}


@pytest.mark.slow
def test_correct_kernels_pass_a_fair_export_by_plain_comparison(cli):
    selection = ["--suite", "edge", "-k", "rank=4", "-k", "padding_mode=reflection", "-k", "align_corners=0"]
    cli("export", *selection, "--fair", "-o", "out")
    fair = exported_names(cli)
    cli("export", *selection, "-o", "all")

    failed = set()
    for case in select(gscheck.load(suite="edge"), selection[3::2]):
        call = GRID_SAMPLE.call(case.node)
        folder = cli.folder / "all" / case.name
        expected = onnx.numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / "output_0.pb"))
        tolerance = json.loads((folder / "data.json").read_text())
        for kernel in (KERNELS | GPU_KERNELS).values() if expected.dtype.kind not in "iub" else ():
            actual = kernel(*call.inputs, **call.keywords)
            if not np.allclose(actual.astype(np.float64), expected.astype(np.float64), **tolerance):
                failed.add(case.name)
    assert len(fair) > 10
    assert len(failed) > 10
    assert not failed & fair
