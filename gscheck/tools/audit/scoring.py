"""How strong a set of cases is: what it covers, which faults it would catch, and which cases are weak."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gscheck.core.case import Case
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.core.traits import Traits
from gscheck.ops import find_operator
from gscheck.ops.fault import Catalogue, Fault
from gscheck.ops.space import CaseSpace, Checklist, Class, Dimension, Row
from gscheck.tools.audit.mutants import AuditedCase, Mutant, Weakness


class GoalProgress(NamedTuple):
    title: str  # The goal's.
    total: int
    missing: list[Row]


class ClassCoverage:
    def __init__(self, space: CaseSpace) -> None:
        self._space = space
        self._checklists = {title: Checklist(rows) for title, rows in space.goals().items()}
        self._seen: set[tuple[Dimension, Class]] = set()

    def add(self, traits: Traits, call: Call) -> None:
        row = self._space.classes_at(self._space.measure(traits, call))
        self._seen.update(row.items())
        for checklist in self._checklists.values():
            checklist.tick(row)

    def progress(self) -> Iterator[GoalProgress]:
        for title, checklist in self._checklists.items():
            yield GoalProgress(title, checklist.total, checklist.missing())

    def unseen_classes(self) -> dict[Dimension, list[Class]]:
        """The classes that some target asks for and no case has at all. They are the widest gaps."""
        missing = [target for progress in self.progress() for target in progress.missing]
        unseen = dict.fromkeys(item for target in missing for item in target.items() if item not in self._seen)
        return {
            dimension: [value for value in dimension.classes if (dimension, value) in unseen] for dimension, _ in unseen
        }


class Score(NamedTuple):
    caught: int
    total: int

    @property
    def percent(self) -> float:
        """It is rounded down to one decimal, so that 100 means all."""
        if not self.total:
            return 100.0
        per_mille = 1000 * self.caught // self.total
        return per_mille / 10


class Audit:
    """The audit of one operator. Every mutant starts alive, and each case that is added kills those that it catches."""

    def __init__(
        self,
        operator_name: str,
        catalogue: Catalogue,
        space: CaseSpace,
        policy: Policy = DEFAULT_POLICY,
    ) -> None:
        self.operator_name = operator_name
        self.policy = policy
        self.faults = [fault for fault in catalogue.faults if not fault.is_allowed_at(policy.kernel_precision)]
        self.paths = space.paths()
        self._whole_kernel_mutants = [Mutant(form, None) for fault in self.faults for form in fault.forms]
        self._confined_mutants = [
            Mutant(fault.forms[0], path)
            for path in self.paths
            for fault in self.faults
            if fault.per_path and fault.applies(path)
        ]
        self.alive = {*self._whole_kernel_mutants, *self._confined_mutants}
        self.case_count = 0
        self.covered: set[Traits] = set()
        self.classes = ClassCoverage(space)
        self.weak_cases: dict[Weakness, list[str]] = defaultdict(list)

    def add(self, case: Case) -> None:
        assert case.node is not None
        node = case.node.with_cached_inputs()  # The simulation and the measurement both need the inputs.
        audited = AuditedCase(replace(case, node=node), self.policy)
        self.case_count += 1
        self.covered.add(audited.traits)
        self.classes.add(audited.traits, find_operator(case.op).call(node))
        self.alive -= audited.caught_among(self.alive)
        for weakness in audited.weaknesses():
            self.weak_cases[weakness].append(case.id)

    def surviving_faults(self) -> Counter[Fault]:
        """The faults that no case catches in a whole kernel, each with the number of its forms that survive."""
        return Counter(mutant.fault for mutant in self._whole_kernel_mutants if mutant in self.alive)

    def surviving_confined_mutants(self) -> list[Mutant]:
        return [mutant for mutant in self._confined_mutants if mutant in self.alive]

    def score(self, *, large: bool = False) -> Score:
        """A fault counts as caught only if all its forms are. Those that need huge tensors are scored apart."""
        faults = [fault for fault in self.faults if fault.needs_large == large]
        survivors = self.surviving_faults()
        return Score(sum(fault not in survivors for fault in faults), len(faults))

    def confined_score(self) -> Score:
        total = len(self._confined_mutants)
        return Score(total - len(self.surviving_confined_mutants()), total)


def audit_cases(cases: Sequence[Case], policy: Policy = DEFAULT_POLICY) -> list[Audit]:
    """One audit for each operator among the cases that has a catalogue of faults."""
    audits: dict[str, Audit] = {}
    for case in cases:
        operator = find_operator(case.op)
        if case.node is None or case.expect_error or operator.catalogue is None or operator.space is None:
            continue
        if operator.name not in audits:
            audits[operator.name] = Audit(operator.name, operator.catalogue, operator.space, policy)
        audits[operator.name].add(case)
    return list(audits.values())
