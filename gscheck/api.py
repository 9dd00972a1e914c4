"""The Python interface: load cases, run them, and call the reference."""

import os
from collections.abc import Iterable
from pathlib import Path

from gscheck.backends.registry import parse_backends
from gscheck.errors import GscheckError
from gscheck.fixture.loading import LoadedFixtures
from gscheck.model.backend import Info
from gscheck.model.case import Case
from gscheck.model.node import Call
from gscheck.model.result import Result, Run
from gscheck.ops import grid_sample
from gscheck.runner.options import RunOptions
from gscheck.runner.run import run_cases

__all__ = ["Call", "GscheckError", "Info", "Result", "Run", "grid_sample", "load", "run"]


def load(*paths: str | os.PathLike[str], suite: str | None = None, op: str | None = None) -> list[Case]:
    """The cases of some files and folders, and of a bundled suite. Raises GscheckError if any is invalid."""
    return LoadedFixtures(map(Path, paths), [suite] if suite else [], op=op).cases()


def run(cases: Iterable[Case], *backends: str, tolerance: str = "fixture", timeout: float = RunOptions.timeout) -> Run:
    """Run cases on backends that are spelled as for `-b`; on `ort` if none is given."""
    if tolerance not in ("fixture", "auto"):
        raise GscheckError(f'unknown tolerance "{tolerance}"', 'use "fixture" or "auto"')
    settings = RunOptions(auto_tolerance=tolerance == "auto", timeout=timeout)
    finished = run_cases(list(cases), parse_backends(backends, ()), settings)
    if finished.interrupted:
        raise KeyboardInterrupt
    return finished
