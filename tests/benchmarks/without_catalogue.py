"""Write the findings of the faulty test kernels with every catalogue emptied, for a reader who has not seen them.

Usage: python -m tests.benchmarks.without_catalogue FOLDER [-k PATTERN]

FOLDER/findings.txt has them in a random order, under numbers, and FOLDER/key.json has each number's kernel. To save
time, a kernel gets every eighth case, and all of them only if it then fails few.
"""

import argparse
import functools
import json
import multiprocessing
import random
import re
from pathlib import Path

from gscheck.files import write_file
from gscheck.fixture.loading import load_or_default
from gscheck.ops.fault import Catalogue
from gscheck.report import formatting
from gscheck.runner.selection import select
from tests.support import deformconv_kernels, roialign_kernels
from tests.support.in_process import run_here
from tests.support.specimens import SPECIMENS, Specimen

KERNELS = {name: specimen for name, specimen in SPECIMENS.items() if specimen.bugs == 1}
for suite, module in (("roialign", roialign_kernels), ("deformconv", deformconv_kernels)):
    for name, kernel in module.FAULTY.items():
        KERNELS[f"{suite}_{name}"] = Specimen(lambda kernel=kernel: kernel, arguments=("--suite", suite))
ENOUGH_FAILURES = 30


@functools.cache
def cases_for(arguments):
    option, value = arguments or (None, None)
    loaded = load_or_default([], [value] if option == "--suite" else [], value if option == "--op" else None)
    return select(loaded.cases(), [value] if option == "-k" else [])


def findings_of(name):
    kernel, cases = KERNELS[name].make(), cases_for(KERNELS[name].arguments)
    run = run_here(kernel, cases[::8])
    if len(run.failing) < ENOUGH_FAILURES:
        run = run_here(kernel, cases)
    lines = []
    for finding in run.findings:
        failure = finding.results[0]
        lines += [f"{failure.op_name}: {formatting.finding_heading(finding)}", *formatting.finding_lines(finding)]
        lines += [f"FAIL {failure.id}", *formatting.explanation(failure.changed(again=""))]
    return "\n".join(lines)


def saved_findings_of(folder, name):
    """The whole run is long, so one that is stopped can go on."""
    path = folder / "kernels" / f"{name}.txt"
    if not path.exists():
        write_file(path, findings_of(name))
    return path.read_text()


def main():
    parser = argparse.ArgumentParser(description="Write findings that no catalogue has helped with.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the kernels whose names match")
    options = parser.parse_args()

    Catalogue.faults = ()
    names = [name for name in KERNELS if re.search(options.k, name)]
    random.Random(0).shuffle(names)
    for name in names:
        cases_for(KERNELS[name].arguments)
    # Each kernel gets a process of its own, since some keep state.
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        texts = dict(
            zip(names, pool.map(functools.partial(saved_findings_of, options.folder), names, chunksize=1), strict=True)
        )
    caught = [name for name in names if texts[name]]
    numbered = (f"## {number}\n{texts[name]}\n" for number, name in enumerate(caught))
    (options.folder / "findings.txt").write_text("\n".join(numbered))
    (options.folder / "key.json").write_text(json.dumps(dict(enumerate(caught)), indent=0))
    measured = sum("measured:" in text for text in texts.values())
    print(f"{len(caught)} of {len(names)} kernels fail, and {measured} of them are measured")


if __name__ == "__main__":
    main()
