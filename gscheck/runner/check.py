"""The whole flow from a case to its verdicts: plan, execute, judge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gscheck.core.backend import BackendRecord
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.observation import NodeRequest, NotRun, Observation, Request
from gscheck.core.result import Repeatability, Result, Status
from gscheck.judge.verdict import judge
from gscheck.oracle.expected import AskOracle, built_in_answer
from gscheck.runner.jobs import Job
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.runner.plan import requests_for
from gscheck.runner.prefetch import ExpectedOf, expectation_on_demand, with_prefetch
from gscheck.runner.rerun_command import rerun_command
from gscheck.runner.variants import (
    RequestsByVariant,
    deciding_variant,
    join_variants,
    with_variant_of,
)
from gscheck.text import all_of
from gscheck.workers.executor import Executor, execute


@dataclass(frozen=True)
class Checked:
    """What one backend did with one job, and the verdict on that."""

    observation: Observation
    result: Result
    #: What the result of a kernel package was joined from.
    by_variant: "Mapping[str, Checked]" = field(default_factory=dict, kw_only=True)


def check_jobs(
    jobs: Iterable[Job],
    executors: Sequence[Executor],
    options: RunOptions = DEFAULT_OPTIONS,
    oracle: AskOracle = built_in_answer,
    batch_size: int = 1,
) -> Iterator[list[Checked]]:
    """Run each job on every backend, and yield its verdicts in the order of `executors`."""
    jobs = (job.with_cached_inputs() for job in jobs)
    plans = ((job, [requests_for(job, executor.backend, options) for executor in executors]) for job in jobs)

    for job, planned in with_prefetch(plans, executors, batch_size):
        expected = expectation_on_demand(job, planned, options.policy, oracle)
        yield [
            _check_variants(job, requests, executor, expected, options)
            for requests, executor in zip(planned, executors, strict=True)
        ]


def _check_request(
    job: Job, request: Request | NotRun, executor: Executor, expected: ExpectedOf, options: RunOptions
) -> Checked:
    case = job.case_at_opset
    observation = execute(request, executor)
    result = judge(case, observation, expected(observation))
    result = repeated(options.repeat, result, case, request, expected, executor)
    if result.broken:
        result = follow_up(result, case, observation, expected, executor)
        spec = with_variant_of(observation.call, executor.backend.spec)
        result = result.changed(again=rerun_command(job, spec, options))
    return Checked(observation, job.placed(result))


def _check_variants(
    job: Job, requests: RequestsByVariant, executor: Executor, expected: ExpectedOf, options: RunOptions
) -> Checked:
    checked = {variant: _check_request(job, each, executor, expected, options) for variant, each in requests.items()}
    if "" in checked:
        return checked[""]
    results = {variant: each.result for variant, each in checked.items()}
    return Checked(checked[deciding_variant(results)].observation, join_variants(results), by_variant=checked)


def check_case(
    case: Case,
    executors: Sequence[Executor],
    options: RunOptions = DEFAULT_OPTIONS,
    oracle: AskOracle = built_in_answer,
) -> list[Checked]:
    """`check_jobs` for a single case."""
    (checked,) = check_jobs([Job(case)], executors, options, oracle)
    return checked


def outputs_for(case: Case, executor: Executor, options: RunOptions, variant: str = "") -> Sequence[Array] | None:
    """Run a case without judging it. `variant` names one of a kernel package's."""
    request = requests_for(Job(case), executor.backend, options).get(variant)
    return execute(request, executor).outputs if request else None


def repeated(
    count: int, result: Result, case: Case, request: Request | NotRun, expected: ExpectedOf, executor: Executor
) -> Result:
    """`result` is that of the first of `count` runs. The first failure among them stands for them all."""
    first_failure = result if result.broken else None
    runs, failures = 1, int(result.broken)
    latest = result
    # An error ends the series, since a crash or a time-out takes long and the next run would be in a new worker.
    while runs < count and latest.judged:
        observation = execute(request, executor)
        latest = judge(case, observation, expected(observation))
        runs += 1
        if latest.broken:
            failures += 1
            first_failure = first_failure or latest
    if first_failure is None or failures == runs:
        return result
    detail = f"{Repeatability.NOT_REPEATABLE}: it failed in {failures:,} of {runs:,} runs"
    details = (*first_failure.details, detail)
    return first_failure.changed(repeatability=Repeatability.NOT_REPEATABLE, details=details, sample=None)


def follow_up(result: Result, case: Case, observation: Observation, expected: ExpectedOf, executor: Executor) -> Result:
    """If a case failed that was handed over in an awkward way, try it the plain way, and say so if it passes then."""
    if observation.call is None or case.expect_error:
        return result
    for plainer, cause, detail in _plainer_calls(observation.call, observation.backend):
        retry = execute(NodeRequest(plainer), executor)
        if retry.outputs is not None and judge(case, retry, expected(retry)).status is Status.PASS:
            return result.changed(details=(detail,), sample=None, pattern=cause, cause=cause)
    return result


def _plainer_calls(call: Call, backend: BackendRecord) -> Iterator[tuple[Call, str, str]]:
    """Each comes with the cause of a failure that it does not have, and with what that suggests."""
    if call.dynamic_axes:
        detail = "it passes in a fresh session with fixed sizes, so a size may be kept from an earlier call"
        yield replace(call, dynamic_axes=False), "only with dynamic axes", detail
    if call.layouts and backend.setup.get("takes_layouts"):
        layouts = all_of(f"{name} is {layout}" for name, layout in call.layouts.items())
        detail = f"{layouts}, and it passes with the same values in contiguous memory; use the strides, or copy first"
        yield replace(call, layouts={}), "only with an input that is not contiguous", detail
