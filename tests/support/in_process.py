"""Run a backend through the real judge with no worker process, where a test needs thousands of runs."""

from gscheck.backends.python_function import FunctionBackend
from gscheck.backends.registry import parse_backend
from gscheck.execute.oracle import Oracle
from gscheck.execute.serve import answer
from gscheck.judge.diagnose import rank_across
from gscheck.model.backend import Info
from gscheck.model.result import BackendRecord, Run
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.trial import run_jobs_in_turn


class Direct:
    def __init__(self, backend):
        self.backend, self.spec = backend, parse_backend("kernel=py:kernel:kernel")

    def send(self, call):
        self.call = call

    def receive(self):
        return answer(self.backend, self.call)

    def ask(self, call):
        return answer(self.backend, call)


def run_here(backend, cases, *, auto=False):
    """`backend` is a started backend, or a kernel function."""
    if callable(backend):
        backend = FunctionBackend(backend, Info("kernel", "1"))
    workers, settings, oracle = [(Direct(backend), backend.info)], RunOptions(auto_tolerance=auto), Oracle(60)
    jobs = (Job(case, order) for order, case in enumerate(cases))
    results = [result for (result,) in run_jobs_in_turn(jobs, workers, settings, oracle)]
    return Run((BackendRecord("kernel", "py:kernel:kernel", "kernel", "1"),), tuple(rank_across(results)))
