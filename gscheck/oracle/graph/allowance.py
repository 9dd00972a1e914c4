"""How far a correct runtime's tensor may lie from the reference's. This is an estimate, and no bound.

A tensor may always be off by what the rounding of its own node explains, and most are no further off. For the rest,
the nodes behind it are run again with noise, in pairs of runs, and an element may be off by twice as much as any of
those runs moved it. Right values come inside that after a few pairs, and wrong ones stay outside.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import PRECISION, Array, name_of, numpy_dtype, round_to
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.tensor import Output
from gscheck.judge.compare import Comparison, Criterion, distance
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.expectation import AcceptedRange, Expectation
from gscheck.oracle.graph.node_kernels import Value, Values, is_float_tensor
from gscheck.oracle.graph.noise import MASK_SIZE, ArithmeticNoise, Noise, WorkingTypes, narrowing_noise, typical_size
from gscheck.oracle.graph.reference import Reference, Rounding

_MARGIN = 2
_MIN_PAIRS_TO_FAIL = 3
_MAX_PAIRS = 16


class Estimate(Expectation):
    """An element may be off by a share of itself, by a floor, and by its own part of `spread`."""

    def __init__(self, values: Array, share: float = 0, floor: float = 0, spread: Array | None = None) -> None:
        super().__init__(values)
        self.sure_relative_error = share
        self._floor = floor
        self._spread = spread

    def with_spread(self, spread: Array) -> "Estimate":
        return Estimate(self.values, self.sure_relative_error, self._floor, spread)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        values = self.values.reshape(-1)[elements]
        if self._spread is None and not self.sure_relative_error:
            return AcceptedRange.among([values])
        with np.errstate(all="ignore"):
            centre = values.astype(np.float64)
            reach = self.sure_relative_error * abs(centre) + self._floor
            if self._spread is not None:
                reach += self._spread[elements]
            # An element that may not move keeps its own value, which float64 would round if it is a large integer.
            ends = [np.where(reach > 0, round_to(centre + sign * reach, values.dtype), values) for sign in (-1, 1)]
        low, high = (np.where(np.isfinite(centre), end, values)[None] for end in ends)
        return AcceptedRange(low, high, is_range=True)


def _with_spread(plain: Criterion, spread: Array) -> Criterion:
    assert isinstance(plain.expectation, Estimate)
    return replace(plain, expectation=plain.expectation.with_spread(spread))


@dataclass
class _Spread:
    """How far the noisy runs so far have moved each element of one tensor."""

    largest: Array
    #: A few runs may leave an element almost unmoved by chance, so none is allowed less than the typical one.
    allowed: Array
    #: How far a mask moves says nothing about the elements beside it.
    may_be_mask: Array
    #: For each pair of runs, the number of elements that it moved further than the earlier pairs allowed.
    surprises: list[int] = field(default_factory=list)
    has_changed_shape: bool = False

    @staticmethod
    def of(values: Array) -> "_Spread":
        is_large = abs(values) >= MASK_SIZE if is_float_tensor(values) else np.zeros(values.shape, bool)
        return _Spread(np.zeros(values.size), np.zeros(values.size), is_large.reshape(-1))

    @property
    def most_allowed(self) -> Array:
        return _MARGIN * self._among_their_like(np.max)

    def _among_their_like(self, summary: Callable[[Array], float]) -> Array:
        groups = (self.largest[self.may_be_mask], self.largest[~self.may_be_mask])
        of_masks, of_others = (summary(group) if group.size else 0.0 for group in groups)
        return np.where(self.may_be_mask, of_masks, of_others)

    @property
    def recent_surprises(self) -> int:
        return sum(self.surprises[len(self.surprises) // 2 :])

    def add(self, plain: Array, pair: Sequence[Value]) -> None:
        alike = [each for each in pair if isinstance(each, np.ndarray) and each.shape == plain.shape]
        self.has_changed_shape |= len(alike) < len(pair)
        moves = np.max([distance(each.reshape(-1), plain.reshape(-1)) for each in [plain, *alike]], axis=0)
        moves[~np.isfinite(moves)] = 0  # Rounding never excuses a NaN.
        self.surprises.append(int(np.count_nonzero(moves > self.allowed)))
        self.largest = np.maximum(self.largest, moves)
        self.allowed = _MARGIN * np.maximum(self.largest, self._among_their_like(np.median))


class _OwnNoise(Rounding):
    """This changes nothing. It notes how much noise each tensor's own node may have, while the inputs are at hand."""

    def __init__(self, types: WorkingTypes, names: Collection[str]) -> None:
        self._types = types
        self._names = names
        self.noises: dict[str, ArithmeticNoise] = {}

    def after(self, node: GraphNode, name: str, value: Array, inputs: Values) -> Array:
        if name in self._names:
            self.noises[name] = self._types.arithmetic_noise(node, inputs, value)
        return value


