"""The suites `affinegrid`, `pad`, `slice`, `concat` and `invalid`."""

import itertools
import math

from scripts.suites.parts import SHORT_TYPES, Suite, random, tensor

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1
OTHER_TYPES = ("float16", "float64", "bfloat16", "int8", "uint8", "int32", "int64", "bool")


def counting(dtype: str, shape, first: int = 1) -> dict:
    """Every element says where it came from."""
    if dtype == "bool":
        return tensor(dtype, shape, {"kind": "cycle", "values": [1, 1, 0, 1, 0, 0, 0]})
    return tensor(dtype, shape, {"kind": "linspace", "start": first, "end": first + max(math.prod(shape) - 1, 0)})


def indices(values, dtype: str = "int64") -> dict:
    return tensor(dtype, [len(values)], {"kind": "values", "values": [str(v) if abs(v) > 2**53 else v for v in values]})


def affinegrid() -> Suite:
    suite = Suite("ai.onnx.AffineGrid", "Both ranks and alignments in every float type.")
    suite.add_reported("affinegrid")
    designs = {
        "image": ("Unequal sizes and a full matrix.", (3, 5)),
        "volume": ("Unequal sizes and a full matrix.", (2, 3, 5)),
        "wide": ("A width with a tail for every tile, at which a summed step drifts.", (2, 1031)),
        "size_one": ("Axes of size 1.", (1, 4, 1)),
        "empty": ("An axis of size 0.", (0, 3)),
    }
    for (purpose, (note, sizes)), dtype, aligned in itertools.product(designs.items(), SHORT_TYPES, (0, 1)):
        name = f"{purpose}_{SHORT_TYPES[dtype]}_{('unaligned', 'aligned')[aligned]}"
        theta = tensor(dtype, (2, len(sizes), len(sizes) + 1), random(name, -2, 2))
        inputs = {"theta": theta, "size": indices([2, 3, *sizes])}
        suite.add(name, note, {"align_corners": aligned}, inputs, tensor(dtype, (2, *sizes, len(sizes))))
    return suite


def pad() -> Suite:
    suite = Suite("ai.onnx.Pad", "Every mode, and wrap most of all.")
    suite.add_reported("pad")

    def add(name, note, mode, shape, before, after, dtype="float32", axes=None, **more):
        amounts = dict(
            zip(
                [a % len(shape) for a in axes or range(len(shape))],
                map(sum, zip(before, after, strict=True)),
                strict=True,
            )
        )
        inputs = {"data": counting(dtype, shape), "pads": indices([*before, *after])} | more
        inputs |= {"axes": indices(axes)} if axes else {}
        output = tensor(dtype, [size + amounts.get(axis, 0) for axis, size in enumerate(shape)])
        suite.add(f"{mode}_{name}", note, {"mode": mode}, inputs, output)

    for mode in ("constant", "reflect", "edge", "wrap"):
        for shape, before, after in [
            ((5,), (2,), (3,)),
            ((3, 4), (1, 3), (2, 0)),
            ((2, 3, 4), (1, 0, 2), (0, 2, 1)),
            ((2, 2, 3, 4), (0, 0, 2, 1), (0, 0, 1, 3)),
            ((2, 1, 2, 3, 4), (1, 0, 1, 0, 1), (0, 0, 1, 2, 0)),
        ]:
            add(f"rank{len(shape)}", "Another amount at each end.", mode, shape, before, after)
        add("outer_only", "Inner axes that a kernel may merge.", mode, (3, 2, 5), (2, 0, 0), (1, 0, 0))
        add("nothing", "No padding at all.", mode, (2, 3), (0, 0), (0, 0))
        add("crop", "Negative amounts alone.", mode, (4, 5), (-1, -2), (0, -1))
        add("crop_and_pad", "One end cropped and the other padded.", mode, (4, 6), (-1, 2), (1, -2))
        add("axes", "Named axes, out of order and negative.", mode, (3, 2, 4), (1, 2), (3, 0), axes=[-1, 0])
        add("long_rows", "A row with a tail for every tile.", mode, (2, 263), (1, 5), (0, 7))
        add("empty_batch", "An unpadded axis of size 0.", mode, (0, 3), (0, 1), (0, 2))
        for dtype in OTHER_TYPES:
            add(dtype, "Another element size.", mode, (3, 4), (1, 2), (2, 1), dtype)
    add("value", "A stated fill.", "constant", (2, 3), (1, 0), (0, 2), constant_value=tensor("float32", [], [-7.5]))
    add("from_empty", "Nothing but fill.", "constant", (0, 2), (1, 0), (2, 1))
    for size, before, after in itertools.product((1, 3), (0, 3, 4, 7), (0, 3, 8)):
        add(f"size{size}_by_{before}_{after}", "As long as the axis, and longer.", "wrap", (size,), (before,), (after,))
    add("past_both_axes", "Several times round on two axes.", "wrap", (2, 3), (5, 4), (3, 7))
    add("past_an_outer_axis", "Several times round, copying whole rows.", "wrap", (2, 2, 3), (0, 5, 0), (0, 3, 0))
    return suite


