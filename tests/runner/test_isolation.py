import errno
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import misbehaving
from tests.support.cases import row_case

KERNEL = f"py:{misbehaving.__file__}:kernel"


def cued(*cues):
    return [row_case(cue, xs=[misbehaving.CUES.index(cue) / 16]) for cue in cues]


@pytest.mark.slow
def test_each_misbehaviour_costs_one_case(cli, write):
    write(cued(*misbehaving.CUES))
    report = cli.report("cases.json", "-b", f"bad={KERNEL}", "-b", "ort", "--timeout", 3, code=1)
    results = {result["case"]: result for result in report["results"] if result["backend"] == "bad"}
    assert {name: (result["status"], result["message"]) for name, result in results.items()} == {
        "well": ("pass", ""),
        "segfault": ("error", "the worker was killed by SIGSEGV"),
        "abort": ("error", "the worker was killed by SIGABRT"),
        "hang": ("error", "no answer within 3 s"),
        "raise": ("error", "KeyError: 'no such tile'"),
        "exit": ("error", "the worker exited with status 7"),
        "decline": ("unsupported", "not today"),
        "shape": ("fail", "y has the shape [1, 1, 1], expected [1, 1, 1, 1]"),
        "type": ("fail", "y has the type float64, expected float32"),
        "none": ("fail", "returned NoneType, not an array of numbers"),
        "clobber": ("fail", 'the kernel changed its inputs "x" and "grid"'),
        "print": ("pass", ""),
    }
    assert all(f"about to {cue}" in " ".join(results[cue]["details"]) for cue in ("segfault", "hang", "exit"))
    assert "misbehaving.py" in results["raise"]["details"][-1]
    assert report["summary"]["byBackend"]["ort"]["pass"] == len(misbehaving.CUES)


@pytest.mark.parametrize("log_lines", [0, 50, 50_000])
def test_a_crash_shows_its_cause_and_both_ends_of_its_output(cli, write, log_lines):
    write(
        f"""
import os
def f(x, grid, **attrs):
    print("starting")
    print("a line of the log\\n" * {log_lines})
    print("thread 'main' panicked at src/sample.rs:7:5:\\nindex out of bounds")
    for frame in range(400):
        print(f"  {{frame}}: some::long::path::to::a::function")
    os._exit(101)
""",
        "k.py",
    )
    details = cli.results(write([row_case()]), "-b", "py:k.py:f", code=1)["row"]["details"]
    assert len(details) < 25
    for words in ("starting", "sample.rs:7:5", "index out of bounds", "lines left out", "399: some"):
        assert words in "\n".join(details)


def test_a_refused_buffer_size_is_no_obstacle(cli, write, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOBUFS, "No buffer space available")

    monkeypatch.setattr(socket.socket, "setsockopt", refuse)
    cli("run", write([row_case()]))


@pytest.mark.parametrize("backend", ["py:script.py:f", f"exec:{sys.executable} script.py"], ids=["py", "exec"])
@pytest.mark.slow
def test_a_script_that_runs_itself_needs_a_main_guard(cli, write, backend):
    write([row_case()])
    write(
        f"""
import os, gscheck
os.environ["DEPTH"] = os.environ.get("DEPTH", "") + "x"
assert len(os.environ["DEPTH"]) < 4, "this would have gone on without end"
def f(x, grid, **attrs):
    return gscheck.grid_sample(x, grid, **attrs)
gscheck.run(gscheck.load("cases.json"), "{backend}")
""",
        "script.py",
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=cli.folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert 'under `if __name__ == "__main__":`' in done.stderr


def test_a_kernel_may_run_another_backend(cli, write):
    write([row_case()])
    write('import gscheck\ngscheck.run(gscheck.load("cases.json"), "ort")\nf = gscheck.grid_sample', "k.py")
    cli("run", "cases.json", "-b", "py:k.py:f")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state and not state.startswith("Z")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_nothing_outlives_gscheck(cli, write, number):
    write(cued("well", "hang", "print"))
    command = cli.command("run", "cases.json", "-b", KERNEL, "--json", "r.json", "--junit", "r.xml")
    command += ["--baseline", "b.json", "--update-baseline"]
    process = subprocess.Popen(command, cwd=cli.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    eventually((cli.folder / "hanging").exists)
    *pids, scratch = (cli.folder / "hanging").read_text().split()
    assert all(map(running, pids))
    process.send_signal(number)
    said, _ = process.communicate()
    eventually(lambda: not any(map(running, pids)) and not Path(scratch).exists())
    assert not (cli.folder / "b.json").exists()
    if number != signal.SIGKILL:
        report = json.loads((cli.folder / "r.json").read_text())
        assert (process.returncode, [result["case"] for result in report["results"]]) == (130, ["well"])
        assert "INTERRUPTED" in said
        assert "well" in (cli.folder / "r.xml").read_text()


@pytest.mark.parametrize(
    ("source", "spec", "words"),
    [
        ("", "py:absent.py:f", "cannot read absent.py"),
        ("def kernel(): ...", "py:k.py:kernal", 'did you mean "kernel"'),
        ("import no_such_package", "py:k.py:f", "No module named 'no_such_package'"),
        ("def f(:", "py:k:f", "SyntaxError"),
        ("import os; print('last words'); os.abort()", "py:k.py:f", "last words"),
    ],
)
def test_a_backend_that_cannot_start(cli, write, source, spec, words):
    write([row_case()])
    write(source, "k.py")
    assert words in cli("run", "cases.json", "-b", spec, code=3).stderr


def test_a_function_gets_defaults_and_the_newest_spelling(cli, write):
    write([row_case(attrs={"mode": "bicubic"}, opset=16)])
    write("def f(x, grid, **attrs):\n    raise NotImplementedError(sorted(attrs.items()))", "k.py")
    message = cli.results("cases.json", "-b", "py:k:f", code=5)["row"]["message"]
    assert message == "[('align_corners', 0), ('mode', 'cubic'), ('padding_mode', 'zeros')]"


def test_a_function_can_declare_its_ranks_and_opsets(cli, write):
    write("import gscheck\ndef f(*a, **k): return gscheck.grid_sample(*a, **k)\n"
          "f.info = gscheck.Info('mine', '2.1', ranks=(4, 5), opsets=(16, 18))", "k.py")  # fmt: skip
    write([row_case("free"), row_case("stated", opset=20)])
    results = cli.results("cases.json", "-b", "py:k.py:f")
    assert [(r["status"], r["opset"]) for r in results.values()] == [("pass", 18), ("unsupported", 20)]
    write((cli.folder / "k.py").read_text().replace("(4, 5)", "(5, 6)"), "k2.py")
    assert cli.results("cases.json", "-b", "py:k2.py:f", code=5)["free"]["message"] == "takes rank 5 to 6, got 4"


def test_an_exception_is_placed_in_the_users_code_and_not_in_a_library(cli, write):
    write([row_case()])
    write("import json\ndef f(x, grid, **attrs):\n    json.loads('not JSON')", "k.py")
    assert cli.results("cases.json", "-b", "py:k.py:f", code=1)["row"]["cause"] == "JSONDecodeError at k.py:3"
