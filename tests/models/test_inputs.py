"""Models and feeds as they come, for `run` and for `import`."""

import json

import numpy as np
import onnx
import pytest

import gscheck
from tests.support import needs
from tests.support.cases import row_case
from tests.support.models import GRID, IMAGE, THREE_WARPS, leaders, model, spoilt, statuses


def test_dynamic_axes_take_several_feeds_or_drawn_ones(cli, save, tmp_path):
    save("(float[n, 3, h, w] image, float[n, ?, ?, 2] grid) => (float[n, 3, ?, ?] y) { y = GridSample(image, grid) }")
    np.savez(tmp_path / "a.npz", IMAGE, GRID)
    np.savez_compressed(tmp_path / "b.npz", image=IMAGE[..., :5], grid=GRID[:, :2], notes=np.zeros(1))
    results = cli.results("m.onnx", "--feeds", "a.npz", "--feeds", "b.npz")
    assert {name: result["shapes"] for name, result in results.items() if result["node"]} == {
        "GridSample_0 on a.npz": "[1, 3, 12, 16], [1, 12, 16, 2]",
        "GridSample_0 on b.npz": "[1, 3, 12, 5], [1, 2, 16, 2]",
    }
    assert results["output:y on b.npz"]["elements"] == 3 * 2 * 16
    (drawn,) = cli.report("m.onnx")["notices"]
    assert drawn.endswith("random inputs were drawn: image [1, 3, 64, 64] and grid [1, 64, 64, 2]")


@pytest.mark.slow
def test_old_opsets_have_inputs_as_attributes(cli, save):
    graph = """(float[2, 6] x) => (float[?, ?] y) {
        [pad] padded = Pad <pads = [1, 0, 0, 2], value = 7.0> (x)
        [slice] cut = Slice <starts = [1], ends = [-1], axes = [1]> (padded)
        [concat] y = Concat <axis = 0> (cut, cut)
    }"""
    save(graph, opset=9)
    results = cli.results("m.onnx")
    assert [(result["status"], result["opset"], result["elements"]) for result in results.values()] == [
        ("pass", 9, 24),
        ("pass", 9, 18),
        ("pass", 9, 36),
        ("pass", 9, 36),
    ]
    cli("import", "m.onnx", "-o", "out/")
    assert statuses(cli.results("out")) == {"pad": "pass", "slice": "pass", "concat": "pass"}


