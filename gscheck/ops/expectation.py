"""What an oracle says of one output: its values, and which other values a correct kernel may give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.policy import WorkingPrecision
from gscheck.core.tensor import Shape


@dataclass(frozen=True)
class AcceptedRange:
    """For each of n elements, the union of a few closed intervals.

    `low` and `high` have the shape (intervals, n) and the output's own type, so that 64-bit integers stay
    exact. An interval whose ends are NaN admits NaN.
    """

    low: Array
    high: Array
    #: True for a spread around one value, and False for a choice among several exact values.
    is_range: bool = False

    @staticmethod
    def among(answers: Sequence[Array]) -> "AcceptedRange":
        """Accept exactly these values. Each answer has one for every element."""
        stacked = np.stack(answers)
        return AcceptedRange(stacked, stacked)

    def __or__(self, other: "AcceptedRange") -> "AcceptedRange":
        return AcceptedRange(np.vstack([self.low, other.low]), np.vstack([self.high, other.high]), self.is_range)

    def admits(self, values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            inside = (self.low <= values) & (values <= self.high)
            both_nan = np.isnan(self.low) & np.isnan(values)
            return np.asarray((inside | both_nan).any(axis=0))

    def admits_nonfinite(self) -> Array:
        return np.asarray((~np.isfinite(self.low) | ~np.isfinite(self.high)).any(axis=0))

    def or_zero_below(self, smallest_normal: float) -> "AcceptedRange":
        """Also accept zero wherever a subnormal value is accepted."""
        with np.errstate(invalid="ignore"):
            has_subnormal = ((self.low < smallest_normal) & (self.high > -smallest_normal)).any(axis=0)
        # The other elements get their first interval a second time.
        low, high = self.low[:1].copy(), self.high[:1].copy()
        low[:, has_subnormal] = 0
        high[:, has_subnormal] = 0
        return self | AcceptedRange(low, high)

    def spread(self, centre: Array) -> Array:
        """How far the finite ends of a range lie from `centre`, at most. A choice has no spread."""
        if not self.is_range:
            return np.zeros(len(centre))
        with np.errstate(all="ignore"):
            ends = np.concatenate([self.low, self.high]).astype(np.float64)
            distance = np.abs(ends - centre.astype(np.float64))
        return np.asarray(np.where(np.isfinite(distance), distance, 0.0).max(axis=0))


@dataclass(frozen=True)
class OpenQuestion:
    """Something that the specification leaves open, and the elements that it touches."""

    text: str
    mask: Array  # It broadcasts to the output's shape.
    any_value: bool = False  # No answer is wrong, so these elements are not judged at all.
    #: It is a narrow working precision that leaves these elements open, and not the specification. So a pin does not
    #: settle it, and so much is accepted there that a right value is no evidence of a correct kernel.
    from_precision: bool = False


@dataclass(frozen=True)
class Lean:
    """The errors of an output lie to one side, although each of them may be allowed."""

    text: str
    #: Set if no rounding leans so far. This expectation rejects the elements that show it.
    stricter: "Expectation | None" = None


def touched_by(questions: Iterable[OpenQuestion], shape: Shape) -> Array:
    """A mask of the elements of an output that any of the questions touches."""
    mask: Array = np.zeros((), bool)
    for question in questions:
        mask = mask | question.mask
    return np.broadcast_to(mask, shape)


def largest_finite_sizes(rows: Array) -> Array:
    """The largest absolute value among the finite elements of each row of floats, or 0 if it has none."""
    with np.errstate(invalid="ignore"):
        # Taking both ends spares a copy of what may be a large image.
        largest = np.maximum(rows.max(axis=1, initial=0), -rows.min(axis=1, initial=0))
        if not np.isfinite(largest).all():
            largest = abs(rows).max(axis=1, initial=0, where=np.isfinite(rows))
    return np.asarray(largest, np.float64)


class Expectation:
    """The base class expects exactly `values`. Operators add rounding and open questions.

    Elements are named by their flat, row-major indices.
    """

    #: Whether `accepted_range` covers all rounding. If not, the type's default tolerance stands in for it.
    bounds_rounding = True
    #: A relative error this small is always within `accepted_range`, so the judge need not compute the range.
    sure_relative_error = 0.0
    #: The precision at which a kernel computes this output, if that is narrower than usual.
    narrow_precision: WorkingPrecision | None = None
    #: Where there is no bound, an estimate of each element's rounding error, if one was needed.
    estimated_error: Array | None = None

    def __init__(self, values: Array, answers: Sequence[Array] = (), question: str = "") -> None:
        """`answers` are other whole outputs that are as right as `values`, because `question` is open."""
        self.values = values
        self._answers = answers
        self._question = question

    def find_questions(self) -> Iterable[OpenQuestion]:
        for answer in self._answers:
            if answer.shape != self.values.shape:
                yield OpenQuestion(self._question, np.ones((), bool))
            else:
                yield OpenQuestion(self._question, self.differs_from(answer))

    def differs_from(self, answer: Array) -> Array:
        """A mask of the elements to which another whole output gives another value. Two NaNs are the same."""
        return np.asarray((answer != self.values) & ~(np.isnan(answer) & np.isnan(self.values)))

    @property
    def other_answers(self) -> list[Array]:
        """The whole outputs that are as right as `values`, and have the same shape."""
        return [answer for answer in self._answers if answer.shape == self.values.shape]

    def reshaped(self, shape: tuple[int, ...]) -> "Expectation | None":
        """If one of the other answers has this shape and `values` does not, the expectation of that answer."""
        if shape == self.values.shape:
            return None
        for answer in self._answers:
            if answer.shape == shape:
                return self._with_answers(answer, [self.values])
        return None

    def lean(self, actual: Array) -> Lean | None:
        """What the mean error of a whole output shows, where that is more than its single elements do."""
        return None

    def _with_answers(self, values: Array, answers: Sequence[Array]) -> "Expectation":
        return Expectation(values, answers, self._question)

    @cached_property
    def questions(self) -> tuple[OpenQuestion, ...]:
        return tuple(question for question in self.find_questions() if question.mask.any())

    @cached_property
    def scale(self) -> float:
        """The size of the data that a float output is computed from. The default absolute tolerance shrinks with it."""
        return float(largest_finite_sizes(self.values.reshape(1, -1))[0])

    def open_mask(self) -> Array:
        """A mask of the elements that an open question touches."""
        return touched_by(self.questions, self.values.shape)

    def unjudged_mask(self) -> Array:
        """A mask of the open elements at which no value is wrong."""
        return touched_by([question for question in self.questions if question.any_value], self.values.shape)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        """The values that rounding explains, and with `open_answers` those that an open question allows too.

        If the policy lets a kernel flush subnormals, that counts as rounding. The range then covers flushed inputs and
        intermediate values. The judge allows for a flushed result, which is the same for every operator.
        """
        answers = [self.values]
        if open_answers:
            answers.extend(self.other_answers)
        return AcceptedRange.among([answer.flat[elements] for answer in answers])

    def flushed_range(self, elements: Array) -> AcceptedRange:
        """The values of a kernel that flushes subnormal inputs and intermediate values, and is otherwise exact."""
        return AcceptedRange.among([self.values.flat[elements]])

    def widest_error(self) -> float:
        """A limit on the error that `accepted_range` admits for any element that no open question touches."""
        return np.inf
