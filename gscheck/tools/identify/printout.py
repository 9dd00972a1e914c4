"""Run `gscheck identify`, and say what it found."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from gscheck.backends.registry import parse_backend
from gscheck.core.dtypes import Array, name_of, numpy_dtype
from gscheck.core.tensor import Shape
from gscheck.diagnose.measured.axes import Line, describe_edge, reaches_outside
from gscheck.diagnose.measured.filters import describe_filter
from gscheck.errors import ExitCode
from gscheck.files import display_path, write_file
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.report.output import say
from gscheck.report.overwriting import files_of_backends, require_distinct
from gscheck.text import all_of, two_digits
from gscheck.tools.identify.channels import ChannelMap
from gscheck.tools.identify.layout import Layout
from gscheck.tools.identify.model import Difference, build_model, difference_of, opset_of, require_replaceable
from gscheck.tools.identify.resizes import Resize
from gscheck.tools.identify.search import Answer, identify_function, identify_pair
from gscheck.tools.identify.subject import read_image, require_image, started
from gscheck.tools.identify.weights import AxisWeights
from gscheck.workers.worker import Worker

#: A measured centre that is nearer than this to its own pixel has not moved.
_IN_PLACE = 0.02


def identify_called(reference: str, shape: Shape, dtype: str, timeout: float, out: Path | None) -> ExitCode:
    spec = replace(parse_backend(f"py:{reference}"), label=reference)
    require_image("the input", shape, numpy_dtype(dtype))
    require_distinct({"-o": out}, files_of_backends([spec]))
    with started(spec, numpy_dtype(dtype), timeout) as function:
        return _report(lambda: identify_function(function, shape), out)


def identify_saved(input_path: Path, output_path: Path, out: Path | None) -> ExitCode:
    require_distinct({"-o": out}, [input_path, output_path])
    x, y = read_image(input_path), read_image(output_path)
    return _report(lambda: identify_pair(x, y), out)


def _report(search: Callable[[], Answer], out: Path | None) -> ExitCode:
    if out:
        require_replaceable(out)
    with closing(Worker(parse_backend("ort"))) as runtime:  # It starts while the search goes on.
        answer = search()
        say(*describe(answer))
        if answer.resize:
            model = build_model(answer)
            difference = difference_of(model, answer, runtime)
            say(*_difference_lines(difference, answer, f"ONNX Runtime {runtime.backend.info.version}"))
            if out:
                write_file(out, model)
                say(f"wrote {display_path(out)}")
        elif out:
            say(f"{display_path(out)} is not written")
    return ExitCode.OK if answer.is_a_resize else ExitCode.FAILED


def describe(answer: Answer) -> Iterator[str]:
    x, y = answer.examples[0]
    layout = answer.layout
    yield f"{name_of(x.dtype)} {list(x.shape)} to {name_of(y.dtype)} {list(y.shape)}" + _layout_words(layout)
    if layout:
        yield from (f"  {line}" for line in _what_it_does(answer, layout))
    yield ""
    it = "this pair" if answer.is_saved else "it"
    if not answer.matches:
        yield f"No Resize reproduces {it}" + (f": {answer.obstacle}." if answer.obstacle else ".")
    if layout and answer.resize:
        if answer.is_a_resize:
            yield f"This Resize reproduces {it}:"
        elif answer.matches:
            steps = ["crops"] * bool(answer.resize.crops) + ["changes the channels"] * bool(answer.channels)
            yield f"No Resize alone reproduces {it}, because it {all_of(steps)}. This one does the rest:"
        else:
            yield "This one comes nearest:"
        yield from (f"  {name} = {value}" for name, value in _settings(answer.resize, layout).items())
        yield f"  opset {opset_of(answer)} or later"
        yield from _reservations(answer, layout)


def _layout_words(layout: Layout | None) -> str:
    if layout is None or layout.channel_axis is None:
        return ""
    first, last = ("last", "first") if layout.channel_axis > layout.image_axes[0] else ("first", "last")
    return f", with the channels {first}" + (f" and then {last}" if layout.moves_channels else "")


def _what_it_does(answer: Answer, layout: Layout) -> Iterator[str]:
    for number, (axis, found) in enumerate(zip(layout.image_axes, answer.axes, strict=False)):
        heading = f"axis {axis}: {layout.input_shape[axis]} to {layout.sizes[axis]} pixels"
        lines = list(_map_lines(found) if isinstance(found, AxisMap) else _weight_lines(found))
        crop = answer.resize.crops[number] if answer.resize and answer.resize.crops else None
        if crop and crop.size > layout.sizes[axis]:
            kept = _runs(crop.start + np.arange(layout.sizes[axis]))
            lines.append(f"crop:       it keeps pixels {kept}, after resizing to {crop.size}")
        elif isinstance(found, AxisMap) and len(lines) > 1 and (part := _part_that_is_read(found)):
            lines.append(f"crop:       it samples only between pixels {part[0]} and {part[1]}")
        if answer.varying_pixels and len(answer.varying_pixels[number]) < layout.sizes[axis]:
            constant = np.setdiff1d(np.arange(layout.sizes[axis]), answer.varying_pixels[number])
            lines.append(f"padding:    the output is of one value at {_runs(constant)}")
        yield heading if lines else f"{heading}, left as it is"
        yield from (f"  {line}" for line in lines)
    if answer.axes and (words := _rounding_words(answer, layout)):
        yield f"rounding: {words}"
    if answer.channels:
        yield f"channels: {_channel_words(answer.channels)}"
    if answer.remainder:
        yield f"besides, its values differ from these weighted sums by about {two_digits(answer.remainder)}"


def _map_lines(axis: AxisMap) -> Iterator[str]:
    indices, weights = axis.filter.around(axis.near())
    if ((weights != 0).sum(axis=0) == 1).all():
        pixels = np.take_along_axis(indices, abs(weights).argmax(axis=0)[None], 0)[0].clip(0, axis.size - 1)
        if np.array_equal(pixels, np.arange(axis.size)):
            return
        if set(np.diff(pixels)) in ({1}, {-1}):
            steps = ["cropped"] * (len(pixels) < axis.size) + ["flipped"] * int(pixels[0] > pixels[-1])
            yield f"{all_of(steps)}: output pixels are copies of pixels {pixels[0]} to {pixels[-1]}"
            return
    count = len(axis.position)
    line = Line.through(np.arange(count), axis.position) if count > 1 else Line(0, float(axis.position[0]))
    yield f"positions:  output pixel i samples at {line.formula('i')}"
    yield f"filter:     {describe_filter(axis.filter)}"
    if reaches_outside(axis).any():
        yield f"edge:       a tap outside the image {describe_edge(axis)}"


def _part_that_is_read(axis: AxisMap) -> tuple[int, int] | None:
    """None if the samples come within a step or two of both ends."""
    low, high = float(axis.position.min()), float(axis.position.max())
    margin = 2 * max(abs(np.diff(axis.position)).max(initial=0), 1)
    is_part = len(axis.position) > 1 and max(low, axis.size - 1 - high) > margin
    return (max(math.floor(low), 0), min(math.ceil(high), axis.size - 1)) if is_part else None


def _weight_lines(axis: AxisWeights) -> Iterator[str]:
    line = axis.line
    if line and abs(line.at(axis.points) - axis.points).max() > _IN_PLACE:
        yield f"positions:  output pixel i is centred at {line.formula('i')}"
    middle = len(axis.points) // 2
    (indices,), weights, tolerance = axis.taps.of_points(np.array([middle]))
    read = indices[weights != 0]
    if len(read):
        decimals = int(np.clip(-math.log10(tolerance[0]) + 0.5, 1, 4))
        listed = ", ".join(f"{weight:.{decimals}f}" for weight in weights[weights != 0])
        is_blur = axis.size == axis.output_size and len(read) > 1 and weights.min() >= 0
        yield f"filter:     {'a blur' if is_blur else 'not recognised'}"
        yield f"weights:    output pixel {axis.points[middle]} reads pixels {_runs(read)} with {listed}"


def _runs(numbers: Array) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return all_of(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _rounding_words(answer: Answer, layout: Layout) -> str:
    direction, clamps, order, is_exact = answer.rounding
    if not direction:
        return f"none, but values are clamped to [{answer.limits[0]:g}, {answer.limits[1]:g}]" if clamps else ""
    axes = " and then after axis ".join(str(layout.image_axes[number]) for number in order)
    return direction + (f", after axis {axes}" if order else ", at the end" * is_exact)


def _channel_words(channels: ChannelMap) -> str:
    def listed(values: Array) -> str:
        return ", ".join(texts if len(set(texts := [f"{value:.4g}" for value in values])) > 1 else texts[:1])

    steps = [f"taken in the order {listed(channels.sources)}"] * channels.reorders
    steps += [f"multiplied by {listed(channels.gains)}"] * bool((channels.gains != 1).any())
    steps += [f"shifted by {listed(channels.offsets)}"] * bool(channels.offsets.any())
    return "; then ".join(steps)


def _settings(resize: Resize, layout: Layout) -> dict[str, str]:
    """The node's attributes, and its `scales` or `sizes` for the function's own input."""
    settings = {name: json.dumps(value) for name, value in resize.attributes.items()}
    if not resize.scales:
        return {**settings, "sizes": str(list(resize.uncropped(layout).sizes))}
    scales = (np.format_float_positional(scale, trim="-") for scale in resize.stored_scales(layout))
    return {**settings, "scales": f"[{', '.join(scales)}]"}


def _reservations(answer: Answer, layout: Layout) -> Iterator[str]:
    if not answer.matches:
        return
    best, *others = answer.matches
    if best.differs_on_ties:
        yield "Where a position lies on the border of two pixels, rounding makes it take one or the other."
    if layout.resized_axes and not any(answer.other_shapes.values()):
        yield from _rivals(best.resize, [other.resize for other in others])
    for holds in (True, False):
        if shapes := [list(shape) for shape, each in answer.other_shapes.items() if each == holds]:
            yield f"It {'holds' if holds else 'does not hold'} for inputs of {all_of(shapes)}{' too' * holds}."
    if not answer.is_saved and not answer.other_shapes:
        yield "It was checked at this size alone."


def _rivals(best: Resize, others: Sequence[Resize]) -> Iterator[str]:
    settings = best.attributes.items()
    changes = [
        ", ".join(
            f"{name} = {json.dumps(value)}" for name, value in other.attributes.items() if (name, value) not in settings
        )
        for other in others
    ]
    if changes := list(dict.fromkeys(filter(None, changes))):
        yield "Several Resizes fit. Another size or a sharper image may rule out those with:"
        yield from (f"  {change}" for change in changes)


def _difference_lines(difference: Difference | str, answer: Answer, runtime: str) -> Iterator[str]:
    if isinstance(difference, str):
        yield f"{runtime} cannot run its model: {difference}"
        return
    y, largest = answer.examples[-1][1], _rounded_up(difference.largest)
    yield f"Largest difference on {runtime}: {largest}, for outputs from {float(y.min()):.4g} to {float(y.max()):.4g}"
    if not answer.matches or difference.largest <= 2 * answer.tolerance:
        return
    if answer.matches[0].resize.mode == "nearest":
        yield f"  Only {difference.share:.1%} of that image's pixels differ, since each rounds a tie in its own way."
    elif answer.rounding.order:
        yield "  It clamps after each axis, unlike the model. Where no value overshoots, only rounding differs."
    else:
        yield "  That is more than rounding, so this runtime gets the node wrong."


def _rounded_up(difference: float) -> str:
    """To two digits, unless it is whole. So another image seldom gives more than is printed."""
    if difference % 1 == 0:
        return f"{difference:.0f}"
    unit = 10.0 ** (math.floor(math.log10(difference)) - 1)
    return two_digits(math.ceil(difference / unit) * unit)
