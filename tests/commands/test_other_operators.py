"""Operators that have no built-in reference, through each command."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import gscheck
from tests.support import needs
from tests.support import other_kernels as kernels
from tests.support.cases import tensor
from tests.support.other_kernels import POOL_CASE, gru_case

REPORTED = needs.ROOT / "tests" / "data" / "reported"
GEMM = REPORTED / "gemm_rank3_at_older_opset.json"
KERNELS = f"py:{needs.ROOT}/tests/support/other_kernels.py"
LAZY_ADAPTER = """
def run(model, feeds):
    import onnxruntime
    return onnxruntime.InferenceSession(model).run(None, feeds)
"""


@pytest.mark.slow
def test_the_reported_cases_on_onnx_runtime(cli):
    results = cli.results(REPORTED, code=1)
    assert {name: result["status"] for name, result in results.items() if result["status"] != "pass"} == {
        "thresholded_relu_default_alpha_pinned": "fail",
        "max_of_constant_8_pinned": "fail",
        "clip_unpinned": "unverified",
        "one_legal_draw": "unverified",
        "three_axes_with_mask_pinned": "unsupported",
        "three_axes_with_mask_unpinned": "unsupported",
        "rank3": "unsupported",
    }
    assert not any("suspect" in detail for result in results.values() for detail in result["details"])
    assert results["max_of_constant_8_pinned"]["cause"] == "another answer than the pin's"


@pytest.mark.slow
def test_a_runtime_is_no_second_opinion_on_itself(cli, write, without):
    write([POOL_CASE], op="AveragePool")
    write(LAZY_ADAPTER, "lazy.py")
    harness = f"exec:{sys.executable} {needs.EXAMPLES}/ort_harness.py"
    backends = ["-b", "ort", "-b", "onnx:lazy.py:run", "-b", harness, "-b", f"{KERNELS}:pairs_pool"]
    results = cli.report("cases.json", *backends, code=1, env=without("openvino"))["results"]
    assert [result["status"] for result in results] == ["fail", "fail", "fail", "unverified"]


@pytest.mark.slow
def test_two_runtimes_are_second_opinions_on_each_other(cli, write):
    write([POOL_CASE], op="AveragePool")
    results = cli.report("cases.json", "-b", "ort", "-b", needs.backend("openvino"), code=5)["results"]
    assert [result["message"].partition(" sides ")[0] for result in results] == ["openvino", "ort"]


@pytest.mark.slow
def test_the_oracle_is_probed_even_if_no_runtime_is_installed(cli, write, without):
    write([gru_case("plain"), gru_case("clipped", clip=0.5)], op="GRU")
    results = cli.results("cases.json", "-b", f"{KERNELS}:gru", env=without("onnxruntime", "openvino"))
    assert [result["status"] for result in results.values()] == ["pass", "unverified"]
    assert "for any clip, and no other runtime" in results["clipped"]["message"]


@pytest.mark.slow
def test_every_way_in_gives_the_same_verdict(cli, write):
    (case,) = gscheck.load(write([gru_case(clip=0.5)], "test.json", op="GRU"))
    inputs = case.node.build_inputs()
    y = kernels.gru(*inputs, clip=0.5)
    evidence = "gives the same answer for any clip"
    for name, array in zip("xwry", [*inputs, y], strict=True):
        np.save(cli.folder / name, array)
    arguments = ["x.npy", "w.npy", "r.npy", "--actual", "y.npy", "--op", "GRU", "-a", "hidden_size=2", "-a", "clip=0.5"]
    assert evidence in cli("judge", *arguments, code=5).stdout
    with pytest.raises((AssertionError, gscheck.GscheckError), match=evidence):
        gscheck.assert_conforms(y, *inputs, op="GRU", hidden_size=2, clip=0.5)
    assert evidence in cli("explain", "test.json", "gru", "-b", "ort", code=None).stdout
    command = [sys.executable, "-m", "pytest", "-rs", "--gscheck", "test.json", "--gscheck-backend", f"{KERNELS}:gru"]
    assert evidence in subprocess.run(command, cwd=cli.folder, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_gen_and_export_store_nothing_that_is_in_doubt(cli, write):
    write([gru_case("reached", clip=0.5), gru_case("not_reached", clip=1000)], "gru.json", op="GRU")
    write([POOL_CASE], "pool.json", op="AveragePool")
    said = cli("gen", "gru.json", "pool.json", REPORTED / "roialign_max.json", "-o", "out/", "--force").stdout
    assert "for any clip" in said
    assert "ort gives 3 in Y where onnx-reference gives 1.5" in said
    assert "gru.json: 1 pin written, 0 kept, 1 output unpinned" in said
    pinned = [case.name for case in gscheck.load(cli.folder / "out") if case.node.outputs[0].pinned]
    assert pinned == ["not_reached", "max_of_constant_8_pinned"]

    cli("export", "gru.json", "pool.json", "-o", "exported")
    assert [path.parts[-3] for path in cli.folder.glob("exported/*/*/output_0.pb")] == ["not_reached"]


@pytest.mark.slow
def test_gen_calls_no_right_pin_stale(cli, write):
    signal = np.linspace(500, 1000, 10, dtype=np.float32).reshape(1, 10, 1)
    inputs = {"input": tensor(signal.shape, signal.ravel().tolist())}
    pins = {"right": kernels.dft(signal), "wrong": kernels.dft(signal) + 0.5}
    for name, pin in pins.items():
        case = {"name": name, "inputs": inputs, "outputs": {"y": tensor(pin.shape, pin.ravel().tolist())}}
        write([case], f"{name}.json", op="DFT")
    cli("gen", "--check", "right.json", REPORTED)
    cli("gen", "--check", "wrong.json", code=1)


def test_a_shape_that_needs_a_later_opset(cli, write):
    (result,) = cli.results(GEMM, "--opset", 20, code=5).values()
    assert (result["status"], result["category"]) == ("skip", "opset")
    document = json.loads(GEMM.read_text())
    (case,) = document["cases"]
    del case["opset"]
    matrices = case | {"name": "rank2", "inputs": case["inputs"] | {"A": tensor([1, 2])}}
    document["cases"].append(matrices)
    assert [case.node.opset.version for case in gscheck.load(write(document))] == [29, 20]


def test_only_the_indices_and_the_depth_of_one_hot_are_widened(write):
    inputs = {"indices": tensor([1], [1], "uint32"), "depth": tensor([], [2], "uint32")}
    inputs["values"] = tensor([2], [0, 1], "uint32")
    case = {"name": "a", "inputs": inputs, "outputs": {"y": tensor([1, 2], dtype="uint32")}}
    (loaded,) = gscheck.load(write([case], op="OneHot"))
    assert [each.dtype for each in loaded.node.tensors] == ["int64", "int64", "uint32", "uint32"]


@pytest.mark.parametrize(
    ("names", "positions"),
    [(["y_h"], [1]), (["Y", "Y_c"], [0, 2]), (["state"], [0]), (["Y_h", "cell"], [0, 1]), (["Y_c", "Y_h"], [0, 1])],
)
def test_outputs_go_by_order_unless_all_have_onnxs_names(write, names, positions):
    inputs = {"X": tensor([1, 1, 1]), "W": tensor([1, 4, 1]), "R": tensor([1, 4, 1])}
    case = {"name": "a", "inputs": inputs, "outputs": {name: tensor([1, 1, 1]) for name in names}}
    (loaded,) = gscheck.load(write([case], op="LSTM"))
    assert loaded.node.output_positions == positions


@pytest.mark.slow
def test_onnxs_tests_that_omit_an_output_are_imported(cli):
    # The onnx package collects its tests only once in a process.
    assert "left out" not in cli("import", "--node-tests", "LSTM", "-o", "lstm.json", env={}).stdout
    results = cli.results("lstm.json")
    assert [results[f"test_lstm_{name}"]["status"] for name in ("defaults", "reverse")] == ["pass", "pass"]
    cli("export", "lstm.json", "-k", "reverse", "-o", "exported")
    (node,) = onnx.load(cli.folder / "exported" / "test_lstm_reverse" / "model.onnx").graph.node
    assert list(node.output) == ["", "Y_h", "Y_c"]
    cli("import", "exported", "-o", "again.json")
    assert cli.results("again.json")["test_lstm_reverse"]["status"] == "pass"
