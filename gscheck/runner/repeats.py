"""Run a few failures again, to tell a bug in the arithmetic from one that depends on the backend's state.

A kernel that keeps something from an earlier call, or that has a race, passes when its failing case is run alone. Its
user must be told so, and be given a command that does show the failure.
"""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from gscheck.core.backend import BackendSpec
from gscheck.core.result import FailureKind, Repeatability, Result
from gscheck.core.run import RepeatAfresh, RunLog
from gscheck.diagnose.cases import SMALL_SIZE, by_backend_and_operator, varied
from gscheck.errors import BackendUnavailableError
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import rerun_command, whole_run_command

# A race is hunted with this many calls, or with fewer if they would take longer than this.
_HUNTING_CALLS = 200
_HUNTING_SECONDS = 5.0
#: The `again:` command makes this many times as many calls, so that it seldom misses a race that the hunt has found.
_SAFETY_FACTOR = 10

#: Given the jobs that a worker ran before a failing job, it chooses the ones to run before that job again.
_ChooseEarlier = Callable[[Sequence[Job], Job], Sequence[Job]]

#: For each backend and operator, at most this many failures are repeated.
_MAX_REPEATED = 8
#: Each repeat of a crash costs a new worker.
_MAX_REPEATED_CRASHES = 1
#: Finding a recipe takes several new workers, so it is tried for at most this many of them.
_MAX_TRACED = 2
#: A repeat of these would take long, or is no call to the kernel at all.
_NEVER_REPEATED = (FailureKind.TIMEOUT, FailureKind.OUT_OF_MEMORY, FailureKind.INVALID_INPUT_ACCEPTED)
_EXPLANATIONS = {
    Repeatability.DEPENDS_ON_EARLIER_CALL: "it passes or fails according to what the backend has run before",
    Repeatability.NOT_REPEATABLE: "it passed when it was run again, so look for a race or for uninitialised memory",
}


def _no_call(earlier: Sequence[Job], job: Job) -> Sequence[Job]:
    return []


def _the_call_before(earlier: Sequence[Job], job: Job) -> Sequence[Job]:
    return earlier[-1:]


def _the_calls_that_fill_a_cache(earlier: Sequence[Job], job: Job) -> Sequence[Job]:
    """The very first call, the first with each of the job's input shapes and with all of them, and the last."""
    inputs = set(job.input_types_and_shapes)
    chosen = [*earlier[:1], *earlier[-1:]]
    for wanted in [*({each} for each in inputs), inputs]:
        chosen += [other for other in earlier if wanted.issubset(other.input_types_and_shapes)][:1]
    orders = {other.order for other in chosen}
    return [other for other in earlier if other.order in orders]


@dataclass(frozen=True)
class Reproduction:
    """How to make a backend's failures show again."""

    repeatability: Repeatability
    earlier: _ChooseEarlier | None  # None if it takes the whole run.
    repeat: int = 1


@dataclass(frozen=True)
class Tracer:
    """For one backend. Each of its trials starts a new worker, so the run's own workers must have been closed."""

    spec: BackendSpec
    options: RunOptions
    #: For each lane, the jobs that the backend ran there, in order.
    histories: Sequence[Sequence[Job]]

    def in_fresh_worker(self, jobs: Sequence[Job], repeat: int = 1) -> list[Result]:
        with Lane([self.spec], self.options.timeout) as lane:
            lane.join_run(jobs, replace(self.options, repeat=repeat))
            lane.wait_for_backends()
            return [checked.result for job in jobs for checked in lane.check_alone(job)]

    def find_recipe(self, job: Job, seconds_per_call: float) -> Reproduction | None:
        for choose in (_the_call_before, _the_calls_that_fill_a_cache):
            jobs = [*choose(self._jobs_before(job), job), job]
            # It must fail twice, because a race may strike once by chance.
            if all(self.in_fresh_worker(jobs)[-1].broken for _ in range(2)):
                return Reproduction(Repeatability.DEPENDS_ON_EARLIER_CALL, choose)

        calls = _HUNTING_CALLS
        if calls * seconds_per_call > _HUNTING_SECONDS:
            calls = max(2, int(_HUNTING_SECONDS / seconds_per_call))
        if self.in_fresh_worker([job], repeat=calls)[0].broken:
            return Reproduction(Repeatability.NOT_REPEATABLE, _no_call, repeat=_SAFETY_FACTOR * calls)
        return None

    def command(self, job: Job, recipe: Reproduction) -> str:
        if recipe.earlier is None:
            return whole_run_command(self.spec, self.options)
        options = replace(self.options, repeat=recipe.repeat)
        return rerun_command(job, self.spec, options, earlier=recipe.earlier(self._jobs_before(job), job))

    def _jobs_before(self, job: Job) -> Sequence[Job]:
        # A lane takes its jobs in the order of the run.
        history = next(history for history in self.histories if any(each is job for each in history))
        return [other for other in history if other.order < job.order]


