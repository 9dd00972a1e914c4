"""Real runtimes, and the bugs that they are known to have."""

import numpy as np
import onnx
import pytest

from gscheck.backends.onnx_runtimes import models as onnx_model
from gscheck.model.node import Call, Opset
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


@pytest.mark.parametrize("version", [16, 19, 20, 22, onnx.defs.onnx_opset_version()])
def test_models_are_valid_and_carry_the_lowest_ir_version(version):
    call = Call.of("GridSample", Opset(version), *[np.zeros((2, 2, 2, 2), "f4")] * 2, mode="nearest", align_corners=1)
    model = onnx.load_from_string(onnx_model.serialise(call))
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import)


def test_falling_back_to_the_cpu_is_never_a_pass(cli, write):
    write(
        [
            row_case("free", attrs={"mode": "linear"}),
            row_case("stated", opset=20),
            VOLUME,
            row_case("integers", dtype="int32"),
        ]
    )
    results = cli.results("cases.json", "-b", needs.backend("ort:webgpu"))
    assert statuses(results) == {"free": "pass"} | dict.fromkeys(["stated", "volume", "integers"], "unsupported")
    assert results["free"]["opset"] == 19
    assert "fall back to the CPU" in results["stated"]["message"]


def test_a_missing_provider(cli, write):
    assert "no provider" in cli("run", write([row_case()]), "-b", "ort:abacus", code=3).stderr


def test_torch(cli, write):
    half = row_case("bfloat16", dtype="bfloat16")
    half["inputs"]["grid"]["dtype"] = "bfloat16"
    write([CUBIC_BORDER, VOLUME, half, row_case("mixed", dtype="float16")])
    results = cli.results("cases.json", "-b", needs.backend("torch"))
    assert statuses(results) == {"cubic_border": "pass", "volume": "pass", "bfloat16": "pass", "mixed": "unsupported"}


def test_openvino(cli, write):
    write([CUBIC_BORDER, VOLUME, row_case("float64", dtype="float64")])
    results = cli.results("cases.json", "-b", needs.backend("openvino"))
    assert statuses(results) == {"cubic_border": "pass", "volume": "unsupported", "float64": "unsupported"}
    assert "only supported for 4D" in results["volume"]["message"]


def test_onnx_reference(cli, write):
    huge = {"name": "huge", "inputs": {"x": tensor([1, 1, 2, 2]), "grid": tensor([1, 999, 999, 2])}}
    write([CUBIC_BORDER, VOLUME, huge | {"outputs": {"y": tensor([1, 1, 999, 999])}}])
    results = cli.results("cases.json", "-b", "onnx-reference", code=1)
    assert statuses(results) == {"cubic_border": "fail", "volume": "pass", "huge": "unsupported"}


def test_the_list_of_backends(cli):
    ready, _, rest = cli("backends").stdout.partition("Not available")
    assert all(words in ready for words in ("numpy", "ONNX Runtime", f"reference {onnx.__version__}"))
    assert "ort:cuda" in ready or "pip install onnxruntime-gpu" in rest
