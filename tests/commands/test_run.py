import json
import os
import pty
import re
import shlex
import subprocess

import junitparser
import pytest

from tests.support.cases import row_case

ORT_BUG = "ort_custom_linear_zeros_extreme_nan_inf_coords"


@pytest.mark.slow
def test_the_published_cases_side_by_side(cli):
    done = cli(
        "run", "--suite", "published", "-b", "ort", "-b", "numpy", "--json", "r.json", "--junit", "r.xml", code=1
    )
    report = json.loads((cli.folder / "r.json").read_text())
    ort, reference = (report["summary"]["byBackend"][label] for label in ("ort", "numpy"))
    assert ort == {"pass": 83, "fail": 1, "error": 0, "unsupported": 5, "skip": 0, "unverified": 3}
    assert reference == {"pass": 13, "fail": 0, "error": 0, "unsupported": 0, "skip": 0, "unverified": 79}
    assert re.search(r"^ort +83 +1 +0 +5 +0 +3$", done.stdout, re.MULTILINE)
    (failure,) = (result for result in report["results"] if result["status"] == "fail")
    assert (failure["id"], failure["known"]) == (f"published::{ORT_BUG}", False)
    assert failure["deviation"] == 0.25
    assert "a known bug of ONNX Runtime" in done.stdout

    suites = list(junitparser.JUnitXml.fromfile(str(cli.folder / "r.xml")))
    assert [(s.tests, s.failures, s.errors, s.skipped) for s in suites] == [(92, 1, 0, 8), (92, 0, 0, 79)]
    tests = [test for suite in suites for test in suite]
    assert (len({test.name for test in tests}), sum(test.is_passed for test in tests)) == (184, 96)


def test_the_bundled_suite_holds_the_figures_of_the_published_file(shared):
    from gscheck import bundled
    from scripts.import_published import convert

    original = json.loads((shared / "published" / "GridSample.test.json").read_text())
    assert json.loads(bundled.suite_path("published").read_text()) == convert(original)


@pytest.mark.slow
def test_the_again_line_reproduces_a_failure(cli, write):
    write([row_case("it's $HOME; `x`", pin=[25, 51]), row_case("other")], "my cases.json")
    again = re.search(r"again: gscheck run (.*)", cli("run", "my cases.json", "-b", "mine=ort", code=1).stdout)[1]
    (result,) = cli.report(*shlex.split(again), code=1)["results"]
    assert (result["id"], result["backend"]) == ("my cases.json::it's $HOME; `x`", "mine")
    assert result["cause"] == "a suspect pin"


@pytest.mark.slow
def test_a_baseline_is_the_gate_under_strict(cli, write):
    write(
        [
            row_case("passes"),
            row_case("fails", pin=[0, 0]),
            row_case("integers", dtype="int32"),
            row_case("open", ["NaN"]),
        ]
    )
    gate = ["run", "cases.json", "--strict", "--baseline", "known.json"]
    assert "--update-baseline creates it" in cli(*gate, code=2).stderr
    cli(*gate, "--update-baseline")
    assert cli.summary(*gate[1:])["known"] == 3
    path = cli.folder / "known.json"
    baseline = json.loads(path.read_text())
    for status in ("fail", "unsupported", "unverified"):
        dropped = next(entry for entry in baseline["entries"] if entry["status"] == status)
        path.write_text(json.dumps(baseline | {"entries": [e for e in baseline["entries"] if e is not dropped]}))
        assert f"1 {status}" in cli(*gate, code=1).stdout.splitlines()[-1]
    path.write_text(json.dumps(baseline | {"entries": [{"id": 1}]}))
    assert re.match(r"known.json:1:\d+  entries\[0\]", cli(*gate, "--update-baseline", code=2).stderr)


