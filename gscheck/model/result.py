"""What a run found. Reports read these types and nothing else."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Literal


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    SKIP = "skip"
    UNVERIFIED = "unverified"


#: How a result stands to its entry in the baseline: covered by it, worse than it or different, or passing.
Standing = Literal["known", "changed", "fixed"]


@dataclass(frozen=True)
class Suspect:
    """A fault that reproduces what a backend returned, alone or `together` with the result's other one."""

    name: str
    wrong: str
    fix: str
    together: bool = False
    weak: bool = False  # this case is too little to go on, so it counts only if another one shows the fault too


@dataclass(frozen=True)
class HeatMap:
    NOT_FINITE: ClassVar[int] = 63  # the levels below it run from `low` to `high`

    width: int
    levels: str  # two hexadecimal digits for each cell, row by row
    low: float
    high: float


@dataclass(frozen=True)
class Scatter:
    image: HeatMap
    width: int
    height: int
    points: tuple[tuple[float, float, bool], ...]  # x and y with the image from 0 to 1, and whether wrong


@dataclass(frozen=True)
class Picture:
    caption: str
    expected: HeatMap
    actual: HeatMap
    error: HeatMap
    scatter: Scatter | None


@dataclass(frozen=True)
class Result:
    """One case, at one opset, on one backend."""

    fixture: str
    case: str
    backend: str
    op: str
    opset: int | None
    status: Status
    message: str = ""
    details: tuple[str, ...] = ()
    category: str = ""  # of a skip
    oracle: str = ""  # what the outputs were held against: "pin", or the name of a backend
    elements: int = 0
    wrong: int = 0
    open: int = 0
    seconds: float = 0.0
    traits: Mapping[str, str] = field(default_factory=dict)
    shapes: str = ""  # of the inputs
    size: int = 0  # the elements of all the case's tensors
    again: str = ""
    order: int = 0  # the case's place in the whole run, before any split into shards
    suspects: tuple[Suspect, ...] = ()  # as this case alone ranks them
    diagnosis: tuple[str, ...] = ()  # their names, best first in the light of the whole run
    pattern: str = ""  # where the errors lie, if no fault fits
    picture: Picture | None = None
    standing: Standing | None = None
    note: str = ""  # what a baseline says of it

    @property
    def id(self) -> str:
        return f"{self.fixture}::{self.case}"

    @property
    def key(self) -> tuple[str, str, int | None]:
        return self.id, self.backend, self.opset

    @property
    def known(self) -> bool:
        return self.standing == "known"

    @property
    def broken(self) -> bool:
        return self.status in (Status.FAIL, Status.ERROR)

    @property
    def judged(self) -> bool:
        return self.status in (Status.PASS, Status.FAIL)

    def fails_run(self, *, strict: bool) -> bool:
        if self.known:
            return False
        unchecked = self.status in (Status.UNSUPPORTED, Status.UNVERIFIED)
        return self.broken or (strict and (unchecked or self.standing == "fixed"))


@dataclass(frozen=True)
class BackendRecord:
    """A backend as it took part in a run."""

    label: str
    spec: str
    name: str
    version: str
    device: str = ""
    gpu: bool = False
    software: bool = False

    @property
    def hardware(self) -> str:
        return self.device + " (software adapter)" * self.software

    @property
    def description(self) -> str:
        return f"{self.name} {self.version}" + f", {self.hardware}" * bool(self.device)


@dataclass(frozen=True)
class Scope:
    """Which part of which run. `digest` and `jobs` are of all its cases and opsets, before any split."""

    digest: str = ""
    jobs: int = 0
    shard: int = 1
    shards: int = 1


@dataclass(frozen=True)
class Run:
    backends: tuple[BackendRecord, ...]
    results: tuple[Result, ...]
    strict: bool = False
    interrupted: bool = False
    seconds: float = 0.0
    scope: Scope = Scope()

    def backend(self, label: str) -> BackendRecord:
        return next(record for record in self.backends if record.label == label)

    def on(self, label: str) -> list[Result]:
        return [result for result in self.results if result.backend == label]

    def counts(self, label: str | None = None) -> Counter[Status]:
        return Counter(result.status for result in (self.results if label is None else self.on(label)))

    @property
    def failing(self) -> list[Result]:
        """The results that fail the run."""
        return [result for result in self.results if result.fails_run(strict=self.strict)]

    @property
    def idle(self) -> list[str]:
        """The backends on which nothing was judged."""
        if self.scope.jobs and not self.results:
            return []  # a shard that is empty only by the split
        judged = {result.backend for result in self.results if result.judged}
        return [record.label for record in self.backends if record.label not in judged]

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if self.failing:
            return 1
        return 5 if self.idle else 0