@pytest.mark.slow
def test_an_initializer_in_another_file_stays_an_initializer(cli, tmp_path):
    graph = "(float[1, 3, 12, 16] x) => (float[1, 3, 12, 16] y) { a = Neg(x)\n [warp] y = GridSample(a, grid) }"
    onnx.save(model(graph, grid=GRID), tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin")
    np.save(tmp_path / "x.npy", IMAGE)
    assert statuses(cli.results("m.onnx", "--feeds", "x=x.npy")) == dict.fromkeys(["Neg_0", "warp", "output:y"], "pass")
    assert "would overwrite" in cli("run", "m.onnx", "--html", "weights.bin", code=2).stderr

    cli("import", "m.onnx", "--feeds", "x=x.npy", "-o", "nodes.json")
    cli("export", "nodes.json", "-o", "exported")
    assert [tensor.name for tensor in onnx.load(tmp_path / "exported/warp/model.onnx").graph.initializer] == ["grid"]
    cli("import", "exported", "-o", "back.json")
    (case,) = gscheck.load(tmp_path / "back.json")
    assert [tensor.initializer for tensor in case.node.inputs] == [False, True]
    assert [array.tobytes() for array in case.node.build_inputs()] == [(-IMAGE).tobytes(), GRID.tobytes()]
    assert statuses(cli.results("back.json")) == {"warp": "pass"}


@pytest.mark.slow
def test_a_folder_of_test_data_works_with_both_commands(cli, save, write):
    save(THREE_WARPS, name="data/model.onnx")
    for number, array in enumerate([IMAGE, GRID]):
        write(onnx.numpy_helper.from_array(array).SerializeToString(), f"data/test_data_set_0/input_{number}.pb")
    report = cli.report("data")
    names = ["Mul_1", "first", "second", "Add_4", "third", "output:out"]
    assert [result["id"] for result in report["results"]] == [f"data::{name}" for name in names]
    assert not any("random" in notice for notice in report["notices"])
    cli("import", "data", "-o", "nodes.json")
    assert gscheck.load(cli.folder / "nodes.json")[1].node.inputs[1].array().tobytes() == (GRID / 2).tobytes()

    # With a fixture in it, the folder is one of fixtures, which may well have a graph for --model beside them.
    write([row_case()], "data/cases.json")
    assert list(cli.results("data")) == ["row"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--feeds", "wide.npz"], 'wide.npz: "image" is float64 [1, 3, 12, 16], but the graph takes float32'),
        (["--feeds", "image=grid.npy"], "but the graph takes the shape [1, 3, 12, 16] for image"),
        (["--feeds", "grid=grid.npy"], '--feeds gives nothing for the input "image" of m.onnx'),
        (["--feeds", "gird=grid.npy"], 'm.onnx has no input "gird"; did you mean "grid"?'),
        (["--feeds", "other.npz"], 'other.npz holds x, and m.onnx takes "image" and "grid"'),
        (["--feeds", "cut.npz"], "cut.npz is not a usable .npz file"),
        (["--feeds", "absent.npz"], "cannot read absent.npz: No such file"),
        (["--feeds", "."], "has 0 input_N files, and m.onnx takes 2"),
        (["--feeds", "in.npz", "--json", "in.npz"], "--json would overwrite in.npz"),
        (["--case", "m.onnx::secnd"], 'did you mean "m.onnx::second"?'),
        (
            ["--feeds", "flat.npz"],
            'the stored output "out" is float32 [576], but the graph gives float32 [1, 3, 12, 16]',
        ),
        (["--against", "ort"], "ort is under test, so it cannot give the expected outputs"),
        (["--opset", "16"], "--opset is for fixtures"),
        (["cases.json"], "a run of a model takes no other PATH"),
    ],
)
def test_bad_input_is_explained(cli, warps, write, tmp_path, arguments, message):
    np.savez(tmp_path / "wide.npz", image=IMAGE.astype(np.float64), grid=GRID)
    np.savez(tmp_path / "flat.npz", image=IMAGE, grid=GRID, out=IMAGE.ravel())
    np.savez(tmp_path / "other.npz", x=IMAGE)
    np.save(tmp_path / "grid.npy", GRID)
    write((tmp_path / "in.npz").read_bytes()[:500], "cut.npz")
    assert message in cli("run", "m.onnx", *arguments, code=2).stderr


def test_feeds_are_read_however_numpy_laid_them_out(cli, warps, tmp_path):
    np.savez(tmp_path / "odd.npz", image=np.asfortranarray(IMAGE), grid=GRID.astype(">f4"))
    cli("import", *warps, "-o", "plain.json")
    cli("import", "m.onnx", "--feeds", "odd.npz", "-o", "odd.json")
    assert json.loads((tmp_path / "odd.json").read_text()) == json.loads((tmp_path / "plain.json").read_text())


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("absent.bin", "cannot read absent.bin: No such file"),
        ("short.bin", 'short.bin ends before the data of "grid" does'),
        ("../weights.bin", "which is not in or below the model's folder"),
    ],
)
def test_external_data_that_is_not_there_is_explained(cli, write, location, message):
    proto = model("(float[1, 3, 12, 16] x) => (float[1, 3, 12, 16] y) { y = GridSample(x, grid) }", grid=GRID)
    (tensor,) = proto.graph.initializer
    onnx.external_data_helper.set_external_data(tensor, "weights.bin", offset=0, length=GRID.nbytes)
    tensor.external_data[0].value = location
    tensor.ClearField("raw_data")
    write(proto.SerializeToString(), "m.onnx")
    write(b"1234", "short.bin")
    assert message in cli("run", "m.onnx", code=2).stderr


