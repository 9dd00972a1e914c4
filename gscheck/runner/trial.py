"""One case on several backends at once, from the inputs to the verdicts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from gscheck.backends.protocol import Info
from gscheck.backends.spec import BackendSpec
from gscheck.dtypes import Array
from gscheck.judge.compare import Standard
from gscheck.judge.verdict import Clues, judge, judge_misfit, misfit, settle_open_shapes
from gscheck.node import Call, Node, Opset
from gscheck.result import Result, Status
from gscheck.runner.channel import Outcome
from gscheck.runner.excuses import Excuse, excuse, offers
from gscheck.runner.graph import MisfitError
from gscheck.runner.jobs import Job
from gscheck.runner.oracle import NoOracleError, Oracle
from gscheck.runner.settings import Settings
from gscheck.runner.worker import Worker
from gscheck.text import shell_word


def run_job(job: Job, workers: Sequence[tuple[Worker, Info]], settings: Settings, oracle: Oracle) -> list[Result]:
    case, node = job.case, job.case.node
    if node is None:
        reason = Excuse(Status.UNVERIFIED, case.obstacle)
    elif job.opset and (hindrance := case.operator.hindrance(node, job.opset)):
        reason = Excuse(Status.SKIP, hindrance, "opset")
    else:
        try:
            return Trial(job, replace(node, opset=job.opset or node.opset), settings, oracle).run(workers)
        except MisfitError as error:
            reason = Excuse(Status.SKIP, str(error), "model")
    opset = settings.graph.opset if settings.graph else job.opset
    return [replace(_blank(job, worker.spec, opset), **reason._asdict()) for worker, _ in workers]


class Trial:
    """The inputs and the expectation are made once, whatever the number of backends."""

    def __init__(self, job: Job, node: Node, settings: Settings, oracle: Oracle) -> None:
        self.job, self.case, self.node, self.settings = job, job.case, node, settings
        self.operator, self.oracle = job.case.operator, oracle
        self.returned: dict[str, tuple[Array, ...]] = {}  # by backend
        self.no_oracle = ""
        self._feeds = settings.graph.bind(self.case, node) if settings.graph else []

    def run(self, workers: Sequence[tuple[Worker, Info]]) -> list[Result]:
        results: dict[Worker, Result] = {}
        running: dict[Worker, list[Opset]] = {}
        graph, stated = self.settings.graph, self.case.opset_stated or self.job.opset is not None
        for worker, info in workers:
            opsets = [graph.opset] if graph else offers(self.case, self.node, info, stated=stated)
            if reason := excuse(self.case, self.node, worker.spec, info, opsets, self.settings):
                blank = _blank(self.job, worker.spec, graph.opset if graph else self.node.opset)
                results[worker] = replace(blank, **reason._asdict())
            else:
                running[worker] = opsets
                worker.send(self._request(opsets[0]))
        if running and not self.case.expect_error and self.node.outputs[0].size > 50_000:
            _ = self.standards  # while the backends work; a small case waits to see whether it is needed
        outcomes = {worker: worker.receive() for worker in running}
        for worker, opsets in running.items():
            results[worker] = self._verdict(worker, outcomes.pop(worker), opsets)
        return [results[worker] for worker, _ in workers]

    @cached_property
    def arrays(self) -> tuple[Array | None, ...]:
        return self.node.arrays()

    def _call(self, opset: Opset) -> Call:
        return self.operator.call(replace(self.node, opset=opset), self.arrays)

    def _request(self, opset: Opset) -> Call:
        if self.settings.graph:
            return self.settings.graph.call(self._call(self.node.opset), self._feeds)
        return replace(self._call(opset), dynamic_axes=self.settings.dynamic_axes)

    @cached_property
    def standards(self) -> list[Standard]:
        """One for each output. With no oracle there are none, unless every output is pinned."""
        call, outputs = self._call(self.node.opset), self.node.outputs
        try:
            expectations = self.oracle.expect(call)
        except NoOracleError as error:
            self.no_oracle = str(error)
            if not all(output.pinned for output in outputs):
                return []
            expectations = self.operator.expect(call, [output.array() for output in outputs])
        return [Standard(y, e, self.settings.auto_tolerance) for y, e in zip(outputs, expectations, strict=True)]

    def _verdict(self, worker: Worker, outcome: Outcome, opsets: Sequence[Opset]) -> Result:
        if self.case.expect_error:
            result = self._judge_refusal(worker, outcome, opsets)
        else:
            outcome, opset = _with_fallback(worker, outcome, map(self._request, opsets[1:]), opsets[0])
            result = self._judge(worker.spec, outcome, opset)
            if result.broken and self.settings.dynamic_axes and not self.settings.graph:
                fresh = self._judge(worker.spec, worker.ask(self._call(opset)), opset)
                if fresh.status is Status.PASS:
                    stale = "it passes in a fresh session with fixed sizes, so a size may be kept from an earlier call"
                    result = replace(result, details=(stale,), suspects=(), pattern="only with dynamic axes")
        if not result.broken:
            return result
        wrong = result.wrong or (result.status is Status.FAIL) * sum(y.size for y in self.node.outputs)
        return replace(result, wrong=wrong, again=_again(self.job, worker.spec, self.settings))

    def _judge(self, spec: BackendSpec, outcome: Outcome, opset: Opset) -> Result:
        blank = replace(_blank(self.job, spec, opset), seconds=outcome.seconds)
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
        if not self.standards:
            return replace(blank, message=f"not every output is pinned, and {self.no_oracle}")
        independent = spec.text != self.operator.oracle
        standards = settle_open_shapes(outputs, self.standards)
        clues = Clues(
            self._call(self.node.opset if self.settings.graph else opset),
            lambda: [fault for fault in self.operator.faults() if fault.applies(blank.traits)],
            [tensor.caveat for tensor in self.node.tensors if tensor.caveat],
            self.operator.oracle if independent else "",
        )
        declared = [standard.output for standard in standards]
        if misfit(outputs, declared):
            return judge_misfit(blank, outputs, declared, clues)
        judged = [(actual, s) for actual, s in zip(outputs, standards, strict=True) if s.pinned or independent]
        oracle = "pin" if all(standard.pinned for _, standard in judged) else self.operator.oracle
        return judge(replace(blank, oracle=oracle), judged, clues)

    def _judge_refusal(self, worker: Worker, outcome: Outcome, opsets: Sequence[Opset]) -> Result:
        """A refusal proves something only at an opset where the backend runs a valid case of the same kind."""
        opset, control = opsets[0], None
        if self.job.control and (outcome.declined or outcome.kind == "raised"):
            first, *older = (self.operator.call(replace(self.job.control, opset=o)) for o in opsets)
            control, opset = _with_fallback(worker, worker.ask(first), older, opset)
            outcome = outcome if opset == opsets[0] else worker.ask(self._request(opset))
        blank = replace(_blank(self.job, worker.spec, opset), seconds=outcome.seconds)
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


def _with_fallback(worker: Worker, first: Outcome, older: Iterable[Call], opset: Opset) -> tuple[Outcome, Opset]:
    """If the backend has no kernel at `opset`, the first older call that it has one for."""
    for call in older if first.kind == "no kernel" else ():
        if (outcome := worker.ask(call)).kind != "no kernel":
            return outcome, call.opset
    return first, opset


def _blank(job: Job, spec: BackendSpec, opset: Opset | None) -> Result:
    case, node = job.case, job.case.node
    return Result(
        fixture=case.fixture,
        case=case.name,
        backend=spec.label,
        op=f"{opset.domain if opset else case.operator.domain}.{case.operator.name}",
        opset=opset.version if opset else None,
        status=Status.UNVERIFIED,
        traits=case.operator.traits(node) if node else {},
        shapes=", ".join(str(list(t.shape)) for t in node.inputs if t and t.name in case.input_names) if node else "",
        size=sum(tensor.size for tensor in node.tensors) if node else 0,
        order=job.order,
    )


def _again(job: Job, spec: BackendSpec, settings: Settings) -> str:
    """The command that runs this once more."""
    case = job.case
    words = ["--suite", case.fixture] if case.bundled else ["./" * case.fixture.startswith("-") + case.fixture]
    words += ["--dynamic-axes"] if settings.dynamic_axes else ["-k", case.name]  # the earlier cases matter too
    words += ["--op", settings.op] if settings.op else []
    words += ["--opset", job.opset.word] if job.opset else []
    words += ["--model", str(settings.graph.path)] if settings.graph else []
    words += ["--tolerance", "auto"] if settings.auto_tolerance else []
    words += ["--run-skipped", "all"] if settings.run_skipped else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != Settings.timeout else []
    return f"gscheck run {' '.join(map(shell_word, words))} {spec.arguments()}"
