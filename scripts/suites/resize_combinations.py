"""The Resize cases that cover what the designed ones leave of the goals in gscheck/ops/resize/space.py."""

import random
from collections.abc import Iterable

from gscheck.core.case import Case
from gscheck.ops import find_operator
from gscheck.ops.resize.attributes import CROP, TRANSFORMATION
from gscheck.ops.resize.dimensions import KEEPS_A_SIZE, MANY_PIXELS, ONE_PIXEL, PATH, PATHS, SizeSource
from gscheck.ops.resize.recipes import Sketch, Span, exactly, recipe_for
from gscheck.ops.sampling.dimensions import MAGNITUDE
from gscheck.ops.sampling.images import Magnitude
from gscheck.ops.space import Checklist, Row
from scripts.suites.covering import Design, classes_of, covering_array

RESIZE = find_operator("ai.onnx.Resize")
#: By the rank, the sizes of the spatial axes before and after. The outermost is the one that may keep its size.
SMALL = {3: [(301, 71)], 4: [(47, 31), (43, 29)], 5: [(37, 11), (3, 4), (5, 7)]}
LARGE = {3: [(70_001, 67)], 4: [(307, 67), (233, 7)], 5: [(307, 67), (5, 3), (47, 3)]}


class ResizeDesign(Design[tuple[str, Sketch]]):
    dimensions = (MANY_PIXELS, KEEPS_A_SIZE, ONE_PIXEL, MAGNITUDE)
    # A row has only the few targets of its own path to choose from, so there is nothing to search.
    rows_tried = 1
    merge_chance = 1

    def is_feasible(self, row: Row) -> bool:
        return True

    def is_worth_building(self, row: Row) -> bool:
        """It takes many outputs to show a slight error, so large pixels get a case to themselves."""
        extremes = sum(bool(row.get(each)) for each in (MANY_PIXELS, KEEPS_A_SIZE, ONE_PIXEL))
        if row.get(MAGNITUDE) == Magnitude.LARGE:
            return not extremes
        return extremes <= 1 or PATHS[row[PATH]].rank > 3  # One axis can show only one of them well.

    def penalty(self, row: Row) -> float:
        """No extreme is taken unless a target asks for it."""
        return 2 * sum(row.get(each, each.classes[0]) != each.classes[0] for each in self.dimensions)

    def build(self, row: Row, chance: random.Random) -> tuple[tuple[str, Sketch], Row, float]:
        path = PATHS[row[PATH]]
        sizes = list((LARGE if row[MANY_PIXELS] else SMALL)[path.rank])
        if row[KEEPS_A_SIZE]:
            sizes[0] = (sizes[0][0], sizes[0][0])
        if row[ONE_PIXEL]:
            sizes[-1] = (sizes[-1][0], 1)
        spans, given = [exactly(*pair) for pair in sizes], SizeSource.SIZES
        # Under crop, roi moves the positions. Otherwise only a scale can, that is not the ratio of the sizes.
        if row[KEEPS_A_SIZE] and path.attributes()[TRANSFORMATION] != CROP:
            spans = [Span(size, length, float(f"{(length + 0.9) / size:.5g}")) for size, length in sizes]
            given = SizeSource.SCALES
        magnitude = Magnitude(row[MAGNITUDE])
        sketch = Sketch(path=path, resized=spans, given=given, batch=1, channels=1, magnitude=magnitude)
        ending = "to_" + "x".join(str(length) for _, length in sizes)
        if magnitude is not Magnitude.UNIT:
            ending += f"_{magnitude.name.lower()}"
        return (ending, sketch), classes_of(RESIZE, recipe_for(sketch, chance).node()), 0


def sketches_beside(cases: Iterable[Case]) -> list[tuple[str, Sketch]]:
    """Each comes with the end of its case's name."""
    checklist = Checklist(target for rows in RESIZE.space.goals().values() for target in rows)
    for case in cases:
        checklist.tick(classes_of(RESIZE, case.node))
    found = covering_array(ResizeDesign(), checklist.missing())
    return sorted(found, key=lambda each: (PATH.classes.index(str(each[1].path)), each[0]))