def slices() -> Suite:
    suite = Suite("ai.onnx.Slice", "Bounds from both ends, past both ends, and at the integer limits.")

    def add(name, note, shape, out, starts, ends, axes=None, steps=None, dtype="float32", index="int64"):
        bounds = {"starts": starts, "ends": ends, "axes": axes, "steps": steps}
        inputs = {"data": counting(dtype, shape)} | {key: indices(v, index) for key, v in bounds.items() if v}
        suite.add(name, note, {}, inputs, tensor(dtype, out))

    for index, top in (("int32", INT32_MAX), ("int64", INT64_MAX)):
        for name, note, count, start, end, step in [
            ("last_to_int_max", "The last element at any size, as circular padding needs.", 1, -1, top, 1),
            ("step_to_int_max", "The count must not overflow.", 3, 1, top, 2),
            ("from_int_min", "Clamped to the first element.", 3, -top - 1, 3, 1),
            ("backwards_to_int_min", "The whole axis reversed.", 7, -1, -top - 1, -1),
            ("backwards_from_int_max", "Clamped to the last element.", 3, top, -top - 1, -3),
            ("backwards_to_int_max", "Empty by the text; reversed in ONNX Runtime.", 0, -1, top, -1),
            ("forwards_to_int_min", "Empty.", 0, 2, -top - 1, 1),
            ("step_of_int_max", "One element.", 1, 2, top, top),
        ]:
            add(f"{name}_{index}", note, (2, 7), (2, count), [start], [end], [1], [step], index=index)
    add("default_axes", "The leading axes, in order.", (4, 5, 3), (2, 3, 3), [1, 2], [3, 5])
    add("steps_without_axes", "An optional input left out in the middle.", (5, 3), (2, 3), [4], [0], steps=[-2])
    add("axes_out_of_order", "And counted from the back.", (3, 4, 5), (2, 4, 2), [1, 0], [-1, 2], [-1, 0], [2, 1])
    add("past_the_end", "Ends beyond the size are clamped.", (3, 4), (2, 4), [1, -99], [1000, 5])
    add("start_past_the_end", "Empty.", (3, 4), (3, 0), [9], [12], [1])
    add(
        "backwards_from_before_the_start",
        "The start is clamped to the first element.",
        (4,),
        (1,),
        [-9],
        [-99],
        [0],
        [-1],
    )
    add(
        "backwards_to_minus_one",
        "An end of -1 is the last element, so this is empty.",
        (4,),
        (0,),
        [3],
        [-1],
        [0],
        [-1],
    )
    add(
        "backwards_on_every_axis",
        "With unequal steps.",
        (3, 4, 5),
        (3, 2, 2),
        [-1] * 3,
        [-9] * 3,
        [0, 1, 2],
        [-1, -2, -3],
    )
    add("long_rows", "A row with a tail for every tile.", (2, 530), (2, 263), [3], [529], [1], [2])
    add(
        "rank5",
        "Whole inner axes that a kernel may merge.",
        (2, 3, 4, 2, 3),
        (2, 2, 2, 2, 3),
        [1, 1],
        [3, 4],
        [1, 2],
        [1, 2],
    )
    add("empty_input", "An axis of size 0.", (0, 4), (0, 2), [1], [3], [1])
    for dtype in OTHER_TYPES:
        add(f"type_{dtype}", "Another element size.", (3, 7), (2, 3), [1, 5], [3, 0], [0, 1], [1, -2], dtype)
    return suite


