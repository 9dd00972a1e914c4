"""A whole run. Reports read a `Run` and nothing else."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from gscheck.core.backend import BackendRecord
from gscheck.core.policy import FULL_PRECISION, KernelPrecision
from gscheck.core.result import Result, Status, Suspect
from gscheck.errors import ExitCode


class Progress(Protocol):
    def __call__(self, results: Sequence[Result], done: int, total: int, stage: str = "running") -> None:
        """This is called after each step with its results, the number of steps done, and the number in all."""


#: Runs some failures again in a new worker, and marks those that pass there. It is told which need no such test.
RepeatAfresh = Callable[[Sequence[Result], Collection[int]], list[Result]]


@dataclass(frozen=True)
class Scope:
    """Which part of which run this is, so that `merge` can tell whether reports belong together."""

    digest: str = ""  # A hash of all the run's jobs and of how they are judged, before any split into shards.
    jobs: int = 0  # The number of those jobs.
    shard: int = 1
    shards: int = 1
    content: str | None = None  # A hash of what the fixtures hold. Only `run` gives one.
    baseline: str | None = None  # A hash of what the baseline covers. None if the run changed it, or had several.
    #: The ids of the cases that failed in the report that this run replaces, and that it did not check again.
    pending: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """The failures of one backend that have one cause, so that a bug that breaks sixty cases is reported once."""

    backend: str
    title: str
    fault: Suspect | None  # The backend has it, at least on some paths.
    resembles: Suspect | None  # The backend acts like it, but only under the condition in `shared`.
    rivals: tuple[str, ...]  # Other faults that fit every one of these results too.
    shared: str  # What separates these cases from those that the backend passes.
    errors: str  # How large the errors are, which way they point, and where they lie.
    #: New failures come before known ones, those that show the cause best before the rest, and small before large.
    results: tuple[Result, ...]
    variants: tuple[str, ...] = ()  # The variants of a kernel package that have the bug.

    @property
    def known(self) -> bool:
        return all(result.known for result in self.results)


@dataclass(frozen=True)
class RunLog:
    """The results as they were judged, one at a time. `conclude` makes a `Run` of them."""

    backends: tuple[BackendRecord, ...]
    results: tuple[Result, ...]
    interrupted: bool = False
    seconds: float = 0.0
    scope: Scope = Scope()
    notices: tuple[str, ...] = ()  # What there is to say of the whole run, such as that it stopped early.

    def backend(self, label: str) -> BackendRecord:
        return next(record for record in self.backends if record.label == label)

    def on(self, label: str) -> list[Result]:
        return [result for result in self.results if result.backend == label]

    def has_evidence_on(self, label: str) -> bool:
        return any(result.is_evidence for result in self.results if result.backend == label)

    def precision_on(self, label: str) -> KernelPrecision:
        """The precision at which a backend's values were judged. It is the same for all its cases."""
        stated = (result.precision for result in self.results if result.backend == label and result.precision)
        return next(stated, FULL_PRECISION)

    def counts(self, label: str | None = None) -> Counter[Status]:
        results = self.results if label is None else self.on(label)
        return Counter(result.status for result in results)

    def variant_counts(self, label: str) -> dict[str, int]:
        """For each variant of a kernel package, the number of cases that it ran. Other backends have no variants."""
        variants = self.backend(label).variants
        counts = Counter(variant for result in self.on(label) for variant in result.variants) if variants else Counter()
        return {variant: counts[variant] for variant in variants}


@dataclass(frozen=True, kw_only=True)
class Run(RunLog):
    """A finished run, whose results have their diagnoses and their standing in the baseline."""

    strict: bool
    findings: tuple[Finding, ...]

    @property
    def failing(self) -> list[Result]:
        """The results that fail the run."""
        return [result for result in self.results if result.fails_run(strict=self.strict)]

    @property
    def unjudged_backends(self) -> list[str]:
        """The labels of the backends on which nothing was judged."""
        if self.scope.jobs and not self.results:
            return []  # The run has jobs, and the split happened to give this shard none.
        return [record.label for record in self.backends if not self.has_evidence_on(record.label)]

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return ExitCode.INTERRUPTED.value
        if self.failing:
            return ExitCode.FAILED.value
        if self.unjudged_backends:
            return ExitCode.NOTHING_JUDGED.value
        return ExitCode.OK.value
