"""Limit the work of diagnosis, so that a run that fails takes little longer than one that passes.

Work is estimated from sizes, and never read from a clock, so the same failures get the same diagnosis on every machine.
The unit is about one microsecond.
"""

from collections.abc import Iterable

_PER_CASE = 400
_PER_TENSOR_ELEMENT = 0.01
_PER_SIMULATION = 150
_PER_TERM = 10  # Each term of a weighted sum takes a few calls to NumPy,
_PER_TERM_AND_VALUE = 0.005  # and a little more for each value that they compute.

#: Any run may spend this much, and in addition this many times what it takes to build the inputs of all its cases.
_BASE_ALLOWANCE = 2_000_000
_ALLOWANCE_FACTOR = 2


def cost_of_building(tensor_elements: int) -> float:
    """The cost of building a case's inputs again."""
    return _PER_CASE + _PER_TENSOR_ELEMENT * tensor_elements


def cost_of_simulating(terms: int, values: int) -> float:
    """The cost of one simulation that computes this many values, each as a sum of this many terms."""
    return _PER_SIMULATION + terms * (_PER_TERM + _PER_TERM_AND_VALUE * values)


class Budget:
    def __init__(self, case_sizes: Iterable[int]) -> None:
        self._left = _BASE_ALLOWANCE + _ALLOWANCE_FACTOR * sum(map(cost_of_building, case_sizes))

    def can_pay(self, cost: float) -> bool:
        return cost <= self._left

    def pay(self, cost: float) -> None:
        self._left -= cost
