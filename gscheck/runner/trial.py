"""One case on several backends at once: what is not run and why, and the verdict on what is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gscheck.backends.protocol import Info
from gscheck.backends.spec import BackendSpec
from gscheck.dtypes import Array
from gscheck.fixture.case import Case
from gscheck.judge.compare import Standard
from gscheck.judge.verdict import Clues, judge, judge_misfit, misfit
from gscheck.node import ONNX_DOMAIN, Call, Node, Opset
from gscheck.ops.signature import rank_refusal
from gscheck.result import Result, Status
from gscheck.runner.channel import Outcome
from gscheck.runner.oracle import Oracle
from gscheck.runner.settings import Settings
from gscheck.runner.worker import Worker
from gscheck.text import shell_word


@dataclass(frozen=True)
class Job:
    case: Case
    order: int = 0


class Trial:
    """The inputs and the expectation are made once, whatever the number of backends."""

    def __init__(self, job: Job, node: Node, settings: Settings, oracle: Oracle) -> None:
        self.job, self.case, self.node, self.settings = job, job.case, node, settings
        self.operator, self.oracle = job.case.operator, oracle
        self.returned: dict[str, tuple[Array, ...]] = {}  # by backend
        self.no_oracle = ""

    def run(self, workers: Sequence[tuple[Worker, Info]]) -> list[Result]:
        results: dict[Worker, Result] = {}
        running: dict[Worker, list[Opset]] = {}
        for worker, info in workers:
            opsets = self._opsets(info)
            if excused := self._excuse(worker.spec, info, opsets):
                results[worker] = excused
            else:
                running[worker] = opsets
                worker.send(self._call(opsets[0]))
        if running:
            _ = self.standards  # while the backends work
        for worker, opsets in running.items():
            results[worker] = self._verdict(worker.spec, *self._outcome(worker, opsets))
        return [results[worker] for worker, _ in workers]

    @cached_property
    def arrays(self) -> tuple[Array | None, ...]:
        return self.node.arrays()

    def _call(self, opset: Opset) -> Call:
        return self.operator.call(replace(self.node, opset=opset), self.arrays)

    @cached_property
    def standards(self) -> list[Standard]:
        expectations = self.oracle.expect(self._call(self.node.opset))
        auto = self.settings.auto_tolerance
        return [Standard(y, e, auto) for y, e in zip(self.node.outputs, expectations, strict=True)]

    def _opsets(self, info: Info) -> list[Opset]:
        """The opsets to offer a backend, in order. Older ones follow only if the user named none."""
        opset = self.node.opset
        if opset.domain != ONNX_DOMAIN:
            return [opset]
        low, high = info.opsets or (1, opset.version)
        offers = [opset]
        if not self.case.opset_stated:
            capped = Opset(min(high, opset.version))
            older = [Opset(min(older.version, high)) for older in self.operator.older_opsets(self.node)]
            offers = [o for o in dict.fromkeys([capped, *older]) if not self.operator.obstacles(self.node, o)]
        return [offer for offer in offers if low <= offer.version <= high]

    def _excuse(self, spec: BackendSpec, info: Info, opsets: Sequence[Opset]) -> Result | None:
        """The result, if it is settled without running the case."""
        blank = blank_result(self.job, spec, self.node.opset)
        if skip := _skip(self.case, info, self.settings):
            return replace(blank, status=Status.SKIP, category=skip[0], message=skip[1])
        if not opsets and info.opsets:
            message = f"takes opset {info.opsets[0]} to {info.opsets[1]}, and this needs {self.node.opset}"
            return replace(blank, status=Status.UNSUPPORTED, message=message)
        first = self.node.tensors[0]
        if info.ranks and first.rank not in (ranks := range(info.ranks[0], info.ranks[1] + 1)):
            return replace(blank, status=Status.UNSUPPORTED, message=rank_refusal(ranks, first.rank))
        if spec.text == self.operator.oracle and not any(output.pinned for output in self.node.outputs):
            return replace(blank, message="nothing is pinned, and an oracle cannot judge itself", oracle=spec.text)
        return None

    def _outcome(self, worker: Worker, opsets: Sequence[Opset]) -> tuple[Outcome, Opset]:
        first = worker.receive()
        for opset in opsets[1:] if first.kind == "no kernel" else ():
            if (outcome := worker.ask(self._call(opset))).kind != "no kernel":
                return outcome, opset
        return first, opsets[0]

    def _verdict(self, spec: BackendSpec, outcome: Outcome, opset: Opset) -> Result:
        blank = replace(blank_result(self.job, spec, opset), seconds=outcome.seconds)
        if outcome.declined:
            return replace(blank, status=Status.UNSUPPORTED, message=outcome.message)
        if outcome.kind in ("raised", "crashed"):
            result = replace(blank, status=Status.ERROR, message=outcome.message, details=outcome.details)
        else:
            result = self._judge(blank, spec, outcome.outputs, opset)
        if outcome.kind == "misbehaved":  # its own words say more than the values do
            result = replace(result, status=Status.FAIL, message=outcome.message)
        if not result.broken:
            return result
        wrong_count = result.wrong or (result.status is Status.FAIL) * sum(y.size for y in self.node.outputs)
        return replace(result, wrong=wrong_count, again=again(self.job, spec, self.settings))

    def _judge(self, blank: Result, spec: BackendSpec, outputs: tuple[Array, ...], opset: Opset) -> Result:
        self.returned[spec.label] = outputs
        clues = Clues(
            self._call(opset),
            lambda: [fault for fault in self.operator.faults() if fault.applies(blank.traits)],
            [tensor.caveat for tensor in self.node.tensors if tensor.caveat],
        )
        if misfit(outputs, self.node.outputs):
            return judge_misfit(blank, outputs, self.node.outputs, clues)
        own = spec.text == self.operator.oracle
        judged = [(actual, s) for actual, s in zip(outputs, self.standards, strict=True) if s.pinned or not own]
        oracle = "pin" if all(standard.pinned for _, standard in judged) else self.operator.oracle
        return judge(replace(blank, oracle=oracle), judged, clues)


def run_job(job: Job, workers: Sequence[tuple[Worker, Info]], settings: Settings, oracle: Oracle) -> list[Result]:
    case = job.case
    if case.node is None:
        return [replace(blank_result(job, worker.spec, None), message=case.obstacle) for worker, _ in workers]
    return Trial(job, case.node, settings, oracle).run(workers)


def blank_result(job: Job, spec: BackendSpec, opset: Opset | None) -> Result:
    case, node = job.case, job.case.node
    return Result(
        fixture=case.fixture,
        case=case.name,
        backend=spec.label,
        op=f"{opset.domain if opset else case.operator.domain}.{case.operator.name}",
        opset=opset.version if opset else None,
        status=Status.UNVERIFIED,
        traits=case.operator.traits(node) if node else {},
        size=sum(tensor.size for tensor in node.tensors) if node else 0,
        order=job.order,
    )


def _skip(case: Case, info: Info, settings: Settings) -> tuple[str, str] | None:
    """The category and reason of the rule that keeps this case off a GPU backend."""
    if not info.gpu or "all" in settings.run_skipped:
        return None
    rules = [(case.skip_gpu.category, case.skip_gpu.reason or "skipped on GPUs")] if case.skip_gpu else []
    rules += [("requires", f"needs the feature {f}") for f in case.requires.features if f not in info.features]
    for name, least in case.requires.limits.items():
        if info.limits.get(name, 0) < least:
            has = f"has {info.limits[name]:.0f}" if name in info.limits else "reports no such limit"
            rules.append(("requires", f"needs {name} of {least:.0f}, and the backend {has}"))
    return next((rule for rule in rules if rule[0].lower() not in settings.run_skipped), None)


def again(job: Job, spec: BackendSpec, settings: Settings) -> str:
    """The command that runs this once more."""
    case = job.case
    words = ["--suite", case.fixture] if case.bundled else ["./" * case.fixture.startswith("-") + case.fixture]
    words += ["-k", case.name]
    words += ["--op", settings.op] if settings.op else []
    words += ["--tolerance", "auto"] if settings.auto_tolerance else []
    words += ["--run-skipped", "all"] if settings.run_skipped else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != Settings.timeout else []
    return f"gscheck run {' '.join(map(shell_word, words))} {spec.arguments()}"
