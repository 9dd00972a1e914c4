"""The default run and one selected case, side by side with an earlier release. Needs the repository's history.

Usage: python -m tests.benchmarks.against_release [--release COMMIT] [--pairs N]

Both versions run under this interpreter and its packages, and each runs its own bundled suites.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.pairs import ROOT, Command, compare

RELEASE = "46b119c"
CASE = "rank4_f32_linear_zeros_unaligned_landmarks"
#: A short run's time varies more, so it gets this many times as many pairs.
SHORT_RUN_FACTOR = 3


def unpack(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"cannot get {commit} from git; a shallow clone needs `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time runs on ONNX Runtime against an earlier release.")
    parser.add_argument("--release", default=RELEASE, metavar="COMMIT")
    parser.add_argument("--pairs", type=int, default=5, metavar="N")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        release = Path(scratch)
        unpack(options.release, release)

        # The default run fails, because it finds ONNX Runtime's known bugs.
        default_run = ["run", "-b", "ort"]
        now = Command("now", default_run, exit_code=1)
        then = Command(options.release, default_run, exit_code=1, source=release)
        compare("the default run", now, then, pairs=options.pairs, limit=1.1)

        for selection in (["-k", CASE], ["--case", f"core::{CASE}"]):
            now = Command("now", [*default_run, *selection], exit_code=0)
            then = Command(options.release, [*default_run, *selection], exit_code=0, source=release)
            compare(f"one case, by {selection[0]}", now, then, pairs=SHORT_RUN_FACTOR * options.pairs, limit=1.1)


if __name__ == "__main__":
    main()
