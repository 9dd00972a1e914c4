"""Whatever a file or a program says, the answer is a located message or a result."""

import contextlib
import copy
import json
import random
import resource
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck import bundled
from gscheck.backends.exec import messages as exec_protocol
from gscheck.backends.protocol import BrokenBackendError
from gscheck.errors import FixtureError
from gscheck.fixture.reader import parse_fixture
from gscheck.fixture.source import Source
from gscheck.model.tensor import Tensor
from gscheck.ops import find_operator
from gscheck.ops.operator import BuiltInOperator
from tests.support.cases import expectation_of, row_case, tensor

ODD = [
    *[None, True, -1, 0, 1, 2, 2.5, 1e308, -1e308, 10**30],
    *["", "x", "NaN", "float16", "int64", "bool", "random", "npy", "\x00"],
    *[[], [0], [-1], [[]], [2**63], [1, 1, 0, 4]],
    *[{}, {"$ref": "#/cases"}, {"$ref": 1}, {"kind": "cycle"}],
]
REPLIES = {
    "helloReply": {"type": "hello", "protocol": 1, "name": "a", "version": "1", "ranks": [4, 5], "limits": {"a": 1}},
    "result": {"type": "result", "id": 1, "status": "ok", "outputs": [{"dtype": "float32", "shape": [0]}]},
}


def seeds():
    case = row_case(pin=[25, 50], attrs={"mode": "linear"}, tolerance=0, opset=20, skipGpu={"category": "a"})
    case["requires"] = {"features": ["f"], "limits": {"a": 1}}
    case["inputs"]["x"]["data"]["values"] = {"$ref": "#/fixtureArrays/a"}
    yield {"op": "GridSample", "fixtureArrays": {"a": [1, 2, 3, 4]}, "cases": [case]}
    for suite, name in [
        ("pad", "wrap_axes"),
        ("slice", "axes_out_of_order"),
        ("concat", "empty_parts"),
        ("affinegrid", "image_f32_aligned"),
    ]:
        document = json.loads(bundled.suite_path(suite).read_text())
        yield {"op": document["op"], "cases": [case for case in document["cases"] if case["name"] == name]}
    softmax = {"name": "a", "attrs": {"axis": 0}, "inputs": {"x": tensor([2])}, "outputs": {"y": tensor([2])}}
    yield {"op": "Softmax", "cases": [softmax]}


def places(value):
    for key in list(value) if isinstance(value, dict) else range(min(len(value), 4)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@st.composite
def mutated(draw, originals):
    document = copy.deepcopy(draw(st.sampled_from(originals)))
    rng = random.Random(draw(st.integers(0, 2**32)))
    for _ in range(rng.choice([1, 1, 2, 3])):
        parent, key = rng.choice(list(places(document)) or [({"spare": 0}, "spare")])
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD))
    return document


@st.composite
def garbled(draw, originals):
    raw = bytearray(json.dumps(draw(st.sampled_from(originals)), indent=1).encode())
    rng = random.Random(draw(st.integers(0, 2**32)))
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(raw) + 1)
        raw[start : start + rng.choice([0, 1, 9])] = rng.choice(
            [b"", b",", b'"', b"/*", b"//", b"\\", b"|", b"]", b"{", b"\xff", b"\0", b"e999"]
        )
    return bytes(raw)


def read(raw):
    """The errors in a file. One that has none must also give its reference values."""
    try:
        fixture = parse_fixture(Source(raw, "f.json"), Path("/f.json"))
    except FixtureError as error:
        return error.problems
    assert all(problem.line for problem in fixture.problems)
    errors = [problem for problem in fixture.problems if not problem.warning]
    for case in () if errors else fixture.cases:
        if case.node and isinstance(find_operator(case.op), BuiltInOperator):
            expectation = expectation_of(find_operator(case.op).call(case.node))
            assert expectation.values.shape == case.node.outputs[0].shape
    return fixture.problems


@settings(max_examples=2500)
@given(mutated(list(seeds())))
def test_a_mutated_fixture(document):
    assert all(problem.cause for problem in read(json.dumps(document).encode()))


@settings(max_examples=1500)
@given(garbled(list(seeds())))
def test_a_garbled_fixture(raw):
    assert all(problem.cause for problem in read(raw))


@settings(max_examples=400)
@given(mutated(list(seeds())))
def test_what_the_schema_rejects_the_reader_reports(document):
    text = json.dumps(document)
    forgiven = "true" in text or '"NaN"' in text or '"opset": "' in text  # other spellings, which it accepts
    if not forgiven and not jsonschema.Draft202012Validator(bundled.schema("fixture")).is_valid(document):
        assert read(text.encode())


@pytest.mark.parametrize("kind", REPLIES)
@settings(max_examples=600)
@given(data=st.data())
def test_a_mutated_exec_reply(kind, data):
    line = data.draw(garbled([REPLIES[kind]]) | mutated([REPLIES[kind]]).map(lambda reply: json.dumps(reply).encode()))
    with contextlib.suppress(BrokenBackendError):
        reply = exec_protocol.parse(line, kind)
        if kind == "helloReply":
            assert isinstance(exec_protocol.info_from(reply).name, str)
        else:
            assert exec_protocol.read_outputs(reply, [Tensor("y", "float32", (0,))], [Path("/absent")])[0].size == 0


def test_a_full_disk_leaves_the_old_file_whole(cli, write):
    path = write([row_case()])
    before = path.read_bytes()
    done = subprocess.run(
        cli.command("gen", path, "--in-place"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (done.returncode, done.stderr.startswith("error: cannot write")) == (2, True)
    assert (path.read_bytes(), list(cli.folder.iterdir())) == (before, [path])


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file_whole(cli, write):
    path = write([row_case()])
    before = path.read_bytes()
    script = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); from gscheck.commands.main import main; main()"
    assert subprocess.run([sys.executable, "-c", script, "gen", path, "--in-place"]).returncode == -9
    assert path.read_bytes() == before
