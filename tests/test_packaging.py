import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_runs_a_bundled_suite_outside_the_checkout(tmp_path):
    def python(*arguments, **options):
        return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True, **options)

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    python("-m", "zipfile", "--extract", next(tmp_path.glob("*.whl")), tmp_path / "site")
    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in python("-c", "from gscheck import bundled; print(bundled.BASELINE)", **elsewhere).stdout
    done = python("-m", "gscheck", "run", "--suite", "published", "-k", "ort_", "--baseline", "bundled", **elsewhere)
    assert "1 known failure" in done.stdout


@pytest.mark.slow
def test_the_oldest_allowed_dependencies_can_be_installed_together():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    floors = [each.replace(">=", "==") for each in project["dependencies"] + project["optional-dependencies"]["webgpu"]]
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--quiet", *floors]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
