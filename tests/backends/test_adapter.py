"""The `onnx:` backend, with ONNX Runtime behind each adapter."""

from importlib import metadata

import numpy as np
import onnx.parser
import pytest

from gscheck.backends.registry import parse_backend, start_backend
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError
from tests.backends.test_runtimes import statuses
from tests.support import needs
from tests.support.cases import row_case
from tests.support.environments import Environment

pytestmark = pytest.mark.filterwarnings("ignore:onnx.version is deprecated")  # onnxruntime.backend imports it.

ADAPTERS = f"{needs.ROOT}/tests/support/ort_adapters.py"
#: As in old models, the initializer is an input too. Neither the inputs nor the outputs are in the order of use.
MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 16]>
    model (float[1] b, float[1] weight, float[1] a) => (float[1] scaled, float[1] difference) <float[1] weight = {10}> {
        difference = Sub(a, b)
        scaled = Mul(difference, weight)
    }
""")
WHOLE_MODEL = Call(
    op="",
    opset=Opset(16),
    attrs={},
    keywords={},
    input_names=("a", "b"),
    inputs=(np.float32([5]), np.float32([2])),
    outputs=(Tensor("scaled", "float32", (1,)), Tensor("difference", "float32", (1,))),
    graph=MODEL.SerializeToString(),
)


@pytest.fixture
def start(monkeypatch):
    """Start a backend in this process. Loading an adapter changes `sys.path`, which is put back afterwards."""
    monkeypatch.syspath_prepend(needs.ROOT)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")  # A worker would have this set.
    return lambda argument: start_backend(parse_backend(f"onnx:{argument}"))


@pytest.mark.parametrize(
    "argument",
    [
        "onnxruntime.backend",
        "onnxruntime.backend.backend:OnnxRuntimeBackend",
        "tests.support.ort_adapters:run",
        f"{ADAPTERS}:as_tuple",
        f"{ADAPTERS}:by_name",
    ],
    ids=lambda argument: argument.rpartition(":")[2],
)
def test_a_whole_models_outputs_are_in_the_graphs_order(start, argument):
    assert [output.tolist() for output in start(argument).run(WHOLE_MODEL)] == [[30], [3]]


def test_a_missing_output_is_named(start):
    with pytest.raises(GscheckError, match='no output named "scaled"; its keys are "result"'):
        start(f"{ADAPTERS}:by_wrong_name").run(WHOLE_MODEL)


@pytest.mark.parametrize(("name", "reason"), [("Skipping", "not on this device"), ("Incompatible", "is_compatible")])
def test_the_standard_ways_to_decline(start, name, reason):
    with pytest.raises(NotImplementedError, match=reason):
        start(f"{ADAPTERS}:{name}").run(WHOLE_MODEL)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (ADAPTERS, r'has no function "prepare"; name the adapter, as in onnx:.*ort_adapters.py:NAME'),
        (f"{ADAPTERS}:as_tupel", r'has no "as_tupel"; did you mean "as_tuple"'),
        (f"{ADAPTERS}:np", r'"np" in .* is not a function, and has no "prepare"'),
        (f"{ADAPTERS}:kernel", r"kernel\(x, grid, mode\) cannot be called as kernel\(model, feeds\)"),
        (f"{ADAPTERS}:NeedsAnInstance", r"prepare\(self, model\) cannot be called as NeedsAnInstance.prepare\(model\)"),
        ("absent.py:run", "cannot read absent.py"),
        ("./adapter:run", "neither a .py file nor the name of a module"),
    ],
    ids=["no_name", "typo", "module", "signature", "class", "no_file", "no_suffix"],
)
def test_an_adapter_that_cannot_be_used(start, argument, message):
    with pytest.raises(GscheckError, match=message):
        start(argument)


@pytest.mark.slow
def test_the_standard_interface_gives_the_verdicts_of_ort(cli, write):
    constant_grid = row_case("constant_grid", pin=[25, 50])
    constant_grid["inputs"]["grid"]["initializer"] = True
    far = row_case("far", [1e7], [80], {"padding_mode": "border"})
    write([row_case(), constant_grid, far, row_case("integers", dtype="int32")])
    report = cli.report("cases.json", "-b", "onnx:onnxruntime.backend", "--dynamic-axes", code=1)
    assert [result["status"] for result in report["results"]] == ["pass", "pass", "fail", "unsupported"]
    assert report["backends"][0]["version"] == metadata.version("onnxruntime")


@pytest.mark.slow
def test_the_report_states_the_opset_that_ran(cli, write):
    write([row_case("any"), row_case("stated", opset=20)])
    report = cli.report("cases.json", "-b", f"onnx:{ADAPTERS}:old", "-b", f"onnx:{ADAPTERS}:described")
    assert [(result["status"], result["opset"]) for result in report["results"]] == [
        ("pass", 19),
        ("pass", 17),
        ("unsupported", 20),
        ("unsupported", 20),
    ]
    assert (report["backends"][1]["name"], report["backends"][1]["version"]) == ("my runtime", "2.1")


@pytest.mark.slow
def test_a_users_model_under_an_interpreter_without_onnx(cli, write):
    python = Environment(cli.folder / "venv", "numpy", "onnxruntime").python
    backend = ["-b", f"onnx:{ADAPTERS}:described", "-O", f"python={python}"]
    assert statuses(cli.results(write([row_case()]), *backend)) == {"row": "pass"}

    model = needs.EXAMPLES / "circular_pad_frozen_end.onnx"
    results = cli.results(needs.EXAMPLES / "circular_pad.json", "--model", model, *backend, code=1)
    assert [name for name, status in statuses(results).items() if status != "pass"] == ["circular_3x6"]
