"""RoiAlign's mode "max" as the largest interpolated sample of each bin.

The onnx package and ONNX Runtime take the largest weighted tap instead, so that an image of eights can give 2. ONNX's
text describes the first reading and its own test has the second, so both are accepted.
"""

import math

import numpy as np

from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Call

QUESTION = "whether max is taken over the interpolated samples or over their weighted taps"


def other_answers(call: Call, expected: Array) -> list[Array]:
    """The output by this reading, in the type of `expected`. There is none if the inputs are not valid."""
    try:
        answer = _max_of_samples(call)
    except (ValueError, IndexError, OverflowError):  # A pin lets a case be judged although the oracle has refused it.
        return []
    return [round_to(answer, expected.dtype)] if answer.shape == expected.shape else []


def _max_of_samples(call: Call) -> Array:
    images, boxes, batch_indices = call.present_inputs
    keywords = call.keywords
    bins = keywords["output_height"], keywords["output_width"]
    output = np.zeros((len(boxes), images.shape[1], *bins))
    for number, box in enumerate(boxes.astype(np.float64) * keywords["spatial_scale"]):
        left, top, right, bottom = box
        rows = _sample_positions(top, bottom, bins[0], call)
        columns = _sample_positions(left, right, bins[1], call)
        if rows.size and columns.size:
            image = images[batch_indices[number]].astype(np.float64)
            samples = _interpolate(_interpolate(image, rows.reshape(-1), axis=1), columns.reshape(-1), axis=2)
            output[number] = samples.reshape(len(image), *rows.shape, *columns.shape).max(axis=(2, 4))
    return output


def _sample_positions(start: float, end: float, bins: int, call: Call) -> Array:
    """Along one axis of a box, a row of evenly spaced positions for each bin."""
    length = end - start
    if call.keywords.get("coordinate_transformation_mode") == "half_pixel":
        start -= 0.5
    else:
        length = max(length, 1.0)
    per_bin = call.keywords["sampling_ratio"]
    if per_bin <= 0:
        per_bin = max(math.ceil(length / bins), 0)
    steps = np.arange(bins * per_bin).reshape(bins, per_bin) + 0.5
    return np.asarray(start + steps * length / max(bins * per_bin, 1))


def _interpolate(image: Array, positions: Array, axis: int) -> Array:
    """A position up to one pixel outside the image reads its edge. One further out gives 0."""
    size = image.shape[axis]
    lines = np.moveaxis(image, axis, -1)
    clamped = np.clip(positions, 0, size - 1)
    before = np.floor(clamped).astype(np.intp)
    after = np.minimum(before + 1, size - 1)
    weight = clamped - before
    with np.errstate(all="ignore"):
        values = (1 - weight) * lines[..., before] + weight * lines[..., after]
    is_near = (positions >= -1) & (positions <= size)
    return np.moveaxis(np.where(is_near, values, 0.0), -1, axis)
