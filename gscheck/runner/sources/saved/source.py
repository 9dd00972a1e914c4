"""From bare arrays to a finished run with one result. The kernel has run already, so only the last step is left."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gscheck.core.backend import BackendId, BackendRecord, BackendSpec, Info
from gscheck.core.case import Case
from gscheck.core.observation import Observation, Returned
from gscheck.core.policy import Policy
from gscheck.core.result import FailureKind, Result, Status
from gscheck.core.run import Run, RunLog
from gscheck.errors import GscheckError
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.verdict import judge
from gscheck.ops import find_operator
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.asking import Oracle
from gscheck.oracle.expected import Answer, expect
from gscheck.oracle.weighing import weigh
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.options import RunOptions
from gscheck.runner.sources.saved.arrays import to_fixture_attrs, with_saved_arrays
from gscheck.runner.sources.saved.call import SavedCall, make_node
from gscheck.runner.sources.saved.slips import LIST_HINT, as_float32, find_slip

#: Reports call the unknown kernel by this label.
_LABEL = "actual"
_SPEC = BackendSpec(_LABEL, text=_LABEL, id=BackendId(_LABEL))


@dataclass(frozen=True)
class _Verdict:
    case: Case
    backend: BackendRecord
    result: Result


def judge_files(
    inputs: Sequence[Path],
    outputs: Sequence[Path],
    op: str,
    attributes: Mapping[str, object],
    policy: Policy,
    *,
    gpu: bool,
    again: str,
) -> Run:
    operator = find_operator(op)
    without_arrays = SavedCall(str(outputs[0]), operator, to_fixture_attrs(operator, attributes), (), (), gpu)
    return judge_given(with_saved_arrays(without_arrays, inputs, outputs), policy, gpu_option="--gpu", again=again)


def judge_given(given: SavedCall, policy: Policy, *, gpu_option: str, again: str = "") -> Run:
    """Raises GscheckError if the inputs are invalid. `gpu_option` is how the user sets `gpu`, for a hint to quote."""
    began = time.perf_counter()
    with Oracle() as oracle:
        try:
            verdict = _judge(given, policy, oracle)
        except GscheckError as error:
            lines = filter(None, [str(error), find_slip(given)])
            raise GscheckError("\n".join(lines)) from error
        # Reports group results by their fixture. With none, the operator's name takes its place.
        result = verdict.result.changed(fixture=given.operator.name)
        if result.broken:
            hint = _find_hint(result, given, policy, oracle, gpu_option)
            result = result.changed(details=(*result.details, hint) if hint else result.details, again=again)

    log = RunLog((verdict.backend,), (result,), seconds=time.perf_counter() - began)
    return conclude(Observed(log, lambda result: verdict.case, RunOptions(policy)))


def _judge(given: SavedCall, policy: Policy, oracle: Oracle) -> _Verdict:
    node, reference = make_node(given)
    call = given.operator.call(node)
    case = Case(given.name, given.operator.qualified_name, node, input_names=tuple(call.feeds))
    info = Info("the given outputs", version="", device="GPU" if given.gpu else "", gpu=given.gpu)
    backend = BackendRecord(_SPEC, info)
    expected: Expected | NothingExpected
    try:
        answer = oracle.answer(call) if reference is None else Answer(reference)
        expected = expect(case, policy.for_backend(info, case), lambda call: answer)
    except NoOracleError as error:
        expected = NothingExpected(str(error))
    observation = Observation(backend, Returned(given.outputs), node.opset, call=call)
    return _Verdict(case, backend, judge(case, observation, weigh(expected, observation)))


def _find_hint(failure: Result, given: SavedCall, policy: Policy, oracle: Oracle, gpu_option: str) -> str:
    """Look for a cause in how the arrays were passed, as the kernel itself may be right."""

    def passes(changed: SavedCall) -> bool:
        return _judge(changed, policy, oracle).result.status is Status.PASS

    if failure.failure is not FailureKind.WRONG_VALUES:
        return find_slip(given)
    if (narrowed := as_float32(given)) and passes(narrowed):
        return f"as float32 it passes; {LIST_HINT}"
    if not given.gpu and passes(replace(given, gpu=True)):
        return f"flushed subnormals explain it; if a GPU computed this, use {gpu_option}"
    return ""
