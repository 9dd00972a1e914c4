"""Record the verdicts and findings of every bundled suite on ort and of every test kernel, and compare two records.

Usage: python -m tests.benchmarks.record FOLDER [--against FOLDER] [-k PATTERN] [--source CHECKOUT]

It uses only the command line and the JSON report, so `--source` may be a checkout of any commit. A run that FOLDER
already holds is not repeated.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.pairs import ROOT
from tests.support.specimens import SPECIMENS

SUITES = (
    "core",
    "edge",
    "published",
    "resize",
    "affinegrid",
    "pad",
    "slice",
    "concat",
    "invalid",
    "large",
    "workloads",
)
RUNS = {f"ort_{suite}": ["--suite", suite, "-b", "ort"] for suite in SUITES} | {
    name: [*specimen.arguments, "-b", f"k=py:tests.support.specimens:{name}"] for name, specimen in SPECIMENS.items()
}


def record(name, folder, source):
    path = folder / f"{name}.json"
    if not path.exists():
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "gscheck", "run", *RUNS[name], "-j", "1", "--json", "report.json"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (source, ROOT)))}
            done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
            if done.returncode not in (0, 1) or done.stderr.startswith("Traceback"):
                sys.exit(f"{name}: exit code {done.returncode}\n{done.stderr}")
            report = json.loads(Path(scratch, "report.json").read_text())
        verdicts = {result["id"]: result["status"] for result in report["results"]}
        seconds = report["summary"]["seconds"]
        path.write_text(json.dumps({"findings": report["findings"], "seconds": seconds, "verdicts": verdicts}))
    return json.loads(path.read_text())


def describe(finding):
    return f"{finding['cause']} ({finding['count']}){': ' if finding['shared'] else ''}{finding['shared']}"


def names_in(run):
    return [name for finding in run["findings"] for name in (finding["fault"], finding["resembles"]) if name]


def print_changes(runs, folder):
    changed_count = 0
    for name, now in runs.items():
        before = json.loads((folder / f"{name}.json").read_text())
        changed = [key for key, status in before["verdicts"].items() if now["verdicts"].get(key) != status]
        changed_count += len(changed)
        old, new = ([describe(finding) for finding in run["findings"]] for run in (before, now))
        if changed or old != new:
            print(name + (f": {len(changed)} VERDICTS CHANGED, first {changed[0]}" if changed else ""))
            print(*[f"  - {line}" for line in old], *[f"  + {line}" for line in new], sep="\n")
    print(f"{changed_count} verdicts changed in {len(runs)} runs")


def print_scores(runs):
    kernels = {name: run for name, run in runs.items() if name in SPECIMENS}
    blamed = [name for name, run in kernels.items() if not SPECIMENS[name].bugs and run["findings"]]
    caught = {name: run for name, run in kernels.items() if SPECIMENS[name].bugs == 1 and run["findings"]}
    split = [name for name, run in caught.items() if len(run["findings"]) > 1]
    false = [name for name, run in kernels.items() if set(names_in(run)) - set(SPECIMENS[name].faults)]
    named = [name for name, run in caught.items() if names_in(run) and name not in false]
    print(
        f"{len(caught)} kernels with one bug fail; {len(caught) - len(split)} give one finding; {len(named)} are named"
    )
    for title, names in {"correct, but blamed": blamed, "several findings": split, "a false name": false}.items():
        print(f"{title}: {len(names)}", *names)


def main():
    parser = argparse.ArgumentParser(description="Record verdicts and findings.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="print what differs from this record")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the runs whose names match")
    parser.add_argument("--source", type=Path, default=ROOT, metavar="CHECKOUT")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    names = [name for name in RUNS if re.search(options.k, name)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = dict(zip(names, pool.map(lambda name: record(name, options.folder, options.source), names), strict=True))
    if options.against:
        print_changes(runs, options.against)
    else:
        for name, run in runs.items():
            print(name, *[f"  {describe(finding)}" for finding in run["findings"]], sep="\n")
    print_scores(runs)


if __name__ == "__main__":
    main()
