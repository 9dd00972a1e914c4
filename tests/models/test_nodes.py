"""Each node is judged on the inputs that the backend gave it, and a bug that needs two nodes is found too."""

import shlex

import numpy as np
import onnx
import pytest

from tests.support import blind_models, blind_runtimes, needs
from tests.support.models import IMAGE, THREE_WARPS, leaders, spoilt, statuses

WARP_CASES = ["Mul_1", "first", "second", "Add_4", "third", "output:out"]
LAYERS = """(float[4, 6] x) => (float[4, 6] y) {
    [mix] a = MatMul(x, w)
    [act] b = Relu(a)
    [again] c = MatMul(b, w)
    [squash] y = Sigmoid(c)
}"""
WEIGHTS = np.random.default_rng(1).standard_normal((6, 6), np.float32)
WITH_SHAPES = """(float[n, 6] x) => (float[6, n] y) {
    [shape] s = Shape(x)
    [swap] t = Gather(s, order)
    [act] a = Relu(x)
    [fold] y = Reshape(a, t)
}"""


@pytest.mark.slow
def test_only_the_wrong_node_fails_and_its_fault_is_named(cli, warps):
    report = cli.report(*warps, *spoilt("flips_second"), "-b", "ort", code=1)
    node, output = (result for result in report["results"] if result["status"] != "pass")
    assert (node["backend"], node["node"], output["output"], output["follows"]) == ("k", "second", "out", "second")
    assert node["diagnosis"][0] == "always_aligned"
    assert node["condition"] == "only in some nodes"
    assert node["details"][-1].startswith("it passes alone")
    heading = 'Finding 1: "second" (GridSample): acts like always_aligned (2 cases on k)'
    assert cli("merge", "report.json", code=1).stdout.startswith(heading)


@pytest.mark.slow
def test_the_first_wrong_node_leads_and_can_be_run_again(cli, warps):
    report = cli.report(*warps, *spoilt("spoils_first_and_both_others"), code=1)
    assert leaders(report) == ["first", "second"]
    (second,) = (result for result in report["results"] if result["node"] == "second")
    again = cli.results(*shlex.split(second["again"])[2:], code=1)
    assert statuses(again) == {"second": "fail"}
    assert again["second"]["message"] == second["message"]
    assert list(cli.results(*warps, *spoilt("spoils_first_and_both_others"), "-x", code=1)) == ["Mul_1", "first"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["openvino", "onnx-reference", "exec"])
def test_other_backends_run_whole_models(cli, warps, backend):
    if backend == "exec":
        backend = f"exec:{cli.command()[0]} {needs.EXAMPLES / 'ort_harness.py'}"
    assert statuses(cli.results(*warps, "-b", needs.backend(backend))) == dict.fromkeys(WARP_CASES, "pass")


def test_a_bug_of_the_kernel_shows_in_the_model_and_alone(cli, save):
    """ONNX Runtime's weights do not sum to 1 far outside the image."""
    graph = """(float[1, 1, 1, 4] x) => (float[1, 1, 1, 1] y) {
        grid = Mul(point, scale)
        [warp] y = GridSample <padding_mode = "border"> (x, grid)
    }"""
    save(graph, point=np.float32([[[[1, 0]]]]), scale=np.float32(1e7))
    assert cli.results("m.onnx", code=1)["warp"]["details"][-1].startswith("it fails alone too")


@pytest.mark.slow
def test_a_float16_node_is_not_blamed_for_getting_wider_inputs_than_it_exposes(cli, save):
    graph = THREE_WARPS.replace("float[", "float16[").replace("12, 16", "60, 80")
    save(graph.replace("<value_float = 0.5>", "<value = float16 {13722}>"))  # These are the bits of 0.35.
    results = cli.results("m.onnx")
    assert statuses(results) == dict.fromkeys(WARP_CASES, "pass")
    assert "only where they are exposed" in results["second"]["message"]
    assert cli.results("m.onnx", *spoilt("flips_second"), code=1)["second"]["diagnosis"][0] == "always_aligned"


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_mask_hides_no_bug_in_the_values_beside_it(cli, save, dtype):
    tensor = f"{dtype.replace('32', '')}[4, 16]"
    graph = f"({tensor} x) => ({tensor} y) {{ [mask] a = Add(x, bias)\n [weigh] y = Softmax(a) }}"
    bias = np.where(np.arange(16) < 3, 0.25, np.finfo(np.float32).min if dtype == "float32" else -np.inf)
    save(graph, bias=bias.astype(dtype))
    assert set(statuses(cli.results("m.onnx")).values()) == {"pass"}
    assert leaders(cli.report("m.onnx", *spoilt("softmax_is_hardmax"), code=1)) == ["weigh"]
    assert cli.results("m.onnx", *spoilt("adds_wrongly"), code=1)["mask"]["wrong"] == 64


