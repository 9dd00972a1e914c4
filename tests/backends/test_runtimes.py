"""Real runtimes, and the bugs that they are known to have."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import gscheck
from gscheck.backends.protocol import NoKernelError
from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.node import Call, Opset
from gscheck.ops import find_operator
from tests.support import needs
from tests.support.cases import row_case, tensor

CUBIC_BORDER = row_case("cubic_border", [-1.125], [9.6484375], {"mode": "cubic", "padding_mode": "border"})
VOLUME = {
    "name": "volume",
    "inputs": {"x": tensor([1, 1, 2, 2, 2]), "grid": tensor([1, 1, 1, 1, 3])},
    "outputs": {"y": tensor([1, 1, 1, 1, 1])},
}


def statuses(results):
    return {name: result["status"] for name, result in results.items()}


@pytest.mark.slow
def test_falling_back_to_the_cpu_is_never_a_pass(cli, write):
    write(
        [
            row_case("any_opset", attrs={"mode": "linear"}),
            row_case("opset_20", opset=20),
            VOLUME,
            row_case("integers", dtype="int32"),
        ]
    )
    results = cli.results("cases.json", "-b", needs.backend("ort:webgpu"))
    assert statuses(results) == {
        "any_opset": "pass",
        "opset_20": "unsupported",
        "volume": "unsupported",
        "integers": "unsupported",
    }
    assert results["any_opset"]["opset"] == 19
    assert "fall back to the CPU" in results["opset_20"]["message"]


def constant_case(name, **more):
    case = row_case(name, **more)
    for each in case["inputs"].values():
        each["initializer"] = True
    return case


def test_a_node_of_constants_is_not_folded_on_the_cpu(cli, write):
    """The provider has a GridSample kernel up to opset 19. The runtime folds a Shape unless its axes are dynamic."""
    write([constant_case("any_opset"), constant_case("opset_20", opset=20)])
    write(
        [{"name": "shape", "inputs": {"x": tensor([2, 3])}, "outputs": {"y": tensor([2], dtype="int64")}}],
        "s.json",
        op="Shape",
    )
    results = cli.results("cases.json", "s.json", "-b", needs.backend("ort:webgpu"))
    assert statuses(results) == {"any_opset": "pass", "opset_20": "unsupported", "shape": "unsupported"}
    assert results["any_opset"]["opset"] == 19


@pytest.mark.slow
def test_openvino_runs_its_kernel_for_a_node_of_constants(write):
    backend = start_backend(parse_backend(needs.backend("openvino")))
    (case,) = gscheck.load(write([constant_case("constants")]))
    layers = backend.sessions.get(find_operator(case.op).call(case.node)).get_runtime_model().get_ops()
    assert "GridSample" in [layer.get_rt_info()["layerType"].astype(str) for layer in layers]


def test_a_missing_provider(cli, write):
    assert "no provider" in cli("run", write([row_case()]), "-b", "ort:abacus", code=3).stderr


@pytest.mark.slow
def test_torch(cli, write):
    bfloat16 = row_case("bfloat16", dtype="bfloat16")
    bfloat16["inputs"]["grid"]["dtype"] = "bfloat16"
    write([CUBIC_BORDER, VOLUME, bfloat16, row_case("mixed", dtype="float16")])
    results = cli.results("cases.json", "-b", needs.backend("torch"))
    assert statuses(results) == {"cubic_border": "pass", "volume": "pass", "bfloat16": "pass", "mixed": "unsupported"}


def test_openvino(cli, write):
    write([CUBIC_BORDER, VOLUME, row_case("float64", dtype="float64")])
    results = cli.results("cases.json", "-b", needs.backend("openvino"))
    assert statuses(results) == {"cubic_border": "pass", "volume": "unsupported", "float64": "unsupported"}
    assert "only supported for 4D" in results["volume"]["message"]


@pytest.mark.slow
def test_onnx_reference(cli, write):
    huge = {
        "name": "huge",
        "inputs": {"x": tensor([1, 1, 2, 2]), "grid": tensor([1, 999, 999, 2])},
        "outputs": {"y": tensor([1, 1, 999, 999])},
    }
    write([CUBIC_BORDER, VOLUME, huge])
    results = cli.results("cases.json", "-b", "onnx-reference", code=1)
    assert statuses(results) == {"cubic_border": "fail", "volume": "pass", "huge": "unsupported"}


@pytest.mark.slow
def test_the_list_of_backends(cli):
    available, _, unavailable = cli("backends").stdout.partition("Not available")
    assert "numpy" in available
    assert "ONNX Runtime" in available
    assert f"reference {onnx.__version__}" in available
    assert "ort:cuda" in available or "pip install onnxruntime-gpu" in unavailable


def test_ort_really_lacks_the_kernels_that_it_is_not_asked_for():
    backend = start_backend(parse_backend("ort"))
    assert backend.missing_kernels == {("GridSample", "bfloat16")}
    x, grid = np.ones((1, 1, 2, 2), ml_dtypes.bfloat16), np.zeros((1, 1, 1, 2), np.float32)
    with pytest.raises(NoKernelError):
        backend.run(Call.of("GridSample", Opset(22), x, grid))