def test_a_damaged_file_is_not_left_to_the_runtime(cli, write):
    proto = model("(float[4] x) => (float[4] y) { [QQQQ] y = Add(x, w) }", w=np.ones(4, np.float32))
    write(proto.SerializeToString().replace(b"QQQQ", b"\xff\xffQQ"), "m.onnx")
    assert "is not UTF-8" in cli("run", "m.onnx", code=2).stderr
    proto.graph.initializer[0].raw_data = b"123"
    write(proto.SerializeToString(), "m.onnx")
    assert 'the tensor "w" has 3 bytes, and its shape needs 16' in cli("run", "m.onnx", code=2).stderr


@pytest.mark.parametrize(
    ("graph", "functions", "message"),
    [
        ("y = Add(x, absent)", "", 'nothing computes the tensor "absent"'),
        ("a = Add(x, y)\n y = Neg(a)", "", 'nothing computes the tensor "y"'),
        (
            "y = local.F(x)",
            '<domain: "local", opset_import: ["local" : 1]> F (p) => (r) { r = local.F(p) }',
            "calls itself",
        ),
    ],
)
def test_a_graph_that_cannot_be_computed_is_refused(cli, save, graph, functions, message):
    save(f"(float[2] x) => (float[2] y) {{ {graph} }}", functions=functions)
    assert message in cli("run", "m.onnx", code=2).stderr


def test_nodes_may_come_in_any_order(cli, save):
    results = cli.results(*save("(float[2] x) => (float[2] y) { [last] y = Neg(a)\n [first] a = Exp(x) }"))
    assert list(statuses(results).items()) == [("first", "pass"), ("last", "pass"), ("output:y", "pass")]


def test_the_nodes_of_functions_are_reached(cli, save):
    graph = """(float[40] x) => (float[40] y) {
        [one] a = local.Block(x)
        [two] y = local.Block <slope = 0.25> (a)
    }"""
    functions = """
        <domain: "local", opset_import: ["" : 20, "local" : 1]> Block <slope = 0.5> (p) => (r) {
            [leak] q = LeakyRelu <alpha: float = @slope> (p)
            [inner] r = local.Shift(q)
        }
        <domain: "local", opset_import: ["" : 20]> Shift (p) => (r) { q = Exp(p)\n [add] r = Add(p, q) }"""
    x = np.linspace(-4, 1, 40, dtype=np.float32)
    y = x.astype(np.float64)
    for slope in (0.5, 0.25):
        y = np.where(y < 0, slope * y, y)
        y += np.exp(y)
    arguments = save(graph, functions=functions, feeds={"x": x, "y": y})
    names = [f"{caller}/{name}" for caller in ("one", "two") for name in ("leak", "inner/Exp_0", "inner/add")]
    assert statuses(cli.results(*arguments)) == dict.fromkeys([*names, "output:y"], "pass")


BRANCH_AND_LOOP = """(float[1, 1, 4, 4] x, float[1, 4, 4, 2] grid, bool flag) => (float[3, 1, 1, 4, 4] y) {
    [choice] a = If(flag) <
        then_branch = yes () => (float[1, 1, 4, 4] c) { [inner] c = GridSample(x, grid) },
        else_branch = no () => (float[1, 1, 4, 4] d) { d = Neg(x) }
    >
    [repeat] last, y = Loop(turns, "", a) <
        body = step (int64 i, bool more, float[1, 1, 4, 4] s) => (bool on, float[1, 1, 4, 4] t, float[1, 1, 4, 4] u) {
            on = Identity(more)
            t = Add(s, x)
            u = Tanh(t)
        }
    >
}"""


@pytest.mark.slow
def test_a_node_with_subgraphs_is_judged_as_one(cli, save):
    feeds = {"x": IMAGE[:, :1, :4, :4], "grid": GRID[:, :4, :4], "flag": np.array(True)}
    arguments = save(BRANCH_AND_LOOP, feeds=feeds, turns=3)
    assert statuses(cli.results(*arguments, "--strict")) == dict.fromkeys(["choice", "repeat", "output:y"], "pass")
    assert leaders(cli.report(*arguments, *spoilt("adds_wrongly"), code=1)) == ["repeat"]


