"""What `--precision` makes of kernels that compute in a narrow type: no false failure, and every real fault named.

Usage: python -m tests.benchmarks.half_precision [correct | other | faulty [FAULT...]]
"""

import sys
from collections import Counter

from gscheck.ops.gridsample.faults import FAULTS as CATALOGUE
from tests.benchmarks.soundness import drawn_at_the_limits, report
from tests.support import half_kernels
from tests.support.at_precision import fuzzed_cases, run_at
from tests.support.cases import default_cases

FUZZED_COUNT = 2000
#: The faults of the kernel's logic. The others are of its precision, its indexing or far coordinates.
NAMES = [fault.name for fault in CATALOGUE]
FAULTS = NAMES[NAMES.index("ties_differ_by_rank") : NAMES.index("float32_positions")]
FAULTS += ["new_spelling_unknown", "mode_ignored", "padding_ignored"]
#: The types of the values and of the positions, and whether subnormals are flushed.
OTHER_SETTINGS = [
    ("float16", "float32", True),
    ("float16", "float16", False),
    ("bfloat16", "float32", False),
    ("bfloat16", "bfloat16", False),
    ("float32", "float16", False),
    ("float32", "float32", False),
]


def correct_kernels():
    """Returns the number of false failures."""
    false_failures = 0
    for order in half_kernels.ORDERS:
        for title, cases in [("default suites", default_cases()), ("fuzzed", fuzzed_cases(FUZZED_COUNT))]:
            false_failures += report(f"{order}, {title}", run_at(half_kernels.kernel(order), cases, "float16"))
    return false_failures


def other_settings(count=150):
    """Returns the number of false failures."""
    cases = [*fuzzed_cases(count), *drawn_at_the_limits(count)]
    false_failures = 0
    for values, positions, flush in OTHER_SETTINGS:
        for order in half_kernels.ORDERS:
            kernel = half_kernels.kernel(order, values, positions, flush=flush)
            title = f"{order}, {values} values, {positions} positions{', flushing' if flush else ''}"
            false_failures += report(title, run_at(kernel, cases, values, positions, gpu=flush))
    return false_failures


def faulty_kernels(faults):
    """Returns the number of faults that were not caught."""
    # If the kernel failed with no fault in it, catching its faults would mean nothing.
    assert not report("no fault", run_at(half_kernels.FaultyBackend(None), default_cases(), "float16"))
    counts = Counter()
    for fault in faults:
        run = run_at(half_kernels.FaultyBackend(fault), default_cases(), "float16")
        titles = [finding.title for finding in run.findings]
        counts["caught"] += bool(run.failing)
        counts["named outright"] += titles[:1] == [fault]
        counts['named with "acts like"'] += titles[:1] == [f"acts like {fault}"]
        counts["another fault named outright"] += any(
            finding.fault and not finding.resembles and finding.title != fault for finding in run.findings
        )
        print(f"{fault}: {'; '.join(f'{each.title} ({len(each.results)})' for each in run.findings)}", flush=True)
    print(f"of {len(faults)}: " + ", ".join(f"{title} {count}" for title, count in counts.items()))
    return len(faults) - counts["caught"]


if __name__ == "__main__":
    parts = {
        "correct": correct_kernels,
        "other": other_settings,
        "faulty": lambda: faulty_kernels(sys.argv[2:] or FAULTS),
    }
    sys.exit(bool(sum(parts[name]() for name in sys.argv[1:2] or parts)))
