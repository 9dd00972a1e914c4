"""What a run is to do: each selected case at each opset, and this shard's part of that."""

import hashlib
import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass

from gscheck.model.case import Case
from gscheck.model.node import Node, Opset
from gscheck.model.result import Scope
from gscheck.ops import find_operator
from gscheck.runner.options import RunOptions
from gscheck.runner.selection import select

#: What any case costs beside its elements, in elements.
_OVERHEAD = 100_000


@dataclass(frozen=True)
class Job:
    case: Case
    order: int = 0
    opset: Opset | None = None  # the one that the user asked for
    control: Node | None = None  # for invalid inputs, a valid case of the same kind

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in (self.case.node.tensors if self.case.node else ()))

    @property
    def cost(self) -> int:
        return _OVERHEAD + sum(tensor.size for tensor in (self.case.node.tensors if self.case.node else ()))


def plan(cases: Sequence[Case], settings: RunOptions, patterns: Sequence[str] = ()) -> list[Job]:
    wanted = [(case, opset) for case in select(cases, patterns) for opset in settings.opsets or [None]]
    return [Job(case, order, opset, _control(case, cases)) for order, (case, opset) in enumerate(wanted)]


def _control(case: Case, cases: Sequence[Case]) -> Node | None:
    """The operator's own repair of the case, or else a valid case from the same file with the same traits."""
    if not case.expect_error or case.node is None:
        return None
    traits = find_operator(case.op).traits(case.node)
    siblings = (other.node for other in cases if other.fixture == case.fixture and not other.expect_error)
    alike = (node for node in siblings if node and find_operator(case.op).traits(node) == traits)
    return find_operator(case.op).valid_counterpart(case.node) or next(alike, None)


def scope_of(jobs: Sequence[Job], settings: RunOptions) -> Scope:
    graph = settings.graph and hashlib.sha256(settings.graph.serialised).hexdigest()
    rules = [settings.auto_tolerance, sorted(settings.run_skipped), settings.dynamic_axes, graph]
    listed = json.dumps([rules, *([job.case.id, job.opset, job.cost] for job in jobs)])
    return Scope(hashlib.sha256(listed.encode()).hexdigest()[:16], len(jobs), *settings.shard)


def shard(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """Part `index` of `count`, from 1. Each job, the costliest first, goes to the lightest part so far."""
    loads, mine = [(0, part) for part in range(min(count, len(jobs)))], []
    for job in sorted(jobs, key=lambda job: (-job.cost, job.order)):
        load, part = loads[0]
        heapq.heapreplace(loads, (load + job.cost, part))
        if part == index - 1:
            mine.append(job)
    return sorted(mine, key=lambda job: job.order)
