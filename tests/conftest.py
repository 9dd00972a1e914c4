import io
import json
import os
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gscheck.cli.main import run_command_line
from gscheck.core.result import Status

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Each process that imports NumPy would start a pool of BLAS threads, which is a quarter of a short run's work.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The publisher's own files. They are not part of the project, so tests that read them may skip."""
    folder = ROOT.parent / "shared"
    if not (folder / "published").is_dir():
        pytest.skip("the publisher's files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def onnx_node_tests():
    """The onnx package computes them all, which takes many seconds."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return [test for test in collect_testcases() if test.model]


@dataclass
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr


class Cli:
    """The real command, run in the test's folder. Its backends run in real workers."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        """For a test that starts the process itself."""
        return [sys.executable, "-m", "gscheck", *map(str, arguments)]

    def __call__(self, *arguments, code=0, env=None):
        """`code` is the exit code to expect, or None for any. With `env`, the command gets a process of its own."""
        done = self._run_here(arguments) if env is None else self._run_in_new_process(arguments, env)
        assert "Traceback" not in done.text, done.text
        assert code is None or done.returncode == code, done.text
        return done

    def _run_here(self, arguments):
        """This saves the time that Python takes to start, which is half of a short run."""
        stdout, stderr = io.StringIO(), io.StringIO()
        with chdir(self.folder), redirect_stdout(stdout), redirect_stderr(stderr):
            code = run_command_line([str(argument) for argument in arguments])
        return Finished(code, stdout.getvalue(), stderr.getvalue())

    def _run_in_new_process(self, arguments, env):
        done = subprocess.run(
            self.command(*arguments), cwd=self.folder, env=os.environ | env, capture_output=True, text=True, timeout=300
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    def report(self, *arguments, code=0, env=None):
        """The JSON report of a run."""
        self("run", *arguments, "--json", "report.json", code=code, env=env)
        return json.loads((self.folder / "report.json").read_text())

    def summary(self, *arguments, code=0):
        """The counts of a run that are not 0, such as {"pass": 2, "fail": 1, "known": 1}."""
        summary = self.report(*arguments, code=code)["summary"]
        return {key: summary[key] for key in (*Status, "known") if summary[key]}

    def results(self, *arguments, code=0, env=None):
        """The results of a run on one backend, by case name."""
        return {result["case"]: result for result in self.report(*arguments, code=code, env=env)["results"]}


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Write cases, or a whole document, or text, to a file in the test's folder."""

    def write_file(content, name="cases.json", **top):
        if isinstance(content, list):
            content = {"op": "ai.onnx.GridSample", **top, "cases": content}
        if isinstance(content, dict):
            content = json.dumps(content, indent=2)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def without(write):
    """The environment of a machine that lacks some packages."""

    def environment(*packages):
        for package in packages:
            stub = write(f"raise ModuleNotFoundError(name={package!r})", f"missing/{package}/__init__.py")
        return {"PYTHONPATH": f"{stub.parents[1]}:{ROOT}"}

    return environment


@pytest.fixture
def script(write):
    """Set what the kernel in support/scripted.py does, and get the arguments that select it under the label "k".

    Each step is an action, or a pair of a condition and an action.
    """

    def set_steps(*steps):
        write(json.dumps([("True", step) if isinstance(step, str) else step for step in steps]), "script.json")
        return ["-b", f"k=py:{ROOT}/tests/support/scripted.py:kernel"]

    return set_steps
