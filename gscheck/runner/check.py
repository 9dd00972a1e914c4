"""The whole flow from a case to its verdicts: plan, execute, judge."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gscheck.execute.executor import Executor, execute
from gscheck.judge.expected import ComputeOutputs, built_in_reference
from gscheck.judge.verdict import judge
from gscheck.model.case import Case
from gscheck.model.observation import Observation
from gscheck.model.result import Result
from gscheck.runner.follow_up import follow_up, repeated
from gscheck.runner.jobs import Job
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.runner.plan import plan
from gscheck.runner.prefetch import expectation_on_demand, with_prefetch
from gscheck.runner.rerun_command import rerun_command


@dataclass(frozen=True)
class Checked:
    """What one backend did with one job, and the verdict on that."""

    observation: Observation
    result: Result


def check_jobs(
    jobs: Iterable[Job],
    executors: Sequence[Executor],
    options: RunOptions = DEFAULT_OPTIONS,
    oracle: ComputeOutputs = built_in_reference,
    batch_size: int = 1,
) -> Iterator[list[Checked]]:
    """Run each job on every backend, and yield its verdicts in the order of `executors`."""
    jobs = (job.with_cached_inputs() for job in jobs)
    plans = ((job, [plan(job, executor.backend, options) for executor in executors]) for job in jobs)

    for job, requests in with_prefetch(plans, executors, batch_size):
        case = job.case_at_opset
        expected = expectation_on_demand(job, requests, options.policy, oracle)
        checked = []
        for request, executor in zip(requests, executors, strict=True):
            observation = execute(request, executor)
            result = judge(case, observation, None if observation.outputs is None else expected(executor.backend.info))
            result = repeated(options.repeat, result, case, request, expected, executor)
            if result.broken:
                result = follow_up(result, case, observation, expected, executor)
                result = result.changed(again=rerun_command(job, executor.backend.spec, options))
            checked.append(Checked(observation, job.placed(result)))
        yield checked


def check_case(
    case: Case,
    executors: Sequence[Executor],
    options: RunOptions = DEFAULT_OPTIONS,
    oracle: ComputeOutputs = built_in_reference,
) -> list[Checked]:
    """`check_jobs` for a single case."""
    (checked,) = check_jobs([Job(case)], executors, options, oracle)
    return checked
