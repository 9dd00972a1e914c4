"""How long the suites of the pools and the gradients take, as a gate runs them.

Usage: python -m tests.benchmarks.suite_times
"""

import statistics

from tests.benchmarks.pairs import Command

RUNS = 5
BACKENDS = {"roialign": "ort", "deformconv": "ort", "gradients": "torch"}


def main():
    for suite, backend in BACKENDS.items():
        for label, words, exit_code in (("the bundled baseline", ["--baseline", "bundled"], 0), ("no baseline", [], 1)):
            command = Command(suite, ["run", "--suite", suite, "-b", backend, *words], exit_code)
            seconds = statistics.median(command.time().wall for _ in range(RUNS))
            print(f"{suite} on {backend}, with {label}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
