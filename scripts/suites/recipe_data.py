"""Write the package's recipes for pixels and grids as the `data` of a fixture's tensors."""

import numpy as np

from gscheck.core.json_values import to_json_values
from gscheck.ops.gridsample.grids import FAR_IN_FLOAT16, LANDMARKS, GridRecipe
from gscheck.ops.sampling.images import PixelRecipe, Replacement
from gscheck.ops.sampling.warp import Warp
from scripts.suites.builders import Suite

#: The names under which a suite stores each list of special coordinates once.
LANDMARK_NAMES = {values: f"{reach.name.lower()}_coordinates" for reach, values in LANDMARKS.items()}
LANDMARK_NAMES[FAR_IN_FLOAT16] = "far_f16_coordinates"


def pixel_data(recipe: PixelRecipe) -> dict:
    low, high = numbers([recipe.low, recipe.high])
    data = {"kind": "random", "seed": recipe.seed, "low": low, "high": high}
    return replaced(data, recipe.replacement) if recipe.replacement else data


def grid_data(suite: Suite, recipe: GridRecipe) -> dict:
    data = warp_data(recipe.warp)
    if recipe.replacement:
        data = replaced(data, recipe.replacement)
        data["values"] = suite.reference_to(LANDMARK_NAMES[recipe.replacement.values], data["values"])
    return data


def warp_data(warp: Warp) -> dict:
    """An option that has its default is left out."""
    defaults = _options(Warp())
    return {"kind": "grid"} | {key: value for key, value in _options(warp).items() if value != defaults[key]}


def _options(warp: Warp) -> dict:
    return {
        "seed": warp.seed,
        "start": warp.start,
        "alignCorners": warp.align_corners,
        "flow": warp.flow,
        "flowPoints": warp.flow_points,
        "fixedFrame": warp.fixed_frame,
        "noise": warp.noise,
        "matrix": numbers(warp.matrix),
        "snap": numbers(warp.snap),
        "snapEvery": warp.snap_every if warp.snap else 1,
    }


def replaced(base: dict, replacement: Replacement) -> dict:
    data = {"kind": "replace", "base": base}
    if replacement.first:
        data["first"] = replacement.first
    if replacement.every:
        data["every"] = replacement.every
    return data | {"values": numbers(replacement.values)}


def numbers(values: list[float] | tuple[float, ...]) -> list:
    return to_json_values(np.array(values, np.float64))
