"""What the default run says of kernels that were written without sight of the catalogue's code.

Usage: python -m tests.benchmarks.diagnosis [FAULT...]
"""

import sys
from collections import Counter

import gscheck
from gscheck.ops.gridsample.faults import FAULTS as CATALOGUE
from tests.support import black_box
from tests.support.cases import default_cases
from tests.support.in_process import run_here


def cases_for(name):
    if any(fault.name == name and fault.needs_large for fault in CATALOGUE):
        return [case for case in gscheck.load(suite="large") if "rank4_f32" in case.name and "binding" not in case.name]
    return default_cases()


def main(names):
    counts = Counter()
    for name in names:
        findings = run_here(getattr(black_box, name), cases_for(name)).findings
        titles = [finding.title for finding in findings]
        counts["one finding"] += len(titles) == 1
        counts["named outright"] += titles[:1] == [name]
        counts['named with "acts like"'] += titles[:1] == [f"acts like {name}"]
        counts["another fault named outright"] += any(
            finding.fault and not finding.resembles and finding.title != name for finding in findings
        )
        print(f"{name}: {'; '.join(titles)}", flush=True)
    print(f"of {len(names)}: " + ", ".join(f"{title} {count}" for title, count in counts.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or list(black_box.KERNELS))
