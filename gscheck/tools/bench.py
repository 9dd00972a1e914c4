"""The lane of `gscheck bench`. It judges a job on every backend, and times those that get it right and stay right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, combinations
from pathlib import Path
from typing import NamedTuple

from gscheck import bundled
from gscheck.backends.guards import checksum
from gscheck.backends.registry import replays
from gscheck.core.backend import BackendSpec
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.observation import Declined, Outcome, Raised, Returned
from gscheck.core.result import Repeatability, Result, Status, Timing
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError
from gscheck.fixture.loading import load_or_default
from gscheck.fixture.manifest import untested_package_notices
from gscheck.judge.verdict import judge
from gscheck.report.console import progress_bar
from gscheck.report.files import Reports
from gscheck.report.output import warn
from gscheck.report.overwriting import files_of_backends
from gscheck.runner.check import Checked
from gscheck.runner.conclusion import conclude
from gscheck.runner.default_operators import stated_operators
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.prefetch import ExpectedOf, expectation_on_demand
from gscheck.runner.rerun_command import rerun_command
from gscheck.runner.sources.fixtures import FixtureRun
from gscheck.runner.variants import join_variants, with_variant_of
from gscheck.workers.timing import TimingTurn
from gscheck.workers.worker import Worker

#: The budget is spent in at least this many turns, so that a slow spell of the machine touches all backends alike.
_TURNS = 5
_MAX_TURN_SECONDS = 0.2
#: A kernel that is too slow for its budget still gets this many runs, as a spread needs them.
_MIN_RUNS = 3
_WHILE_TIMED = "this happened while it was timed, after its first answer had passed"


class _Question(NamedTuple):
    """A job, and what it expects. The reference runs only if an answer has to be judged."""

    job: Job
    expected: ExpectedOf


@dataclass
class _Contender:
    """One backend, or one variant of a kernel package, on one job."""

    worker: Worker
    variant: str
    checked: Checked
    seconds: list[float] = field(default_factory=list)
    method: str = ""
    spent: float = 0.0
    later_failure: Result | None = None

    @property
    def is_right(self) -> bool:
        result = self.checked.result
        # Refusing invalid inputs is a pass too, and so is an empty output, but neither has a kernel to time.
        return result.status is Status.PASS and result.counts.elements > 0 and self.later_failure is None

    @property
    def call(self) -> Call:
        assert self.checked.observation.call is not None
        return self.checked.observation.call

    def wants_a_turn(self, budget: float) -> bool:
        return self.is_right and (self.spent < budget or len(self.seconds) < _MIN_RUNS)

    def take_turn(self, length: float, question: _Question) -> None:
        reply = self.worker.take_turn(TimingTurn(self.call, length))
        if not self._is_first_answer(reply.outcome):
            self._judge(question, self.call, reply.outcome, _WHILE_TIMED)
        if reply.samples is not None:
            self.seconds += reply.samples.seconds
            self.method = reply.samples.method
            self.spent += max(length, sum(reply.samples.seconds))

    def try_other_values(self, name: str, question: _Question) -> None:
        """A kernel that keeps its first answer is right in every timed run, since those all have the same inputs."""
        assert question.job.case.node is not None
        call = replace(self.call, inputs=question.job.case.node.build_inputs())
        outcome = self.worker.ask(call).outcome
        if self._is_first_answer(outcome):
            note = f'this is with the values of "{name}" in reverse order, for which it gave its first answer again'
            self._judge(question, call, outcome, note)

    def _is_first_answer(self, outcome: Outcome) -> bool:
        first = self.checked.observation.outputs or ()
        return isinstance(outcome, Returned) and list(map(_summary, outcome.outputs)) == list(map(_summary, first))

    def _judge(self, question: _Question, call: Call, outcome: Outcome, note: str) -> None:
        if isinstance(outcome, Declined):
            outcome = Raised(outcome.message)  # A backend that has just run a call cannot decline it.
        observation = replace(self.checked.observation, outcome=outcome, call=call)
        result = judge(question.job.case_at_opset, observation, question.expected(observation))
        if result.broken:
            # It has just passed this case, so an ordinary repeat would show nothing, and no fault can be matched.
            result = result.changed(repeatability=Repeatability.DEPENDS_ON_EARLIER_CALL, sample=None)
            self.later_failure = result.with_detail(note)

    def result(self, job: Job, options: RunOptions) -> Result:
        if self.later_failure:
            again = rerun_command(job, with_variant_of(self.call, self.worker.spec), options, command="bench")
            return job.placed(self.later_failure.changed(again=again))
        if not self.seconds:
            return self.checked.result
        timing = Timing.of(self.seconds, variant=self.variant, method=self.method, nbytes=job.nbytes)
        return self.checked.result.changed(timings=(timing,))


class BenchLane(Lane):
    """It must be a run's only lane. It does one thing at a time, so nothing else of the run works while it times."""

    def __init__(self, specs: Sequence[BackendSpec], timeout: float, budget: float) -> None:
        """`budget` is the time for which each backend or variant is timed on each job."""
        super().__init__(specs, timeout)
        self._budget = budget

    def check(self, jobs: Iterable[Job], batch_size: int) -> Iterator[list[Checked]]:
        return map(self.check_alone, jobs)

    def check_alone(self, job: Job) -> list[Checked]:
        all_checked = super().check_alone(job)
        by_backend = []
        for worker, checked in zip(self.workers, all_checked, strict=True):
            assert isinstance(worker, Worker)
            parts = checked.by_variant or {"": checked}
            by_backend.append([_Contender(worker, variant, part) for variant, part in parts.items()])

        everyone = [contender for contenders in by_backend for contender in contenders]
        self._take_turns(everyone, self._question(job))
        for name, other_job in _with_other_values(job):
            question = self._question(other_job)
            for contender in everyone:
                if contender.is_right:
                    contender.try_other_values(name, question)
        pairs = zip(all_checked, by_backend, strict=True)
        return [replace(checked, result=self._joined_result(contenders, job)) for checked, contenders in pairs]

    def _question(self, job: Job) -> _Question:
        return _Question(job, expectation_on_demand(job, (), self._options.policy, self.oracle.answer))

    def _take_turns(self, contenders: Sequence[_Contender], question: _Question) -> None:
        length = min(self._budget / _TURNS, _MAX_TURN_SECONDS)
        while waiting := [each for each in contenders if each.wants_a_turn(self._budget)]:
            for contender in waiting:
                contender.take_turn(length, question)

    def _joined_result(self, contenders: Sequence[_Contender], job: Job) -> Result:
        results = {contender.variant: contender.result(job, self._options) for contender in contenders}
        return results[""] if "" in results else join_variants(results)


