"""A mistake in a manifest is an error at its place. What gscheck does not know is a decline that names it."""

import contextlib
import copy
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.backends.package.expressions import PackageError
from gscheck.backends.package.planner import Planner
from gscheck.backends.package.reading import read_manifest
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.source import Source
from tests.backends.package.small import DEVICE, call, manifest, one_pass, uniform, variant, with_pass

PASS = "variants[0].passes[0]"


def intermediate(**keys):
    return {"id": "sums", "dtype": "float32", "shape": [4]} | keys


def test_an_error_has_the_line_and_column_of_its_key(read):
    text = json.dumps(with_pass(dispatch={"x": "1 +"}), indent=2)
    package, (problem,) = read(text)
    assert package is None
    assert text.splitlines()[problem.line - 1][problem.column - 1 :] == '"x": "1 +"'
    assert str(problem).startswith(f"pkg/manifest.json:{problem.line}:{problem.column}  {PASS}.dispatch.x: not an expr")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("[]", "expected an object"),
        ({"name": "Neg", "outputs": {}}, '"variants" is missing'),
        (manifest(variants=[]), "variants: there are no variants"),
        (manifest(variant("a"), variant("a")), "variants[1].id: an earlier variant has the same id"),
        (manifest(variant(passes=[])), "variants[0].passes: there are no passes"),
        (manifest(variant(priority="high")), "variants[0].priority: "),
        (manifest(variant(priorty=1)), 'variants[0].priorty: unknown key; did you mean "priority"?'),
        (manifest(inputs={"x": {"dtype": "U"}}), 'inputs.x.dtype: unknown value "U"'),
        (manifest(tunables={"SIZE": {}}), 'tunables.SIZE: "default" is missing'),
        (manifest(derive={"device": 1}), "derive.device: gscheck sets this name"),
        (manifest(derive={"a": "1 }} {{ 2"}), "derive.a: not an expression"),
        (manifest(derive={"a": "(" * 500 + "1" + ")" * 500}), "derive.a: not an expression: it is nested too deeply"),
        (manifest(derive={"a": "min(b=1, b=2)"}), "derive.a: not an expression"),
        (manifest(variant(intermediates=[intermediate(id="y")])), "intermediates[0].id: a tensor or an earlier"),
        (with_pass(dispatch={"y": 1}), f'{PASS}.dispatch: "x" is missing'),
        (with_pass(bindings=["x", "yy"]), f'{PASS}.bindings[1]: there is nothing called "yy" to bind'),
        (with_pass(bindings=[{"elementType": "f32"}]), f'{PASS}.bindings[0]: a binding needs "name" or "arg"'),
        (with_pass(bindings=[uniform()]), f"{PASS}.bindings[0].struct: there are no fields"),
        (with_pass(bindings=[{"name": "p", "struct": [{"name": "n", "type": "u32"}]}]), '[0]: "value" is missing'),
    ],
)
def test_errors(read, document, message):
    package, problems = read(document)
    assert package is None
    (error,) = [problem for problem in problems if not problem.warning]
    assert message in str(error)


def test_every_error_is_reported_once(read):
    shared = one_pass(bindings=["params"])
    document = manifest(
        variant("a", passes=[shared], when=["1 +"]), variant("b", passes=[shared]), bindings={"params": {"arg": "z"}}
    )
    assert [problem.key for problem in read(document)[1]] == ["variants[0].when[0]", "bindings.params"]


@pytest.mark.parametrize(
    ("document", "unknown"),
    [
        (manifest(fusion=True), 'the key "fusion"'),
        (manifest(inputs={"x": {"dtype": "T", "layout": "nhwc"}}), 'the key "layout"'),
        (manifest(inputs={"x": {"dtype": "T", "storage": "float32"}}), 'the storage "float32"'),
        (manifest(outputs={"y": {"dtype": "T", "rank": "rankOf(shapes.x)"}}), 'the helper "rankOf"'),
        (manifest(tunables={"SIZE": {"default": 1, "range": [1, 2]}}), 'the key "range"'),
        (manifest(outputs={"x": {}}, variants=[variant(passes=[one_pass(bindings=["x"], dispatch={"x": 1})])]),
         'the use of "x" as both an input and an output'),
        (manifest(derive={"a": "gcd(4, 6)"}), 'the helper "gcd"'),
        (manifest(derive={"a": "b", "b": 1}), 'the name "b"'),
        (manifest(variant(when=["isTiled(shapes.x)"])), 'the helper "isTiled"'),
        (manifest(variant(when=["shapes.x | tiled"])), 'the filter "tiled"'),
        (manifest(variant(when=["shapes.x is tiled"])), 'the test "tiled"'),
        (manifest(variant(when=["own"], derive={"own": True})), 'the name "own"'),
        (manifest(variant(demoteWhen=["slow()"])), 'the helper "slow"'),
        (manifest(variant(requires={"matrixConfigs": []})), 'the key "matrixConfigs"'),
        (manifest(variant(intermediates=[intermediate(dtype="T")])), 'the type "T" for an intermediate'),
        (manifest(variant(passes=[{"repeat": {"until": 2}}])), 'the key "until"'),
        (with_pass(dispatch={"threads": 64}), 'the key "threads"'),
        (with_pass(bindings=[{"arg": "x", "offset": 4}]), 'the key "offset"'),
        (with_pass(bindings=[{"arg": "x", "elementType": "$wide"}]), 'the name "wide"'),
        (with_pass(bindings=[{"arg": "x", "buffer": "uniform"}]), 'a binding of type "uniform" without a struct'),
        (with_pass(bindings=[uniform(("mat2x2<f32>", 0))]), 'the field type "mat2x2<f32>"'),
    ],
)  # fmt: skip
def test_what_is_unknown_is_a_warning_and_a_decline(read, document, unknown):
    package, (warning,) = read(document)
    assert warning.warning
    assert unknown in warning.cause
    with pytest.raises(NotImplementedError) as decline:
        Planner(package.manifest, DEVICE).plan(call())
    assert str(decline.value) == f"gscheck does not know {unknown} (pkg/manifest.json:{warning.line})"


