"""Time two gscheck commands in alternating pairs, so that a busy spell of the machine slows both alike."""

import compileall
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Timing(NamedTuple):
    wall: float
    cpu: float  # Of gscheck and its workers together.
    last_line: str


@dataclass(frozen=True)
class Command:
    label: str
    arguments: Sequence[str]
    #: A command that ends in another way has not done the work that was meant to be timed.
    exit_code: int
    #: The folder that holds the version of the gscheck package to run.
    source: Path = ROOT

    def time(self) -> Timing:
        command = [sys.executable, "-m", "gscheck", *self.arguments]
        environment = os.environ | {"PYTHONPATH": str(self.source)}
        # Python would prefer a gscheck in the working directory, so the command runs in an empty one.
        with tempfile.TemporaryDirectory() as folder:
            cpu_before, began = _cpu_of_children(), time.perf_counter()
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            wall, cpu = time.perf_counter() - began, _cpu_of_children() - cpu_before
        if done.returncode != self.exit_code:
            sys.exit(f"{self.label}: exit code {done.returncode}, not {self.exit_code}\n{done.stdout}{done.stderr}")
        return Timing(wall, cpu, done.stdout.splitlines()[-1])


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(title: str, subject: Command, yardstick: Command, *, pairs: int, limit: float | None = None) -> None:
    """Print each command's median times, and the median over the pairs of the ratio of their wall times."""
    for command in (subject, yardstick):
        compileall.compile_dir(command.source / "gscheck", quiet=1)  # pip does the same when it installs a package.
        command.time()  # The first run reads its files from the disk, so it does not count.

    ours, theirs = [], []
    for pair in range(pairs):
        if pair % 2:
            theirs.append(yardstick.time())
            ours.append(subject.time())
        else:
            ours.append(subject.time())
            theirs.append(yardstick.time())

    ratios = [our.wall / their.wall for our, their in zip(ours, theirs, strict=True)]
    ratio = statistics.median(ratios)
    heading = f"{title}: {ratio:.2f} times ({min(ratios):.2f} to {max(ratios):.2f} in {pairs} pairs)"
    if limit:
        heading += f", {'within' if ratio <= limit else 'ABOVE'} the limit of {limit}"
    print(heading, _describe(subject, ours), _describe(yardstick, theirs), sep="\n", flush=True)


def _describe(command: Command, timings: Sequence[Timing]) -> str:
    wall = statistics.median(timing.wall for timing in timings)
    cpu = statistics.median(timing.cpu for timing in timings)
    return f"  {command.label}: {wall:.2f} s, {cpu:.2f} s of CPU; {timings[-1].last_line}"
