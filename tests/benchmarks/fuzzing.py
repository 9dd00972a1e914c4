"""What the fuzzer finds in a runtime that has bugs, and in a kernel that has none.

Usage: python -m tests.benchmarks.fuzzing
"""

from gscheck.backends.registry import parse_backend
from gscheck.runner.lane import Lane
from gscheck.tools.fuzz.campaign import Campaign
from tests.support.cases import GRID_SAMPLE


def fuzz(backend, seed, seconds):
    with Lane([parse_backend(backend)]) as lane:
        lane.wait_for_backends()
        search = Campaign(GRID_SAMPLE, lane.workers[0], seed)
        discoveries = search.run(count=None, seconds=seconds)
    judged = search.counts["pass"] + search.counts["fail"]
    print(f"{backend}, seed {seed}, {seconds} s: {judged:,} cases judged, {len(discoveries)} causes", flush=True)
    for discovery in discoveries:
        node = discovery.node
        print(f"  {discovery.finding.title}: {node.outputs[0].size} output elements, {node.inputs[0].size} pixels")


if __name__ == "__main__":
    for seed in range(5):
        fuzz("ort", seed, seconds=30)
    fuzz("webgpu", seed=0, seconds=120)
