"""`wgsl:FILE` for the operators whose contract follows from their signature, on whichever adapter this machine has."""

from dataclasses import replace

import numpy as np
import pytest

from gscheck.backends.per_operator.wgsl_backend import start_for_file
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.wgsl import directive
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError
from gscheck.ops import BUILT_IN_OPERATORS, DEFAULT_OPERATOR
from gscheck.ops.operator import Operator
from gscheck.ops.signature import Attribute, Formal, Signature, Versions
from tests.support import needs
from tests.support.cases import tensor

RESIZE = (needs.EXAMPLES / "resize.wgsl").read_text()
#: Each other rank and type is another compilation, and the whole suite takes three times as long.
IMAGES = ("--suite", "resize", "-k", "rank=4", "-k", "dtype=float32")


def shader(says, inputs, outputs, body):
    """`inputs` and `outputs` are written as "name: element type"."""
    buffers = [*(("read", each) for each in inputs), *(("read_write", each) for each in outputs)]
    declared = [f"var<storage, {access}> {each.replace(': ', ': array<')}>;" for access, each in buffers]
    bindings = [*declared, "var<storage, read> params: GsParams;"]
    return "\n".join([
        f"// gscheck: {says}",
        *(f"@group(0) @binding({number}) {binding}" for number, binding in enumerate(bindings)),
        "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {",
        f"let i = id.x; if i >= params.count {{ return; }} {body} }}",
    ])  # fmt: skip


CONCAT = shader(
    "op=Concat inputs=3 rank=1",
    ["a: GsInputs", "b: GsInputs", "c: GsInputs"],
    ["y: GsInputs"],
    """let j = i - params.inputs0.size;
    if i < params.inputs0.size { y[i] = a[i]; }
    else if j < params.inputs1.size { y[i] = b[j]; }
    else { y[i] = c[j - params.inputs1.size]; }""",
)
PAD = shader(
    "op=Pad rank=1 mode=constant",
    ["x: f32", "pads: i32", "value: f32", "axes: i32"],
    ["y: f32"],
    "let j = u32(i32(i) - pads[0]); y[i] = select(value[0], x[j], j < params.data.size);",
)
SLICE = shader(
    "op=ai.onnx.Slice rank=1",
    ["x: f32", "starts: i32", "ends: i32", "axes: i32", "steps: i32"],
    ["y: f32"],
    "y[i] = x[i32(i) + select(starts[0], max(starts[0] + i32(params.data.size), 0), starts[0] < 0)];",
)


class Moments(Operator):
    """A made-up operator with a domain of its own, optional outputs, a renamed value and a list of floats."""

    name = "Moments"
    domain = "com.example"
    signature = Signature(
        inputs=(Formal("X", "T"),),
        outputs=(Formal("total", "T", optional=True), Formal("scaled", "T", optional=True)),
        types={"T": frozenset({"float32"})},
        attributes={
            "mode": Attribute("string", choices=("nearest", "bilinear"), renamed={"linear": "bilinear"}),
            "weights": Attribute("floats"),
        },
    )
    versions = Versions(name, {Opset(1, domain): signature})


MOMENTS = shader(
    "op=Moments mode=linear count=X zeroed=total",
    ["x: f32"],
    ["total: atomic<u32>", "scaled: f32"],
    """if params.scaled.size > 0u && GS_MODE == GS_LINEAR { scaled[i] = x[i] * params.weights.values[i]; }
    while params.total.size > 0u {
        let old = atomicLoad(&total[0]);
        if atomicCompareExchangeWeak(&total[0], old, bitcast<u32>(bitcast<f32>(old) + x[i])).exchanged { break; }
    }""",
)


@pytest.fixture(autouse=True)
def _require_an_adapter():
    needs.backend("webgpu")


@pytest.fixture
def start(write, monkeypatch):
    """Start a shader in this process, where `op=` knows Moments too."""
    monkeypatch.setattr(directive, "BUILT_IN_OPERATORS", (*BUILT_IN_OPERATORS, Moments()))
    return lambda text, **options: start_for_file(str(write(text, "k.wgsl")), options)


def call_of(op, opset, inputs, size, **attrs):
    call = Call.of(op, Opset(opset), *inputs, **attrs)
    return replace(call, outputs=(replace(call.outputs[0], shape=(size,)),))


def moments_call(*names):
    outputs = tuple(Tensor(name, "float32", (1,) if name == "total" else (3,)) for name in names)
    call = Call.of("Moments", Opset(1, "com.example"), np.float32([1, 2, 4]), mode="linear", weights=[0.5, 2, -1])
    return replace(call, outputs=outputs, omitted_outputs=frozenset(() if "total" in names else [0]))


@pytest.mark.slow
def test_the_resize_example_passes(cli, write):
    summary = cli.summary(*IMAGES, "-b", f"wgsl:{write(RESIZE, 'k.wgsl')}")
    assert summary.keys() == {"pass", "unsupported"}
    assert summary["pass"] > 200


@pytest.mark.slow
def test_a_bug_in_the_resize_example_is_named(cli, write):
    write(RESIZE.replace("p - low > 0.5", "p - low >= 0.5"), "k.wgsl")
    assert "Finding 1: ties_up" in cli("run", *IMAGES, "-k", "mode=nearest", "-b", "wgsl:k.wgsl", code=1).stdout


