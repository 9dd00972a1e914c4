"""The suite `pad`."""

import itertools
from typing import NamedTuple

from scripts.suites.builders import OTHER_TYPES, Suite, counting, indices, tensor


class PadCase(NamedTuple):
    name: str
    note: str
    shape: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    dtype: str = "float32"
    axes: tuple[int, ...] = ()
    constant_value: float | None = None


UNEQUAL_ENDS = "Another amount at each end."
EVERY_MODE = [
    PadCase("rank1", UNEQUAL_ENDS, shape=(5,), before=(2,), after=(3,)),
    PadCase("rank2", UNEQUAL_ENDS, shape=(3, 4), before=(1, 3), after=(2, 0)),
    PadCase("rank3", UNEQUAL_ENDS, shape=(2, 3, 4), before=(1, 0, 2), after=(0, 2, 1)),
    PadCase("rank4", UNEQUAL_ENDS, shape=(2, 2, 3, 4), before=(0, 0, 2, 1), after=(0, 0, 1, 3)),
    PadCase("rank5", UNEQUAL_ENDS, shape=(2, 1, 2, 3, 4), before=(1, 0, 1, 0, 1), after=(0, 0, 1, 2, 0)),
    PadCase("outer_only", "Inner axes that a kernel may merge.", shape=(3, 2, 5), before=(2, 0, 0), after=(1, 0, 0)),
    PadCase("nothing", "No padding at all.", shape=(2, 3), before=(0, 0), after=(0, 0)),
    PadCase("crop", "Negative amounts alone.", shape=(4, 5), before=(-1, -2), after=(0, -1)),
    PadCase("crop_and_pad", "One end cropped and the other padded.", shape=(4, 6), before=(-1, 2), after=(1, -2)),
    PadCase(
        "axes", "Named axes, out of order and negative.", shape=(3, 2, 4), before=(1, 2), after=(3, 0), axes=(-1, 0)
    ),
    PadCase("long_rows", "A row with a tail for every tile.", shape=(2, 263), before=(1, 5), after=(0, 7)),
    PadCase("empty_batch", "An unpadded axis of size 0.", shape=(0, 3), before=(0, 1), after=(0, 2)),
    *(
        PadCase(dtype, "Another element size.", shape=(3, 4), before=(1, 2), after=(2, 1), dtype=dtype)
        for dtype in OTHER_TYPES
    ),
]
CONSTANT_ONLY = [
    PadCase("value", "A stated fill.", shape=(2, 3), before=(1, 0), after=(0, 2), constant_value=-7.5),
    PadCase("from_empty", "Nothing but fill.", shape=(0, 2), before=(1, 0), after=(2, 1)),
]
LONG_PADS = "As long as the axis, and longer."
WRAP_ONLY = [
    *(
        PadCase(f"size{size}_by_{before}_{after}", LONG_PADS, shape=(size,), before=(before,), after=(after,))
        for size, before, after in itertools.product((1, 3), (0, 3, 4, 7), (0, 3, 8))
    ),
    PadCase("past_both_axes", "Several times round on two axes.", shape=(2, 3), before=(5, 4), after=(3, 7)),
    PadCase(
        "past_an_outer_axis",
        "Several times round, copying whole rows.",
        shape=(2, 2, 3),
        before=(0, 5, 0),
        after=(0, 3, 0),
    ),
]


def build() -> Suite:
    suite = Suite("ai.onnx.Pad", "Every mode, and wrap most of all.")
    suite.add_reported("pad")
    for mode in ("constant", "reflect", "edge", "wrap"):
        for case in EVERY_MODE:
            add(suite, mode, case)
    for case in CONSTANT_ONLY:
        add(suite, "constant", case)
    for case in WRAP_ONLY:
        add(suite, "wrap", case)
    return suite


def add(suite: Suite, mode: str, case: PadCase) -> None:
    inputs = {"data": counting(case.dtype, case.shape), "pads": indices([*case.before, *case.after])}
    if case.constant_value is not None:
        inputs["constant_value"] = tensor(case.dtype, [], [case.constant_value])
    if case.axes:
        inputs["axes"] = indices(case.axes)

    output_shape = list(case.shape)
    padded_axes = case.axes or range(len(case.shape))
    for axis, before, after in zip(padded_axes, case.before, case.after, strict=True):
        output_shape[axis] += before + after
    output = tensor(case.dtype, output_shape)
    suite.add(f"{mode}_{case.name}", case.note, attrs={"mode": mode}, inputs=inputs, output=output)
