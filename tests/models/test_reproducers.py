"""The reproducer of a model's finding is small, fails without gscheck, and passes once the runtime is mended."""

import shutil

import numpy as np
import onnx
import pytest

from tests.support import miscompiling, needs
from tests.support.models import GRID, IMAGE, deep_model
from tests.support.reproducers import only_reproducer, reproduce

pytestmark = pytest.mark.slow

LAYERS = """(float[8, 6] x) => (float[8, 6] y) {
    a = MatMul(x, w)\n b = Relu(a)\n c = Neg(b)\n d = Tanh(c)\n e = Add(d, x)\n y = Sigmoid(e)
}"""


def reproducer_of(cli, arguments, source, name):
    """The script fails with a copy of the adapter, and passes once that copy runs `right` under the same name."""
    adapter = shutil.copy(source, cli.folder / "runtime.py")
    adapter.chmod(0o644)
    cli("run", *arguments, "-b", f"onnx:runtime.py:{name}", "--reproducer", "bugs", code=1)
    folder = only_reproducer(cli.folder / "bugs")
    reproduce(folder, code=1)
    adapter.write_text(f"{adapter.read_text()}\n\n{name} = right\n")
    reproduce(folder, code=0)
    return folder


def operators_in(folder):
    return [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]


@pytest.mark.parametrize(
    ("runtime", "operators"),
    [
        ("relu_leaks", ["Relu"]),
        ("loses_fused_relu", ["Relu", "Neg"]),
        ("refuses_tanh", ["Tanh"]),
        ("zeros", ["MatMul"]),
    ],
)
def test_a_reproducer_has_only_the_nodes_to_blame(cli, save, runtime, operators):
    rng = np.random.default_rng(0)
    arguments = save(
        LAYERS, feeds={"x": rng.standard_normal((8, 6), np.float32)}, w=rng.standard_normal((6, 6), np.float32)
    )
    folder = reproducer_of(cli, arguments, miscompiling.__file__, runtime)
    assert operators_in(folder) == operators
    assert np.load(folder / "input_0.npy").size == 1


def test_a_node_that_passes_alone_keeps_a_neighbour(cli, warps):
    assert len(operators_in(reproducer_of(cli, warps, miscompiling.__file__, "flips_second"))) == 2


def test_a_random_neighbour_stays_out(cli, save):
    graph = """(float[1, 3, 12, 16] image, float[1, 12, 16, 2] grid) => (float[1, 3, 12, 16] y) {
        near = RandomUniformLike(grid)\n [second] a = GridSample(image, near)\n y = Neg(a)
    }"""
    arguments = save(graph, feeds={"image": IMAGE, "grid": GRID})
    assert operators_in(reproducer_of(cli, arguments, miscompiling.__file__, "flips_second")) == ["GridSample", "Neg"]


def test_a_neighbour_is_found_however_far_away_the_file_lists_it(cli, save):
    """The nodes in between pass a sequence on, so no part of the model that holds only some of them can be run."""
    between = "\n".join(f"s{n + 1} = SequenceInsert(s{n}, t)" for n in range(70))
    graph = f"""(float[1, 3, 12, 16] image, float[1, 12, 16, 2] grid, float[1] t) => (float[1, 3, 12, 16] y) {{
        near = Tanh(grid)\n s0 = SequenceConstruct(t)\n {between}\n [second] y = GridSample(image, near)
    }}"""
    arguments = save(graph, feeds={"image": IMAGE, "grid": GRID, "t": np.float32([1])})
    assert operators_in(reproducer_of(cli, arguments, miscompiling.__file__, "flips_second")) == ["Tanh", "GridSample"]


def test_weights_are_cut_down_too(cli, tmp_path):
    onnx.save(deep_model(blocks=2, channels=16, size=8), tmp_path / "m.onnx")
    folder = reproducer_of(cli, ["m.onnx"], miscompiling.__file__, "nan")
    assert operators_in(folder) == ["Conv"]
    assert sum(np.prod(tensor.dims) for tensor in onnx.load(folder / "model.onnx").graph.initializer) <= 10


@pytest.mark.parametrize(
    ("runtime", "name", "operators"),
    [
        ("output_off", "unet", ["Sigmoid"]),
        ("input_ignored", "unet", ["Conv"]),
        ("relu_leaks", "unet", ["Relu"]),
        ("wrong_when_fused", "unet", ["Resize", "Concat"]),
        ("requantising_dropped", "quantised_resize", ["Resize", "QuantizeLinear", "DequantizeLinear"]),
    ],
)
def test_each_faulty_runtime_gets_one(cli, shared, runtime, name, operators):
    folder = shared / "models"
    arguments = [folder / f"{name}.onnx", "--feeds", folder / f"{name}.npz"]
    assert operators_in(reproducer_of(cli, arguments, folder / "faulty_runtimes.py", runtime)) == operators


@pytest.mark.parametrize("kind", ["py", "torch"])
def test_a_fused_kernel_gets_one(cli, save, write, kind):
    write("def kernel(x, b):\n    return b - x\n", "k.py")
    backend = ["-b", "py:k.py:kernel"] if kind == "py" else ["-b", needs.backend(kind), "-O", "function=k.py:kernel"]
    cli(
        "run",
        *save("(float[3] x, float[3] b) => (float[3] y) { y = Sub(x, b) }"),
        *backend,
        "--reproducer",
        "bugs",
        code=1,
    )
    reproduce(only_reproducer(cli.folder / "bugs"), code=1)
    write("def kernel(x, b):\n    return x - b  # It is mended.\n", "k.py")
    reproduce(only_reproducer(cli.folder / "bugs"), code=0)
