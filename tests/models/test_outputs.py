"""A model's outputs are judged as it ships, by an allowance that is measured on the model."""

import json
import os
import pty
import subprocess

import numpy as np
import onnx
import pytest

from tests.support import needs
from tests.support.models import IMAGE, leaders, spoilt, statuses

SQUARE = "(float[2, 3] x) => (float[2, 3] y) { [square] y = Mul(x, x) }"
X = np.float32([[1, 2, 3], [4, 5, 6]])
FUSED = f"{needs.EXAMPLES}/deformable_attention"


# What is expected


@pytest.mark.slow
def test_stored_outputs_are_the_expected_ones(cli, save, write):
    right = cli.results(*save(SQUARE, feeds={"x": X, "y": X.astype(np.float64) ** 2}))["output:y"]
    assert (right["status"], right["oracle"], right["elements"]) == ("pass", "pin", 6)

    save(SQUARE, name="data/model.onnx")
    for name, array in [("input_0", X), ("output_0", X**2 + (X == 6))]:
        write(onnx.numpy_helper.from_array(array).SerializeToString(), f"data/test_data_set_0/{name}.pb")
    node, output = cli.results("data", code=1).values()
    assert (node["status"], output["status"], output["wrong"], output["deviation"]) == ("pass", "fail", 1, 1)
    assert output["details"][0].startswith("gscheck's reference")
    assert output["details"][0].endswith("with the backend")


def test_stored_outputs_do_not_outlive_their_inputs(cli, save, tmp_path):
    np.save(tmp_path / "other.npy", X + 1)
    results = cli.results(*save(SQUARE, feeds={"x": X, "y": X**2}), "--feeds", "x=other.npy")
    assert (results["output:y"]["status"], results["output:y"]["oracle"]) == ("pass", "numpy")


@pytest.mark.slow
def test_against_chooses_whose_outputs_are_expected(cli, save):
    arguments = save(SQUARE, feeds={"x": X})
    assert cli.results(*arguments, *spoilt("right"), "--against", "ort")["output:y"]["oracle"] == "ort"
    output = cli.results(*arguments, "--against", spoilt("zeros")[1], code=1)["output:y"]
    assert (output["oracle"], output["wrong"]) == ("k", 6)
    assert "--against k=onnx:" in output["again"]
    assert "does not run m.onnx" in cli("run", *arguments, "--against", spoilt("refuses")[1], code=2).stderr
    assert "cannot start" in cli("run", *arguments, "--against", "ort:absent", code=3).stderr
    assert "--against needs a model" in cli("run", "--against", "ort", code=2).stderr


def test_an_output_of_nan_is_never_ok(cli, save):
    graph = "(float[2, 3] x) => (float[2, 3] y) { [root] a = Sqrt(x)\n y = Neg(a) }"
    output = cli.results(*save(graph, feeds={"x": X - 2}), code=1)["output:y"]
    assert (output["status"], output["nonfinite"]) == ("fail", 1)
    assert '"root" (Sqrt)' in output["message"]
    # Random inputs may not suit the model.
    assert cli("run", "m.onnx").stdout.splitlines()[-1].startswith("OK IN PART")


@pytest.mark.slow
def test_a_baseline_records_nodes_and_outputs(cli, warps):
    arguments = [*warps, *spoilt("flips_second"), "--baseline", "known.json"]
    cli("run", *arguments, "--update-baseline")
    assert [name for name, result in cli.results(*arguments).items() if result["known"]] == ["second", "output:out"]
    worse = cli.results(*warps, *spoilt("zeros"), "--baseline", "known.json", code=1)["output:out"]
    assert worse["standing"] == "changed"


@pytest.mark.slow
def test_a_model_that_does_not_run_is_one_error(cli, save):
    arguments = save("(float[2] x) => (float[2] y, float[2] z) { y = Exp(x)\n z = Neg(y) }", feeds={"x": X[0, :2]})
    report = cli.report(*arguments, *spoilt("refuses"), "-b", "ort", "--html", "report.html", code=1)
    assert [(each["case"], each["status"]) for each in report["results"] if each["backend"] == "k"] == [
        ("output:y", "error")
    ]
    assert report["summary"]["byBackend"]["ort"]["pass"] == 4


@pytest.mark.slow
def test_what_else_goes_wrong_with_the_whole_model(cli, warps):
    results = cli.results(*warps, *spoilt("drops_last_row"), code=1)
    assert results["third"]["message"].startswith("Y has the shape [1, 3, 11, 16], expected [1, 3, 12, 16]")
    assert (results["output:out"]["failure"], results["output:out"]["follows"]) == ("wrong shape", "third")
    # Random inputs may be invalid for the model, so an exception proves nothing against the backend.
    assert "give --feeds" in cli.results("m.onnx", *spoilt("refuses"), code=5)["output:out"]["message"]
    assert "gscheck import" in cli.results(*warps, "-b", "numpy", code=5)["output:out"]["message"]


