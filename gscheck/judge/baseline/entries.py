"""What a baseline holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gscheck.backends.registry import identifying_options
from gscheck.core.backend import BackendRecord
from gscheck.core.result import FailureKind, Result, Status

SCHEMA_VERSION = 2
#: An error may be this many times the recorded one, because machines and library versions round differently.
DEVIATION_MARGIN = 2


class CaseKey(NamedTuple):
    id: str
    backend: str
    opset: int | None


@dataclass(frozen=True)
class CaseEntry:
    """The entry of one case. A field that is None allows anything."""

    status: Status
    reason: str
    failure: FailureKind | None = None
    wrong: int = 0
    #: As in a Result. It is infinite for a kernel that returns stray memory, and then allows NaN too.
    deviation: float | None = None
    nonfinite: int = 0
    variants: tuple[str, ...] = ()  # The variants of a kernel package that fail.


class ClassKey(NamedTuple):
    """A class is all the cases of one fixture that have some traits, such as all its 3-D cases."""

    fixture: str
    backend: str
    asked_opset: int | None  # A pass and a decline of one case can be at different opsets, but have the same of this.
    status: Status
    traits: tuple[tuple[str, str], ...]  # Sorted by name.

    def includes(self, result: Result, backend_name: str) -> bool:
        if (self.fixture, self.backend, self.asked_opset) != (result.fixture, backend_name, result.facts.asked_opset):
            return False
        return all(result.facts.traits.get(name) == value for name, value in self.traits)


@dataclass(frozen=True)
class ClassEntry:
    """The entry of a class of cases that are not judged, such as those that the backend does not support."""

    reason: str
    exceptions: frozenset[str] = frozenset()  # The names of cases in the class that pass all the same.


@dataclass(frozen=True)
class BackendEntry:
    version: str
    #: For each bundled suite, the newest revision that has been recorded. It is 1 for a suite that is not listed.
    suite_revisions: Mapping[str, int] = field(default_factory=dict)
    #: Without entries for skips, a new skip cannot be told from an old one.
    records_skips: bool = True
    #: The options that state the precision at which it was judged. They are empty for full precision.
    precision: str = ""


@dataclass(frozen=True)
class Baseline:
    cases: Mapping[CaseKey, CaseEntry] = field(default_factory=dict)
    classes: Mapping[ClassKey, ClassEntry] = field(default_factory=dict)
    backends: Mapping[str, BackendEntry] = field(default_factory=dict)
    #: A user's baseline names backends by their labels. The bundled one cannot know those, and uses their ids.
    names_backends_by_id: bool = False

    def name_of(self, backend: BackendRecord) -> str:
        """Such as "torch", or "torch layout=strided": what is known of the one must not excuse the other."""
        name = str(backend.spec.id) if self.names_backends_by_id else backend.label
        return " ".join([name, *identifying_options(backend.spec)])

    def records_skips_of(self, backend_name: str) -> bool:
        return backend_name in self.backends and self.backends[backend_name].records_skips

    def find(self, result: Result, backend_name: str) -> CaseEntry | None:
        """The case's own entry, or else that of a class that it is in. A class of the result's status is preferred."""
        if entry := self.cases.get(CaseKey(result.id, backend_name, result.opset)):
            return entry
        if self.predates(result, backend_name):
            return None
        candidates = [
            CaseEntry(key.status, entry.reason)
            for key, entry in self._classes_by_fixture.get((result.fixture, backend_name), ())
            if key.includes(result, backend_name) and result.case not in entry.exceptions
        ]
        return max(candidates, key=lambda candidate: candidate.status is result.status, default=None)

    @cached_property
    def _classes_by_fixture(self) -> Mapping[tuple[str, str], Sequence[tuple[ClassKey, ClassEntry]]]:
        classes = defaultdict(list)
        for key, entry in self.classes.items():
            classes[key.fixture, key.backend].append((key, entry))
        return classes

    def predates(self, result: Result, backend_name: str) -> bool:
        """Whether the case joined its bundled suite after this backend was recorded."""
        backend = self.backends.get(backend_name)
        return backend is not None and result.facts.revision > backend.suite_revisions.get(result.fixture, 1)
