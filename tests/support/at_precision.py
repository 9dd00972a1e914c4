"""Run a kernel in this process under a policy that states a precision."""

import itertools

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.run import RunLog
from gscheck.diagnose.examining import examine_failures
from gscheck.runner.check import check_jobs
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.summary import summarise
from gscheck.tools.fuzz.campaign import Draws
from tests.support.cases import GRID_SAMPLE
from tests.support.in_process import executor_for


def run_at(backend, cases, precision=None, positions=None, *, gpu=False):
    executor = executor_for(backend, gpu=gpu)
    policy = Policy(precision=precision, position_precision=positions)
    jobs = list(map(Job, cases, itertools.count()))
    results = tuple(checked.result for (checked,) in check_jobs(jobs, [executor], RunOptions(policy=policy)))
    log = RunLog((executor.backend,), results)
    return summarise(examine_failures(log, lambda result: jobs[result.order].case, policy))


def fuzzed_cases(count, seed=0):
    """The cases that `gscheck fuzz` draws for a backend that declines none."""
    draws = Draws(GRID_SAMPLE.fuzzer, seed)
    return (Case(str(number), GRID_SAMPLE.qualified_name, draws.node(number)) for number in range(count))
