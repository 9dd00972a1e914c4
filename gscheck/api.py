"""The Python interface: load cases, run them, and call the reference."""

import os
from collections.abc import Iterable
from pathlib import Path

from gscheck.backends.registry import parse_backends
from gscheck.errors import GscheckError
from gscheck.execute.worker import DEFAULT_TIMEOUT
from gscheck.fixture.loading import LoadedFixtures
from gscheck.judge.summary import summarise
from gscheck.model.backend import Info
from gscheck.model.case import Case
from gscheck.model.node import Call
from gscheck.model.policy import Policy, ToleranceMode
from gscheck.model.result import Result
from gscheck.model.run import Run
from gscheck.ops import grid_sample
from gscheck.runner.jobs import make_jobs
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.run import run_jobs

__all__ = ["Call", "GscheckError", "Info", "Result", "Run", "grid_sample", "load", "run"]


def load(*paths: str | os.PathLike[str], suite: str | None = None, op: str | None = None) -> list[Case]:
    """Read the cases of some files and folders, and of a bundled suite. Raises GscheckError if any is invalid."""
    return LoadedFixtures(map(Path, paths), [suite] if suite else [], op=op).cases()


def run(cases: Iterable[Case], *backends: str, tolerance: str = "fixture", timeout: float = DEFAULT_TIMEOUT) -> Run:
    """Run cases on backends that are written as for `-b`. With no backend, they run on `ort`."""
    if tolerance not in tuple(ToleranceMode):
        raise GscheckError(f'unknown tolerance "{tolerance}"', 'use "fixture" or "auto"')
    options = RunOptions(policy=Policy(ToleranceMode(tolerance)), timeout=timeout)
    with Lane(parse_backends(backends), timeout) as lane:
        log = run_jobs(make_jobs(list(cases), options), lane, options)
    if log.interrupted:
        raise KeyboardInterrupt
    return summarise(log)