@pytest.mark.slow
def test_a_large_mask_on_most_elements_lends_no_allowance_to_the_rest(cli, save):
    mask = np.where(np.arange(16) < 3, 0.25, -1e9).astype(np.float32)
    save("(float[4, 16] x) => (float[4, 16] y) { [mask] y = Add(x, bias) }", bias=mask)
    assert cli.results("m.onnx", *spoilt("adds_wrongly"), code=1)["mask"]["wrong"] == 64


@pytest.mark.slow
def test_a_float16_feed_is_taken_as_exact(cli, save):
    graph = "(float16[4, 64] x) => (float16[4, 64] y) { [norm] y = LayerNormalization(x, scale) }"
    x = (60 + 0.7 * np.random.default_rng(0).standard_normal((4, 64))).astype(np.float16)
    arguments = save(graph, feeds={"x": x}, scale=np.ones(64, np.float16))
    assert set(statuses(cli.results(*arguments)).values()) == {"pass"}
    assert leaders(cli.report(*arguments, *spoilt("large_epsilon"), code=1)) == ["norm"]


@pytest.mark.slow
def test_an_unsorted_top_k_may_choose_only_the_order(cli, save):
    graph = "(float[64] x) => (float[1] y) { [top] v, i = TopK <sorted = 0> (x, k)\n y = ReduceSum(v) }"
    save(graph, k=np.array([8]))
    assert cli.results("m.onnx")["output:y"]["status"] == "pass"
    assert leaders(cli.report("m.onnx", *spoilt("takes_the_smallest"), code=1)) == ["top"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runtime", "expected"),
    [
        ("zeros", {"mix": "fail", "act": "unverified", "again": "unverified", "squash": "fail", "output:y": "fail"}),
        (
            "nan",
            {"mix": "fail", "act": "unverified", "again": "unverified", "squash": "unverified", "output:y": "fail"},
        ),
    ],
)
def test_an_empty_check_is_no_pass(cli, save, runtime, expected):
    report = cli.report(*save(LAYERS, w=WEIGHTS), *spoilt(runtime), code=1)
    assert {result["case"]: result["status"] for result in report["results"]} == expected
    assert leaders(report) == ["mix"]


def test_shape_arithmetic_is_checked_but_not_counted(cli, save):
    arguments = save(WITH_SHAPES, order=[1, 0])
    assert statuses(cli.results(*arguments)) == dict.fromkeys(["act", "fold", "output:y"], "pass")
    assert statuses(cli.results("--case", "m.onnx::swap")) == {"swap": "pass"}


@pytest.mark.slow
def test_wrong_shape_arithmetic_fails(cli, save):
    graph = "(float[5] x) => (float[?] y) { s = Shape(x)\n [end] e = Add(s, two)\n [cut] y = Slice(x, two, e) }"
    report = cli.report(*save(graph, two=[2]), *spoilt("adds_wrongly"), code=1)
    assert leaders(report) == ["end"]
    assert [result["failure"] for result in report["results"]] == ["wrong values", None, "wrong shape"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["returns_no_integers", "tract"])
def test_a_runtime_that_cannot_return_shapes_gets_a_verdict_on_the_rest(cli, save, backend):
    selection = ["-b", needs.adapter("tract")] if backend == "tract" else spoilt(backend)
    results = cli.results(*save(WITH_SHAPES, order=[1, 0]), *selection, "--strict")
    assert statuses(results) == dict.fromkeys(["act", "fold", "output:y"], "pass")


@pytest.mark.slow
def test_nodes_that_cannot_be_exposed_are_unverified(cli, save):
    results = cli.results(*save(LAYERS, w=WEIGHTS), *spoilt("returns_only_the_first"))
    assert [result["status"] for result in results.values()] == ["unverified"] * 3 + ["pass"] * 2


