"""A test case: one use of an operator, and the rules for where it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gscheck.core.node import Attrs, Node


@dataclass(frozen=True)
class Origin:
    """Where in a fixture a case is written."""

    fixture: str  # A bundled suite's name, or a path from the working directory.
    index: int  # Its position among the fixture's cases.
    bundled: bool = False
    #: For a bundled case, the revision of its suite that added it. A baseline uses it to tell which cases are new.
    revision: int = 1
    #: Whether a bundled case must run right after the one before it, to show what a kernel has kept from that call.
    follows: bool = False


@dataclass(frozen=True)
class SkipRule:
    """A fixture's `skipGpu`."""

    category: str
    reason: str


@dataclass(frozen=True)
class Requirements:
    """A fixture's `requires`: what a GPU backend must offer for the case to run on it."""

    features: tuple[str, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    name: str
    op: str  # The operator's qualified name, such as "ai.onnx.Softmax".
    node: Node | None  # None if the case cannot be built. `unbuildable_reason` then says why.
    origin: Origin | None = None  # None for a case that was made in memory, as the fuzzer's are.
    unbuildable_reason: str = ""
    input_names: tuple[str, ...] = ()  # The node's inputs that the fixture lists in `inputs`, not in `attrs` or `args`.
    opset_stated: bool = False
    expect_error: bool = False
    skip_gpu: SkipRule | None = None
    requires: Requirements = Requirements()
    tunables: Attrs = field(default_factory=dict)  # Values for a kernel package's tunables.

    @property
    def fixture(self) -> str:
        return self.origin.fixture if self.origin else ""

    @property
    def id(self) -> str:
        return case_id(self.fixture, self.name)


def case_id(fixture: str, name: str) -> str:
    return f"{fixture}::{name}" if fixture else name


def fixture_of(case_id: str) -> str:
    """The FIXTURE of the id FIXTURE::CASE."""
    return case_id.partition("::")[0]