# Rounding and jumps


@pytest.mark.slow
def test_the_allowance_follows_the_model(cli, save):
    """Both models add 1e-4 too little, but in the second the large terms make rounding coarser than that."""
    graph = "(float[2, 3] x) => (float[2, 3] y) { a = Add(x, large)\n y = Sub(a, large) }"
    feeds = {"x": X / 7, "y": X / 7 + 1e-4}
    assert cli.results(*save(graph, feeds=feeds, large=np.float32(0.1)), code=1)["output:y"]["wrong"] == 6
    assert cli.results(*save(graph, feeds=feeds, large=np.float32(1000.1)))["output:y"]["status"] == "pass"


NEAR_TIE = """(float[1, 3] x) => (int64[1] label, float[1] picked) {
    [sum] a = Add(x, x)
    [join] b = Concat <axis = 1> (a, rival)
    [best] label = ArgMax <axis = 1, keepdims = 0> (b)
    [look] picked = Gather(table, label)
}"""


@pytest.mark.slow
def test_a_jump_that_rounding_explains_is_reported_and_passes(cli, save):
    rival = np.nextafter(np.float32([[1.4]]), np.float32(2))
    arguments = save(NEAR_TIE, feeds={"x": np.float32([[0.1, 0.7, 0.2]])}, rival=rival, table=np.float32([1, 2, 3, 50]))
    results = cli.results(*arguments, *spoilt("rounds_sums_up"), "--strict")
    (remark,) = results["output:picked"]["remarks"]
    assert "by up to 48" in remark
    assert '"best" (ArgMax)' in remark
    assert leaders(cli.report(*arguments, *spoilt("argmax_is_argmin"), code=1)) == ["best"]


@pytest.mark.slow
def test_a_jump_that_rounding_does_not_explain_fails(cli, save):
    feeds = {"x": np.float32([[0.1, 0.7, 0.2]]), "label": [1]}
    arguments = save(NEAR_TIE, feeds=feeds, rival=np.float32([[1.401]]), table=np.float32([1, 2, 3, 50]))
    assert cli.results(*arguments, code=1)["output:label"]["wrong"] == 1


@pytest.mark.slow
def test_a_jump_may_change_the_shape(cli, save):
    graph = """(float[3] x) => (float[?] y) { a = Add(x, x)\n [keep] m = Greater(a, limit)\n y = Compress(x, m) }"""
    arguments = save(graph, feeds={"x": np.float32([0.1, 0.7, 0.9])}, limit=np.float32(1.4))
    output = cli.results(*arguments, *spoilt("rounds_sums_up"), "--strict")["output:y"]
    assert output["elements"] == 2
    assert '"keep" (Greater)' in output["remarks"][0]