@pytest.mark.slow
def test_import_names_the_nodes_that_it_cannot_reach(cli, save):
    save(BRANCH_AND_LOOP, turns=3)
    assert "choice/then_branch/inner: left out" in cli("import", "m.onnx", "-o", "out.json", code=1).stdout


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.slow
def test_old_resizing_is_judged_as_the_converter_defines_it(cli, save, op, opset):
    x = IMAGE[:, :, :3, :4]
    graph = f"(float[1, 3, 3, 4] x) => (float[1, 3, 6, 8] y) {{ [up] y = {op}(x, scales) }}"
    feeds = {"x": x, "y": x.repeat(2, axis=2).repeat(2, axis=3)}
    arguments = save(graph, opset=opset, feeds=feeds, scales=np.float32([1, 1, 2, 2]))
    report = cli.report(*arguments, "-b", "ort", *spoilt("upsamples_linearly"), code=1)
    assert [(each["case"], each["backend"], each["status"], each["oracle"]) for each in report["results"]] == [
        ("up", "ort", "pass", "numpy"),
        ("up", "k", "fail", "numpy"),
        ("output:y", "ort", "pass", "pin"),
        ("output:y", "k", "fail", "pin"),
    ]


def test_an_old_softmax_keeps_its_old_meaning(cli, save):
    """Before opset 13 it runs over all the axes from `axis` on."""
    save("(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }", opset=11)
    assert set(statuses(cli.results("m.onnx")).values()) == {"pass"}


@pytest.mark.slow
def test_an_inner_bfloat16_tensor_and_a_sparse_initializer(cli, write):
    proto = model(
        "(float[2, 3] x) => (float[2, 3] y) { a = Cast <to = 16> (x)\n b = Cast <to = 1> (a)\n y = Add(b, w) }"
    )
    values = onnx.numpy_helper.from_array(np.float32([5, 7]), "w")
    indices = onnx.numpy_helper.from_array(np.int64([[0, 1], [1, 2]]))
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 3]))
    write(proto.SerializeToString(), "m.onnx")
    assert list(statuses(cli.results("m.onnx", "--strict")).values()) == ["pass"] * 4


def test_an_output_that_is_not_numbers_is_never_a_bare_ok(cli, save):
    save("(float[2] x) => (float[2] y, seq(float[2]) parts) { y = Exp(x)\n [pack] parts = SequenceConstruct(x, y) }")
    done = cli("run", "m.onnx", "--json", "report.json")
    results = {each["case"]: each for each in json.loads((cli.folder / "report.json").read_text())["results"]}
    assert statuses(results) == {
        "Exp_0": "pass",
        "pack": "unverified",
        "output:y": "pass",
        "output:parts": "unverified",
    }
    assert done.stdout.splitlines()[-1].startswith('OK IN PART, with no verdict on the output "parts"')


@pytest.mark.slow
def test_openvino_takes_int64_first_and_an_input_that_it_renames(cli, save):
    graph = "(int64[3] ids, float[4] x) => (float[3] y, float[4] same) { y = Gather(table, ids)\n same = Dropout(x) }"
    save(graph, table=np.float32([3, 5]))
    assert list(statuses(cli.results("m.onnx", "-b", needs.backend("openvino"))).values()) == ["pass"] * 4


@pytest.mark.exhaustive
def test_a_model_of_over_2_gb(cli, save, tmp_path):
    rows, width = 2**19 + 1, 2**10
    with (tmp_path / "weights.bin").open("wb") as stream:
        stream.seek(4 * (rows - 1) * width)  # The rows before the last are a hole in the file, and read as zeros.
        stream.write(np.arange(width, dtype=np.float32).tobytes())
    proto = model(f"(int64[2] ids) => (float[2, {width}] y) {{ [look] a = Gather(table, ids)\n [sum] y = Add(a, a) }}")
    table = proto.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
    table.data_location = table.EXTERNAL
    table.external_data.add(key="location", value="weights.bin")
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    np.savez(tmp_path / "in.npz", ids=[0, rows - 1], y=np.outer([0, 2], np.arange(width)))

    report = cli.report("m.onnx", "--feeds", "in.npz", "-b", "ort", *spoilt("right"), code=5)
    assert [(each["case"], each["backend"], each["status"]) for each in report["results"]] == [
        ("look", "ort", "pass"),
        ("sum", "ort", "pass"),
        ("output:y", "ort", "pass"),
        ("output:y", "k", "unsupported"),
    ]
