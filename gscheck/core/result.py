"""The verdict on one case, at one opset, on one backend."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from gscheck.core.case import Case, case_id
from gscheck.core.failure_data import Measurement, OutputSample, Picture, Plane
from gscheck.core.policy import FULL_PRECISION, KernelPrecision, NarrowerFit
from gscheck.core.tensor import Shape, with_shapes

#: The category of a case that is skipped because it is too large for the backend's pace.
TOO_SLOW = "slow"


class Samples(NamedTuple):
    """The times of some runs of a kernel."""

    seconds: tuple[float, ...]
    method: str  # What was timed, and by which clock. It follows the word "timed" in reports.


@dataclass(frozen=True)
class Timing:
    variant: str  # Empty unless the backend is a kernel package.
    method: str  # As in Samples.
    runs: int
    # These are in seconds.
    median: float
    lower_quartile: float
    upper_quartile: float
    #: The size of the case's inputs and outputs together.
    nbytes: int

    @staticmethod
    def of(seconds: Sequence[float], *, variant: str, method: str, nbytes: int) -> "Timing":
        """There must be at least two runs."""
        lower, median, upper = statistics.quantiles(seconds, n=4, method="inclusive")
        return Timing(variant, method, len(seconds), median, lower, upper, nbytes)

    @property
    def spread(self) -> float | None:
        """Half the distance between the quartiles, as a share of the median. None if the clock saw no time pass."""
        return (self.upper_quartile - self.lower_quartile) / 2 / self.median if self.median else None

    @property
    def bytes_per_second(self) -> float | None:
        """The bandwidth of a kernel that reads each input once and writes each output once."""
        return self.nbytes / self.median if self.median else None


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    SKIP = "skip"
    UNVERIFIED = "unverified"


class FailureKind(StrEnum):
    """How a result came to be a `fail` or an `error`."""

    WRONG_VALUES = "wrong values"
    WRONG_SHAPE = "wrong shape"
    WRONG_TYPE = "wrong type"
    WRONG_OUTPUT_COUNT = "wrong output count"
    MISBEHAVIOUR = "misbehaviour"
    INVALID_INPUT_ACCEPTED = "invalid input accepted"
    EXCEPTION = "exception"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out of memory"
    GIVEN_UP = "given up"  # The case was not run, because the backend did nothing but crash or hang.


class Standing(StrEnum):
    """How a result compares with its entry in the baseline."""

    KNOWN = "known"  # The entry covers it.
    CHANGED = "changed"  # It is worse than the entry, or has another status, or is a skip that has no entry.
    FIXED = "fixed"  # It passes now.


class Repeatability(StrEnum):
    """What happened when a failure was run again. The last two values are also titles of findings."""

    REPEATABLE = "repeatable"
    DEPENDS_ON_EARLIER_CALL = "depends on the call before"
    NOT_REPEATABLE = "not repeatable"


class Bias(StrEnum):
    """What all the wrong values of an output have in common. The most telling comes first."""

    ZERO = "0"
    NOT_FINITE = "NaN or infinite"
    TOWARDS_ZERO = "too close to 0"
    AWAY_FROM_ZERO = "too far from 0"
    LOW = "too low"
    HIGH = "too high"


@dataclass(frozen=True)
class Suspect:
    """A fault of the catalogue that reproduces what a backend returned."""

    name: str
    wrong: str  # The fault's description.
    fix: str
    #: It reproduces the output only in combination with the result's other suspects.
    together: bool = False
    #: This case is too little evidence, so the fault is named only if another case shows it clearly.
    weak: bool = False
    #: The fault says where the errors lie or how large they are, but not which values come out.
    vague: bool = False
    #: It was not simulated on this case, but reproduces other failures on the same path that have like errors.
    presumed: bool = False
    #: It gives every wrong value, but would also spoil elements that the backend has right.
    partial: bool = False

    @property
    def is_clear(self) -> bool:
        return not self.weak and not self.vague


@dataclass(frozen=True)
class Loss:
    """What the narrow types of one node, or of a range of nodes, cost a model's outputs."""

    first: str  # The first node's name.
    op: str  # Its operator.
    last: str
    nodes: int  # Those of the range that round to a narrow type.
    error: float  # The root mean square of the change, as a share of that of the output.


