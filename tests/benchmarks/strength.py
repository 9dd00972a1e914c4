"""How many faults the bundled suites catch.

Usage: python -m tests.benchmarks.strength
"""

import gscheck
from gscheck.tools.audit.scoring import audit_cases
from tests.support import confined_kernels
from tests.support.cases import default_cases
from tests.support.in_process import run_here


def print_audit(title, cases):
    (audit,) = audit_cases(cases)
    covered = len(audit.covered & set(audit.paths))
    print(f"{title}: {covered} of {len(audit.paths)} paths")
    scores = {"faults": audit.score(), "huge": audit.score(large=True), "confined": audit.confined_score()}
    for name, score in scores.items():
        print(f"  {name}: {score.caught:,} of {score.total:,} ({score.percent:g}%)", flush=True)


if __name__ == "__main__":
    print_audit("core and edge", default_cases())
    print_audit("published", gscheck.load(suite="published"))
    print_audit("large", gscheck.load(suite="large"))
    caught = sum(bool(run_here(kernel, default_cases()).failing) for kernel in confined_kernels.KERNELS.values())
    print(f"kernels with a fault on one path: {caught} of {len(confined_kernels.KERNELS)} fail the default suites")