def _summary(output: Array) -> tuple[object, ...]:
    return output.dtype, output.shape, checksum(output)


def _with_other_values(job: Job) -> Iterator[tuple[str, Job]]:
    """For each input that holds data, its name and the job with that input reversed. The pins no longer apply.

    Any input but the first is reversed row by row, so that a point or a box stays whole. If it has only one axis, it is
    a list of sizes or the like, and is left alone.
    """
    node = job.case.node
    if node is None:
        return
    outputs = tuple(output.without_pin() for output in node.outputs)
    for position, tensor in enumerate(node.inputs):
        if tensor and tensor.size and not tensor.initializer and (position == 0 or tensor.rank > 1):
            reverse = replace(tensor, build=partial(_reversed, tensor, tensor.shape[-1] if position else 1))
            inputs = (*node.inputs[:position], reverse, *node.inputs[position + 1 :])
            other_case = replace(job.case, node=replace(node, inputs=inputs, outputs=outputs))
            yield tensor.name, replace(job, case=other_case).with_cached_inputs()


def _reversed(tensor: Tensor, row_length: int) -> Array:
    return tensor.array().reshape(-1, row_length)[::-1].copy().reshape(tensor.shape)


def bench(
    paths: Sequence[Path],
    suites: Sequence[str],
    patterns: Sequence[str],
    ids: Sequence[str],
    specs: Sequence[BackendSpec],
    options: RunOptions,
    budget: float,
    reports: Reports,
    *,
    names_backends: bool,
) -> int:
    """Returns the exit code."""
    if any(map(replays, specs)):
        raise GscheckError("files: reads outputs that a device has already made, so there is no kernel to time")
    is_chosen = bool(paths or suites or ids)
    if not is_chosen:
        suites = (bundled.BENCH_SUITE,)
    with BenchLane(specs, options.timeout, budget) as lane:
        fixtures = load_or_default(
            paths, suites, options.op, ids, operators=() if options.op or is_chosen else stated_operators(lane)
        )
        source = FixtureRun(fixtures, options, patterns, ids)
        warn(fixtures.problems)
        reports.require_safe(chain(source.files(), files_of_backends(specs)))
        with progress_bar(animated=False) as progress:
            observed = source.run(lane, progress, failure_limit=None, baseline=None)
    notices = _twin_notices(specs) if names_backends else untested_package_notices(fixtures.packages)
    return reports.write(conclude(observed.with_notices(*notices)))


def _twin_notices(specs: Sequence[BackendSpec]) -> Iterator[str]:
    """An -O without a label goes to every backend that takes it, and can so turn a rival into a copy."""
    for first, second in combinations(specs, 2):
        if (first.id, first.options) == (second.id, second.options):
            yield f"{first.label} and {second.label} are the same kernel; -O LABEL.KEY=VALUE sets an option for one"
