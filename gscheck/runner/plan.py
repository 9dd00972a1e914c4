"""The first step: decide what to ask of one backend for one job. It runs nothing."""

from collections.abc import Sequence
from dataclasses import replace

from gscheck.backends.export_layout import ExportedCall
from gscheck.backends.registry import FILES_KIND
from gscheck.fixture.export_names import ExportNames
from gscheck.model.backend import BackendRecord, Info
from gscheck.model.case import Case
from gscheck.model.node import ONNX_DOMAIN, Node, Opset
from gscheck.model.request import GraphRequest, NodeRequest, NotRun, RefusalRequest, Request
from gscheck.model.result import Status
from gscheck.ops import find_operator
from gscheck.runner.eligibility import find_ineligibility, find_missing_kernel, find_skip
from gscheck.runner.graph import Graph, GraphMismatchError
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions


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
    if backend.spec.id.kind == FILES_KIND:
        return _plan_reading_files(job, node)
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


def _plan_reading_files(job: Job, node: Node) -> Request | NotRun:
    """The device has run already, on the case as `export` wrote it, so nothing else can be asked of it."""
    case = job.case
    if case.expect_error:
        return NotRun(Status.UNSUPPORTED, "files cannot show that a device refused invalid inputs", node.opset)
    if case.node and case.node.opset != node.opset:
        return NotRun(Status.UNSUPPORTED, f"`export` writes the case at {case.node.opset}", node.opset)
    names = job.export_names or ExportNames([case])
    call = find_operator(case.op).call(node)
    return NodeRequest(ExportedCall(**vars(call), folder=names.of(case), next_namesake=names.of_next_namesake(case)))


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