class Element(NamedTuple):
    """One element of one of a case's outputs."""

    output: int
    flat_index: int


class CaseFacts(NamedTuple):
    """What a report says of the case itself."""

    traits: Mapping[str, str] = {}
    shapes: str = ""  # The shapes of its inputs.
    size: int = 0  # The number of elements in all its tensors.
    order: int = 0  # Its place in the whole run, before any split into shards.
    asked_opset: int | None = None  # From `--opset`. Without that option, `opset` depends on what the backend has.
    revision: int = 1  # As in its Origin.
    other_shapes: tuple[Shape, ...] = ()  # The outputs' shapes, if they are right but are not those of the case.


class Counts(NamedTuple):
    """Of the output's elements."""

    elements: int = 0  # Those that were compared.
    wrong: int = 0
    open: int = 0  # Those that the specification leaves open.
    unchecked: int = 0  # The open elements at which so much is accepted that a right value proves nothing.
    vacuous: bool = False  # The case passed, but its outputs are empty, so no value was compared.


class Errors(NamedTuple):
    """What the wrong values are like."""

    deviation: float = 0.0  # The largest finite error of a wrong element.
    nonfinite: int = 0  # The wrong elements whose error is not finite, because of a NaN or an infinity.
    relative: float = 0.0  # `deviation` as a fraction of the largest finite expected value.
    bias: tuple[Bias, ...] = ()
    worst: Element | None = None  # The wrong element that the message quotes.
    pattern: str = ""  # Where the errors lie, or that the pin or the tolerance is to blame.
    region: str = ""  # Where the errors lie, in words that do not change from case to case.
    picture: Picture | None = None
    # These two are dropped at the end of the run, once the failure has been diagnosed and drawn.
    sample: OutputSample | None = None
    plane: Plane | None = None

    @property
    def worst_output(self) -> int:
        """The number of the output that `worst`, `sample` and `plane` are from."""
        return self.worst.output if self.worst else 0


class Evidence(NamedTuple):
    """What this case shows for and against each cause. Not every fault is tried on every case."""

    repeatability: Repeatability | None = None  # None if the failure was not run again.
    suspects: tuple[Suspect, ...] = ()  # The faults that reproduce this failure.
    overlaps: tuple[str, ...] = ()  # The faults that would spoil the same elements, but with other values.
    refutes: tuple[str, ...] = ()  # For a pass, the faults that would have failed it.
    confirmed: tuple[str, ...] = ()  # The terms of its finding's condition. New cases have confirmed each.
    narrower: NarrowerFit | None = None  # Only if one precision accepts all the new wrong values of the backend.
    #: On one failure of a finding: each trait and new value with which some of its failures failed too.
    elsewhere: tuple[tuple[str, str], ...] = ()
    measured: Measurement | None = None  # On one failure of a finding that no fault explains.


class Blame(NamedTuple):
    """What the evidence of the whole run supports."""

    diagnosis: tuple[str, ...] = ()  # The faults that the backend has on this case's path, best first.
    resembles: str = ""  # A fault that the backend acts like under `condition`, and not otherwise.
    condition: str = ""


class InModel(NamedTuple):
    """For a part of a model that ran whole."""

    node: str = ""  # The name of the node, if it is one.
    output: str = ""  # The name of the output, if it is one.
    follows: str = ""  # The case whose failure explains this one. They form one finding.
    losses: tuple[Loss, ...] = ()  # For the output that loses most to narrow types. The largest come first.


#: The attributes of a `Result` that group some of its fields.
PARTS: Mapping[str, Any] = {
    "facts": CaseFacts,
    "counts": Counts,
    "errors": Errors,
    "evidence": Evidence,
    "blame": Blame,
    "in_model": InModel,
}
_PART_OF = {name: part for part, kind in PARTS.items() for name in kind._fields}


