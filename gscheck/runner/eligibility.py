"""The reasons not to send a case to a backend, as far as they can be told from what the backend says about itself."""

from collections.abc import Collection, Iterator

from gscheck.judge.outputs import ORACLE_CANNOT_JUDGE_ITSELF
from gscheck.model.backend import BackendRecord, Info, MissingKernel
from gscheck.model.case import Case, SkipRule
from gscheck.model.node import Node, Opset
from gscheck.model.request import NotRun
from gscheck.model.result import Status
from gscheck.ops import find_operator
from gscheck.ops.signature import rank_refusal


def find_skip(case: Case, info: Info, run_skipped: Collection[str], opset: Opset) -> NotRun | None:
    """The first of the fixture's rules that keeps the case off a GPU backend, and that `--run-skipped` leaves on."""
    if not info.gpu or "all" in run_skipped:
        return None
    for rule in _skip_rules(case, info):
        if rule.category.lower() not in run_skipped:
            return NotRun(Status.SKIP, rule.reason, opset, category=rule.category)
    return None


def _skip_rules(case: Case, info: Info) -> Iterator[SkipRule]:
    if case.skip_gpu:
        yield SkipRule(case.skip_gpu.category, case.skip_gpu.reason or "skipped on GPUs")
    for feature in case.requires.features:
        if feature not in info.features:
            yield SkipRule("requires", f"needs the feature {feature}")
    for name, minimum in case.requires.limits.items():
        if info.limits.get(name, 0) < minimum:
            has = f"has {info.limits[name]:.0f}" if name in info.limits else "reports no such limit"
            yield SkipRule("requires", f"needs {name} of {minimum:.0f}, and the backend {has}")


def find_missing_kernel(case: Case, backend: BackendRecord) -> MissingKernel | None:
    for missing in backend.missing_kernels:
        tensors = case.node.tensors if case.node else ()
        if any(tensor.dtype == missing.dtype for tensor in tensors) and find_operator(case.op).name == missing.op:
            return missing
    return None


def find_ineligibility(case: Case, node: Node, backend: BackendRecord, opset: Opset) -> NotRun | None:
    """Why the backend cannot take the case, or why its answer could not be judged."""
    info = backend.info
    if info.ranks:
        lowest, highest = info.ranks
        rank = node.tensors[0].rank
        if not lowest <= rank <= highest:
            return NotRun(Status.UNSUPPORTED, rank_refusal(range(lowest, highest + 1), rank), opset)
    if case.expect_error:
        return None if info.checks_inputs else NotRun(Status.UNSUPPORTED, "takes its inputs on trust", opset)
    oracle = find_operator(case.op).oracle
    if backend.spec.id == oracle and not any(output.pinned for output in node.outputs):
        return NotRun(Status.UNVERIFIED, ORACLE_CANNOT_JUDGE_ITSELF, opset, oracle=str(oracle))
    return None
