"""The example adapters for OpenCV and tract, and the bugs that those runtimes are known to have."""

import numpy as np
import onnx.parser
import pytest

from gscheck.backends.registry import parse_backend
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.workers.worker import Worker
from tests.backends.test_runtimes import statuses
from tests.support import needs
from tests.support.cases import ROW, row_case

pytestmark = pytest.mark.slow
RUNTIMES = {"opencv": ("OpenCV", "5.1.0"), "tract": ("tract", "0.23.9")}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_ordinary_cases_pass(cli, runtime):
    selection = ["--suite", "core", "-k", "rank4_f32_linear_zeros_unaligned", "--dynamic-axes"]
    report = cli.report(*selection, "-b", needs.adapter(runtime))
    assert len(report["results"]) >= 30
    assert {result["status"] for result in report["results"]} == {"pass"}
    assert (report["backends"][0]["name"], report["backends"][0]["version"]) == RUNTIMES[runtime]


@pytest.mark.parametrize(
    ("runtime", "expected"),
    [
        (
            "opencv",
            {
                "far_border": ("fail", "got -32768, expected 80"),
                "far_cubic": ("error", "SIGSEGV"),
                "cubic_border": ("pass", ""),
                "cubic_volume": ("unsupported", "not supported for 5D"),
                "float64_position": ("unsupported", "Unsupported input depth"),
            },
        ),
        (
            "tract",
            {
                "far_border": ("pass", ""),
                "far_reflection": ("error", "SIGABRT"),
                "cubic_border": ("fail", "got 10, expected 9.648"),
                "cubic_volume": ("error", "SIGABRT"),
                "float64_position": ("fail", "got 1073741824, expected 1073741825"),
            },
        ),
    ],
    ids=list(RUNTIMES),
)
def test_the_known_bugs(cli, write, runtime, expected):
    write((needs.EXAMPLES / "bugs.json").read_text(), "bugs.json")
    selection = [f"--case=bugs.json::{name}" for name in expected]
    results = cli.results("bugs.json", *selection, "-b", needs.adapter(runtime), code=1)
    for name, (status, message) in expected.items():
        assert results[name]["status"] == status, name
        assert message in results[name].get("message", ""), name


@pytest.mark.parametrize(("runtime", "bfloat16_status"), [("opencv", "pass"), ("tract", "unsupported")])
def test_types_and_initializers(cli, write, runtime, bfloat16_status):
    constant_grid = row_case("constant_grid")
    constant_grid["inputs"]["grid"]["initializer"] = True
    write([constant_grid, row_case("float16", dtype="float16"), row_case("bfloat16", dtype="bfloat16")])
    results = cli.results("cases.json", "-b", needs.adapter(runtime))
    assert statuses(results) == {"constant_grid": "pass", "float16": "pass", "bfloat16": bfloat16_status}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_whole_model_with_an_inner_tensor_and_an_input_among_its_outputs(runtime):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 16]>
        model (float[1,1,1,2] flow, float[N,1,1,4] x) => (float[N,1,1,1] y, float[1,1,1,2] grid, float[N,1,1,4] x) {
            grid = Add(flow, flow)
            y = GridSample(x, grid)
        }
    """)
    inputs = (np.float32(ROW).reshape(1, 1, 1, 4), np.float32([0.125, 0]).reshape(1, 1, 1, 2))
    outputs = tuple(Tensor(value.name, "float32", ()) for value in model.graph.output)
    call = Call("", Opset(16), {}, {}, ("x", "flow"), inputs, outputs, graph=model.SerializeToString())
    worker = Worker(parse_backend(needs.adapter(runtime)))
    try:
        outcome = worker.ask(call).outcome
    finally:
        worker.close()
    assert [output.ravel().tolist() for output in outcome.outputs] == [[40], [0.25, 0], ROW]
