"""All the results of one trial: those of its nodes in the graph's order, and then those of its outputs."""

from gscheck.core.case import Case
from gscheck.core.observation import Misbehaved, Returned
from gscheck.core.result import Result
from gscheck.judge.compare import Criterion
from gscheck.judge.verdict import with_misbehaviour, without_outputs
from gscheck.onnx_io.nodes import GraphNode
from gscheck.runner.sources.model.fusion import FusedFailure, as_failure_of_leader
from gscheck.runner.sources.model.node_verdicts import NodeVerdicts
from gscheck.runner.sources.model.output_verdicts import OutputVerdicts
from gscheck.runner.sources.model.remarks import Remarks
from gscheck.runner.sources.model.tensor_verdict import result_of_output
from gscheck.runner.sources.model.trial import Trial

_NOT_NUMBERS = "it is not a tensor of numbers, so gscheck cannot receive it"


class TrialResults:
    """Each mapping here goes by the name of a result's case."""

    def __init__(self, trial: Trial, *, with_remarks: bool = True) -> None:
        self.results: dict[str, Result] = {}
        self.static: set[str] = set()  # The nodes that only work on shapes and constants.
        self.cases: dict[str, Case] = {}  # The nodes that were judged as cases.
        self.fused: dict[str, FusedFailure] = {}
        #: The nodes that may differ from the reference without being wrong.
        self.unsettled: set[GraphNode] = set()
        self.hidden_type: str | None = None  # As in a CaseVerdict.
        self.output_criteria: tuple[Criterion, ...] = ()  # There are none unless every output has one.

        outcome = trial.shipped.outcome if trial.output_names else Returned(())
        #: If not, there is one result for the whole model, under the id of its first output.
        self.has_run = isinstance(outcome, Returned | Misbehaved)
        if not isinstance(outcome, Returned | Misbehaved):
            self._add(without_outputs(result_of_output(trial, trial.model.outputs[0].name), outcome))
            return

        nodes = NodeVerdicts(trial)
        self._add_nodes(nodes)
        self.unsettled = {*nodes.doubtful, *nodes.disputed, *filter(trial.is_random, nodes.results)}
        for value in trial.model.outputs:
            self._add(result_of_output(trial, value.name).changed(message=_NOT_NUMBERS))
        if trial.output_names:
            outputs = OutputVerdicts(trial, nodes)
            self._add_outputs(trial, outputs, Remarks(trial, nodes, outputs) if with_remarks else None)

    def _add(self, result: Result) -> None:
        self.results[result.case] = result

    def _add_nodes(self, nodes: NodeVerdicts) -> None:
        self.hidden_type = nodes.hidden_type
        self.static = {result.case for node, result in nodes.results.items() if node.is_static}
        self.cases = {case.name: case for case in nodes.cases.values()}
        for result in nodes.results.values():
            self._add(result)

    def _add_outputs(self, trial: Trial, outputs: OutputVerdicts, remarks: Remarks | None) -> None:
        for fused in outputs.fused:
            result, case = as_failure_of_leader(trial, fused)
            self._add(result)
            self.fused[result.case] = fused
            self.cases.pop(result.case, None)
            if case:
                self.cases[result.case] = case

        outcome = trial.shipped.outcome
        for name, verdict in outputs.verdicts.items():
            result = remarks.added_to(verdict.result) if remarks else verdict.result
            if isinstance(outcome, Misbehaved) and name == trial.output_names[0]:
                result = with_misbehaviour(result, outcome).changed(follows="")
            self._add(result)
        if all(verdict.criteria for verdict in outputs.verdicts.values()):
            self.output_criteria = tuple(verdict.criteria[name] for name, verdict in outputs.verdicts.items())
