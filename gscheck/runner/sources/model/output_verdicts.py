"""Judge a model's outputs as the backend gives them with nothing exposed, and find out why a wrong one is wrong."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.observation import NotRun, Returned
from gscheck.core.result import FailureKind, Result, Status
from gscheck.errors import GscheckError
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.nodes import GraphNode
from gscheck.oracle.graph.reference import OWN_KERNELS
from gscheck.runner.sources.model.fusion import FusedFailure, FusionSearch
from gscheck.runner.sources.model.node_verdicts import RAN_ON_CPU, NodeVerdicts
from gscheck.runner.sources.model.tensor_verdict import LOST_IN_ROUNDING, TensorVerdict, judge_tensors, result_of_output
from gscheck.runner.sources.model.trial import Trial
from gscheck.runner.sources.model.witnesses import NEITHER, STORED, THE_BACKEND, describe_sides, title_of
from gscheck.text import plural


class OutputVerdicts:
    """The backend must have returned the outputs."""

    def __init__(self, trial: Trial, nodes: NodeVerdicts) -> None:
        self._trial = trial
        self._nodes = nodes
        self._model = trial.model
        #: The outputs that are judged.
        self.actual: Tensors = dict(zip(trial.output_names, trial.shipped.outputs or (), strict=True))
        trial.tick("outputs", 0, 1)
        random = list(filter(trial.is_random, self._model.nodes_behind(trial.output_names)))
        draws = [name for node in random for name in node.writes]
        with_draws = trial.expose(draws) if random and trial.runs_graphs else None
        #: What the reference starts from: the feeds, and the backend's random draws.
        self.known: Tensors = {**trial.feeds.arrays, **{name: with_draws.tensors[name] for name in draws if with_draws}}
        self.allowance = trial.allowance(trial.output_names, self.known)
        #: Set if the outputs depend on random draws. They can then be judged only in the run that shows those too.
        self.random_node: GraphNode | None = None
        if with_draws and self._depends_on_draws(with_draws.tensors):
            self.random_node = random[0]
            self.actual = {name: with_draws.tensors[name] for name in trial.output_names}
        self.fused: list[FusedFailure] = []
        self.verdicts = {name: self._judge(name) for name in trial.output_names}

    def _depends_on_draws(self, tensors: Tensors) -> bool:
        """Two runs may give the same by chance, or by a fixed seed. So the reference and the backend are both asked."""
        with_other_draws = self._trial.reference.run(self._trial.output_names, self._trial.feeds.arrays)
        if not all(np.array_equal(values, self.allowance.values[name]) for name, values in with_other_draws.items()):
            return True
        return not all(self.allowance.accepts(name, values, tensors[name]) for name, values in self.actual.items())

    # What is expected

    @cached_property
    def _given(self) -> dict[str, tuple[str, Array]]:
        """For each output whose expected values are not the reference's, their source and those values."""
        trial, stored = self._trial, self._trial.feeds.outputs
        if self.random_node:
            return {}  # Any other run had other draws.
        given = {name: (STORED, values) for name, values in stored.items()}
        if trial.against is None or len(stored) == len(trial.output_names):
            return given
        label, outcome = trial.against.backend.label, trial.shipped_on(trial.against).outcome
        if not isinstance(outcome, Returned):
            reason = outcome.reason if isinstance(outcome, NotRun) else outcome.message
            raise GscheckError(f"--against {label} does not run {self._model.label}: {reason}")
        return {name: (label, values) for name, values in zip(trial.output_names, outcome.outputs, strict=True)} | given

    def _is_like_reference(self, name: str, values: Array) -> bool:
        has_reference = isinstance(self.allowance.values[name], np.ndarray)
        return has_reference and self.allowance.accepts(name, values, self.allowance.expected(name))

    # One output

    def _judge(self, name: str) -> TensorVerdict:
        source, given = self._given.get(name, (OWN_KERNELS, None))
        blank = result_of_output(self._trial, name).changed(oracle=source, seconds=self._trial.shipped.seconds)
        expected = None if given is None else {name: given}
        verdict = judge_tensors(blank, self.allowance, {name: self.actual[name]}, expected)

        result, behind = verdict.result, self._model.nodes_behind([name], self.known)
        if result.broken:
            result = self._investigated(name, result, blank, behind)
        elif result.message == LOST_IN_ROUNDING and self._is_right_after_jumps(name, behind):
            result = result.changed(status=Status.PASS)
        if not result.broken:
            self._search_between_jumps(name, behind)
            result = self._unless_nan(name, self._unless_self_judged(result, behind), behind)
        if result.status is Status.PASS and (random := self._random_source(name)):
            message = f"it is right for the backend's draws at {random}, but those cannot be judged"
            result = result.changed(status=Status.UNVERIFIED, message=message)
        if result.status is Status.PASS and self._owes_nothing_to_the_device(name):
            result = result.changed(status=Status.UNSUPPORTED, message=RAN_ON_CPU)
        return TensorVerdict(result, verdict.criteria)

    def _owes_nothing_to_the_device(self, name: str) -> bool:
        """A static output, such as a shape, takes no values from the nodes behind it."""
        producer = self._model.producers.get(name)
        if producer is None or not self._trial.runs_graphs:
            return False
        nodes = [producer] if producer.is_static else self._model.nodes_behind([name])
        return all(map(self._trial.ran_on_cpu, nodes))

    def _random_source(self, name: str) -> GraphNode | None:
        nodes = self._model.nodes_behind([name]) if self.random_node else ()
        return next(filter(self._trial.is_random, nodes), None)

    def _is_right_after_jumps(self, name: str, behind: Sequence[GraphNode]) -> bool:
        """Jumps can make the allowance so wide that it shows nothing. The exposed run shows which ones were taken."""
        nodes, tensors = self._nodes, self._trial.exposure.tensors
        is_in_doubt = nodes.wrong(behind) or not (nodes.doubtful | nodes.disputed).isdisjoint(behind)
        has_jumps = bool(self._trial.reference.jumps_in(behind))
        return has_jumps and name in tensors and not is_in_doubt and self._follows(name, tensors, behind)

    def _search_between_jumps(self, name: str, behind: Sequence[GraphNode]) -> None:
        """Many quantising steps can move an output as far as a bug does, so there its passing says too little.

        With only the jumps exposed, a runtime still fuses the nodes between them, and each such group is judged alone.
        """
        reference, nodes = self._trial.reference, self._nodes
        steps = reference.jumps_in(behind).keys() - reference.choices_in(behind).keys()
        if not steps or not nodes.results or nodes.wrong(behind) or self._fused_behind(behind):
            return
        actual, plain = self.actual[name], self.allowance.values[name]
        if isinstance(plain, np.ndarray) and plain.shape == actual.shape:
            criterion = self.allowance.plain_criterion(name, self.allowance.expected(name))
            if not criterion.compare(actual).wrong_count:
                return
        search, exposed = self._fusion_search(name), steps | self._around_choices(behind)
        if found := search.first_failure(
            search.run_hiding([each for each in search.candidates if each not in exposed])
        ):
            self.fused.append(search.narrowed(found))

    def _fused_behind(self, behind: Sequence[GraphNode]) -> FusedFailure | None:
        return next((each for each in self.fused if each.nodes[-1] in behind), None)

    def _fusion_search(self, name: str) -> FusionSearch:
        """A node that could not be judged by itself would spoil the check of any group that it is in."""
        unjudged = {each for node in self._nodes.doubtful for each in (*node.data, *node.writes)}
        return FusionSearch(self._trial, name, kept_exposed={*self.known, *unjudged})

    def _around_choices(self, behind: Sequence[GraphNode]) -> set[str]:
        choices = self._trial.reference.choices_in(behind).values()
        return {each for node in choices for each in (*node.data, *node.writes)}

    def _unless_self_judged(self, result: Result, behind: Sequence[GraphNode]) -> Result:
        for node, oracle in self._trial.reference.oracles_of(behind).items():
            if result.judged and result.oracle == OWN_KERNELS and not oracle.is_independent:
                reason = (
                    f"only {oracle.name} can compute {node}, and it is under test; give --against or stored outputs"
                )
                return result.changed(status=Status.UNVERIFIED, message=reason)
        return result

    def _unless_nan(self, name: str, result: Result, behind: Sequence[GraphNode]) -> Result:
        """Only a stored output can say that a NaN is wanted, and even that cannot make a check of all NaN mean much."""
        is_nan = np.isnan(self.actual[name])
        if not is_nan.any() or (result.oracle == STORED and not is_nan.all()):
            return result
        count = int(is_nan.sum())
        message = f"NaN in {count:,} of {plural(is_nan.size, 'element')}"
        tensors = self._trial.exposure.tensors
        makers = (node for node in behind for each in node.writes if each in tensors and np.isnan(tensors[each]).any())
        if first := next(makers, None):
            message += f", which begins at {first}"
        if result.judged:
            message += f"; {title_of(result.oracle)} has it too, so suspect the model or its inputs"
        if self._trial.feeds.is_drawn:
            return result.changed(status=Status.UNVERIFIED, message=f"{message}; give --feeds")
        result = result.changed(status=Status.FAIL, failure=FailureKind.WRONG_VALUES, cause="NaN", message=message)
        return result.changed(elements=is_nan.size, wrong=count, nonfinite=count)

    # An output that is further off than the noisy runs explain

    def _investigated(self, name: str, failure: Result, blank: Result, behind: Sequence[GraphNode]) -> Result:
        nodes = self._nodes
        if any(map(self._trial.is_random, behind)):
            return blank.changed(message="it is random, or depends on draws that the backend does not show")
        if wrong := nodes.wrong(behind):
            leader = nodes.results[wrong[0]]
            return failure.changed(follows=leader.in_model.follows or leader.case, narrower=leader.evidence.narrower)
        if disputed := next((node for node in behind if node in nodes.disputed), None):
            failure = failure.changed(cause=f"the witnesses split at {disputed}")
            return failure.with_detail(f"{disputed}: {nodes.results[disputed].message}")

        # A jump can excuse the backend only if the expected values are right for the model in the first place.
        may_pass = name not in self._given or self._is_like_reference(name, self._given[name][1])
        if not may_pass and self._is_like_reference(name, self.actual[name]):
            cause = f"differs from {title_of(failure.oracle)}, but agrees with {title_of(OWN_KERNELS)}"
            return self._with_sides(name, failure.changed(cause=cause))

        passed = blank.changed(status=Status.PASS, elements=self.actual[name].size, precision=failure.precision)
        if doubtful := next((node for node in behind if node in nodes.doubtful), None):
            passed = blank.changed(message=f"it differs, but so does {doubtful}, which could not be judged")
        if name in self._trial.exposure.tensors and nodes.results:
            if may_pass and self._follows(name, self._trial.exposure.tensors, behind):
                return passed
            if found := self._searched(name, failure, passed if may_pass else None, behind):
                return found
        if may_pass and self.allowance.may_change_shape(name):
            return blank.changed(message="it differs, but rounding alone can change even its shape")
        return self._with_sides(name, failure)

    def _follows(self, name: str, tensors: Tensors, behind: Sequence[GraphNode]) -> bool:
        """Whether the output is that of another run of the backend, but for rounding that takes the same jumps.

        If each step of that run is right, then so is the output, however far the jumps have taken it.
        """
        actual, other = self.actual[name], tensors[name]
        if np.array_equal(actual, other) and actual.dtype == other.dtype:
            return True
        taken = {each: tensors[each] for each in self._trial.reference.jumps_in(behind) if each in tensors}
        allowance = self._trial.allowance([name], {**self.known, **taken}) if taken else self.allowance
        return allowance.accepts(name, actual, other)

    def _searched(
        self, name: str, failure: Result, passed: Result | None, behind: Sequence[GraphNode]
    ) -> Result | None:
        """Either nodes are wrong when they are fused, or the shipped run has taken other jumps than the exposed one.

        Exposing only the tensors around those jumps tells the two apart, as it prevents hardly any fusion.
        """
        found = self._fused_behind(behind)
        if found is None:
            search, around_choices = self._fusion_search(name), self._around_choices(behind)
            tensors = search.run_hiding([each for each in search.candidates if each not in around_choices])
            found = search.first_failure(tensors)
            if found is None and around_choices:
                if passed and tensors and self._follows(name, tensors, behind):
                    return passed
                found = search.first_failure(search.run_hiding(search.candidates))
            if found is None:
                return None
            found = search.narrowed(found)
            self.fused.append(found)
        return failure.changed(follows=self._trial.feeds.case_name(found.leader.name))

    @cached_property
    def _answers_of_witnesses(self) -> dict[str, Tensors]:
        trial, answers = self._trial, dict[str, Tensors]()
        for witness in trial.witnesses:
            call = trial.shipped.call
            outputs = witness.ask(call) if call and witness.is_independent and not self.random_node else None
            if outputs is not None and len(outputs) == len(trial.output_names):
                answers[witness.name] = dict(zip(trial.output_names, outputs, strict=True))
        return answers

    def _with_sides(self, name: str, failure: Result) -> Result:
        """Say whom each of the other witnesses agrees with."""
        answers = {witness: outputs[name] for witness, outputs in self._answers_of_witnesses.items()}
        if isinstance(self.allowance.values[name], np.ndarray):
            answers = {OWN_KERNELS: self.allowance.expected(name), **answers}
        source, expected = self._given.get(name) or (OWN_KERNELS, answers[OWN_KERNELS])
        answers.pop(source, None)

        parties = {title_of(source): expected, THE_BACKEND: self.actual[name]}
        sides = {}
        for witness, answer in answers.items():
            agreeing = (party for party, values in parties.items() if self.allowance.accepts(name, answer, values))
            sides[title_of(witness)] = next(agreeing, NEITHER)
        if sides:
            failure = failure.with_detail(describe_sides(sides))
        if name in self._trial.exposure.tensors and self._nodes.results:
            failure = failure.with_detail("no node was found to be wrong, by itself or fused with others")
        return failure
