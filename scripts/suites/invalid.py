"""The suite `invalid`: GridSample inputs that a backend must refuse."""

from scripts.suites.builders import Suite, counting, random, tensor


def build() -> Suite:
    suite = Suite("ai.onnx.GridSample", "Inputs that ONNX forbids. A backend passes by refusing them.")
    add_violations(suite, x=(2, 2, 3, 4), grid=(2, 2, 3, 2))
    add_violations(suite, x=(2, 2, 2, 3, 4), grid=(2, 2, 2, 3, 3))
    return suite


def add_violations(suite: Suite, *, x: tuple[int, ...], grid: tuple[int, ...]) -> None:
    """Start from the valid shapes `x` and `grid`, and break one rule in each case."""
    for name, note, grid_shape, grid_type, attrs in [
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
        inputs = {"x": counting("float32", x), "grid": tensor(grid_type, grid_shape, random(name, -1, 1))}
        output = tensor("float32", (*x[:2], *grid[1:-1]))
        suite.add(f"rank{len(x)}_{name}", note, attrs=attrs, inputs=inputs, output=output, expectError=True)