def repeat_failures(
    log: RunLog, jobs: Sequence[Job], lanes: Sequence[Lane], options: RunOptions, is_known: Callable[[Result], bool]
) -> RepeatAfresh:
    """Repeat some failures of each backend in the same worker, and close the lanes. Returns the second step."""
    all_repeats = [_Repeats(record.spec, log.on(record.label), jobs, is_known) for record in log.backends]
    for lane in lanes:
        if not lane.is_closed:
            for repeats in all_repeats:
                repeats.in_same_worker(lane)
            lane.close()  # Some devices take only one client.

    def in_fresh_workers(results: Sequence[Result], explained: Collection[int]) -> list[Result]:
        changed: dict[tuple[str, int], Result] = {}
        for record, repeats in zip(log.backends, all_repeats, strict=True):
            own = [result for result in results if result.backend == record.label]
            settled = {results[place].facts.order for place in explained if results[place].backend == record.label}
            with contextlib.suppress(BackendUnavailableError):  # If it does not start again, nothing more can be said.
                changed |= {
                    (each.backend, each.facts.order): each for each in repeats.conclusions(own, settled, lanes, options)
                }
        return [changed.get((each.backend, each.facts.order), each) for each in results]

    return in_fresh_workers


class _Repeats:
    """For one backend. Results and jobs are matched by their `order`."""

    def __init__(
        self, spec: BackendSpec, results: Sequence[Result], jobs: Sequence[Job], is_known: Callable[[Result], bool]
    ) -> None:
        self._spec = spec
        self._jobs = jobs
        self._chosen = _failures_to_repeat(results, is_known)
        self._passed_in_same_worker: set[int] = set()

    def in_same_worker(self, lane: Lane) -> None:
        for failure in self._chosen:
            if (
                failure.facts.order in lane.history
                and not lane.check_again(self._jobs[failure.facts.order], self._spec).broken
            ):
                self._passed_in_same_worker.add(failure.facts.order)

    def conclusions(
        self, results: Sequence[Result], settled: Collection[int], lanes: Sequence[Lane], options: RunOptions
    ) -> Iterator[Result]:
        """Repeat the failures in a fresh worker too, and yield the results of which the repeats say something.

        That worker is spared if they are all `settled`: a fault gives their values, and no pass refutes it.
        """
        if not self._chosen:
            return
        ran = {result.facts.order for result in results if result.judged or result.broken}
        histories = [[self._jobs[order] for order in lane.history if order in ran] for lane in lanes]
        tracer = Tracer(self._spec, options, histories)
        in_doubt = [self._jobs[failure.facts.order] for failure in self._chosen if failure.facts.order not in settled]
        in_fresh_worker = tracer.in_fresh_worker(in_doubt) if in_doubt else []
        passed = self._passed_in_same_worker | {result.facts.order for result in in_fresh_worker if not result.broken}
        steady = {failure.facts.order for failure in self._chosen} - passed
        recipe = self._find_recipe(passed, tracer) if passed else None

        for result in results:
            if result.facts.order in steady:
                yield result.changed(repeatability=Repeatability.REPEATABLE)
            elif recipe and result.broken and not result.evidence.repeatability:
                # The failures that were not repeated probably have the same cause, and need the same kind of command.
                failure = replace(result, again=tracer.command(self._jobs[result.facts.order], recipe))
                yield _marked(failure, recipe.repeatability) if result.facts.order in passed else failure

    def _find_recipe(self, passed: set[int], tracer: Tracer) -> Reproduction:
        """The smallest failures are tried, because a report shows the smallest."""
        unsteady = [failure for failure in self._chosen if failure.facts.order in passed]
        for failure in sorted(unsteady, key=lambda result: (result.facts.size, result.facts.order))[:_MAX_TRACED]:
            if recipe := tracer.find_recipe(self._jobs[failure.facts.order], failure.seconds):
                return recipe
        if self._passed_in_same_worker:
            return Reproduction(Repeatability.NOT_REPEATABLE, earlier=None)
        return Reproduction(Repeatability.DEPENDS_ON_EARLIER_CALL, earlier=None)


def _failures_to_repeat(results: Sequence[Result], is_known: Callable[[Result], bool]) -> list[Result]:
    def is_worth_it(result: Result) -> bool:
        is_settled = result.evidence.repeatability is not None  # By `--repeat`.
        return result.broken and result.failure not in _NEVER_REPEATED and not is_settled and not is_known(result)

    if any(result.failure is FailureKind.GIVEN_UP for result in results):
        return []
    chosen: list[Result] = []
    for places in by_backend_and_operator(results):
        failures = [place for place in places if is_worth_it(results[place])]
        failures = [place for place in failures if results[place].facts.size <= SMALL_SIZE] or failures
        chosen += [results[place] for place in itertools.islice(varied(results, failures), _MAX_REPEATED)]
    crashes = [result for result in chosen if result.failure is FailureKind.CRASH]
    return [result for result in chosen if result.failure is not FailureKind.CRASH] + crashes[:_MAX_REPEATED_CRASHES]


def _marked(failure: Result, repeatability: Repeatability) -> Result:
    """Values that differ from one call to the next cannot be matched with a fault, so any match is by chance."""
    details = (*failure.details, f"{repeatability}: {_EXPLANATIONS[repeatability]}")
    return failure.changed(repeatability=repeatability, details=details, sample=None, suspects=(), overlaps=())
