"""Which variants run a call, and the bindings and dispatches of each. No test here needs a device."""

import ctypes
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.backends.package.expressions import PackageError
from tests.backends.package.small import DEVICE, call, manifest, one_pass, ones, scope_of, uniform, variant, with_pass

RANKED = manifest(
    variant("first of a tie"),
    variant("superseded", priority=99, supersededBy=["high"]),
    variant("demoted", priority=9, demoteWhen=["false", "device.adapterInfo.vendor != 'apple'"]),
    variant("second of a tie"),
    variant("ineligible", priority=50, when=["true", "ranks.x == 5"]),
    variant("high", priority=5, supersededBy=["ineligible"]),
)


def test_every_eligible_variant_runs_in_the_packages_order(planner):
    assert planner(RANKED).choose_variants(call()) == [
        *("high", "first of a tie", "second of a tie"),
        *("demoted", "superseded"),
    ]


def test_auto_is_the_favourite_on_this_device(planner):
    assert planner(RANKED, asked_variant="auto").choose_variants(call()) == ["high"]
    apple = replace(DEVICE, adapter_info={"vendor": "apple"})
    assert planner(RANKED, apple, asked_variant="auto").choose_variants(call()) == ["demoted"]


def test_an_asked_variant_runs_only_where_it_is_eligible(planner):
    assert planner(RANKED, asked_variant="superseded").choose_variants(call()) == ["superseded"]
    assert planner(RANKED, asked_variant="ineligible").choose_variants(call()) == []


def test_a_call_for_an_ineligible_variant_gives_that_variants_reason(planner):
    with pytest.raises(NotImplementedError) as decline:
        planner(RANKED).plan(call(variant="ineligible"))
    assert str(decline.value) == "ineligible needs `ranks.x == 5`"


@pytest.mark.parametrize(
    ("keys", "need"),
    [
        ({"when": "ranks.x == 1"}, "`ranks.x == 1`"),
        ({"when": ["ranks.x"]}, "`ranks.x`"),
        ({"when": ["f16Ok('f16')"]}, "`f16Ok('f16')`"),
        ({"when": ["device.features.has('subgroups')"]}, "`device.features.has('subgroups')`"),
        ({"when": ["numel(shapes.z) > 0"]}, "a condition that fails: `numel(shapes.z) > 0` cannot be evaluated"),
        ({"requires": {"features": ["shader-f16"]}}, "the feature shader-f16"),
        ({"requires": {"limits": {"maxStorageBuffersPerShaderStage": 9}}}, "maxStorageBuffersPerShaderStage of 9"),
        ({"passes": [one_pass(bindings=["x"] * 9)]}, "9 storage buffers"),
    ],
)
def test_a_decline_says_what_each_variant_needs(planner, keys, need):
    with pytest.raises(NotImplementedError) as decline:
        planner(manifest(variant(**keys)), replace(DEVICE, features=frozenset())).plan(call())
    assert str(decline.value).startswith(f"no variant is eligible: plain needs {need}")


def test_expressions_see_the_default_limits_raised_to_what_is_required(planner):
    name = "maxStorageBuffersPerShaderStage"
    large_adapter = replace(DEVICE, limits=DEVICE.limits | {name: 32})

    def limit_seen(document, **limits_of_case):
        program = planner(document, large_adapter).plan(replace(call(), limits=limits_of_case))
        return scope_of(program)["device"]["limits"][name]

    assert limit_seen(manifest()) == limit_seen(manifest(requires={"limits": {name: 4}})) == 8
    assert limit_seen(manifest(requires={"limits": {name: 10}})) == 10
    assert limit_seen(manifest(variant(requires={"limits": {name: 12}}, when=f"device.limits.{name} > 8"))) == 12
    assert [limit_seen(manifest(), **{name: asked}) for asked in (16, 99)] == [16, 32]
    nine_buffers = manifest(variant("nine", passes=[one_pass(bindings=["x"] * 9)]), variant())
    assert planner(nine_buffers, large_adapter).choose_variants(call()) == ["plain"]


