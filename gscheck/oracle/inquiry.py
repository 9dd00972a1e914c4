"""What can be found out about an outside oracle's answer to one case. Nothing is asked early, and nothing twice."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import FLOATS, PRECISION, Array, is_float, name_of, numpy_dtype, round_to
from gscheck.core.json_values import show
from gscheck.core.node import Call
from gscheck.core.observation import RUNTIME_PACKAGES
from gscheck.judge.compare import distance
from gscheck.judge.messages import find_mismatch
from gscheck.ops.schema.operator import SchemaOperator
from gscheck.ops.schema.settings import Setting, with_other_data
from gscheck.oracle.opinions import Ask, Opinion, are_alike, differences, have_same_form
from gscheck.oracle.sensitivity import Sensitivity
from gscheck.text import all_of


class Inquiry:
    def __init__(
        self,
        operator: SchemaOperator,
        call: Call,
        wide_call: Call,
        wide_outputs: Sequence[Array],
        backend: Callable[[str], Ask],
    ) -> None:
        """The oracle gave `wide_outputs` for `wide_call`, which is `call` in wider float types.

        `backend` gives the way to ask the oracle or a runtime, by its name.
        """
        self._operator = operator
        self._call = call
        self._wide_call = wide_call
        self._wide_outputs = wide_outputs
        self._backend = backend
        self._ask_oracle = backend(str(operator.oracle))
        self._opinions: dict[str, Opinion | None] = {}
        self.outputs = _in_declared_types(wide_outputs, call)

    # Rounding

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        types = {name_of(array.dtype) for array in (*self._call.present_inputs, *self.outputs)} & FLOATS
        unit = PRECISION["float64" if types == {"float64"} else "float32"].unit
        is_complex = self._operator.has_complex_output
        return Sensitivity(self._wide_call, self._wide_outputs, self._ask_oracle, unit, complex_output=is_complex)

    def rounding_error(self, number: int, actual: Array, expected: Array) -> Array | None:
        """An estimate for each element of an output. None if rounding is plainly not why the two arrays differ."""
        gaps = distance(actual.reshape(-1), expected.reshape(-1))
        # The default tolerance may cover the other elements, and then their gaps say nothing.
        beyond_tolerance = differences(actual, expected)
        return self._sensitivity.estimate(number, float(gaps.max(initial=0, where=beyond_tolerance)))

    # Second opinions

    def opinion(self, runtimes: Iterable[str] = RUNTIME_PACKAGES) -> Opinion | None:
        """The answer of the first of these runtimes that is installed and runs the case."""
        for runtime in runtimes:
            if runtime not in self._opinions:
                self._opinions[runtime] = self._ask_runtime(runtime)
            if opinion := self._opinions[runtime]:
                return opinion
        return None

    def _ask_runtime(self, runtime: str) -> Opinion | None:
        for number, call in enumerate(self._operator.runtime_calls(self._call)):
            answer = self._backend(runtime)(call)
            if answer is not None and len(answer) == len(self.outputs):
                outputs = _in_declared_types(answer, self._call)
                if not find_mismatch(outputs, self._call.outputs):
                    return Opinion(runtime, call, outputs, had_rounded_inputs=number > 0)
        return None

    def disputed(self, opinion: Opinion, number: int) -> Array:
        """A flat mask of the elements of an output at which a runtime contradicts the oracle by more than rounding."""
        theirs, oracles = opinion.outputs[number], self.outputs[number]
        if opinion.had_rounded_inputs:
            return np.zeros(oracles.size, bool)
        mask = differences(theirs, oracles)
        return differences(theirs, oracles, self.rounding_error(number, theirs, oracles)) if mask.any() else mask

    @cached_property
    def dissent(self) -> str:
        """How the first runtime that runs the case contradicts the oracle. Empty if it does not."""
        opinion = self.opinion()
        if opinion is None:
            return ""
        for number, output in enumerate(self._call.outputs):
            elements = np.flatnonzero(self.disputed(opinion, number))
            if elements.size:
                theirs, oracles = (show(each[number].flat[elements[0]]) for each in (opinion.outputs, self.outputs))
                return (
                    f"{opinion.runtime} gives {theirs} in {output.name} where {self._operator.oracle} gives {oracles}"
                )
        return ""

    # Settings that the oracle does not read

    @cached_property
    def ignored(self) -> str:
        """The evidence that the oracle ignores something that the case states. Empty if there is none."""
        settings = self._operator.settings(self._call)
        if not settings or not any(output.size for output in self.outputs):
            return ""
        # A runtime is far quicker than the oracle, and its agreement shows that nothing of weight was ignored.
        opinion = self.opinion()
        if opinion and are_alike(opinion.outputs, self.outputs):
            return ""
        names = [each.name for each in settings if not self._oracle_reads(each) and self._may_matter(each, opinion)]
        if not names:
            return ""
        evidence = f"{self._operator.oracle} gives the same answer for any {all_of(names)}"
        if opinion is None:
            return f"{evidence}, and no other runtime runs the case to show that this is right"
        return f"{evidence}, and {opinion.runtime} does not"

    def _oracle_reads(self, setting: Setting) -> bool:
        if self._oracle_responds(setting, self._wide_call, self._wide_outputs):
            return True
        for call in with_other_data(self._wide_call):
            outputs = self._ask_oracle(call)
            if outputs is not None and self._oracle_responds(setting, call, outputs):
                return True
        return False

    def _oracle_responds(self, setting: Setting, call: Call, outputs: Sequence[Array]) -> bool:
        """A refusal counts as a response too. That is what shows that an axis is read where any valid one would do."""
        for variation in setting.variations_of(call):
            varied = self._ask_oracle(variation)
            if varied is None or not _are_identical(varied, outputs):
                return True
        return False

    def _may_matter(self, setting: Setting, opinion: Opinion | None) -> bool:
        """False for a setting that has no effect on this case's values, as a `clip` that is never reached."""
        if opinion and not setting.required:
            without = self._backend(opinion.runtime)(setting.left_out_of(opinion.call))
            if without is not None:
                return not are_alike(_in_declared_types(without, self._call), opinion.outputs)
        # An attribute such as `hidden_size` only restates a shape, and the oracle's shapes have been checked.
        return not self._operator.decides_output_shapes(setting, self._call)


def _are_identical(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return have_same_form(first, second) and all(a.tobytes() == b.tobytes() for a, b in zip(first, second, strict=True))


def _in_declared_types(arrays: Sequence[Array], call: Call) -> list[Array]:
    """A backend worked in other float types than the case. Round its outputs once, to the declared types."""
    outputs = []
    for array, declared in zip(arrays, call.outputs, strict=False):
        if is_float(array.dtype) and declared.dtype in FLOATS:
            array = round_to(array.astype(np.float64), numpy_dtype(declared.dtype))
        outputs.append(array)
    return outputs
