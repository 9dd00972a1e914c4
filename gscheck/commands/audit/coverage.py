"""Which of an operator's goals a set of cases meets."""

from collections.abc import Iterator
from typing import NamedTuple

from gscheck.model.node import Call
from gscheck.model.traits import Traits
from gscheck.ops.ladders import Checklist, Class, Ladder, Row
from gscheck.ops.optional_parts import CoverageGoals


class Progress(NamedTuple):
    title: str  # The goal's.
    total: int
    missing: list[Row]


class ClassCoverage:
    def __init__(self, goals: CoverageGoals) -> None:
        self._goals = goals
        self._checklists = {goal.title: Checklist(goal.targets) for goal in goals.goals()}
        self._seen: set[tuple[Ladder, Class]] = set()

    def add(self, traits: Traits, call: Call) -> None:
        row = self._goals.measure(traits, call)
        self._seen.update(row.items())
        for checklist in self._checklists.values():
            checklist.tick(row)

    def progress(self) -> Iterator[Progress]:
        for title, checklist in self._checklists.items():
            yield Progress(title, checklist.total, checklist.missing())

    def unseen_classes(self) -> dict[Ladder, list[Class]]:
        """The classes that some target asks for and no case has at all. They are the widest gaps."""
        missing = [target for progress in self.progress() for target in progress.missing]
        unseen = dict.fromkeys(item for target in missing for item in target.items() if item not in self._seen)
        return {ladder: [value for value in ladder.classes if (ladder, value) in unseen] for ladder, _ in unseen}
