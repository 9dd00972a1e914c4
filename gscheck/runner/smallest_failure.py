"""Run one case of a finding again, and find the smallest call that fails as it does."""

import time
from dataclasses import replace

from gscheck.backends.registry import FILES_KIND
from gscheck.execute.executor import Executor
from gscheck.fixture.export_names import ExportNames
from gscheck.judge.diagnosis.search import suspects_among
from gscheck.judge.expected import AskOracle, Expected, built_in_answer, expect
from gscheck.judge.failing_call import FailingCall
from gscheck.judge.outputs import fitted_criteria
from gscheck.judge.outside.weighing import weigh, without_backend
from gscheck.model.case import Case
from gscheck.model.result import Result
from gscheck.model.run import Finding
from gscheck.model.tensor import Output
from gscheck.ops import find_operator
from gscheck.runner.jobs import Job
from gscheck.runner.memory import check_alone
from gscheck.runner.options import RunOptions
from gscheck.runner.shrinker import Shrinker, fault_of, with_diagnosis_of

#: Shrinking seldom takes this long, unless each attempt hangs or needs a new worker.
_MAX_SHRINKING_SECONDS = 20


def smallest_failing_call(
    case: Case,
    finding: Finding,
    executor: Executor,
    options: RunOptions,
    oracle: AskOracle,
    *,
    export_names: ExportNames | None = None,
) -> FailingCall | None:
    """None if the case does not fail as the finding's first result did. Only `files:` needs the `export_names`."""
    failing = failing_call_of(Job(case, export_names=export_names), finding, executor, options, oracle)
    if failing is None or not _can_shrink(case, executor, options):
        return failing
    smaller = _smaller_case(case, failing.result, finding, executor, options)
    if smaller is None:
        return failing
    return failing_call_of(Job(smaller), finding, executor, options, oracle) or failing


def failing_call_of(
    job: Job, finding: Finding, executor: Executor, options: RunOptions, oracle: AskOracle = built_in_answer
) -> FailingCall | None:
    """Run a job once, as it is. None if it does not fail as the finding's first result did."""
    case = job.case_at_opset
    (checked,) = check_alone(job, [executor], replace(options, repeat=1), oracle)
    observation, result = checked.observation, checked.result
    if observation.call is None or not result.broken or result.failure is not finding.results[0].failure:
        return None

    expected = expect(case, options.policy.for_backend(executor.backend.info, case), oracle)
    expected = without_backend(expected) if observation.outputs is None else weigh(expected, observation)
    criteria = fitted_criteria(observation.outputs or (), expected.criteria) if isinstance(expected, Expected) else ()
    return FailingCall(observation, tuple(criteria), with_diagnosis_of(finding, result), case.expect_error)


def _can_shrink(case: Case, executor: Executor, options: RunOptions) -> bool:
    """The graph of `--model` has its own attributes, and saved outputs answer only the case that was exported."""
    takes_other_cases = options.graph is None and executor.backend.spec.id.kind != FILES_KIND
    return takes_other_cases and not case.expect_error and find_operator(case.op).fuzzer is not None


def _smaller_case(case: Case, result: Result, finding: Finding, executor: Executor, options: RunOptions) -> Case | None:
    assert case.node is not None
    paths = [find_operator(case.op).traits(case.node)]
    faults = _telling_faults(case, result, finding, executor, options)
    shrinker = Shrinker(finding, executor, replace(options, repeat=1), faults, paths)

    # A smaller case has no pin and no tolerance, so the failure must show without them.
    outputs = tuple(Output(output.name, output.dtype, output.shape) for output in case.node.outputs)
    plain = replace(case, node=replace(case.node, outputs=outputs))
    failure = shrinker.failure_of(plain)
    if failure is None:
        return None
    smaller = None
    for step, _ in shrinker.steps(plain, failure, deadline=time.monotonic() + _MAX_SHRINKING_SECONDS):
        smaller = step
    return smaller


def _telling_faults(case: Case, result: Result, finding: Finding, executor: Executor, options: RunOptions) -> set[str]:
    """The finding's own fault, which a smaller case must show, or else those that it must not.

    A run of a few cases need not have met the backend's other bugs. So a failure that has no name is kept away from
    every fault of the catalogue that does not fit it already.
    """
    if name := fault_of(finding):
        return {name}
    catalogue = find_operator(case.op).catalogue
    names = {fault.name for fault in catalogue.faults} if catalogue else set()
    policy = options.policy.for_backend(executor.backend.info, case)
    return names - {suspect.name for suspect in suspects_among(names, case, result, policy)}
