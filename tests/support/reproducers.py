"""Runs a reproducer as the maintainer of a runtime would: from another folder, and with no gscheck."""

import os
import subprocess
import sys
from pathlib import Path

WITHOUT_GSCHECK = Path(__file__).with_name("without_gscheck")


def reproduce(folder, *, code):
    """Run the folder's script, and return what it printed. Neither it nor a process of its own can import gscheck."""
    done = subprocess.run(
        [sys.executable, "-B", Path(folder, "reproduce.py").absolute()],
        cwd=WITHOUT_GSCHECK,
        env=os.environ | {"PYTHONPATH": str(WITHOUT_GSCHECK)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == code, done.stdout + done.stderr
    # Python exits with 1 for a broken script too, so the script must have given its verdict.
    verdict = {0: "OK\n", 1: "FAILED\n"}.get(code, "")
    assert done.stdout.endswith(verdict), done.stdout + done.stderr
    return done.stdout


def only_reproducer(folder):
    (reproducer,) = Path(folder).iterdir()
    return reproducer