class Allowance:
    """For some tensors of a model, which the reference computes from the `known` ones."""

    def __init__(self, reference: Reference, names: Collection[str], known: Values, policy: Policy) -> None:
        self._reference = reference
        self._names = names
        self._known = known
        self._policy = policy
        self._types = WorkingTypes(reference.types, policy.precision)
        self._own_noise = _OwnNoise(self._types, names)
        #: What the reference gives for each tensor: an array, or else an `Unknown` or a sequence.
        self.values = reference.run(names, known, self._own_noise)
        self._pairs = 0

    def expected(self, name: str) -> Array:
        """The reference's values in the tensor's own type."""
        values: Array = self.values[name]
        dtype = self._reference.types.get(name)
        if dtype not in dtypes.ALL or dtype == name_of(values.dtype):
            return values
        return round_to(values, numpy_dtype(dtype)) if dtype in dtypes.FLOATS else values.astype(dtype)

    def plain_criterion(self, name: str, expected: Array) -> Criterion:
        """This allows only for the rounding of the tensor's own node, and needs no further run."""
        estimate = Estimate(expected)
        if is_float_tensor(expected):
            noise, size = self._own_noise.noises.get(name, ArithmeticNoise()), typical_size(expected)
            share, floor = _MARGIN * noise.share, _MARGIN * (noise.share * size + noise.floor)
            if narrow := self._types.narrow_type(name):
                share += float(narrowing_noise(np.array(1.0), PRECISION[narrow]))
                floor += float(narrowing_noise(np.array(size), PRECISION[narrow]))
            estimate = Estimate(expected, share, floor)
        output = Output(name, name_of(expected.dtype), expected.shape)
        return Criterion(output, estimate, ToleranceMode.AUTO, self._policy.arithmetic, self._policy.kernel_precision)

    def compare(self, name: str, actual: Array, expected: Array) -> tuple[Criterion, Comparison]:
        """Judge a tensor, with as many noisy runs behind it as it takes to decide.

        `expected` has the type and shape of `actual`. It need not be the reference's values.
        """
        criterion = self.plain_criterion(name, expected)
        comparison = criterion.compare(actual)
        if comparison.wrong_count and name in self._spreads and self.values[name].shape == actual.shape:
            criterion = self._widened(name, criterion, actual.reshape(-1), np.flatnonzero(comparison.wrong))
            comparison = criterion.compare(actual)
        return criterion, comparison

    def accepts(self, name: str, actual: Array, expected: Array) -> bool:
        has_same_form = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        return has_same_form and not self.compare(name, actual, expected)[1].wrong_count

    def _widened(self, name: str, plain: Criterion, values: Array, misses: Array) -> Criterion:
        """`misses` are the elements that the `plain` criterion rejects."""
        for spread in self._widening(name):
            criterion = _with_spread(plain, spread.allowed)
            misses = misses[criterion.rejects(values[misses], misses)]
            if not misses.size:
                return criterion
            is_far = _with_spread(plain, spread.most_allowed).rejects(values[misses], misses).any()
            if self._pairs >= _MIN_PAIRS_TO_FAIL and (is_far or self._are_too_many(name, misses.size)):
                return criterion
        if not self._has_hidden_jump(name):
            return criterion
        # After a jump in the middle of a model, no number of runs finds every element that may move. So the backend
        # may surprise as often as the noisy runs still do.
        allowed = spread.allowed.copy()
        allowed[misses] = spread.most_allowed[misses]
        return _with_spread(plain, allowed)

    def _are_too_many(self, name: str, miss_count: int) -> bool:
        """Whether the backend lies outside the spread more often than one more right run would."""
        spread = self._spreads[name]
        if miss_count <= spread.recent_surprises:
            return False
        # After a jump, a right run is one more among the noisy ones, and as likely as any to move an element most.
        # So a few misses count only once all the runs are in.
        are_few = miss_count * (2 * self._pairs + 1) <= spread.largest.size
        return not (are_few and self._pairs < _MAX_PAIRS and self._has_hidden_jump(name))

    def may_change_shape(self, name: str) -> bool:
        """Whether rounding can give the tensor another shape, as it can the boxes that a detector keeps."""
        if name not in self._spreads or not self._may_jump(self._nodes_behind(name)):
            return False
        return any(spread.has_changed_shape for spread in self._widening(name, _MIN_PAIRS_TO_FAIL))

    def _has_hidden_jump(self, name: str) -> bool:
        """A jump of the tensor's own node is not hidden, since the noise on its inputs finds that one at once."""
        nodes = self._nodes_behind(name)
        return any(node.bodies for node in nodes[-1:]) or self._may_jump(nodes[:-1])

    def _may_jump(self, nodes: Sequence[GraphNode]) -> bool:
        return any(node.bodies for node in nodes) or bool(self._reference.jumps_in(nodes))

    def _nodes_behind(self, name: str) -> Sequence[GraphNode]:
        return self._reference.model.nodes_behind([name], self._known)

    @cached_property
    def _spreads(self) -> dict[str, _Spread]:
        arrays = {name: value for name, value in self.values.items() if isinstance(value, np.ndarray)}
        return {name: _Spread.of(value) for name, value in arrays.items()}

    def _widening(self, name: str, most_pairs: int = _MAX_PAIRS) -> Iterator[_Spread]:
        """The tensor's spread as it is, and then after each further pair of runs. Those serve all the tensors."""
        if self._pairs:
            yield self._spreads[name]
        while self._pairs < most_pairs:
            noises = (Noise(self._reference.model, self._types, self._pairs, sign) for sign in (-1, 1))
            runs = [self._reference.run(self._names, self._known, noise) for noise in noises]
            for each, spread in self._spreads.items():
                spread.add(self.values[each], [run[each] for run in runs])
            self._pairs += 1
            yield self._spreads[name]
