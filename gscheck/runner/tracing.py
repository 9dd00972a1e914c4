"""Find a short way to reproduce a failure that does not show when its case is simply run again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gscheck.model.backend import BackendSpec
from gscheck.model.result import Repeatability, Result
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
class Recipe:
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

    def find_recipe(self, job: Job, seconds_per_call: float) -> Recipe | None:
        for choose in (_the_call_before, _the_calls_that_fill_a_cache):
            jobs = [*choose(self._jobs_before(job), job), job]
            # It must fail twice, because a race may strike once by chance.
            if all(self.in_fresh_worker(jobs)[-1].broken for _ in range(2)):
                return Recipe(Repeatability.DEPENDS_ON_EARLIER_CALL, choose)

        calls = _HUNTING_CALLS
        if calls * seconds_per_call > _HUNTING_SECONDS:
            calls = max(2, int(_HUNTING_SECONDS / seconds_per_call))
        if self.in_fresh_worker([job], repeat=calls)[0].broken:
            return Recipe(Repeatability.NOT_REPEATABLE, _no_call, repeat=_SAFETY_FACTOR * calls)
        return None

    def command(self, job: Job, recipe: Recipe) -> str:
        if recipe.earlier is None:
            return whole_run_command(self.spec, self.options)
        options = replace(self.options, repeat=recipe.repeat)
        return rerun_command(job, self.spec, options, earlier=recipe.earlier(self._jobs_before(job), job))

    def _jobs_before(self, job: Job) -> Sequence[Job]:
        # A lane takes its jobs in the order of the run.
        history = next(history for history in self.histories if any(each is job for each in history))
        return [other for other in history if other.order < job.order]
