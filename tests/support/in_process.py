"""Run a backend through the whole flow with no worker process, for tests that need thousands of runs."""

from gscheck.backends.python_function import FunctionBackend
from gscheck.backends.registry import parse_backend
from gscheck.core.backend import Info
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.run import RunLog
from gscheck.runner.check import check_jobs
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.workers.in_process import InProcessExecutor


def executor_for(backend, *, gpu=False):
    """`backend` is a started backend, or a kernel function."""
    if callable(backend):
        backend = FunctionBackend(backend, Info("kernel", "1", gpu=gpu))
    return InProcessExecutor(parse_backend("kernel=py:kernel:kernel"), backend)


def run_here(backend, cases, *, auto=False, gpu=False, policy=None, baseline=None):
    executor = executor_for(backend, gpu=gpu)
    options = RunOptions(policy=policy or Policy(ToleranceMode.AUTO if auto else ToleranceMode.FIXTURE))
    jobs = [Job(case, order) for order, case in enumerate(cases)]
    results = tuple(checked.result for (checked,) in check_jobs(jobs, [executor], options))
    log = RunLog((executor.backend,), results)
    return conclude(Observed(log, lambda result: jobs[result.order].case, options, [executor]), baseline)
