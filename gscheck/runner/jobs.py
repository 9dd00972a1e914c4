"""The jobs of a run, one for each selected case and opset, and their split into groups and shards."""

import hashlib
import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gscheck.core.case import Case
from gscheck.core.node import Node, Opset
from gscheck.core.result import Result
from gscheck.core.run import Scope
from gscheck.core.tensor import Shape, Tensor
from gscheck.fixture.export_names import ExportNames
from gscheck.ops import find_operator
from gscheck.runner.options import RunOptions
from gscheck.runner.selection import select, select_by_id

#: However small a case is, running it takes about as long as computing this many elements.
_FIXED_COST = 100_000
_LARGE_JOB_BYTES = 4 << 20
#: A longer series of jobs with like inputs is cut into groups of this size, which keeps pairs and triples whole.
_MAX_GROUP_JOBS = 6


@dataclass(frozen=True)
class Job:
    case: Case
    order: int = 0  # Its place in the whole run.
    opset: Opset | None = None  # From `--opset`.
    control: Node | None = None  # If the case is invalid on purpose, a valid node of the same kind.
    #: The folders that `export` gives to the cases of the run's fixtures. None for a case that is checked alone.
    export_names: ExportNames | None = field(default=None, compare=False, repr=False)

    @property
    def case_at_opset(self) -> Case:
        """The case, moved to the opset that `--opset` asks for."""
        if self.opset is None or self.case.node is None:
            return self.case
        return replace(self.case, node=replace(self.case.node, opset=self.opset), opset_stated=True)

    def placed(self, result: Result) -> Result:
        """Add to a result of this job what the judge cannot know: where the job stands in the run."""
        return result.changed(order=self.order, asked_opset=self.opset.version if self.opset else None)

    def with_cached_inputs(self) -> "Job":
        """A copy whose inputs are built once, for all backends and the oracle, and are freed along with the copy."""
        if self.case.node is None:
            return self
        return replace(self, case=replace(self.case, node=self.case.node.with_cached_inputs()))

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.case.node.tensors if self.case.node else ()

    @property
    def input_types_and_shapes(self) -> list[tuple[str, Shape]]:
        inputs = self.case.node.inputs if self.case.node else ()
        return [(tensor.dtype, tensor.shape) for tensor in inputs if tensor]

    @cached_property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors)

    @property
    def is_large(self) -> bool:
        return self.nbytes > _LARGE_JOB_BYTES

    @property
    def cost(self) -> int:
        return _FIXED_COST + sum(tensor.size for tensor in self.tensors)


def make_jobs(
    cases: Sequence[Case], options: RunOptions, patterns: Sequence[str] = (), ids: Sequence[str] = ()
) -> list[Job]:
    jobs: list[Job] = []
    export_names = ExportNames(cases)
    for case in select(select_by_id(cases, ids), patterns):
        control = _find_control(case, cases)
        for opset in options.opsets or [None]:
            jobs.append(Job(case, order=len(jobs), opset=opset, control=control, export_names=export_names))
    return jobs


def _find_control(case: Case, cases: Sequence[Case]) -> Node | None:
    """For an invalid case: a valid node that the operator makes, or else one with the same traits from its fixture."""
    if not case.expect_error or case.node is None:
        return None
    operator = find_operator(case.op)
    if counterpart := operator.valid_counterpart(case.node):
        return counterpart
    traits = operator.traits(case.node)
    for other in cases:
        is_valid_sibling = other.fixture == case.fixture and not other.expect_error
        if is_valid_sibling and other.node and operator.traits(other.node) == traits:
            return other.node
    return None


def scope_of(jobs: Sequence[Job], options: RunOptions) -> Scope:
    """`jobs` are all the run's jobs, not one shard's."""
    graph_digest = hashlib.sha256(options.graph.serialised).hexdigest() if options.graph else None
    policy = [options.policy.tolerance, options.policy.precision, options.policy.position_precision]
    rules = [policy, sorted(options.run_skipped), options.dynamic_axes, graph_digest, options.repeat]
    listing = json.dumps([rules, *([job.case.id, job.opset, job.cost] for job in jobs)])
    index, count = options.shard
    return Scope(hashlib.sha256(listing.encode()).hexdigest()[:16], len(jobs), index, count)


def group_jobs(jobs: Sequence[Job]) -> list[list[Job]]:
    """Group the jobs that must run one after another in the same worker.

    A kernel may keep something from one call to the next, such as a table of weights that it looks up by shape. That
    shows only if it gets the same shapes again with new data, so consecutive jobs with like inputs stay together.
    So do the bundled sequences, which also change one shape or type at a time.
    """
    groups: list[list[Job]] = []
    for job in jobs:
        if groups and _continues(job, groups[-1]):
            groups[-1].append(job)
        else:
            groups.append([job])
    return groups


def _continues(job: Job, group: Sequence[Job]) -> bool:
    """Two jobs that are neighbours only within a shard do not count, so a shard has the groups of the whole run."""
    if job.order != group[-1].order + 1:
        return False
    if job.case.origin and job.case.origin.follows:
        return True
    return len(group) < _MAX_GROUP_JOBS and job.input_types_and_shapes == group[-1].input_types_and_shapes


def shard(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """The jobs of shard `index`, counted from 1. Each group, the costliest first, goes to the lightest shard so far."""
    if count == 1:
        return list(jobs)
    groups = group_jobs(jobs)
    loads = [(0, number) for number in range(1, min(count, len(groups)) + 1)]
    chosen = []
    for group in sorted(groups, key=_total_cost, reverse=True):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + _total_cost(group), lightest))
        if lightest == index:
            chosen += group
    return sorted(chosen, key=lambda job: job.order)


def _total_cost(jobs: Sequence[Job]) -> int:
    return sum(job.cost for job in jobs)