def test_an_unknown_method_is_a_decline(planner):
    with pytest.raises(NotImplementedError, match='does not know the helper "includes"'):
        planner(manifest(variant(when=["shapes.x.includes(1)"]))).plan(call())


def test_an_unknown_key_affects_only_its_variant_and_only_where_that_is_eligible(planner):
    plans = planner(
        manifest(variant("new", fusion=True), variant("rank 1", fusion=True, when="ranks.x == 1"), variant())
    )
    assert plans.choose_variants(call()) == ["new", "plain"]
    assert plans.plan(call(variant="plain")).passes
    with pytest.raises(NotImplementedError, match="fusion"):
        plans.plan(call(variant="new"))


def test_comments_and_labels_are_no_problem(read):
    labelled = one_pass(id="main", name="Neg", description="Negate.", derive={"$comment": "Not an expression!"})
    assert read(manifest(variant(passes=[labelled]), **{"$schema": "schema.json"}))[1] == []


FULL = manifest(
    variant(
        when=["ranks.x > 0"],
        demoteWhen=["count > 100"],
        supersededBy=["other"],
        priority=1,
        requires={"features": ["shader-f16"], "limits": {"maxStorageBuffersPerShaderStage": 4}},
        derive={"scalar": "dtypes.T"},
        intermediates=[intermediate(shape="[count]", zeroInit=True)],
        passes=[
            one_pass(
                entryPoint="go",
                derive={"n": "count"},
                bindings=["x", {"scratch": "sums", "buffer": "storage", "elementType": "$scalar", "length": 1}, "p"],
                dispatch={"x": "ceilDiv(n, tunables.SIZE)", "y": 1},
            )
        ],
    ),
    domain="ai.onnx",
    sinceVersion=13,
    inputs={"x": {"onnx": "X", "dtype": "T", "rank": 2, "optional": False}},
    outputs={"y": {"dtype": "T", "rank": "ranks.x", "shape": "shapes.x"}},
    attributes={"alpha": {"default": 0.5}},
    attributeConstraints={"alpha": {"values": [0.5], "required": True}},
    args={"k": {"required": False}},
    tunables={"SIZE": {"default": 4}},
    derive={"count": "numel(shapes.x)"},
    when=["f16Ok(T)"],
    bindings={"p": uniform(("u32", "count"), ("vec2<f32>", ["attrs.alpha", 1]))},
)
REMOVED = object()
ODD_VALUES = [REMOVED, None, True, 0, -1, 0.5, 1e300, 10**400, [], {}, [[]], [None], {"x": 1}, {"": {}}, ["x", "x"]]
ODD_VALUES += ["", "x", "y", "T", "$", "'", "\0", "1 / 0", "0 / 0", "shapes", "shapes.z", "dim()", "device.features"]


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, child in children:
        yield (*path, key)
        yield from places_in(child, (*path, key))


def mutated(document, place, value):
    parent = document = copy.deepcopy(document)
    for key in place[:-1]:
        parent = parent[key]
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return document


def assert_error_decline_or_plan(document):
    root = Cursor.root(Source(json.dumps(document).encode(), "manifest.json"), [])
    parsed = read_manifest(root)
    assert (parsed is None) == any(not problem.warning for problem in root.problems)
    assert all(problem.line for problem in root.problems)
    if parsed:
        plans = Planner(parsed, DEVICE)
        for name in plans.choose_variants(call()) or [""]:
            with contextlib.suppress(NotImplementedError, PackageError):
                plans.plan(call(variant=name))


def test_a_planner_survives_the_way_from_the_worker(planner):
    (planned,) = pickle.loads(pickle.dumps(planner(FULL))).plan(call()).passes
    assert (planned.entry_point, planned.workgroups) == ("go", (2, 1, 1))


@settings(max_examples=40)
@given(st.data())
def test_no_two_mutations_give_a_traceback(data):
    document = FULL
    for _ in range(2):
        place = data.draw(st.sampled_from(list(places_in(document))))
        document = mutated(document, place, data.draw(st.sampled_from(ODD_VALUES)))
    assert_error_decline_or_plan(document)


@pytest.mark.slow
def test_no_single_mutation_gives_a_traceback():
    for place in places_in(FULL):
        for value in ODD_VALUES:
            assert_error_decline_or_plan(mutated(FULL, place, value))
