"""Check a job that may be too large for this machine, so that it costs one result and not the whole run."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NoReturn

from gscheck.core.observation import Observation, OutOfMemory
from gscheck.judge.verdict import judge
from gscheck.oracle.expected import AskOracle
from gscheck.runner.check import Checked, check_jobs
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import rerun_command
from gscheck.workers.executor import Executor

#: A container's memory limit, under version 2 and version 1 of Linux's control groups.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def check_alone(job: Job, executors: Sequence[Executor], options: RunOptions, oracle: AskOracle) -> list[Checked]:
    """`check_jobs` for one job. If memory runs out, the job is an `error` on each backend that would have run it."""
    # Linux would grant more memory than there is, and kill gscheck later, when it is used.
    attempt = job if _least_bytes_needed(job, len(executors)) <= _total_memory() else _with_unbuildable_inputs(job)
    try:
        (checked,) = check_jobs([attempt], executors, options, oracle)
        return checked
    except MemoryError:
        pass  # The traceback holds the arrays, so the rest is done once it is gone.
    for executor in executors:
        executor.reset()  # It may be in the middle of a call or of a message.
    if len(executors) == 1:
        return [_out_of_memory(job, executors[0], options)]
    # Some of the backends may skip the job, and one at a time takes less memory.
    return [checked for executor in executors for checked in check_alone(job, [executor], options, oracle)]


def _least_bytes_needed(job: Job, backend_count: int) -> int:
    """gscheck and each worker hold every tensor. gscheck also holds the outputs that each worker returns."""
    output_bytes = sum(output.nbytes for output in job.case.node.outputs) if job.case.node else 0
    return (1 + backend_count) * job.nbytes + backend_count * output_bytes


@cache
def _total_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in filter(Path.is_file, _CONTAINER_LIMITS):
        if (limit := path.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def _with_unbuildable_inputs(job: Job) -> Job:
    def refuse() -> NoReturn:
        raise MemoryError

    node = job.case.node
    assert node is not None, "a job that has no node has no size"
    inputs = tuple(tensor and replace(tensor, build=refuse) for tensor in node.inputs)
    return replace(job, case=replace(job.case, node=replace(node, inputs=inputs)))


def _out_of_memory(job: Job, executor: Executor, options: RunOptions) -> Checked:
    case = job.case_at_opset
    assert case.node is not None
    outcome = OutOfMemory(f"too large for this machine's memory: its tensors alone take {job.nbytes >> 20:,} MiB")
    observation = Observation(executor.backend, outcome, case.node.opset)
    again = rerun_command(job, executor.backend.spec, options)
    return Checked(observation, job.placed(replace(judge(case, observation, None), again=again)))
