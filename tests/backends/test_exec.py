"""The `exec:COMMAND` backend, and the example harnesses and plugin in docs/examples."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import jsonschema
import pytest

from gscheck import bundled
from tests.backends.test_runtimes import CUBIC_BORDER
from tests.support import needs
from tests.support.cases import row_case
from tests.support.environments import old_ort_python

HARNESS = shlex.quote(str(needs.EXAMPLES / "ort_harness.py"))
ONNX_CASES = ["--suite", "published", "-k", "onnx_backend"]

# This harness answers [25, 50]. The name of the case's output tells it which rule of the protocol to break.
SCRIPTED = """
import json, os, struct, sys, time

GOOD_HELLO = '{"type": "hello", "protocol": 1, "name": "s", "version": "1"}'
REPLY_CHANGES = {
    "status": {"status": "okay"},
    "stale": {"id": 99},
    "error": {"status": "error", "message": "boom"},
    "shape": {"outputs": [{"shape": [2]}]},
}

for line in sys.stdin:
    with open("requests", "a") as log:
        log.write(line)
    request = json.loads(line)
    if request["type"] == "hello":
        print(os.environ.get("HELLO", GOOD_HELLO), flush=True)
        continue

    output = request["outputs"][0]
    behaviour = output["name"]
    answer = struct.pack("<2f", 25, 50)
    if behaviour == "short":
        answer = answer[:5]
    if behaviour != "absent":
        with open(output["path"], "wb") as file:
            file.write(answer)

    if behaviour == "stray":
        print("debug: hello")
    elif behaviour == "garbled":
        print('{"type": "res')
    elif behaviour == "exit":
        print("dying", file=sys.stderr)
        sys.exit(3)
    elif behaviour == "hang":
        time.sleep(600)
    reply = {"type": "result", "id": request["id"], "status": "ok"}
    reply.update(REPLY_CHANGES.get(behaviour, {}))
    print(json.dumps(reply), flush=True)
"""
SCRIPTED_BACKEND = f"exec:{sys.executable} scripted.py"
EXPECTED = {
    "first": ("pass", ""),
    "absent": ("error", "was not written"),
    "stray": ("error", '"debug: hello"; stdout is for replies'),
    "garbled": ("error", "not valid JSON"),
    "short": ("error", "holds 5 bytes, but float32 [1, 1, 1, 2] takes 8"),
    "exit": ("error", "exited with status 3 before it replied"),
    "hang": ("error", "no answer within 3 s"),
    "status": ("error", "wrong at $.status"),
    "stale": ("error", "answered request 99"),
    "error": ("error", "boom"),
    "shape": ("fail", "has the shape [2]"),
    "last": ("pass", ""),
}


def case_that_triggers(behaviour):
    case = row_case(behaviour, pin=[25, 50])
    case["outputs"] = {behaviour: case["outputs"]["y"]}
    return case


@pytest.mark.slow
def test_each_breach_of_the_protocol_is_one_error(cli, write):
    write(SCRIPTED, "scripted.py")
    write([case_that_triggers(behaviour) for behaviour in EXPECTED])
    results = cli.results("cases.json", "-b", SCRIPTED_BACKEND, "--timeout", 3, code=1)
    for behaviour, (status, words) in EXPECTED.items():
        result = results[behaviour]
        assert result["status"] == status, result
        assert words in result["message"], result
    assert "  dying" in results["exit"]["details"]
    for line in (cli.folder / "requests").read_text().splitlines():
        jsonschema.validate(json.loads(line), bundled.schema("exec"))


@pytest.mark.parametrize(
    ("hello", "words"),
    [
        ("Welcome!", "Welcome!"),
        ('{"protocol": 2}', "speaks protocol 2"),
        ('{"type": "hello"}', "is a required property"),
    ],
)
def test_a_bad_handshake_stops_the_backend_from_starting(cli, write, hello, words):
    write(SCRIPTED, "scripted.py")
    write([row_case()])
    assert words in cli("run", "cases.json", "-b", SCRIPTED_BACKEND, env={"HELLO": hello}, code=3).stderr


def test_the_handshake_can_claim_a_gpu_and_its_features(cli, write):
    write(SCRIPTED, "scripted.py")
    write([row_case(feature, requires={"features": [feature]}) for feature in ("shader-f16", "subgroups")])
    hello = {"type": "hello", "protocol": 1, "name": "s", "version": "1", "gpu": True, "features": ["shader-f16"]}
    results = cli.results("cases.json", "-b", SCRIPTED_BACKEND, env={"HELLO": json.dumps(hello)})
    assert [result["status"] for result in results.values()] == ["pass", "skip"]


def test_a_missing_program(cli, write):
    assert "No such file" in cli("run", write([row_case()]), "-b", "exec:./absent", code=3).stderr


def test_the_c_example(cli):
    if not shutil.which("cc"):
        needs.missing("cc", "there is no C compiler")
    subprocess.run(
        ["cc", "-Wall", "-Werror", needs.EXAMPLES / "kernel.c", "-lm", "-o", cli.folder / "kernel"], check=True
    )
    assert cli.report(*ONNX_CASES, "-b", "exec:./kernel")["summary"]["pass"] == 9


@pytest.mark.slow
def test_the_node_example(cli):
    if not (needs.EXAMPLES / "ort-web" / "node_modules").is_dir():
        needs.missing("node", "run `make test-all` to install onnxruntime-web")
    harness = shlex.quote(str(needs.EXAMPLES / "ort-web" / "harness.js"))
    assert cli.report(*ONNX_CASES, "-b", f"exec:node {harness}")["summary"]["pass"] == 22


def test_the_current_onnx_runtime_pads_each_cubic_tap(cli, write):
    assert cli.results(write([CUBIC_BORDER]), "-b", f"exec:{sys.executable} {HARNESS}")["cubic_border"]["opset"] == 20


@pytest.mark.slow
def test_onnx_runtime_1_16_does_not_pad_each_cubic_tap(cli, write):
    python = old_ort_python()
    report = cli.report(write([CUBIC_BORDER]), "-b", f"exec:{python} {HARNESS}", code=1)
    (result,) = report["results"]
    assert (report["backends"][0]["version"], result["status"], result["opset"]) == ("1.16.3", "fail", 19)
    assert "got 10, expected 9.6484375" in result["message"]


@pytest.mark.slow
def test_the_example_plugin(cli, write, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--no-deps"]
    subprocess.run(
        [*install, "--target", cli.folder / "site", needs.EXAMPLES / "plugin"], check=True, capture_output=True
    )
    inputs = {"x": {"dtype": "float32", "shape": [2, 3, 9]}, "grid": {"dtype": "float32", "shape": [2, 5, 1]}}
    outputs = {"y": {"dtype": "float32", "shape": [2, 3, 5]}}
    one_axis = {"name": "one_axis", "attrs": {"padding_mode": "border"}, "inputs": inputs, "outputs": outputs}
    write([one_axis, row_case()])
    assert "unknown backend" in cli("run", "cases.json", "-b", "interp", code=2).stderr
    monkeypatch.setenv("PYTHONPATH", str(cli.folder / "site"), prepend=os.pathsep)
    results = cli.results("cases.json", "-b", "interp", env={})  # Only a new process looks for plugins again.
    assert [result["message"] for result in results.values()] == ["", "takes rank 3, got 4"]