def test_tunables_come_from_the_manifest_then_the_case_then_the_option(planner):
    document = manifest(tunables={name: {"default": 1} for name in "ABC"})
    program = planner(document, asked_tunables={"C": 3}).plan(call(tunables={"B": 2, "C": 2}))
    assert scope_of(program)["tunables"] == {"A": 1, "B": 2, "C": 3}


def test_a_tunable_can_choose_the_variant(planner):
    document = manifest(variant("tiled", when=["tunables.TILE > 1"]), variant(), tunables={"TILE": {"default": 1}})
    assert planner(document).choose_variants(call()) == ["plain"]
    assert planner(document).choose_variants(call(tunables={"TILE": 4})) == ["tiled", "plain"]


def test_derived_values_nest_and_stay_in_their_pass(planner):
    passes = [one_pass(derive={"n": "n + 100"}), one_pass()]
    program = planner(manifest(variant(derive={"n": "n + 10"}, passes=passes), derive={"n": 1})).plan(call())
    assert [each.scope["n"] for each in program.passes] == [111, 11]


def test_a_derived_value_that_cannot_be_evaluated_is_an_error_only_where_it_is_used(planner):
    derive = {"hasRows": "dim([], 0) > 0"}
    assert planner(manifest(derive=derive)).plan(call()).passes
    document = with_pass(dispatch={"x": "1 if hasRows else 2"}) | {"derive": derive}
    with pytest.raises(PackageError, match=r"derive\.hasRows: .* a scalar has no axes"):
        planner(document).plan(call())


def test_the_declarations_that_a_template_gets(planner):
    bindings = [
        "wide",
        "y",
        {"arg": "x", "name": "first", "length": "$one"},
        "sums",
        {"scratch": "sums", "name": "totals", "buffer": "read-only-storage", "elementType": "vec2<u32>"},
        uniform(("u32", 1), ("vec3<f32>", [1, 2, 3])),
    ]
    document = manifest(
        variant(
            intermediates=[{"id": "sums", "dtype": "uint32", "shape": "shapes.x"}], passes=[one_pass(bindings=bindings)]
        ),
        derive={"vector": "'vec4<' ~ T ~ '>'", "one": "2 / 2"},
        bindings={"wide": {"name": "x", "elementType": "$vector"}},
    )
    program = planner(document).plan(call())
    assert scope_of(program)["env"]["wgsl"]["resourceDeclarations"].splitlines() == [
        "struct Params { f0: u32, f1: vec3<f32> };",
        "@group(0) @binding(0) var<storage, read> x: array<vec4<f32>>;",
        "@group(0) @binding(1) var<storage, read_write> y: array<f32>;",
        "@group(0) @binding(2) var<storage, read> first: array<f32, 1u>;",
        "@group(0) @binding(3) var<storage, read_write> sums: array<u32>;",
        "@group(0) @binding(4) var<storage, read> totals: array<vec2<u32>>;",
        "@group(0) @binding(5) var<uniform> params: Params;",
    ]
    assert [binding.content for binding in program.passes[0].bindings[:5]] == ["x", "y", "x", "sums", "sums"]
    assert program.scratch["sums"].size == 6


def test_a_field_without_a_value_takes_the_arg_of_its_name_or_its_default(planner):
    struct = [{"name": "axis", "type": "i32"}, {"name": "step", "type": "i32", "default": 7}]
    document = with_pass(bindings=[{"name": "params", "struct": struct}]) | {"name": "CumSum", "args": {"axis": {}}}
    program = planner(document).plan(call("CumSum", [ones(2, 3), -ones(dtype="int32").reshape(1)]))
    assert program.passes[0].bindings[0].content.view("int32").tolist() == [-1, 7, 0, 0]


#: The alignments in bytes, from the WGSL specification's table, by the number of components.
ALIGNMENTS = {1: 4, 2: 8, 3: 16, 4: 16}
C_TYPES = {"u32": ctypes.c_uint32, "i32": ctypes.c_int32, "f32": ctypes.c_float}


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(list(C_TYPES)), st.integers(1, 4)), min_size=1, max_size=6))
def test_a_uniform_has_wgsls_layout(planner, types):
    expected, fields = b"", []
    for number, (scalar, width) in enumerate(types):
        first = {"u32": 2**31, "i32": -100, "f32": 0.5}[scalar] + 10 * number
        values = [first + component for component in range(width)]
        fields.append((scalar, first) if width == 1 else (f"vec{width}<{scalar}>", values))
        while len(expected) % ALIGNMENTS[width]:
            expected += b"\0"
        expected += bytes((C_TYPES[scalar] * width)(*values))
    (binding,) = planner(with_pass(bindings=[uniform(*fields)])).plan(call()).passes[0].bindings
    assert binding.content.nbytes % 16 == 0
    assert binding.content.tobytes() == expected.ljust(binding.content.nbytes, b"\0")


