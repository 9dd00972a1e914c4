"""Build a covering array: a short list of cases that between them cover every target.

The search is greedy. It starts each row from a target that is still missing, merges in every other missing target that
fits, and fills in the dimensions that are still open. A case counts for the classes that are measured on its tensors,
which are not always those that its row asked for.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from gscheck.core.node import Node
from gscheck.ops.operator import Operator
from gscheck.ops.space import Checklist, Dimension, Row, describe_row

Case = TypeVar("Case")

#: A row is built this many times with other sizes and seeds, until its case has the classes that it asks for.
BUILDS_TRIED = 4
#: A target that this many rounds in a row fail to cover is taken to be infeasible.
MAX_FAILED_ROUNDS = 60


class Design(ABC, Generic[Case]):
    """What the search needs to know of an operator."""

    #: The dimensions in the order in which a row is filled in.
    dimensions: Sequence[Dimension]
    #: For each case, this many rows are tried, and the best is kept.
    rows_tried = 4
    #: Each row is offered this share of the missing targets, so that the rows differ.
    merge_chance = 0.8

    @abstractmethod
    def is_feasible(self, row: Row) -> bool: ...

    @abstractmethod
    def is_worth_building(self, row: Row) -> bool:
        """False if every case with these classes is too costly or too weak. The row may be incomplete."""

    @abstractmethod
    def penalty(self, row: Row) -> float:
        """How many targets a row must cover to be worth its cost. The row may be incomplete."""

    @abstractmethod
    def build(self, row: Row, chance: random.Random) -> tuple[Case, Row, float]:
        """A case for a complete row, the classes that are measured on it, and its penalty."""


def classes_of(operator: Operator, node: Node) -> Row:
    return operator.space.classes_at(operator.space.measure(operator.traits(node), operator.call(node)))


def covering_array(design: Design[Case], targets: Iterable[Row]) -> list[Case]:
    """The result is the same on every machine: only `Random.random` is used, whose sequence Python keeps fixed."""
    chance = random.Random(0)
    checklist = Checklist(targets)
    # The longest targets are the hardest to cover by the way, so they go first.
    queue = sorted(checklist.missing(), key=lambda target: (-len(target), chance.random()))
    cases = []
    for target in queue:
        if checklist.lacks(target):
            case, measured = _case_that_covers(target, design, checklist, chance)
            checklist.tick(measured)
            cases.append((case, measured))
    return _without_redundant(cases, queue)


def _case_that_covers(
    target: Row, design: Design[Case], checklist: Checklist, chance: random.Random
) -> tuple[Case, Row]:
    count_new = checklist.counter()
    missing = sorted(checklist.missing(), key=lambda other: (-len(other), chance.random()))
    for failed_rounds in range(MAX_FAILED_ROUNDS):
        candidates = []
        for _ in range(design.rows_tried):
            # After a failure the choices grow more random, as the best row may be one that cannot be built.
            others = [] if failed_rounds > 1 else [other for other in missing if chance.random() < design.merge_chance]
            row = _complete(_merge(target, others, design), design, checklist, chance, randomness=1 + 3 * failed_rounds)
            for _ in range(BUILDS_TRIED):
                case, measured, penalty = design.build(row, chance)
                if target.items() <= measured.items():
                    candidates.append((count_new(measured) - penalty, case, measured))
                if row.items() <= measured.items():
                    break
        if candidates:
            _, case, measured = max(candidates, key=lambda candidate: candidate[0])
            return case, measured
    raise RuntimeError(f"no case was found for {describe_row(target)}; if there is none, the exclusions should say so")


def _merge(target: Row, others: Iterable[Row], design: Design) -> Row:
    row = dict(target)
    for other in others:
        if all(row.get(dimension, value) == value for dimension, value in other.items()):
            merged = {**row, **other}
            if len(merged) > len(row) and design.is_feasible(merged) and design.is_worth_building(merged):
                row = merged
    return row


def _complete(target: Row, design: Design, checklist: Checklist, chance: random.Random, randomness: float) -> Row:
    """Give each open dimension its best class. A second pass improves on choices that were made knowing little."""
    row = dict(target)
    open_dimensions = [dimension for dimension in design.dimensions if dimension not in target]
    for dimension in open_dimensions * 2:
        count_new = checklist.counter(involving=dimension)
        scores = {}
        for value in dimension.classes:
            row[dimension] = value
            if design.is_feasible(row):
                scores[value] = count_new(row) - design.penalty(row) + randomness * chance.random()
        if scores:
            row[dimension] = max(scores, key=scores.get)
        else:
            del row[dimension]  # It does not apply, as a depth does not apply to an image.
    return row


def _without_redundant(cases: list[tuple[Case, Row]], targets: Sequence[Row]) -> list[Case]:
    """An early case may cover nothing that the later ones miss."""
    checklist = Checklist(targets)
    kept = []
    for case, measured in reversed(cases):
        if checklist.counter()(measured):
            checklist.tick(measured)
            kept.append(case)
    return kept[::-1]
