import json
import sys
from collections import Counter

import onnx
import pytest

import gscheck
from gscheck.onnx_io.node_model import build_model
from gscheck.ops import find_operator
from gscheck.ops.frozen_slices import frozen_ends
from tests.support import needs
from tests.support.cases import row_case, tensor

REFUSES_ALL = "def f(*a, **k): raise ValueError('no')"


@pytest.mark.slow
def test_opsets_differ_only_in_what_they_can_express(cli):
    results = cli.report("--suite", "published", "-k", "ort_", "--opset", "16,20,22,com.microsoft", code=None)[
        "results"
    ]
    by_opset = {opset: {r["case"]: r for r in results if r["opset"] == opset} for opset in (16, 20, 22, 1)}
    for opset in (16, 22, 1):
        for name, result in by_opset[opset].items():
            if opset != 22 and result["traits"]["rank"] == "5-D":
                assert (result["status"], result["message"][-19:]) == ("skip", "takes rank 4, got 5")
            else:
                assert result["status"] == by_opset[20][name]["status"]


def test_gen_converts_down_and_up_as_onnx_converts_up(cli, write):
    cases = [row_case(mode, attrs={"mode": mode}) for mode in ("linear", "nearest", "cubic")]
    write([*cases, row_case("bfloat16", dtype="bfloat16")])
    assert "stays at opset 22" in cli("gen", "cases.json", "--opset", 16, "-o", "16.json").stdout
    cli("gen", "16.json", "--opset", 20, "-o", "20.json")
    old, new = (gscheck.load(cli.folder / name) for name in ("16.json", "20.json"))
    assert [case.node.opset.version for case in (*old, *new)] == [16, 16, 16, 22, 20, 20, 20, 22]
    written = [case["attrs"].get("mode") for case in json.loads((cli.folder / "20.json").read_text())["cases"]]
    converted = (
        onnx.version_converter.convert_version(build_model(find_operator(c.op).call(c.node)), 20) for c in old[:3]
    )
    assert [model.graph.node[0].attribute[0].s.decode() for model in converted] == written[:3]
    assert "bicubic" in (cli.folder / "16.json").read_text()


@pytest.mark.slow
def test_invalid_inputs(cli, write):
    write(REFUSES_ALL + "\ndef g(x, grid, **k): return x\ndef h(*a, **k): __import__('os').abort()", "k.py")
    backends = ["-b", "ort", "-b", "numpy", "-b", "f=py:k.py:f", "-b", "g=py:k.py:g", "-b", "h=py:k.py:h"]
    results = cli.report("--suite", "invalid", "-k", "rank4_grid", *backends, code=1)["results"]
    statuses = {(result["backend"], result["status"]) for result in results}
    assert statuses == {("ort", "pass"), ("numpy", "pass"), ("f", "unsupported"), ("g", "fail"), ("h", "error")}


@pytest.mark.slow
def test_a_size_kept_in_a_session_shows_only_with_dynamic_axes(cli, write):
    harness = (needs.EXAMPLES / "ort_harness.py").read_text()
    caching = 'feeds["x"] = feeds["x"][..., : vars(session).setdefault("width", feeds["x"].shape[-1])]\n    arrays ='
    write(harness.replace("arrays =", caching), "caching.py")
    wider = row_case("wider")
    wider["inputs"]["x"] = tensor([1, 1, 1, 6], [1, 2, 4, 8, 16, 32])
    write([row_case(), wider])
    backend = ["-b", f"exec:{sys.executable} caching.py"]
    cli("run", "cases.json", *backend)
    cli("run", "cases.json", "--dynamic-axes")
    results = cli.results("cases.json", *backend, "--dynamic-axes", code=1)
    assert [result["status"] for result in results.values()] == ["pass", "fail"]
    assert "kept from an earlier call" in results["wider"]["details"][0]


@pytest.mark.parametrize(
    ("graph", "failing"),
    [
        ("tests/data/exported/circular_pad_torch2.13_dynamic.onnx", []),
        ("tests/data/exported/circular_pad_torch1.12_dynamic.onnx", ["circular_2x4", "circular_3x6", "circular_2x2"]),
        ("docs/examples/circular_pad_frozen_end.onnx", ["circular_3x6"]),
    ],
)
def test_exported_graphs(cli, graph, failing):
    results = cli.results(needs.EXAMPLES / "circular_pad.json", "--model", needs.ROOT / graph, code=1 if failing else 0)
    assert [name for name, result in results.items() if result["status"] != "pass"] == failing
    blames_the_slice = 'Slice "tail2"' in " ".join(results["circular_3x6"]["details"])
    assert blames_the_slice == ("frozen_end" in graph)