def repeat(index, count, *passes):
    return {"repeat": {"index": index, "count": count}, "passes": list(passes)}


def test_repeated_passes_know_their_turn(planner):
    inner = one_pass(dispatch={"x": "repeat.row + 1", "y": "repeat.index + 1", "z": "repeat.row_count"})
    steps = [
        repeat("row", "shapes.x[0]", repeat("column", "repeat.row + 1", inner), one_pass()),
        repeat("no", 0, inner),
    ]
    program = planner(manifest(variant(passes=steps))).plan(call())
    assert [each.workgroups for each in program.passes] == [(1, 1, 2), (6, 1, 1), (2, 1, 2), (2, 2, 2), (6, 1, 1)]


def test_nested_repeats_share_one_limit(planner):
    with pytest.raises(PackageError, match=r"repeat\.count: `1000` gives 1000, .* from 0 to 10$"):
        planner(manifest(variant(passes=[repeat("a", 1000, repeat("b", 1000, one_pass()))]))).plan(call())


@pytest.mark.parametrize(("features", "allowed"), [({"shader-f16"}, [True, True, False]), ((), [True, False, False])])
def test_f16_allowed_takes_only_the_floats_that_the_device_has(planner, features, allowed):
    document = manifest(derive={"allowed": "[f16Allowed('f32'), f16Allowed('float16'), f16Allowed('i32')]"})
    assert scope_of(planner(document, replace(DEVICE, features=frozenset(features))).plan(call()))["allowed"] == allowed


def test_a_pass_with_no_work_is_left_out(planner):
    passes = [one_pass(dispatch={"x": 2, "y": 0}), one_pass(dispatch={"x": "shapes.x[0]", "z": 5})]
    plans = planner(manifest(variant(passes=passes)))
    assert [each.workgroups for each in plans.plan(call()).passes] == [(2, 1, 5)]
    assert plans.plan(call(inputs=[ones(2, 0)])).passes == ()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"dispatch": {"x": "numel(shapes.y) / 4"}},
            "dispatch.x: `numel(shapes.y) / 4` gives 1.5, which is not a whole",
        ),
        ({"dispatch": {"x": 65536}}, "gives 65536, which is not a whole number from 0 to 65,535"),
        ({"dispatch": {"x": "tunables.SIZE"}}, "`tunables.SIZE` has no value: 'SIZE' is undefined"),
        ({"dispatch": {"x": "ceilDiv(1, 0)"}}, "`ceilDiv(1, 0)` cannot be evaluated: division by zero"),
        ({"bindings": [uniform(("u32", -1))]}, "struct[0].value: `-1` gives -1, which is not a whole number from 0"),
        ({"bindings": [uniform(("f32", "T"))]}, "gives 'f32', which is not a number"),
        ({"bindings": [uniform(("vec3<u32>", "shapes.x"))]}, "gives [2, 3], which is not a list of 3 numbers"),
        ({"bindings": [{"arg": "x", "elementType": "$ranks.x"}]}, "gives 2, which is not a WGSL type"),
        ({"bindings": ["bias"]}, 'bindings[0]: binds "bias", which this case lacks; add `present.bias` to "when"'),
    ],
)
def test_a_mistake_that_shows_in_planning_has_its_place(planner, keys, message):
    document = with_pass(**keys) | {"inputs": {"x": {"dtype": "T"}, "bias": {"optional": True}}}
    with pytest.raises(PackageError, match=r"^pkg/manifest\.json:\d+:\d+  variants\[0\]\.passes\[0\]\.") as error:
        planner(document).plan(call())
    assert message in str(error.value)