def concat() -> Suite:
    suite = Suite("ai.onnx.Concat", "Every axis, many inputs, and empty ones.")

    def add(name, note, shape, axis, sizes, dtype="float32"):
        def along(size):
            return [size if n == axis % len(shape) else other for n, other in enumerate(shape)]

        firsts = itertools.accumulate((math.prod(along(size)) for size in sizes), initial=1)
        inputs = {
            f"x{n}": counting(dtype, along(size), first)
            for n, (size, first) in enumerate(zip(sizes, firsts, strict=False))
        }
        suite.add(name, note, {"axis": axis}, inputs, tensor(dtype, along(sum(sizes))))

    for rank in (1, 2, 3, 5):
        for axis in range(-1, rank):
            add(f"rank{rank}_axis{axis}", "Unequal parts.", (2, 3, 2, 1, 3)[:rank], axis, (1, 3, 2))
    add("one_input", "A copy.", (2, 3), 1, (3,))
    add("forty_inputs", "More inputs than a GPU has bindings.", (2, 1), 1, (1, 2) * 20)
    add("empty_parts", "Empty inputs first, between and last.", (2, 1, 3), 1, (0, 2, 0, 1, 0))
    add("all_empty", "Another axis of size 0.", (0, 1), 1, (2, 3))
    add("long_rows", "Parts that end off every tile's boundary.", (2, 1), 1, (263, 1, 66))
    for dtype in OTHER_TYPES:
        add(f"type_{dtype}", "Another element size, at odd offsets.", (3, 1), 1, (3, 1, 5), dtype)
    return suite


def invalid() -> Suite:
    suite = Suite("ai.onnx.GridSample", "Inputs that ONNX forbids. A backend passes by refusing them.")
    for x, grid in (((2, 2, 3, 4), (2, 2, 3, 2)), ((2, 2, 2, 3, 4), (2, 2, 2, 3, 3))):
        for name, note, shape, grid_type, attrs in [
            ("grid_rank_low", "The grid has one axis too few.", (grid[0], *grid[2:]), "float32", {}),
            ("grid_rank_high", "The grid has one axis too many.", (grid[0], 1, *grid[1:]), "float32", {}),
            ("coordinates_too_few", "A kernel may read past the grid.", (*grid[:-1], grid[-1] - 1), "float32", {}),
            ("coordinates_too_many", "A kernel may misread every point.", (*grid[:-1], grid[-1] + 1), "float32", {}),
            ("grid_batch_smaller", "A batch of 1 does not broadcast.", (1, *grid[1:]), "float32", {}),
            ("grid_batch_larger", "A kernel may read past the image.", (3, *grid[1:]), "float32", {}),
            ("integer_grid", "The grid must be a float type.", grid, "int32", {}),
            ("unknown_mode", "It must not run as some other mode.", grid, "float32", {"mode": "lanczos"}),
            ("unknown_padding", "It must not run as some other padding.", grid, "float32", {"padding_mode": "wrap"}),
        ]:
            inputs = {"x": counting("float32", x), "grid": tensor(grid_type, shape, random(name, -1, 1))}
            output = tensor("float32", (*x[:2], *grid[1:-1]))
            suite.add(f"rank{len(x)}_{name}", note, attrs, inputs, output, expectError=True)
    return suite
