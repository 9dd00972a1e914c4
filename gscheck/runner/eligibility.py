"""Why a case is not run on a backend, and at which opsets it is offered if it is."""

from collections.abc import Sequence
from typing import NamedTuple

from gscheck.model.backend import BackendSpec, Info
from gscheck.model.case import Case
from gscheck.model.node import ONNX_DOMAIN, Node, Opset
from gscheck.model.result import Status
from gscheck.ops import find_operator
from gscheck.ops.signature import rank_refusal
from gscheck.runner.options import RunOptions


class Excuse(NamedTuple):
    status: Status
    message: str
    category: str = ""
    oracle: str = ""


def offers(case: Case, node: Node, info: Info, *, stated: bool) -> list[Opset]:
    """The opsets to offer a backend, in order. Older ones follow only if the user named none."""
    opset = node.opset
    if opset.domain != ONNX_DOMAIN:
        return [opset]
    low, high = info.opsets or (1, opset.version)
    opsets = [opset]
    if not stated:
        capped = (
            Opset(min(older.version, high)) for older in (opset, *find_operator(case.op).versions.older_opsets(opset))
        )
        opsets = [
            older
            for older in dict.fromkeys(capped)
            if not find_operator(case.op).versions.violation_if_moved(node, older, keep_meaning=True)
        ]
    return [offer for offer in opsets if low <= offer.version <= high]


def excuse(
    case: Case, node: Node, spec: BackendSpec, info: Info, opsets: Sequence[Opset], settings: RunOptions
) -> Excuse | None:
    if skip := _skip(case, info, settings):
        return skip
    if settings.graph and not info.runs_graphs:
        return Excuse(Status.UNSUPPORTED, "runs single operators, not the graph of --model")
    if not opsets and info.opsets:
        return Excuse(Status.UNSUPPORTED, f"takes opset {info.opsets[0]} to {info.opsets[1]}, got {node.opset}")
    first = node.tensors[0]
    if info.ranks and first.rank not in (ranks := range(info.ranks[0], info.ranks[1] + 1)):
        return Excuse(Status.UNSUPPORTED, rank_refusal(ranks, first.rank))
    if case.expect_error:
        return None if info.checks_inputs else Excuse(Status.UNSUPPORTED, "takes its inputs on trust")
    if spec.id == find_operator(case.op).oracle and not any(output.pinned for output in node.outputs):
        return Excuse(Status.UNVERIFIED, "nothing is pinned, and an oracle cannot judge itself", oracle=str(spec.id))
    return None


def _skip(case: Case, info: Info, settings: RunOptions) -> Excuse | None:
    """The rule that keeps this case off a GPU backend."""
    if not info.gpu or "all" in settings.run_skipped:
        return None
    rules = [(case.skip_gpu.category, case.skip_gpu.reason or "skipped on GPUs")] if case.skip_gpu else []
    rules += [("requires", f"needs the feature {f}") for f in case.requires.features if f not in info.features]
    for name, least in case.requires.limits.items():
        if info.limits.get(name, 0) < least:
            has = f"has {info.limits[name]:.0f}" if name in info.limits else "reports no such limit"
            rules.append(("requires", f"needs {name} of {least:.0f}, and the backend {has}"))
    skips = (Excuse(Status.SKIP, reason, category) for category, reason in rules)
    return next((skip for skip in skips if skip.category.lower() not in settings.run_skipped), None)