@pytest.mark.slow
def test_a_tie_between_two_levels_has_one_answer_where_the_arithmetic_is_exact(cli, save):
    graph = "(float[4] x) => (uint8[4] y) { y = QuantizeLinear(x, scale) }"
    feeds = {"x": np.float32([0.125, 0.375, 0.625, 0.3]), "y": [1, 2, 3, 1]}  # These round ties up, and not to even.
    assert cli.results(*save(graph, feeds=feeds, scale=np.float32(0.25)), code=1)["output:y"]["wrong"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(("stepped", "code"), [([1], 0), (range(50, 60), 1)])
def test_a_rare_jump_is_waited_for(cli, save, stepped, code):
    """Element 0 lies on a tie, the next four so far below it that few noisy runs step up, and the rest far away."""
    graph = """(float[100] x) => (float[100] y) {
        a = Add(x, x)\n b = QuantizeLinear(a, scale)\n y = DequantizeLinear(b, scale)
    }"""
    steps = np.float32([100.5, *[100.5 - 100 * 100.5 * 2**-24] * 4, *[100] * 95])
    y = np.full(100, 10, np.float32)
    y[list(stepped)] = 10.1
    arguments = save(graph, feeds={"x": steps * np.float32(0.05), "y": y}, scale=np.float32(0.1))
    assert cli.results(*arguments, code=code)["output:y"]["wrong"] == 10 * code


@pytest.mark.slow
def test_quantising_steps_do_not_hide_a_fused_bug(cli, save):
    """Every element lies on a tie of the coarse step, so the output may move by far more than the bug moves it."""
    graph = """(float[8] x, float[8] ties) => (float[8] y) {
        [relu] a = Relu(x)\n b = Neg(a)\n c = QuantizeLinear(b, fine, middle)\n d = DequantizeLinear(c, fine, middle)
        e = Add(ties, ties)\n f = QuantizeLinear(e, coarse)\n g = DequantizeLinear(f, coarse)\n y = Add(d, g)
    }"""
    feeds = {"x": np.linspace(-1, 1, 8, dtype=np.float32), "ties": np.full(8, 100.5 * 3.3 / 2, np.float32)}
    arguments = save(graph, feeds=feeds, fine=np.float32(0.011), middle=np.uint8(128), coarse=np.float32(3.3))
    cli("run", *arguments, *spoilt("right"), "--strict")
    report = cli.report(*arguments, *spoilt("loses_fused_relu"), code=1)
    assert (leaders(report), report["results"][-1]["status"]) == (["relu"], "pass")


@pytest.mark.slow
def test_random_draws_are_exposed_and_the_rest_is_judged(cli, save):
    save("(float[50] x) => (float[50] y) { [draw] r = RandomNormalLike(x)\n [sum] a = Add(x, r)\n y = Tanh(a) }")
    assert list(statuses(cli.results("m.onnx")).values()) == ["unverified", "pass", "pass", "unverified"]
    assert statuses(cli.results("m.onnx", *spoilt("adds_wrongly"), code=1))["output:y"] == "fail"


# Lost precision

DETOUR = """(float[1, 3, 12, 16] x) => (float[1, 3, 12, 16] y) {
    [before] a = Tanh(x)
    [far] b = Add(a, offset)
    [back] c = Sub(b, offset)
    [after] y = Sin(c)
}"""


def test_the_node_that_loses_most_comes_first(cli, save):
    arguments = save(DETOUR.replace("float[", "float16["), feeds={"x": IMAGE.astype(np.float16)}, offset=np.float16(40))
    first, *others = cli.results(*arguments)["output:y"]["losses"]
    exact = np.tanh(IMAGE.astype(np.float16).astype(np.float64))
    error = np.sin((exact + 40).astype(np.float16).astype(np.float64) - 40) - np.sin(exact)
    assert (first["first"], first["nodes"]) == ("far", 1)
    assert first["error"] == pytest.approx(np.linalg.norm(error) / np.linalg.norm(np.sin(exact)), rel=0.05)
    assert all(other["error"] < first["error"] / 10 for other in others)
    assert '% at "far" (Add)' in cli("merge", "report.json").stdout


@pytest.mark.slow
def test_the_coarsest_quantising_step_comes_first(cli, save):
    graph = """(float[1, 3, 12, 16] x) => (float[1, 3, 12, 16] y) {
        [fine] a = QuantizeLinear(x, small)\n b = DequantizeLinear(a, small)\n c = Sqrt(b)
        [coarse] d = QuantizeLinear(c, large)\n y = DequantizeLinear(d, large)
    }"""
    arguments = save(graph, feeds={"x": IMAGE}, small=np.float32(0.004), large=np.float32(0.1))
    losses = cli.results(*arguments)["output:y"]["losses"]
    assert [loss["first"] for loss in losses] == ["coarse", "fine"]
    assert losses[0]["error"] == pytest.approx(0.1 / 12**0.5 / IMAGE.mean() ** 0.5, rel=0.1)


@pytest.mark.slow
def test_a_runtime_that_narrows_by_default_is_told_where_that_costs(cli, save):
    output = cli.results(*save(DETOUR, feeds={"x": IMAGE}, offset=np.float32(2.1)), *spoilt("openly_bfloat16"))[
        "output:y"
    ]
    assert (output["status"], output["precision"]["values"], output["losses"][0]["first"]) == (
        "pass",
        "bfloat16",
        "far",
    )


@pytest.mark.slow
def test_narrowing_in_secret_is_one_finding_with_advice(cli, save):
    arguments = [*save(DETOUR, feeds={"x": IMAGE}, offset=np.float32(2.1)), *spoilt("secretly_float16")]
    report = cli.report(*arguments, code=1)
    assert [finding["cause"] for finding in report["findings"]] == ["arithmetic with float16 values"]
    assert {result["narrower"]["precision"]["values"] for result in report["results"]} == {"float16"}
    assert report["results"][-1]["losses"][0]["first"] == "far"
    cli("run", *arguments, "--precision", "float16", "--strict")


@pytest.mark.slow
@pytest.mark.parametrize(("options", "config"), [([], "{}"), (["-O", "precision=f32"], '"f32"}')])
def test_openvino_gets_no_precision_hint_that_the_user_did_not_give(cli, save, options, config):
    """A reproducer shows how the runtime is set up, on any processor."""
    arguments = save(SQUARE, feeds={"x": X, "y": X})
    cli("run", *arguments, "-b", needs.backend("openvino"), *options, "--reproducer", "bugs", code=1)
    (script,) = cli.folder.glob("bugs/*/reproduce.py")
    assert f"{config})" in script.read_text()


# A fused kernel


@pytest.mark.slow
def test_a_fused_kernel_is_judged_against_its_graph(cli, write):
    assert statuses(cli.results(f"{FUSED}.onnx", "-b", f"py:{FUSED}.py:fused", "--strict")) == {
        "output:attended": "pass"
    }
    write((needs.EXAMPLES / "deformable_attention.py").read_text().replace("sizes - 0.5", "(sizes - 1)"), "wrong.py")
    assert leaders(cli.report(f"{FUSED}.onnx", "-b", "py:wrong.py:fused", code=1)) == ["output:attended"]


TWO_OUTPUTS = """(float[2, 3] x, float[2, 3] b) => (float[2, 3] y, float[?] sums) {
    y = Sub(x, b)
    sums = ReduceSum <keepdims = 0> (y, axes)
}"""
KERNELS = """
def right(x, b):
    return x - b, (x - b).sum(1)

def swapped(b, x):
    return right(x, b)

def into(x, b, *, out):
    out[0][...], out[1][...] = right(x, b)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name", "code"), [("py", "into", 0), ("torch", "right", 0), ("torch", "swapped", 1)])
def test_a_fused_kernel_gets_the_inputs_in_order(cli, save, write, kind, name, code):
    write(KERNELS, "k.py")
    backend = ["-b", f"py:k.py:{name}"] if kind == "py" else ["-b", needs.backend(kind), "-O", f"function=k.py:{name}"]
    results = cli.results(*save(TWO_OUTPUTS, axes=[1]), *backend, code=code)
    assert statuses(results) == dict.fromkeys(["output:y", "output:sums"], "fail" if code else "pass")


@pytest.mark.slow
def test_a_fused_kernel_may_round_its_positions_in_a_wide_image(cli, save, write):
    write(
        "import torch\ndef k(x):\n    return torch.nn.functional.interpolate(x, (2, 4001), mode='bilinear') + 1", "k.py"
    )
    graph = """(float[1, 1, 2, 3001] x) => (float[1, 1, 2, 4001] y) {
        a = Resize <mode = "linear"> (x, "", "", sizes)
        y = Add(a, one)
    }"""
    save(graph, sizes=[1, 1, 2, 4001], one=np.float32(1))
    assert statuses(cli.results("m.onnx", "-b", needs.backend("torch"), "-O", "function=k.py:k")) == {
        "output:y": "pass"
    }


@pytest.mark.slow
def test_a_program_that_takes_no_graphs_is_a_fused_kernel(cli, save, write):
    harness = (needs.EXAMPLES / "ort_harness.py").read_text()
    write(harness.replace('"graphs": True', '"graphs": False'), "harness.py")
    results = cli.results(*save(TWO_OUTPUTS, axes=[1]), "-b", f"exec:{cli.command()[0]} harness.py")
    assert statuses(results) == {"output:y": "pass", "output:sums": "pass"}


# Other ways in and out


@pytest.mark.slow
def test_a_plugin_gets_the_model_as_bytes(cli, save, write):
    plugin = """
import gscheck, onnxruntime

class Backend:
    info = gscheck.Info("plugin", "1", runs_graphs=True)

    def run(self, call):
        assert isinstance(call.graph, bytes) and call.op == ""
        return onnxruntime.InferenceSession(call.graph).run(None, dict(zip(call.input_names, call.inputs)))

def start(argument, options):
    return Backend()
"""
    write(plugin, "site/my_plugin.py")
    write("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1\n", "site/my_plugin-1.dist-info/METADATA")
    write("[gscheck.backends]\nmine = my_plugin:start\n", "site/my_plugin-1.dist-info/entry_points.txt")
    results = cli.results(*save(SQUARE), "-b", "mine", env={"PYTHONPATH": f"{cli.folder}/site:{needs.ROOT}"})
    assert statuses(results) == {"square": "pass", "output:y": "pass"}


@pytest.mark.slow
def test_a_terminal_shows_progress_and_no_file_stays_behind(cli, save, tmp_path):
    (tmp_path / "scratch").mkdir()
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "TMPDIR": str(tmp_path / "scratch")}
    command = cli.command("run", *save(SQUARE), "--json", "report.json")
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        subprocess.run(command, cwd=tmp_path, env=environment, stdout=theirs, check=True, timeout=60)
        os.close(theirs)
        assert b"outputs" in terminal.read(65536)
    assert json.loads((tmp_path / "report.json").read_text())["summary"]["pass"] == 2
    assert not list((tmp_path / "scratch").glob("*/weights.bin"))