@pytest.mark.parametrize(("axes", "blamed"), [("constant_axes", 1), ("given_axes", 0)])
def test_a_slice_is_blamed_only_if_its_axes_are_known(axes, blamed):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        g (float[N, M] x, int64[1] given_axes) => (float[?, ?] y)
        <int64[1] starts = {{-1}}, int64[1] ends = {{2}}, int64[1] constant_axes = {{1}}>
        {{ y = Slice(x, starts, ends, {axes}) }}
    """)
    assert len(frozen_ends(model.SerializeToString())) == blamed


@pytest.mark.slow
def test_cases_bind_to_a_graph_by_name_or_are_skipped(cli, write):
    text = (
        '<ir_version: 9, opset_import: ["": 20]> g (float[1,1,?,2] grid, float[1,1,1,4] image) => (float[?,?,?,?] out)'
    )
    write(onnx.parser.parse_model(text + "{ out = GridSample(image, grid) }").SerializeToString(), "m.onnx")
    wide = row_case("wide")
    wide["inputs"]["x"] = tensor([1, 1, 1, 5])
    write([row_case(), row_case("half", dtype="float16"), wide])
    assert [result["message"] for result in cli.results("cases.json", "--model", "m.onnx").values()] == [
        "",
        "the graph takes float32 for image, not float16",
        "the graph takes the shape [1, 1, 1, 4] for image",
    ]
    dynamic = onnx.load(cli.folder / "m.onnx")
    dynamic.graph.input[1].type.tensor_type.shape.dim[3].dim_value = -1
    write(dynamic.SerializeToString(), "any_width.onnx")
    write([wide, row_case(attrs={"mode": "cubic"})], "two.json")
    assert "depends on the size" not in cli("run", "two.json", "--model", "any_width.onnx", code=1).stdout
    assert "not the graph" in cli("run", "cases.json", "--model", "m.onnx", "-b", "numpy", code=5).stdout
    assert "not a usable ONNX model" in cli("run", "cases.json", "--model", "cases.json", code=2).stderr


@pytest.mark.slow
def test_the_published_excerpts_of_other_operators(cli, shared):
    folder = shared / "published" / "other-ops"
    assert "65 cases in 16 files" in cli("validate", folder, "--strict").stdout
    results = cli.report(folder, code=1)["results"]
    assert Counter(r["status"] for r in results) == {
        "pass": 60,
        "unsupported": 2,
        "fail": 1,
        "error": 1,
        "unverified": 1,
    }
    assert next(each["cause"] for each in results if each["status"] == "fail") == "a suspect pin"


def unary(name, values, shape, dtype="float32", pin=None, **more):
    return {
        "name": name,
        "inputs": {"x": tensor([len(values)], values, dtype)},
        "outputs": {"y": tensor(shape, pin, dtype)},
        **more,
    }


@pytest.mark.slow
def test_another_operator_is_judged_by_its_pins_or_in_float64(cli, write):
    write([
        unary("half", [2048] + [1] * 8, [1], "float16", tolerance=0),  # a float16 sum would stay at 2048
        unary("pinned", [1, 2], [1], pin=[3]),
        unary("shape", [1, 2], [2]),
        unary("unmapped", [1, 2], [1], attrs={"flavour": 1}),
    ], op="ReduceSum")  # fmt: skip
    results = cli.report("cases.json", "-b", "ort", "-b", "onnx-reference")["results"]
    assert [(r["status"], r["oracle"]) for r in results] == [
        ("pass", "onnx-reference"), ("unverified", "onnx-reference"),
        ("pass", "pin"), ("pass", "pin"),
        ("unverified", ""), ("unverified", "onnx-reference"),
        ("unverified", ""), ("unverified", ""),
    ]  # fmt: skip


def test_a_random_operator_has_no_oracle(cli, write):
    assert "is random" in cli("run", write([unary("a", [1, 2], [2])], op="RandomUniformLike"), code=5).stdout


def test_a_misspelt_operator(cli, write):
    assert 'did you mean "ai.onnx.GridSample"' in cli("validate", write([row_case()], op="GridSampel"), code=1).stdout


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "words"),
    [
        ("Pad", {"data": tensor([2])}, {"pads": [1]}, "has 1 value, but needs 2"),
        ("Pad", {"data": tensor([2])}, {"pads": [-3, 0]}, "crops more than"),
        ("Pad", {"data": tensor([0])}, {"pads": [1, 0], "mode": "edge"}, "nothing on axis 0"),
        ("Slice", {"data": tensor([2])}, {"starts": [0], "ends": [1], "steps": [0]}, "cannot be 0"),
        ("Slice", {"data": tensor([2])}, {"starts": [0], "ends": [1], "axes": [1]}, "does not have"),
        ("Concat", {"a": tensor([1, 2]), "b": tensor([1, 3])}, {"axis": 0}, "on every axis but 0"),
        ("Concat", {"a": tensor([1])}, {}, 'needs the attribute "axis"'),
        ("AffineGrid", {"theta": tensor([1, 2, 2])}, {}, "[N, 2, 3]"),
    ],
)
def test_the_neighbours_rules(write, op, inputs, attrs, words):
    with pytest.raises(gscheck.GscheckError) as caught:
        gscheck.load(write([{"name": "a", "attrs": attrs, "inputs": inputs, "outputs": {"y": tensor([1])}}], op=op))
    assert words in str(caught.value)


@pytest.mark.slow
def test_the_oracle_is_not_asked_what_it_would_get_wrong(cli, write):
    case = {"inputs": {"x": tensor([2, 3, 4])}, "outputs": {"y": tensor([2, 3, 4])}}
    write([case | {"name": str(opset), "opset": opset} for opset in (11, 13)], op="Softmax")
    assert [result["status"] for result in cli.results("cases.json").values()] == ["unverified", "pass"]
    assert "orders NaN" in cli("run", write([unary("a", [1, "NaN"], [1])], op="ReduceMax"), code=5).stdout


def test_a_bias_finds_its_place(write):
    inputs = {name: tensor([2, 2]) for name in ("x", "bias", "weight")}
    (case,) = gscheck.load(write([{"name": "a", "inputs": inputs, "outputs": {"y": tensor([2, 2])}}], op="Gemm"))
    assert [tensor.name for tensor in case.node.inputs] == ["x", "weight", "bias"]
