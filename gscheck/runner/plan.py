"""The first step: decide what to ask of one backend for one job. It runs nothing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gscheck.core.backend import BackendRecord, Info, MissingKernel
from gscheck.core.case import Case, SkipRule
from gscheck.core.node import ONNX_DOMAIN, Node, Opset
from gscheck.core.observation import GraphRequest, NodeRequest, NotRun, RefusalRequest, Request
from gscheck.core.result import Status
from gscheck.fixture.export_names import ExportNames
from gscheck.judge.outputs import ORACLE_CANNOT_JUDGE_ITSELF
from gscheck.ops import find_operator
from gscheck.ops.signature import rank_refusal
from gscheck.runner.graph import Graph, GraphMismatchError
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.variants import RequestsByVariant


def requests_for(job: Job, backend: BackendRecord, options: RunOptions) -> RequestsByVariant:
    """The plan, after the backend's own hook has had its say."""
    request = plan(job, backend, options)
    if backend.calls_for is None or isinstance(request, NotRun):
        return {"": request}
    try:
        calls = backend.calls_for(request.call, job.case, job.export_names or ExportNames([job.case]))
    except NotImplementedError as error:
        return {"": NotRun(Status.UNSUPPORTED, str(error), request.call.opset)}
    if not isinstance(request, NodeRequest):
        return {"": request}
    return {variant: NodeRequest(call) for variant, call in calls.items()}


def plan(job: Job, backend: BackendRecord, options: RunOptions) -> Request | NotRun:
    if job.case.node is None:
        opset = options.graph.opset if options.graph else job.opset
        return NotRun(Status.UNVERIFIED, job.case.unbuildable_reason, opset)
    if options.graph:
        return _plan_graph(job, job.case.node, options.graph, backend, options)
    return _plan_node(job, job.case.node, backend, options)


def _plan_node(job: Job, node: Node, backend: BackendRecord, options: RunOptions) -> Request | NotRun:
    case = job.case_at_opset
    operator = find_operator(case.op)
    if job.opset:
        if violation := operator.versions.violation_if_moved(node, job.opset):
            return NotRun(Status.SKIP, violation.cause, job.opset, category="opset")
        node = replace(node, opset=job.opset)

    if skip := find_skip(case, backend.info, options.run_skipped, node.opset):
        return skip
    opsets = _opsets_to_offer(case, node, backend.info)
    if not opsets and backend.info.opsets:
        lowest, highest = backend.info.opsets
        return NotRun(Status.UNSUPPORTED, f"takes opset {lowest} to {highest}, got {node.opset}", node.opset)
    if ineligible := find_ineligibility(case, node, backend, node.opset):
        return ineligible
    if missing := find_missing_kernel(case, backend):
        return NotRun(Status.UNSUPPORTED, f"has no {missing.dtype} kernel for {missing.op}", node.opset)

    calls = [operator.call(node if opset == node.opset else replace(node, opset=opset)) for opset in opsets]
    if options.dynamic_axes:
        calls = [replace(call, dynamic_axes=True) for call in calls]
    if case.expect_error:
        return RefusalRequest(tuple(NodeRequest(call) for call in calls), _plan_control(job, opsets))
    return NodeRequest(calls[0], older_calls=tuple(calls[1:]))


def _plan_graph(job: Job, node: Node, graph: Graph, backend: BackendRecord, options: RunOptions) -> Request | NotRun:
    case = job.case
    try:
        positions = graph.match_inputs(case, node)
    except GraphMismatchError as error:
        return NotRun(Status.SKIP, str(error), graph.opset, category="model")

    if skip := find_skip(case, backend.info, options.run_skipped, graph.opset):
        return skip
    if not backend.info.runs_graphs:
        return NotRun(Status.UNSUPPORTED, "runs single operators, not the graph of --model", graph.opset)
    if ineligible := find_ineligibility(case, node, backend, graph.opset):
        return ineligible

    request = GraphRequest(graph.call_in_place_of(find_operator(case.op).call(node), positions), graph.opset)
    if case.expect_error:
        return RefusalRequest((request,), _plan_control(job, [graph.opset]))
    return request


def _plan_control(job: Job, opsets: Sequence[Opset]) -> NodeRequest | None:
    if job.control is None:
        return None
    operator = find_operator(job.case.op)
    first, *older = (operator.call(replace(job.control, opset=opset)) for opset in opsets)
    return NodeRequest(first, older_calls=tuple(older))


def _opsets_to_offer(case: Case, node: Node, info: Info) -> list[Opset]:
    """The opsets at which the backend may be given the case, the preferred one first.

    If the user named an opset, that is the only one. Otherwise older opsets follow, as long as they can express the
    case with the same meaning.
    """
    if node.opset.domain != ONNX_DOMAIN:
        return [node.opset]
    lowest, highest = info.opsets or (1, node.opset.version)
    opsets = [node.opset]
    if not case.opset_stated:
        versions = find_operator(case.op).versions
        candidates = [node.opset, *versions.older_opsets(node.opset)]
        capped = dict.fromkeys(Opset(min(opset.version, highest)) for opset in candidates)
        opsets = [opset for opset in capped if not versions.violation_if_moved(node, opset, keep_meaning=True)]
    return [opset for opset in opsets if lowest <= opset.version <= highest]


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
