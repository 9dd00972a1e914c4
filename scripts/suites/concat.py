"""The suite `concat`."""

import math
from typing import NamedTuple

from scripts.suites.builders import OTHER_TYPES, Suite, counting, tensor


class ConcatCase(NamedTuple):
    name: str
    note: str
    shape: tuple[int, ...]  # Its size along `axis` is not used.
    axis: int
    sizes: tuple[int, ...]  # The size of each input along `axis`.
    dtype: str = "float32"

    def shape_with(self, size: int) -> list[int]:
        shape = list(self.shape)
        shape[self.axis] = size
        return shape


SPECIAL = [
    ConcatCase("one_input", "A copy.", shape=(2, 3), axis=1, sizes=(3,)),
    ConcatCase("forty_inputs", "More inputs than a GPU has bindings.", shape=(2, 1), axis=1, sizes=(1, 2) * 20),
    ConcatCase("empty_parts", "Empty inputs first, between and last.", shape=(2, 1, 3), axis=1, sizes=(0, 2, 0, 1, 0)),
    ConcatCase("all_empty", "Another axis of size 0.", shape=(0, 1), axis=1, sizes=(2, 3)),
    ConcatCase("long_rows", "Parts that end off every tile's boundary.", shape=(2, 1), axis=1, sizes=(263, 1, 66)),
]


def build() -> Suite:
    suite = Suite("ai.onnx.Concat", "Every axis, many inputs, and empty ones.")
    for rank in (1, 2, 3, 5):
        shape = (2, 3, 2, 1, 3)[:rank]
        for axis in range(-1, rank):
            add(suite, ConcatCase(f"rank{rank}_axis{axis}", "Unequal parts.", shape=shape, axis=axis, sizes=(1, 3, 2)))
    for case in SPECIAL:
        add(suite, case)
    for dtype in OTHER_TYPES:
        note = "Another element size, at odd offsets."
        add(suite, ConcatCase(f"type_{dtype}", note, shape=(3, 1), axis=1, sizes=(3, 1, 5), dtype=dtype))
    return suite


def add(suite: Suite, case: ConcatCase) -> None:
    inputs = {}
    first_value = 1  # Each input goes on counting where the one before it stopped.
    for number, size in enumerate(case.sizes):
        shape = case.shape_with(size)
        inputs[f"x{number}"] = counting(case.dtype, shape, first_value)
        first_value += math.prod(shape)
    output = tensor(case.dtype, case.shape_with(sum(case.sizes)))
    suite.add(case.name, case.note, attrs={"axis": case.axis}, inputs=inputs, output=output)
