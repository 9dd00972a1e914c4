import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The publisher's own files. They are not part of the project, so tests that read them may skip."""
    folder = ROOT.parent / "shared"
    if not (folder / "published").is_dir():
        pytest.skip("the publisher's files are not beside this checkout")
    return folder


class Cli:
    """The real command, in a process of its own and in the test's folder."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        return [sys.executable, "-m", "gscheck", *map(str, arguments)]

    def __call__(self, *arguments, code=0, env=None):
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
        )
        done.text = done.stdout + done.stderr
        assert "Traceback" not in done.text, done.text
        assert code is None or done.returncode == code, done.text
        return done

    def report(self, *arguments, code=0, env=None):
        """The JSON report of a run."""
        self("run", *arguments, "--json", "report.json", code=code, env=env)
        return json.loads((self.folder / "report.json").read_text())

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
