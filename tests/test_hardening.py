"""Damaged fixtures and replies give a result or a message and never a crash, and a failed write loses nothing."""

import contextlib
import copy
import json
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck import bundled
from gscheck.backends import exec as exec_protocol
from gscheck.backends.protocol import BrokenBackendError
from gscheck.core.tensor import Tensor
from gscheck.errors import FixtureError
from gscheck.fixture.reader import parse_fixture
from gscheck.fixture.source import Source
from gscheck.ops import find_operator
from gscheck.ops.operator import BuiltInOperator
from tests.support.cases import expectation_of, row_case, tensor

ODD_VALUES = [
    *[None, True, -1, 0, 1, 2, 2.5, 1e308, -1e308, 10**30],
    *["", "x", "NaN", "float16", "int64", "bool", "random", "npy", "\x00"],
    *[[], [0], [-1], [[]], [2**63], [1, 1, 0, 4]],
    *[{}, {"$ref": "#/cases"}, {"$ref": 1}, {"kind": "cycle"}],
]
STRAY_BYTES = [b"", b",", b'"', b"/*", b"//", b"\\", b"|", b"]", b"{", b"\xff", b"\0", b"e999"]
REPLIES = {
    "helloReply": {"type": "hello", "protocol": 1, "name": "a", "version": "1", "ranks": [4, 5], "limits": {"a": 1}},
    "result": {"type": "result", "id": 1, "status": "ok", "outputs": [{"dtype": "float32", "shape": [0]}]},
}


def valid_fixtures():
    """Small fixtures to damage: one for each built-in operator, and one for an operator that is not built in."""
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
    """Every (container, key) in a JSON value. A list gives only its first items, so that long ones do not dominate."""
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(min(len(value), 4))
    else:
        return
    for key in keys:
        yield value, key
        yield from places(value[key])


@st.composite
def mutated(draw, originals):
    """A document with a few values deleted or replaced. It is still valid JSON."""
    document = copy.deepcopy(draw(st.sampled_from(originals)))
    rng = random.Random(draw(st.integers(0, 2**32)))
    for _ in range(rng.choice([1, 1, 2, 3])):
        if not document:
            break
        parent, key = rng.choice(list(places(document)))
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return document


@st.composite
def garbled(draw, originals):
    """The bytes of a document, with a few of them inserted, deleted or replaced."""
    raw = bytearray(json.dumps(draw(st.sampled_from(originals)), indent=1).encode())
    rng = random.Random(draw(st.integers(0, 2**32)))
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(raw) + 1)
        replacement = rng.choice(STRAY_BYTES)
        length = rng.choice([0, 1, 9])
        raw[start : start + length] = replacement
    return bytes(raw)


def problems_in(raw):
    """Read a fixture. If it has no error, check too that the reference can compute its cases."""
    try:
        fixture = parse_fixture(Source(raw, "f.json"), Path("/f.json"))
    except FixtureError as error:
        return error.problems
    assert all(problem.line for problem in fixture.problems)
    if all(problem.warning for problem in fixture.problems):
        for case in fixture.cases:
            check_the_reference_runs(case)
    return fixture.problems


def check_the_reference_runs(case):
    operator = find_operator(case.op)
    if case.node and isinstance(operator, BuiltInOperator):
        expectation = expectation_of(operator.call(case.node))
        assert expectation.values.shape == case.node.outputs[0].shape


@pytest.mark.slow
@settings(max_examples=2500)
@given(mutated(list(valid_fixtures())))
def test_a_mutated_fixture(document):
    assert all(problem.cause for problem in problems_in(json.dumps(document).encode()))


@pytest.mark.slow
@settings(max_examples=1500)
@given(garbled(list(valid_fixtures())))
def test_a_garbled_fixture(raw):
    assert all(problem.cause for problem in problems_in(raw))


@settings(max_examples=400)
@given(mutated(list(valid_fixtures())))
@pytest.mark.slow
def test_what_the_schema_rejects_the_reader_reports(document):
    text = json.dumps(document)
    # The reader accepts some spellings that the schema does not: true for 1, and numbers as strings.
    if "true" in text or '"NaN"' in text or '"opset": "' in text:
        return
    if not jsonschema.Draft202012Validator(bundled.schema("fixture")).is_valid(document):
        assert problems_in(text.encode())


@pytest.mark.parametrize("kind", REPLIES)
@settings(max_examples=600)
@given(data=st.data())
@pytest.mark.slow
def test_a_mutated_exec_reply(kind, data):
    originals = [REPLIES[kind]]
    mutated_lines = mutated(originals).map(lambda reply: json.dumps(reply).encode())
    line = data.draw(garbled(originals) | mutated_lines)
    with contextlib.suppress(BrokenBackendError):
        reply = exec_protocol.parse(line, kind)
        if kind == "helloReply":
            assert isinstance(exec_protocol.info_from(reply).name, str)
        else:
            outputs = exec_protocol.read_outputs(reply, [Tensor("y", "float32", (0,))], [Path("/absent")])
            assert outputs[0].size == 0


def test_a_full_disk_leaves_the_old_file_whole(cli, write):
    path = write([row_case()])
    before = path.read_bytes()
    done = subprocess.run(
        cli.command("gen", path, "--in-place"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write")
    assert path.read_bytes() == before
    assert list(cli.folder.iterdir()) == [path]


KILLED_WHILE_WRITING = """
import os, signal
from gscheck.cli.main import main
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file_whole(write):
    path = write([row_case()])
    before = path.read_bytes()
    done = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, "gen", path, "--in-place"])
    assert done.returncode == -signal.SIGKILL
    assert path.read_bytes() == before