@pytest.mark.parametrize("backend", ["cpu=ort", "ort:", "ort:cpu", "ort:CPUExecutionProvider"])
def test_the_bundled_baseline_applies_however_the_backend_is_written(cli, backend):
    results = cli.results("--suite", "published", "-k", "ort_", "-b", backend, "--baseline", "bundled", code=None)
    unsupported = [result for result in results.values() if result["status"] == "unsupported"]
    assert unsupported
    assert all(result["known"] for result in unsupported)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["cases.json", "-b", "numpy"], 5, "NOTHING JUDGED on numpy"),
        (["cases.json", "-b", "numpy", "-b", "ort"], 5, "NOTHING JUDGED on numpy"),
        (["cases.json", "-b", "numpy", "--strict"], 1, "1 unverified"),
        (["cases.json", "-k", "absent"], 5, "no case was selected"),
        (["cases.json", "-k", "mode=linear", "-k", "ROW"], 0, "OK: 1 pass"),
        (["missing.json"], 2, "missing.json  cannot be read"),
        (["cases.json", "-b", "numpi"], 2, 'did you mean "numpy"'),
        (["cases.json", "-b", "ort", "-b", "ort"], 2, "LABEL="),
        (["cases.json", "-b", "numpy", "-O", "a=b"], 2, 'option "a"'),
        (["--suite", "publish"], 2, 'did you mean "published"'),
        (["cases.json", "--timeout", "nan"], 2, "above 0"),
        (["cases.json", "--update-baseline"], 2, "needs --baseline FILE"),
        (["--suite", "pad", "--json", "cases.json"], 2, "would overwrite cases.json"),
        (["cases.json", "--baseline", "b", "--update-baseline", "--html", "b"], 2, "would overwrite b"),
        (["cases.json", "--json", "cases.json/report.json"], 2, "cannot write"),
    ],
)
def test_exit_codes(cli, write, arguments, code, words):
    write([row_case()])
    assert words in cli("run", *arguments, code=code).text


def test_run_gen_and_validate_give_the_same_messages(cli, write):
    write([row_case(attrs={"mode": "lnear"}, pin=[1])])
    messages = cli("validate", "cases.json", code=1).stdout.splitlines()[:-1]
    assert len(messages) == 2
    assert cli("run", "cases.json", code=2).stderr.splitlines() == messages
    assert cli("gen", "cases.json", "--check", code=2).stderr.splitlines() == messages


def test_validate(cli, write):
    write([row_case(colour="blue")])
    assert "OK: 1 case in 1 file, 1 warning" in cli("validate", "cases.json").stdout
    cli("validate", "cases.json", "--strict", code=1)
    cli("validate", "missing.json", code=2)


@pytest.mark.slow
def test_skip_rules_hold_on_gpu_backends_only(cli, write):
    write([
        row_case("plain"),
        row_case("todo", skipGpu={"category": "todo", "reason": "later"}),
        row_case("permanent", skipGpu={"category": "permanent", "reason": "never"}),
        row_case("needs", requires={"features": ["subgroups"]}),
    ])  # fmt: skip

    def categories(*arguments):
        return [result["category"] for result in cli.report("cases.json", *arguments)["results"]]

    assert categories() == ["", "", "", ""]
    assert categories("-O", "gpu=true") == ["", "todo", "permanent", "requires"]
    assert categories("-O", "ort.gpu=true", "--run-skipped", "todo") == ["", "", "permanent", "requires"]
    assert categories("-O", "gpu=true", "--run-skipped", "all") == ["", "", "", ""]
    assert "ort: 1 skip (todo)" in cli("run", "cases.json", "-O", "gpu=true").stdout


@pytest.mark.parametrize(("environment", "decorated"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_and_progress(cli, write, environment, decorated):
    write([row_case()])
    ours, theirs = pty.openpty()
    env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm", **environment}
    process = subprocess.Popen(cli.command("run", "cases.json"), cwd=cli.folder, stdout=theirs, env=env)
    shown = b""
    while b"OK: 1 pass" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0
    os.close(ours)
    os.close(theirs)
    has_colour, has_progress = b"\x1b[" in shown, b"1/1" in shown
    assert has_colour == has_progress == decorated


@pytest.mark.parametrize("backend", ["numpy:", "mine=numpy:"])
def test_the_reference_cannot_judge_itself_under_another_spelling(cli, write, backend):
    assert cli.results(write([row_case()]), "-b", backend, code=5)["row"]["status"] == "unverified"
