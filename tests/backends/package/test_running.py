"""Packages for other operators than GridSample, run on whichever adapter this machine has."""

import numpy as np
import pytest

from tests.backends.package.small import MAIN, manifest, one_pass, uniform, variant, with_pass
from tests.support import needs
from tests.support.cases import tensor

pytestmark = pytest.mark.slow

HEADER = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.x;
"""


def shader(body):
    """The body starts at line 5."""
    return f"{HEADER}{body}\n}}\n"


def pinned(name, inputs, output, **keys):
    def entry(array):
        values = [str(value) if array.dtype == np.int64 else float(value) for value in array.flat]
        return tensor(array.shape, values, array.dtype.name)

    inputs = {key: entry(array) for key, array in inputs.items()}
    return {"name": name, "inputs": inputs, "outputs": {"y": entry(output)}, **keys}


def negation(dtype="float32"):
    x = np.arange(1, 6).astype(dtype)
    return pinned(dtype, {"x": x}, -x)


@pytest.fixture
def run(cli, write):
    needs.backend("webgpu")

    def run_package(document, shaders, cases, *options, code=0):
        write(document, "pkg/manifest.json")
        for name, text in shaders.items():
            write(text, f"pkg/{name}")
        write(cases, op=document["name"])
        return list(cli.results("cases.json", "-b", "pkg:pkg", *options, code=code).values())

    return run_package


def sum_in_two_passes(**intermediate):
    """ReduceSum of a whole tensor: the sum of each chunk, and then the sum of those."""
    passes = [
        one_pass(shader="chunks.wgsl.jinja", bindings=["x", "sums", "params"], dispatch={"x": "chunks"}),
        one_pass(shader="total.wgsl", entryPoint="total", bindings=["read sums", "y"], dispatch={"x": 1}),
    ]
    sums = {"id": "sums", "dtype": "float32", "shape": "[chunks]"} | intermediate
    return manifest(
        variant(intermediates=[sums], passes=passes),
        name="ReduceSum",
        tunables={"CHUNK": {"default": 4}},
        derive={"chunks": "ceilDiv(numel(shapes.x), tunables.CHUNK)"},
        bindings={
            "params": uniform(("u32", "numel(shapes.x)")),
            "read sums": {"name": "sums", "buffer": "read-only-storage"},
        },
    )


def sum_shaders(store):
    return {
        "chunks.wgsl.jinja": shader(
            "var sum = 0.0;\n"
            "for (var k = i * {{ tunables.CHUNK }}; k < min(params.f0, (i + 1) * {{ tunables.CHUNK }}); k++) {\n"
            f"    sum += f32(x[k]);\n}}\nsums[i] {store} sum;"
        ),
        "total.wgsl": """
            @group(0) @binding(0) var<storage> sums: array<f32>;
            @group(0) @binding(1) var<storage, read_write> y: array<f32>;
            @compute @workgroup_size(1) fn total() {
                var sum = 0.0;
                for (var k = 0u; k < arrayLength(&sums); k++) { sum += sums[k]; }
                y[0] = sum;
            }""",
    }


def sums_to(count, **keys):
    x = np.arange(1, count + 1, dtype=np.float32)
    return pinned(f"to {count}", {"x": x}, x.sum(keepdims=True), **keys)


def test_two_passes_share_an_intermediate(run):
    cases = [sums_to(1), sums_to(10), sums_to(100, tunables={"CHUNK": 7})]
    assert [result["status"] for result in run(sum_in_two_passes(), sum_shaders("="), cases)] == ["pass"] * 3


@pytest.mark.parametrize(("starts_as_zeros", "status", "code"), [(True, "pass", 0), (False, "fail", 1)])
def test_an_intermediate_holds_zeros_only_if_it_asks_to(run, starts_as_zeros, status, code):
    (result,) = run(sum_in_two_passes(zeroInit=starts_as_zeros), sum_shaders("+="), [sums_to(10)], code=code)
    assert result["status"] == status


def test_each_type_reaches_the_shader_and_comes_back(run):
    types = ["float32", "float16", "int32", "int8", "int64"]
    body = "{% if T == 'vec2<u32>' %}\ny[i] = vec2(~x[i].x + 1, ~x[i].y);\n{% else %}\ny[i] = -x[i];\n{% endif %}"
    results = run(manifest(typeConstraints={"T": types}), {MAIN: shader(body)}, list(map(negation, types)))
    assert {result["status"] for result in results if "shader-f16" not in result["message"]} == {"pass"}


def test_the_compiler_agrees_on_the_layout_of_a_uniform(run):
    fields = [
        ("u32", 1),
        ("vec3<f32>", [0, 0, 2]),
        ("i32", -3),
        ("f32", 0),
        ("vec2<u32>", [0, 4]),
        ("vec4<i32>", [5] * 4),
    ]
    body = "let p = params; var all = array(f32(p.f0), p.f1.z, -f32(p.f2), f32(p.f4.y), f32(p.f5.w)); y[i] = -all[i];"
    (result,) = run(with_pass(bindings=["y", uniform(*fields)]), {MAIN: shader(body)}, [negation()])
    assert result["status"] == "pass"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y[i] = -x[i]; y[5] = 0.0;", "1 element written past the end of y"),
        ("if i != 3 { y[i] = -x[i]; }", "1 of 5 elements never written, the first at y[3]"),
        ("y[i] = -x[i]; x[i] = 0.0;", 'the kernel changed its input "x"'),
    ],
)
def test_a_stray_or_missing_write_fails_though_the_values_are_right(run, body, message):
    document = with_pass(bindings=[{"arg": "x", "buffer": "storage"}, "y"])
    (result,) = run(document, {MAIN: shader(body)}, [negation()], code=1)
    assert result["status"] == "fail"
    assert message in result["message"]


def run_each(run, shaders, cases, *, code, **keys_of_variants):
    """Run one variant for each shader. This gives each case's variants that passed, and those that did not."""
    variants = [
        variant(name, passes=[one_pass(shader=f"{name}.jinja")], **keys_of_variants.get(name, {})) for name in shaders
    ]
    results = run(manifest(*variants), {f"{name}.jinja": text for name, text in shaders.items()}, cases, code=code)
    return [(set(each["variants"]) - set(each["failedVariants"]), set(each["failedVariants"])) for each in results]