@pytest.mark.slow
def test_a_variadic_operator_takes_up_to_the_stated_number_of_inputs(cli, write):
    def joining(*sizes, dtype="float32"):
        inputs = {f"x{number}": tensor([size], {"kind": "random"}, dtype) for number, size in enumerate(sizes)}
        outputs = {"y": tensor([sum(sizes)], None, dtype)}
        return {"name": f"{dtype} {sizes}", "attrs": {"axis": 0}, "inputs": inputs, "outputs": outputs}

    cases = [
        joining(2, 70, 3),
        joining(5),
        joining(2, 0, 3),
        joining(0),
        joining(1, 1, 1, 1),
        joining(2, dtype="int64"),
    ]
    write(cases, op="Concat")
    results = cli.results("cases.json", "-b", f"wgsl:{write(CONCAT, 'k.wgsl')}").values()
    assert [result["status"] for result in results] == ["pass"] * 4 + ["unsupported"] * 2


@pytest.mark.slow
def test_every_operator_has_a_contract_that_compiles(start):
    operators = [operator for operator in BUILT_IN_OPERATORS if operator.name != DEFAULT_OPERATOR]
    for operator in operators:
        text = f"// gscheck: op={operator.name}\n@compute @workgroup_size(1) fn main() {{ var params: GsParams; }}"
        assert start(text).setup == {"op": operator.qualified_name}
    assert len(operators) > 5


def test_an_old_version_is_bound_by_the_names_of_its_inputs(start):
    keywords = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    call = call_of("Resize", 10, [np.float32([1, 2]), np.float32([2])], 4, **keywords)
    assert start(RESIZE).run(call)[0].tolist() == [1, 1, 2, 2]


def test_indices_are_clamped_only_where_that_keeps_their_meaning(start):
    x = np.float32([1, 2, 4])
    whole = call_of("Slice", 13, [x, np.int64([-(2**63) + 1]), np.int64([2**63 - 1])], 3)
    assert start(SLICE).run(whole)[0].tolist() == [1, 2, 4]
    pad = start(PAD)
    assert pad.run(call_of("Pad", 13, [x, np.int64([1, -1])], 3, mode="constant"))[0].tolist() == [0, 1, 2]
    with pytest.raises(NotImplementedError, match="does not fit an i32"):
        pad.run(call_of("Pad", 13, [x, np.int64([2**40, -(2**40)])], 3, mode="constant"))


def test_other_operators_and_large_cases_are_declined(start):
    backend = start(CONCAT, max_binding="100")
    with pytest.raises(NotImplementedError, match="runs Concat, not Pad"):
        backend.run(call_of("Pad", 13, [np.float32([1]), np.int64([0, 0])], 1))
    with pytest.raises(NotImplementedError, match="concat_result is larger than a binding of 100 bytes"):
        backend.run(call_of("Concat", 13, [np.ones(20, np.float32)] * 2, 40, axis=0))


def test_outputs_may_be_left_out_and_added_to(start):
    backend = start(MOMENTS)
    expected = {"total": [7], "scaled": [0.5, 4, -4]}
    for names in (["total", "scaled"], ["total"], ["scaled"]):
        assert [output.tolist() for output in backend.run(moments_call(*names))] == [expected[name] for name in names]
    with backend.stopwatch(moments_call("scaled")) as stopwatch:
        assert stopwatch.time_one_run() > 0


@pytest.mark.parametrize(
    ("new", "outputs", "words"),
    [
        ("true", ["total"], "3 elements written past the end of scaled; stop at params.scaled.size"),
        ("i > 0u", ["total", "scaled"], r"1 of 3 elements never written, the first at scaled\[0\]"),
    ],
)
def test_every_output_is_guarded(start, new, outputs, words):
    with pytest.raises(MisbehavedError, match=words) as raised:
        start(MOMENTS.replace("params.scaled.size > 0u", new)).run(moments_call(*outputs))
    assert len(raised.value.outputs) == len(outputs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("op=Resize", "op=Resise", r'k.wgsl:2: unknown op "Resise".*did you mean "Resize"'),
        ("antialias=0", "padding_mode=zeros", r'k.wgsl:2: unknown key "padding_mode"'),
        ("antialias=0", "antialias=2", r'k.wgsl:2: unknown antialias "2".*use 0 or 1'),
        ("antialias=0", "zeroed=X", r'k.wgsl:2: unknown zeroed "X".*use Y'),
        ("<storage, read> params", "<uniform> params", r"k.wgsl:9:1: .*params, as var<storage, read>"),
        ("@binding(5)", "@binding(6)", r"k.wgsl:9:1: .*the bindings are X, roi, scales, sizes, Y and params"),
        ("GS_STRETCH", "GS_STRECH", r'k.wgsl:27:\d+: .*did you mean "GS_STRETCH"'),
    ],
)
def test_a_mistake_in_a_shader_is_located(start, old, new, message):
    with pytest.raises(GscheckError, match=message):
        start(RESIZE.replace(old, new))
