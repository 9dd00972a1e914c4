"""What an oracle says of one output: its values, and which other values a correct kernel may give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gscheck.model.dtypes import Array


@dataclass(frozen=True)
class AcceptedRange:
    """For each of n elements, the union of a few closed intervals.

    `low` and `high` have the shape (intervals, n) and the output's own type, so that 64-bit integers stay
    exact. An interval whose ends are NaN admits NaN.
    """

    low: Array
    high: Array
    is_range: bool = False  # a spread around one value, rather than a choice among several

    @staticmethod
    def among(answers: Sequence[Array]) -> "AcceptedRange":
        stacked = np.stack(answers)
        return AcceptedRange(stacked, stacked)

    def __or__(self, other: "AcceptedRange") -> "AcceptedRange":
        return AcceptedRange(np.vstack([self.low, other.low]), np.vstack([self.high, other.high]), self.is_range)

    def admits(self, values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            inside = (self.low <= values) & (values <= self.high)
            return np.asarray((inside | (np.isnan(self.low) & np.isnan(values))).any(axis=0))

    def spread(self, centre: Array) -> Array:
        """How far the finite ends of a range lie from `centre`, at most. A choice has no spread."""
        if not self.is_range:
            return np.zeros(len(centre))
        with np.errstate(invalid="ignore"):
            ends = np.concatenate([self.low, self.high]).astype(np.float64)
            distance = np.abs(ends - centre.astype(np.float64))
        return np.asarray(np.where(np.isfinite(distance), distance, 0.0).max(axis=0))


@dataclass(frozen=True)
class OpenQuestion:
    """Something that the specification leaves open, and the elements that it touches."""

    text: str
    mask: Array  # broadcasts to the output's shape
    any_value: bool = False  # no answer is wrong, so these elements are not judged at all


class Expectation:
    """The base class expects exactly `values`. Operators add rounding and open questions.

    Elements are named by their flat, row-major indices.
    """

    #: Whether `accepted` covers all rounding. If not, the type's default tolerance stands in for it.
    bounds_rounding = True
    #: `accepted` surely admits a relative error this small, so the judge need not ask about it.
    sure_relative_error = 0.0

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
                yield OpenQuestion(
                    self._question, (answer != self.values) & ~(np.isnan(answer) & np.isnan(self.values))
                )

    def reshaped(self, shape: tuple[int, ...]) -> "Expectation | None":
        """The expectation under an open answer that has another shape."""
        others = (answer for answer in self._answers if answer.shape == shape != self.values.shape)
        return next((Expectation(answer, [self.values], self._question) for answer in others), None)

    @cached_property
    def questions(self) -> tuple[OpenQuestion, ...]:
        return tuple(question for question in self.find_questions() if question.mask.any())

    def open_mask(self, *, any_value: bool = False) -> Array:
        """Which elements are open, or with `any_value` which are wholly so. It has the output's shape."""
        mask: Array = np.zeros((), bool)
        for question in self.questions:
            if question.any_value or not any_value:
                mask = mask | question.mask
        return np.broadcast_to(mask, self.values.shape)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        """The values that rounding explains, and with `open_answers` those that the text allows too."""
        answers = [self.values, *(a for a in self._answers if open_answers and a.shape == self.values.shape)]
        return AcceptedRange.among([answer.flat[elements] for answer in answers])

    def widest_error(self) -> float:
        """No element that is not open has more accepted than this."""
        return np.inf


class UnboundedExpectation(Expectation):
    """For an operator that has no rounding bound. The default tolerance of the output's type stands in for one."""

    bounds_rounding = False