def test_subgroups_work_as_in_a_browser(run):
    adding = shader("y[i] = subgroupAdd(-x[i]);")
    with_id = shader("y[i] = -x[i + group];").replace("main(", "main(@builtin(subgroup_id) group: u32, ")
    shaders = {
        "enabled": "enable subgroups;\n" + adding,
        "listed": "// The directives.\nenable f16,\n    subgroups;\nrequires subgroup_id;\n" + with_id,
        "emulated": adding + "fn subgroupAdd(value: f32) -> f32 { return value; }",
        "beyond_wgpu": "enable subgroups;\n" + shader("if subgroupElect() { y[i] = -x[i]; }"),
        "forgotten": adding,
        "forgotten_for_a_value": with_id,
        "too_late": adding + "enable subgroups;",
    }
    conditions = ["device.wgslLanguageFeatures.has('subgroup_id')", "device.adapterInfo.subgroupMinSize >= 4"]
    gate = {"requires": {"features": ["subgroups"]}, "when": conditions}
    assert run_each(run, shaders, [negation()], code=1, enabled=gate) == [
        ({"enabled", "listed", "emulated"}, {"forgotten", "forgotten_for_a_value", "too_late"})
    ]


def test_a_package_has_the_default_limits_unless_it_requires_more(run):
    def using_memory(declarations, use="_ = &a; _ = &b;"):
        return shader("use_memory(); y[i] = -x[i];") + f"{declarations}\nfn use_memory() {{ {use} }}"

    wide = shader("if i < 5 { y[i] = -x[i]; }").replace("size(1)", "size(512)")
    # A vec3 takes 16 bytes in an array, and so does each variable at the least.
    memory = "override N = {}; var<workgroup> a: array<vec3f, N>; var<workgroup> b: bool;".format
    shaders = {
        "wide": wide,
        "wide_and_says_so": wide,
        "memory_at_the_limit": using_memory(memory(1023)),
        "memory_past_the_limit": using_memory(memory(1024)),
        "memory_unused": using_memory(memory(1024), use="let a = 1; _ = &b;"),
    }
    width = {"maxComputeInvocationsPerWorkgroup": 512, "maxComputeWorkgroupSizeX": 512}
    raised = {"name": "raised", "requires": {"limits": width | {"maxComputeWorkgroupStorageSize": 16400}}}
    by_default, when_raised = run_each(
        run, shaders, [negation(), negation() | raised], code=1, wide_and_says_so={"requires": {"limits": width}}
    )
    assert by_default == (
        {"wide_and_says_so", "memory_at_the_limit", "memory_unused"},
        {"wide", "memory_past_the_limit"},
    )
    assert when_raised == (set(shaders), set())


def test_a_writable_input_that_is_left_alone_passes(run):
    document = with_pass(bindings=[{"arg": "x", "buffer": "storage"}, "y"])
    assert run(document, {MAIN: shader("y[i] = -x[i];")}, [negation()])[0]["status"] == "pass"


def test_a_compiler_error_is_shown_in_the_included_template(run):
    shaders = {MAIN: shader('{% include "body.jinja" %}'), "body.jinja": "{# Negate. #}\n\ny[i] = {{ T }}(-z[i]);\n"}
    (result,) = run(manifest(), shaders, [negation()], code=1)
    assert result["status"] == "error"
    assert result["message"].startswith("pkg/body.jinja:3: ")
    assert result["details"] == ["   3 | y[i] = {{ T }}(-z[i]);", "in the WGSL: y[i] = f32(-z[i]);"]


def test_an_int64_that_does_not_fit_its_storage_is_declined(run):
    held = {"dtype": "int64", "storage": "int32"}
    large = np.array([2**40])
    cases = [negation("int64"), pinned("large", {"x": large}, -large)]
    small, large = run(
        manifest(inputs={"x": held}, outputs={"y": held}), {MAIN: shader("y[i] = -x[i];")}, cases, code=None
    )
    assert (small["status"], large["status"]) == ("pass", "unsupported")
    assert "holds x as int32, which its values do not fit" in large["message"]


def test_an_empty_int64_input_can_be_bound(run):
    document = manifest(
        variant(passes=[one_pass(dispatch={"x": 1})]), name="ReduceSum", typeConstraints={"T": ["int64"]}
    )
    case = pinned("empty", {"x": np.zeros(0, np.int64)}, np.zeros(1, np.int64))
    (result,) = run(document, {MAIN: shader("y[i] = x[i] * 0u;")}, [case])
    assert result["status"] == "pass"


def test_a_small_integer_must_be_wrapped_inside_its_word(run):
    x = np.int8([-128])
    document, cases = manifest(typeConstraints={"T": ["int8"]}), [pinned("lowest", {"x": x}, x)]
    (result,) = run(document, {MAIN: shader("y[i] = -x[i];")}, cases, code=1)
    assert "y holds 128, which is outside the range of int8" in result["message"]
    run(document, {MAIN: shader("y[i] = (-x[i] << 24u) >> 24u;")}, cases, code=0)
