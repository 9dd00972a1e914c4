"""The suite `slice`."""

from collections.abc import Sequence
from typing import NamedTuple

from scripts.suites.builders import OTHER_TYPES, Suite, counting, indices, tensor


class SliceCase(NamedTuple):
    name: str
    note: str
    shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    starts: Sequence[int]
    ends: Sequence[int]
    axes: Sequence[int] = ()
    steps: Sequence[int] = ()
    dtype: str = "float32"
    index_type: str = "int64"


ORDINARY = [
    SliceCase(
        "default_axes",
        "The leading axes, in order.",
        shape=(4, 5, 3),
        output_shape=(2, 3, 3),
        starts=[1, 2],
        ends=[3, 5],
    ),
    SliceCase(
        "steps_without_axes",
        "An optional input left out in the middle.",
        shape=(5, 3),
        output_shape=(2, 3),
        starts=[4],
        ends=[0],
        steps=[-2],
    ),
    SliceCase(
        "axes_out_of_order",
        "And counted from the back.",
        shape=(3, 4, 5),
        output_shape=(2, 4, 2),
        starts=[1, 0],
        ends=[-1, 2],
        axes=[-1, 0],
        steps=[2, 1],
    ),
    SliceCase(
        "past_the_end",
        "Ends beyond the size are clamped.",
        shape=(3, 4),
        output_shape=(2, 4),
        starts=[1, -99],
        ends=[1000, 5],
    ),
    SliceCase("start_past_the_end", "Empty.", shape=(3, 4), output_shape=(3, 0), starts=[9], ends=[12], axes=[1]),
    SliceCase(
        "backwards_from_before_the_start",
        "The start is clamped to the first element.",
        shape=(4,),
        output_shape=(1,),
        starts=[-9],
        ends=[-99],
        axes=[0],
        steps=[-1],
    ),
    SliceCase(
        "backwards_to_minus_one",
        "An end of -1 is the last element, so this is empty.",
        shape=(4,),
        output_shape=(0,),
        starts=[3],
        ends=[-1],
        axes=[0],
        steps=[-1],
    ),
    SliceCase(
        "backwards_on_every_axis",
        "With unequal steps.",
        shape=(3, 4, 5),
        output_shape=(3, 2, 2),
        starts=[-1, -1, -1],
        ends=[-9, -9, -9],
        axes=[0, 1, 2],
        steps=[-1, -2, -3],
    ),
    SliceCase(
        "long_rows",
        "A row with a tail for every tile.",
        shape=(2, 530),
        output_shape=(2, 263),
        starts=[3],
        ends=[529],
        axes=[1],
        steps=[2],
    ),
    SliceCase(
        "rank5",
        "Whole inner axes that a kernel may merge.",
        shape=(2, 3, 4, 2, 3),
        output_shape=(2, 2, 2, 2, 3),
        starts=[1, 1],
        ends=[3, 4],
        axes=[1, 2],
        steps=[1, 2],
    ),
    SliceCase("empty_input", "An axis of size 0.", shape=(0, 4), output_shape=(0, 2), starts=[1], ends=[3], axes=[1]),
]


def build() -> Suite:
    suite = Suite("ai.onnx.Slice", "Bounds from both ends, past both ends, and at the integer limits.")
    add_integer_limits(suite, "int32", bits=32)
    add_integer_limits(suite, "int64", bits=64)
    for case in ORDINARY:
        add(suite, case)
    for dtype in OTHER_TYPES:
        case = SliceCase(
            f"type_{dtype}",
            "Another element size.",
            shape=(3, 7),
            output_shape=(2, 3),
            starts=[1, 5],
            ends=[3, 0],
            axes=[0, 1],
            steps=[1, -2],
            dtype=dtype,
        )
        add(suite, case)
    return suite


def add_integer_limits(suite: Suite, index_type: str, *, bits: int) -> None:
    """Slice rows of 7 elements, with a start, an end or a step at the limit of the index type."""
    int_max = 2 ** (bits - 1) - 1
    int_min = -int_max - 1
    for name, note, count, start, end, step in [
        ("last_to_int_max", "The last element at any size, as circular padding needs.", 1, -1, int_max, 1),
        ("step_to_int_max", "The count must not overflow.", 3, 1, int_max, 2),
        ("from_int_min", "Clamped to the first element.", 3, int_min, 3, 1),
        ("backwards_to_int_min", "The whole axis reversed.", 7, -1, int_min, -1),
        ("backwards_from_int_max", "Clamped to the last element.", 3, int_max, int_min, -3),
        ("backwards_to_int_max", "Empty by the text; reversed in ONNX Runtime.", 0, -1, int_max, -1),
        ("forwards_to_int_min", "Empty.", 0, 2, int_min, 1),
        ("step_of_int_max", "One element.", 1, 2, int_max, int_max),
    ]:
        case = SliceCase(
            f"{name}_{index_type}",
            note,
            shape=(2, 7),
            output_shape=(2, count),
            starts=[start],
            ends=[end],
            axes=[1],
            steps=[step],
            index_type=index_type,
        )
        add(suite, case)


def add(suite: Suite, case: SliceCase) -> None:
    inputs = {
        "data": counting(case.dtype, case.shape),
        "starts": indices(case.starts, case.index_type),
        "ends": indices(case.ends, case.index_type),
    }
    if case.axes:
        inputs["axes"] = indices(case.axes, case.index_type)
    if case.steps:
        inputs["steps"] = indices(case.steps, case.index_type)
    suite.add(case.name, case.note, attrs={}, inputs=inputs, output=tensor(case.dtype, case.output_shape))