@dataclass(frozen=True)
class Result:
    """A field of one of its parts can also be read and changed by its name alone, which is its key in the report."""

    fixture: str
    case: str
    backend: str  # Its label.
    op: str
    opset: int | None

    status: Status
    failure: FailureKind | None = None  # For a `fail` or an `error`.
    cause: str = ""  # Failures that no fault explains form one finding if they have the same kind and cause.
    category: str = ""  # Only a skip has one.
    message: str = ""
    details: tuple[str, ...] = ()
    warning: str = ""  # Why the case proves less than it seems to.
    remarks: tuple[str, ...] = ()  # What every report says of it, whatever its status.
    again: str = ""  # The command that runs this case again.

    oracle: str = ""  # What the outputs were compared with: "pin", or the name of a backend.
    precision: KernelPrecision = FULL_PRECISION  # The precision at which its values were judged, if it has any.
    seconds: float = 0.0
    timings: tuple[Timing, ...] = ()  # From `bench`: one if it passed, or one for each variant that did.
    variants: tuple[str, ...] = ()  # The variants of a kernel package that ran it.
    failed_variants: tuple[str, ...] = ()  # Those of them that failed. The rest of the result describes the first.

    facts: CaseFacts = CaseFacts()
    counts: Counts = Counts()
    errors: Errors = Errors()
    evidence: Evidence = Evidence()
    blame: Blame = Blame()
    in_model: InModel = InModel()

    # What the baseline says.
    standing: Standing | None = None
    note: str = ""

    if not TYPE_CHECKING:  # gscheck's own code names the part, so that its types are checked.

        def __getattr__(self, name):
            if name not in _PART_OF:
                raise AttributeError(f"a Result has no attribute {name!r}")
            return getattr(getattr(self, _PART_OF[name]), name)

    def changed(self, **fields: Any) -> "Result":
        """Like `dataclasses.replace`, and several times faster."""
        result = object.__new__(Result)
        values = vars(result)
        values.update(vars(self))
        for name, value in fields.items():
            if part := _PART_OF.get(name):
                values[part] = values[part]._replace(**{name: value})
            else:
                assert name in values, f"a Result has no field {name}"
                values[name] = value
        return result

    def with_detail(self, detail: str) -> "Result":
        return self.changed(details=(*self.details, detail))

    def as_answered(self, case: Case) -> Case:
        """Its case with the output shapes that the backend chose. The result's flat indices count in those shapes."""
        if not self.facts.other_shapes:
            return case
        assert case.node is not None
        return replace(case, node=replace(case.node, outputs=with_shapes(case.node.outputs, self.facts.other_shapes)))

    @property
    def id(self) -> str:
        return case_id(self.fixture, self.case)

    @property
    def domain(self) -> str:
        return self.op.rpartition(".")[0]

    @property
    def op_name(self) -> str:
        """The operator's name without its domain."""
        return self.op.rpartition(".")[2]

    @property
    def variant(self) -> str:
        """The variant whose failure this describes, if the backend has variants."""
        return self.failed_variants[0] if self.failed_variants else ""

    @property
    def known(self) -> bool:
        return self.standing is Standing.KNOWN

    @property
    def broken(self) -> bool:
        return self.status in (Status.FAIL, Status.ERROR)

    @property
    def is_unsteady(self) -> bool:
        """Whether the failure depends on more than its own case."""
        return self.evidence.repeatability not in (None, Repeatability.REPEATABLE)

    @property
    def judged(self) -> bool:
        return self.status in (Status.PASS, Status.FAIL)

    @property
    def is_evidence(self) -> bool:
        """Whether it says something about the kernel. A run needs one such result on each backend."""
        return self.judged and not self.counts.vacuous

    @property
    def diagnosed(self) -> list[Suspect]:
        """The suspects that `diagnosis` names, best first."""
        return [self.suspect(name) for name in self.blame.diagnosis]

    @property
    def named_suspect(self) -> Suspect | None:
        """The fault that the backend has or acts like, if the run supports one."""
        names = [self.blame.resembles] if self.blame.resembles else self.blame.diagnosis
        return self.suspect(names[0]) if names else None

    def suspect(self, name: str) -> Suspect:
        return next(suspect for suspect in self.evidence.suspects if suspect.name == name)

    def fails_run(self, *, strict: bool) -> bool:
        if self.known:
            return False
        if self.broken:
            return True
        unchecked = self.status in (Status.UNSUPPORTED, Status.UNVERIFIED)
        return strict and (unchecked or self.standing in (Standing.FIXED, Standing.CHANGED))