@pytest.mark.slow
def test_a_gpu_provider_may_leave_shapes_to_the_cpu(cli, save):
    graph = WITH_SHAPES.replace("[act] a = Relu(x)", "[rare] b = Hardmax(x)\n [act] a = Relu(b)")
    results = cli.results(*save(graph, opset=19, order=[1, 0]), "-b", needs.backend("ort:webgpu"))
    assert statuses(results) == {"rare": "unsupported", "act": "pass", "fold": "pass", "output:y": "pass"}
    assert any("CPU" in remark and '"rare"' in remark for remark in results["output:y"]["remarks"])
    save("(float[2, 3] x) => (float[2, 3] y) { y = Hardmax(x) }", opset=19)
    assert statuses(cli.results("m.onnx", "-b", "ort:webgpu", code=5)) == {"output:y": "unsupported"}


@pytest.mark.slow
def test_what_a_gpu_provider_folds_on_the_cpu_is_not_its_pass(cli, save):
    row = "float[1, 1, 1, 2]"
    graph = f"""({row} a) => ({row} sum, {row} folded, {row} rare) {{
        [warp] folded = GridSample(x, grid)
        [add] sum = Add(a, folded)
        rare = Hardmax(a)
    }}"""
    save(graph, x=np.float32([[[[10, 20, 40, 80]]]]), grid=np.float32([[[[0, 0], [0.25, 0]]]]))
    found = statuses(cli.results("m.onnx", "-b", needs.backend("ort:webgpu")))
    assert [name for name, status in found.items() if status == "pass"] == ["add", "output:sum"]
    assert statuses(cli.results("m.onnx", "-b", "ort:webgpu", "--case", "m.onnx::warp", code=5)) == {
        "warp": "unsupported"
    }
    assert statuses(cli.results("m.onnx", "--case", "m.onnx::warp")) == {"warp": "pass"}


# Oracles


@pytest.mark.slow
def test_an_oracle_that_ignores_a_setting_blames_nobody(cli, save):
    """The onnx package's GRU ignores `clip`."""
    rng = np.random.default_rng(0)
    graph = "(float[3, 1, 4] x) => (float[3, 1, 1, 2] y) { [gru] y = GRU <hidden_size = 2, clip = 0.1> (x, w, r) }"
    save(graph, w=rng.standard_normal((1, 6, 4), np.float32), r=rng.standard_normal((1, 6, 2), np.float32))
    node, output = cli.results("m.onnx", code=None).values()
    assert node["oracle"] != "onnx-reference"
    assert {node["status"], output["status"]} <= {"pass", "unverified"}


@pytest.mark.slow
def test_an_ignored_setting_is_noticed_in_a_node_that_leaves_out_an_output(cli, save):
    rng = np.random.default_rng(0)
    graph = """(float[3, 2, 4] x) => (float[1, 2, 2] y) { [gru] "", y = GRU <hidden_size = 2> (x, w, r, "", n) }"""
    weights = {"w": rng.standard_normal((1, 6, 4), np.float32), "r": rng.standard_normal((1, 6, 2), np.float32)}
    save(graph, n=np.array([3, 1], np.int32), **weights)
    assert {*statuses(cli.results("m.onnx", code=None)).values()} <= {"pass", "unverified"}


@pytest.mark.slow
def test_another_runtime_cannot_blame_onnx_runtime_for_its_own_operator(cli, save):
    """OpenVINO's version of this one truncates, where it should round."""
    graph = "(uint8[32] x) => (uint8[32] y) { [sigmoid] y = com.microsoft.QLinearSigmoid(x, s, z, t, none) }"
    scales = {"s": np.float32(0.05), "z": np.uint8(128), "t": np.float32(1 / 256), "none": np.uint8(0)}
    arguments = save(graph, feeds={"x": np.arange(0, 256, 8, dtype=np.uint8)}, **scales)
    assert {*statuses(cli.results(*arguments, code=None)).values()} <= {"pass", "unverified"}


