"""How much longer a run takes when the kernel is wrong.

Usage: python -m tests.benchmarks.failing_runs [--pairs N]
"""

import argparse
import json
import tempfile
from pathlib import Path

from tests.benchmarks.pairs import Command, compare

KERNELS = Path(__file__).with_name("timed_kernels.py")
#: Each of its four elements has 4^8 taps, the most that gscheck allows.
RANK_10_CASE = {
    "name": "rank_10",
    "attrs": {"mode": "cubic", "padding_mode": "border", "align_corners": 1},
    "inputs": {
        "x": {"dtype": "float32", "shape": [1, 1, *[2] * 8], "data": {"kind": "random", "seed": 1}},
        "grid": {"dtype": "float32", "shape": [1, *[1] * 7, 4, 8], "data": {"kind": "random", "seed": 2}},
    },
    "outputs": {"y": {"dtype": "float32", "shape": [1, 1, *[1] * 7, 4]}},
}


def run_on(kernel: str, *paths: str, exit_code: int) -> Command:
    return Command(kernel, ["run", *paths, "-b", f"py:{KERNELS}:{kernel}"], exit_code)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time failing runs against passing ones.")
    parser.add_argument("--pairs", type=int, default=5, metavar="N")
    pairs = parser.parse_args().pairs

    failing, passing = run_on("never_aligned", exit_code=1), run_on("correct", exit_code=0)
    compare("the default run, with half its cases failing", failing, passing, pairs=pairs, limit=1.2)

    with tempfile.TemporaryDirectory() as scratch:
        fixture = Path(scratch) / "rank_10.json"
        fixture.write_text(json.dumps({"op": "GridSample", "cases": [RANK_10_CASE]}))
        failing, passing = run_on("squared", str(fixture), exit_code=1), run_on("correct", str(fixture), exit_code=0)
        compare("a failing case of rank 10", failing, passing, pairs=pairs)


if __name__ == "__main__":
    main()
