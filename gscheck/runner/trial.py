"""One case on several backends at once, from the inputs to the verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gscheck.execute.oracle import NoOracleError, Oracle
from gscheck.execute.wire import Outcome
from gscheck.execute.worker import Worker
from gscheck.judge.compare import Criterion
from gscheck.judge.verdict import Clues, judge, judge_misfit, misfit, settle_open_shapes
from gscheck.model.backend import BackendSpec, Info
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node, Opset
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.result import Result, Status
from gscheck.ops import find_operator
from gscheck.ops.operator import BuiltInOperator
from gscheck.runner.eligibility import Excuse, excuse, offers
from gscheck.runner.graph import MisfitError
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import again, blank_result

Workers = Sequence[tuple[Worker, Info]]


class Reply(NamedTuple):
    """All that a backend had to say of one case."""

    outcome: Outcome
    opset: Opset
    second: Outcome | None = None  # to a valid case of the same kind, or to the same case with fixed sizes


def run_jobs_in_turn(
    jobs: Iterable[Job], workers: Workers, settings: RunOptions, oracle: Oracle
) -> Iterator[list[Result]]:
    """While the backends work on one case, the one before is judged and the one after is built."""
    previous = None
    for job in jobs:
        trial = _open(job, settings, oracle)
        if not isinstance(trial, Trial):
            opset = settings.graph.opset if settings.graph else job.opset
            yield [replace(blank_result(job, worker.spec, opset), **trial._asdict()) for worker, _ in workers]
            continue
        trial.prepare(workers)
        if previous:
            previous.collect()
        trial.send()
        if previous:
            yield previous.finish()
        previous = trial
    if previous:
        previous.consult_oracle()  # there is no later case to overlap with
        previous.collect()
        yield previous.finish()


def _open(job: Job, settings: RunOptions, oracle: Oracle) -> "Trial | Excuse":
    case, node = job.case, job.case.node
    if node is None:
        return Excuse(Status.UNVERIFIED, case.unbuildable_reason)
    if job.opset and (hindrance := find_operator(case.op).versions.violation_if_moved(node, job.opset)):
        return Excuse(Status.SKIP, hindrance.cause, "opset")
    try:
        return Trial(job, replace(node, opset=job.opset or node.opset), settings, oracle)
    except MisfitError as error:
        return Excuse(Status.SKIP, str(error), "model")


class Trial:
    """The inputs and the expectation are made once, whatever the number of backends.

    The workers are its own from `send` to the end of `collect`.
    """

    def __init__(self, job: Job, node: Node, settings: RunOptions, oracle: Oracle) -> None:
        self.job, self.case, self.node, self.settings = job, job.case, node.with_cached_inputs(), settings
        self.operator, self.oracle = find_operator(job.case.op), oracle
        self.returned: dict[str, tuple[Array, ...]] = {}  # by backend
        self.no_oracle = ""
        self._feeds = settings.graph.bind(self.case, node) if settings.graph else []
        self._calls: dict[Opset, Call] = {}
        self._offers: dict[Worker, list[Opset]] = {}
        self._replies: dict[Worker, Reply | Result | None] = {}

    def run(self, workers: Workers) -> list[Result]:
        self.prepare(workers)
        self.send()
        self.consult_oracle()
        self.collect()
        return self.finish()

    def prepare(self, workers: Workers) -> None:
        graph, stated = self.settings.graph, self.case.opset_stated or self.job.opset is not None
        for worker, info in workers:
            opsets = [graph.opset] if graph else offers(self.case, self.node, info, stated=stated)
            if reason := excuse(self.case, self.node, worker.spec, info, opsets, self.settings):
                blank = blank_result(self.job, worker.spec, graph.opset if graph else self.node.opset)
                self._replies[worker] = replace(blank, **reason._asdict())
            else:
                self._offers[worker], self._replies[worker], _ = opsets, None, self.arrays

    def send(self) -> None:
        for worker, opsets in self._offers.items():
            worker.send(self._request(opsets[0]))

    def consult_oracle(self) -> None:
        """Now, while the backends work. Another's oracle is slow, and waits until there is an answer to judge."""
        if self._offers and not self.case.expect_error and isinstance(self.operator, BuiltInOperator):
            _ = self.criteria

    def collect(self) -> None:
        outcomes = {worker: worker.receive() for worker in self._offers}
        for worker, (first, *older) in self._offers.items():
            if self.case.expect_error:
                self._replies[worker] = self._with_control(worker, outcomes[worker], [first, *older])
                continue
            reply = _with_fallback(worker, outcomes[worker], map(self._request, older), first)
            dynamic = self.settings.dynamic_axes and not self.settings.graph
            if dynamic and self._judge(worker.spec, reply.outcome, reply.opset).broken:
                reply = reply._replace(second=worker.ask(self._call(reply.opset)))
            self._replies[worker] = reply

    def finish(self) -> list[Result]:
        replies = self._replies.items()
        return [self._verdict(w.spec, reply) if isinstance(reply, Reply) else reply for w, reply in replies if reply]

    @cached_property
    def arrays(self) -> tuple[Array | None, ...]:
        return self.node.arrays()

    def _call(self, opset: Opset) -> Call:
        if opset not in self._calls:
            self._calls[opset] = self.operator.call(replace(self.node, opset=opset))
        return self._calls[opset]

    def _request(self, opset: Opset) -> Call:
        if self.settings.graph:
            return self.settings.graph.call(self._call(self.node.opset), self._feeds)
        return replace(self._call(opset), dynamic_axes=self.settings.dynamic_axes)

    @cached_property
    def criteria(self) -> list[Criterion]:
        """One for each output. With no oracle there are none, unless every output is pinned."""
        call, outputs = self._call(self.node.opset), self.node.outputs
        try:
            expectations = self.oracle.expect(call)
        except NoOracleError as error:
            self.no_oracle = str(error)
            if not all(output.pinned for output in outputs):
                return []
            expectations = self.operator.expectations(call, [output.array() for output in outputs], DEFAULT_POLICY)
        return [Criterion(y, e, self.settings.auto_tolerance) for y, e in zip(outputs, expectations, strict=True)]

    def _with_control(self, worker: Worker, outcome: Outcome, opsets: Sequence[Opset]) -> Reply:
        """A refusal proves something only at an opset where the backend runs a valid case of the same kind."""
        if self.job.control is None or not (outcome.declined or outcome.kind == "raised"):
            return Reply(outcome, opsets[0])
        first, *older = (self.operator.call(replace(self.job.control, opset=opset)) for opset in opsets)
        control, opset, _ = _with_fallback(worker, worker.ask(first), older, opsets[0])
        return Reply(outcome if opset == opsets[0] else worker.ask(self._request(opset)), opset, control)

    def _verdict(self, spec: BackendSpec, reply: Reply) -> Result:
        if self.case.expect_error:
            result = self._judge_refusal(spec, reply)
        else:
            result = self._judge(spec, reply.outcome, reply.opset)
            if reply.second and self._judge(spec, reply.second, reply.opset).status is Status.PASS:
                stale = "it passes in a fresh session with fixed sizes, so a size may be kept from an earlier call"
                result = replace(result, details=(stale,), suspects=(), pattern="only with dynamic axes")
        if not result.broken:
            return result
        uncompared = result.status is Status.FAIL and not result.elements  # as with a wrong shape
        wrong = sum(y.size for y in self.node.outputs) if uncompared else result.wrong
        return replace(result, wrong=wrong, again=again(self.job, spec, self.settings))

    def _judge(self, spec: BackendSpec, outcome: Outcome, opset: Opset) -> Result:
        blank = replace(blank_result(self.job, spec, opset), seconds=outcome.seconds)
        if outcome.declined:
            return replace(blank, status=Status.UNSUPPORTED, message=outcome.message)
        if outcome.kind in ("raised", "crashed"):
            return replace(blank, status=Status.ERROR, message=outcome.message, details=outcome.details)
        result = self._judge_outputs(blank, spec, outcome.outputs, opset)
        if outcome.kind == "misbehaved":  # its own words say more than the values do
            return replace(result, status=Status.FAIL, message=outcome.message)
        return result

    def _judge_outputs(self, blank: Result, spec: BackendSpec, outputs: tuple[Array, ...], opset: Opset) -> Result:
        self.returned[spec.label] = outputs
        if not self.criteria:
            return replace(blank, message=f"not every output is pinned, and {self.no_oracle}")
        independent = spec.id != self.operator.oracle
        criteria = settle_open_shapes(outputs, self.criteria)
        clues = Clues(
            self._call(self.node.opset if self.settings.graph else opset),
            lambda: [
                fault
                for fault in (self.operator.catalogue.faults if self.operator.catalogue else ())
                if fault.applies(self.operator.traits(self.node))
            ],
            [tensor.caveat for tensor in self.node.tensors if tensor.caveat],
            str(self.operator.oracle) if independent else "",
        )
        declared = [criterion.output for criterion in criteria]
        if misfit(outputs, declared):
            return judge_misfit(blank, outputs, declared, clues)
        judged = [(actual, s) for actual, s in zip(outputs, criteria, strict=True) if s.pinned or independent]
        oracle = "pin" if all(criterion.pinned for _, criterion in judged) else str(self.operator.oracle)
        return judge(replace(blank, oracle=oracle), judged, clues)

    def _judge_refusal(self, spec: BackendSpec, reply: Reply) -> Result:
        outcome, opset, control = reply
        blank = replace(blank_result(self.job, spec, opset), seconds=outcome.seconds)
        if outcome.kind == "crashed":
            return replace(blank, status=Status.ERROR, message=outcome.message, details=outcome.details)
        if outcome.kind in ("returned", "misbehaved"):
            broken = self.operator.violations(self.node)
            details = tuple(f"{'.'.join(violation.where)}: {violation.cause}" for violation in broken[:1])
            return replace(blank, status=Status.FAIL, message="gave an answer for invalid inputs", details=details)
        if control is None:
            return replace(blank, message="refused, but the file has no valid case of the same kind to compare with")
        if control.kind != "returned":
            message = f"refused, but it runs no valid case of the same kind either: {control.message}"
            return replace(blank, status=Status.UNSUPPORTED, message=message)
        return replace(blank, status=Status.PASS, message=f"refused: {outcome.message}")


def _with_fallback(worker: Worker, first: Outcome, older: Iterable[Call], opset: Opset) -> Reply:
    """If the backend has no kernel at `opset`, the first older call that it has one for."""
    for call in older if first.kind == "no kernel" else ():
        if (outcome := worker.ask(call)).kind != "no kernel":
            return Reply(outcome, call.opset)
    return Reply(first, opset)