@pytest.mark.slow
def test_a_runtime_can_fail_on_its_own_word_but_not_pass(cli, save, without):
    """Only ONNX Runtime has this operator, and the adapters run ONNX Runtime."""
    graph = "(float[2, 8] x) => (float[2, 8] y) { [neg] a = Neg(x)\n [gelu] y = com.microsoft.FastGelu(a) }"
    save(graph)
    hidden = without("openvino")
    assert statuses(cli.results("m.onnx", env=hidden)) == {
        "neg": "pass",
        "gelu": "unverified",
        "output:y": "unverified",
    }
    assert leaders(cli.report("m.onnx", *spoilt("gelu_is_quick"), code=1, env=hidden)) == ["gelu"]


@pytest.mark.slow
def test_a_split_of_the_witnesses_fails_the_output_and_blames_no_node(cli, save):
    graph = """(float[1, 3, 12, 16] x) => (float[1, 3, 7, 9] y) { [pool] y = AveragePool <
        kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, count_include_pad = 1> (x) }"""
    arguments = [*save(graph, opset=19, feeds={"x": IMAGE}), "-b", needs.backend("openvino")]
    arguments += ["-O", "precision=f32"]  # On a processor with bfloat16, the smallest errors would pass for rounding.
    results = cli.results(*arguments, code=1)
    assert statuses(results) == {"pool": "unverified", "output:y": "fail"}
    assert results["output:y"]["wrong"] == 3 * (7 + 9 - 1)
    assert results["output:y"]["details"][0].endswith(
        "onnx-reference sides with the backend; ort sides with gscheck's reference"
    )
    assert cli.results(*arguments, "--against", "onnx-reference")["output:y"]["oracle"] == "onnx-reference"


# Fusion


@pytest.mark.slow
def test_nodes_that_are_wrong_only_when_fused_are_named(cli, save):
    report = cli.report(*save(LAYERS, w=WEIGHTS), *spoilt("loses_fused_relu"), code=1)
    (finding,) = report["findings"]
    assert (finding["smallest"], finding["count"]) == ("m.onnx::act", 2)
    assert finding["cause"] == 'wrong only when it is fused with "again" (MatMul)'


@pytest.mark.slow
def test_a_bug_that_only_exposure_brings_out_fails_nothing(cli, save):
    results = cli.results(*save(LAYERS, w=WEIGHTS), *spoilt("loses_exposed_relu"))
    assert statuses(results) == {
        "mix": "pass",
        "act": "pass",
        "again": "unverified",
        "squash": "pass",
        "output:y": "pass",
    }


# Runtimes that were written by others


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runtime", "name", "leader"),
    [
        ("right", "unet", None),
        ("right", "quantised_resize", None),
        ("output_off", "unet", "mask"),
        ("input_ignored", "unet", "conv1"),
        ("relu_leaks", "unet", "relu1"),
        ("wrong_when_fused", "unet", "up"),
        ("requantising_dropped", "quantised_resize", "after_dq"),
    ],
)
def test_each_faulty_runtime_is_one_finding(cli, shared, runtime, name, leader):
    folder = shared / "models"
    backend = f"onnx:{folder}/faulty_runtimes.py:{runtime}"
    report = cli.report(
        folder / f"{name}.onnx", "--feeds", folder / f"{name}.npz", "-b", backend, code=int(bool(leader))
    )
    assert leaders(report) == ([leader] if leader else [])
    if runtime == "wrong_when_fused":
        assert report["findings"][0]["fault"] == "runs_align_corners"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["stn", "warp", "int64_first", "upsample_opset9", "resize_opset10", "average_pool_ceil"]
)
def test_exported_models_pass(cli, shared, name):
    folder = shared / "models"
    results = cli.results(folder / f"{name}.onnx", "--feeds", folder / f"{name}.npz", "--strict")
    assert any(result["output"] for result in results.values())


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", blind_runtimes.FAULTS)
def test_the_runtimes_that_were_written_blind(cli, tmp_path, fault):
    name, nodes = blind_runtimes.FAULTS[fault]
    proto, feeds = blind_models.MODELS[name]()
    onnx.save(proto, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **feeds)
    backends = ["-b", f"k=onnx:{blind_runtimes.__file__}:{fault}", "-b", "ort"]
    report = cli.report("m.onnx", "--feeds", "in.npz", *backends, code=1)
    (finding,) = report["findings"]
    assert (finding["backend"], leaders(report)[0]) == ("k", nodes[0])
