"""The search for what a function, or a saved pair, is."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.tensor import Shape
from gscheck.diagnose.measured.axes import Line
from gscheck.diagnose.measured.noise import LARGEST_CODE
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.tools.identify.channels import ChannelMap
from gscheck.tools.identify.layout import Layout
from gscheck.tools.identify.other_filters import with_other_filter
from gscheck.tools.identify.pair import Pair, some_lines
from gscheck.tools.identify.resizes import (
    Match,
    Resize,
    Trial,
    all_resizes,
    centres_of,
    likely_scales,
    usual_maps,
    with_crops,
)
from gscheck.tools.identify.rounding import Rounding
from gscheck.tools.identify.subject import Function, NoImageError
from gscheck.tools.identify.weights import AxisWeights, images_needed, measure_weights

#: So many images of one colour each show what becomes of the channels.
_FLAT_IMAGES = 5
#: Measuring the weights may take so many images of noise.
_MOST_IMAGES = 48
#: A map of the channels, or a set of weights, must explain all but this share of the output's spread.
_UNEXPLAINED = 0.1
#: Of the nodes that fit a saved pair, so many are checked on every pixel.
_MOST_MATCHES = 6
#: If none fits, so many of the nearest on noise are compared on patches, which are more like a photograph.
_NEAREST = 24
#: A node whose error is this share of the output's spread is hardly nearer than a grey image.
_NOT_NEAR = 0.9


@dataclass
class Answer:
    """All that was found. The search fills it in, as far as it gets."""

    #: Inputs with their outputs, as the function has them. For a function they are noise, and then black and white.
    examples: list[tuple[Array, Array]]
    layout: Layout | None
    is_saved: bool
    #: Why no weights describe it, if none do.
    obstacle: str = ""
    channels: ChannelMap | None = None
    #: The nodes that give its output, best first.
    matches: list[Match] = field(default_factory=list)
    #: The first of those, or else the node that comes nearest.
    resize: Resize | None = None
    rounding: Rounding = field(default_factory=Rounding)
    limits: tuple[float, float] = (0, 0)
    #: How far rounding can take a value of the output.
    tolerance: float = 0.0
    #: For each image axis, its map, or else its bare weights.
    axes: Sequence[AxisMap | AxisWeights] = ()
    #: For each image axis, the output pixels that change with the image, if that was measured.
    varying_pixels: Sequence[Array] = ()
    #: What the axes leave unexplained, if it is more than rounding.
    remainder: float = 0.0
    #: For each other input shape that the function takes, whether the node gives its output there too.
    other_shapes: dict[Shape, bool] = field(default_factory=dict)

    @property
    def is_a_resize(self) -> bool:
        return bool(self.matches) and not self.channels and not self.matches[0].resize.crops


def identify_pair(x: Array, y: Array) -> Answer:
    return _Search(x, y, None).run()


def identify_function(function: Function, shape: Shape) -> Answer:
    x = function.noise(shape)
    return _Search(x, function(x), function).run()


class _Search:
    def __init__(self, x: Array, y: Array, function: Function | None) -> None:
        self._function = function
        self._answer = Answer([(x, y)], Layout.between(x.shape, y.shape), is_saved=function is None)

    def run(self) -> Answer:
        answer, function = self._answer, self._function
        answer.obstacle = self._plain_obstacle()
        if answer.obstacle:
            return answer
        x, y = answer.examples[0]
        trial = Trial(self._pair(x, y))
        resizes = all_resizes(trial.pair, [None, *likely_scales(trial.pair)])
        if not (fitting := self._fitting(trial, resizes)) and not answer.axes:
            if function and not np.array_equal(function(x), y):
                answer.obstacle = "it gives different outputs for the same image"
                return answer
            answer.channels = self._channel_map(trial, resizes)
            if answer.channels:
                trial = Trial(self._pair(x, y))
                fitting = self._fitting(trial, resizes)
        if not fitting and not answer.axes:
            self._measure(trial.pair)
            resizes += self._measured_resizes(trial.pair)
            fitting = trial.fitting(resizes) or trial.fitting(self._cropped_resizes(trial.pair))
        if fitting and function and not fitting[0].crops:  # At another size, it would keep other pixels.
            fitting = self._narrowed_by_other_shapes(function, fitting)
        nearest = [] if fitting and function else trial.ranked(resizes)[:_NEAREST]
        self._conclude(Trial(self._pair(*answer.examples[-1])) if function else trial, fitting, nearest)
        return answer

    def _fitting(self, trial: Trial, resizes: Sequence[Resize]) -> list[Resize]:
        """If no node fits, and a filter that ONNX has not does, that goes into the answer."""
        fitting = trial.fitting(resizes)
        if not fitting:
            pixels = trial.pair.varying_pixels()
            if axes := with_other_filter(trial.pair, pixels):
                self._answer.axes, self._answer.varying_pixels = axes, pixels
        return fitting

    def _plain_obstacle(self) -> str:
        """What rules out every Resize at a glance. A function's second example is made here."""
        answer, function = self._answer, self._function
        x, y = answer.examples[0]
        if answer.layout is None:
            return "the output has other axes than the input"
        if function is None:
            return "the output is all of one value" if y.min() == y.max() and x.min() < x.max() else ""
        extremes = function.extremes(x.shape)
        answer.examples.append((extremes, function(extremes)))
        return "its output is the same for every image" if np.array_equal(y, answer.examples[1][1]) else ""

    def _conclude(self, trial: Trial, fitting: Sequence[Resize], resizes: Sequence[Resize]) -> None:
        """So far the nodes have been tried on some lines. Now every pixel counts, and a function's image is fresh."""
        answer, pair = self._answer, trial.pair
        answer.limits = pair.limits
        answer.tolerance = pair.tolerance * (float(abs(answer.channels.gains).max()) if answer.channels else 1)
        answer.matches = list(itertools.islice(trial.matches(fitting, everywhere=True), _MOST_MATCHES))
        if answer.matches:
            answer.resize, answer.rounding, _ = answer.matches[0]
            answer.axes, answer.varying_pixels = answer.resize.axes(pair), ()
            answer.obstacle, answer.remainder = "", 0.0
            return
        if fitting and self._function:
            answer.resize, answer.axes = fitting[0], fitting[0].axes(pair)
            answer.obstacle = "it is the one below for middle values, but not for black and white"
            return
        if fitting:
            self._measure(pair)
        nearest = trial.ranked(resizes)[0]
        if trial.error(nearest) < _NOT_NEAR * trial.actual.std():
            answer.resize = nearest
        maps = [axis for axis in answer.axes if isinstance(axis, AxisMap)]
        if len(maps) == len(pair.sizes):
            answer.rounding = Rounding.of(pair, maps, answer.varying_pixels)
            if all(answer.rounding.explains(pair, maps, lines) for lines in some_lines(pair.everywhere)):
                answer.varying_pixels = ()  # The constant lines are no padding, but plain parts of a saved image.
        if not answer.axes:
            answer.channels = None  # Nothing has confirmed it.

    @property
    def _layout(self) -> Layout:
        assert self._answer.layout
        return self._answer.layout

    def _pair(self, x: Array, y: Array, layout: Layout | None = None) -> Pair:
        layout = layout or self._layout
        if y.shape != layout.output_shape:
            raise NoImageError("the shape of the function's output changes from one image to the next")
        if channels := self._answer.channels:
            return channels.undone(Pair.of(x, y, layout, float(abs(channels.gains).min())))
        return Pair.of(x, y, layout)

    def _ask(self, x: Array) -> Pair:
        assert self._function
        return self._pair(x, self._function(x))

    # The channels

    def _channel_map(self, trial: Trial, resizes: Sequence[Resize]) -> ChannelMap | None:
        if self._function:
            samples = self._flat_samples(self._function)
            fitted = [ChannelMap.fitted(*samples)] if samples else []
        else:
            fitted = [ChannelMap.fitted(trial.predicted(resize), trial.actual) for resize in resizes]
        best = min(filter(None, fitted), key=lambda each: each.misfit, default=None)
        if best is None or best.misfit > _UNEXPLAINED:
            return None
        # On a saved pair, a filter that is a little off also changes the contrast a little.
        error = best.misfit * float(trial.pair.x.std())
        best = best.without_noise(float(abs(trial.pair.x).max()), max(trial.pair.tolerance / 2, 4 * error))
        return best if best.reorders or (best.gains != 1).any() or best.offsets.any() else None

    def _flat_samples(self, function: Function) -> tuple[Array, Array] | None:
        """Every resize leaves an image of one colour as it is. None if the function does that too."""
        layout = self._layout
        axis = layout.channel_axis
        rng = np.random.default_rng(0)
        inputs: list[Array] = []
        outputs: list[Array] = []
        for _ in range(_FLAT_IMAGES):
            codes = rng.choice(2 * LARGEST_CODE, 1 if axis is None else layout.sizes[axis], False) - LARGEST_CODE
            pair = self._ask(layout.along(axis or 0, function.values.image(codes)))
            inputs.append(_middle(pair.x[0]))
            outputs.append(_middle(pair.y[0]))
            if abs(np.subtract(inputs, outputs)).max() <= pair.tolerance:
                return None
        return np.transpose(inputs), np.transpose(outputs)

    # Measuring

    def _measure(self, pair: Pair) -> None:
        answer, function = self._answer, self._function
        count = images_needed(pair)
        if count > (_MOST_IMAGES if function else 1):
            answer.obstacle = "its output has too few pixels to measure its weights"
            return
        if function and count > 1:
            pairs = [pair, *(self._ask(function.noise(self._layout.input_shape)) for _ in range(count - 1))]
            pair = pair._replace(x=np.concatenate([p.x for p in pairs]), y=np.concatenate([p.y for p in pairs]))
        # The images' mean is far larger than their noise, and would slow the solution down.
        flat = self._ask(function.values.image(np.zeros(self._layout.input_shape))) if function else None
        mean = pair.x.mean()
        pair = pair._replace(x=pair.x - (flat.x[:1] if flat else mean), y=pair.y - (flat.y[:1] if flat else mean))

        usual = list(zip(*usual_maps(pair), strict=True))
        most_unexplained = max(
            _UNEXPLAINED * float(pair.y.std(axis=tuple(range(2, pair.y.ndim))).mean()), pair.tolerance / 3
        )
        weights = measure_weights(pair, [maps[0].position for maps in usual])
        if weights.remainder > most_unexplained and function:
            weights = measure_weights(pair, [self._centres(function, axis) for axis in range(len(usual))])
        if weights.remainder > most_unexplained:
            answer.obstacle = "its output is no weighted sum of nearby pixels, one axis at a time"
            return
        if not all(axis.is_clear for axis in weights.axes):
            answer.obstacle = "the image has too little detail to measure the weights"
            return
        answer.axes = [axis.fitted(maps, pair.slack) or axis for axis, maps in zip(weights.axes, usual, strict=True)]
        answer.remainder = weights.remainder if weights.remainder > pair.tolerance else 0.0
        answer.varying_pixels = pair.varying_pixels()

    def _centres(self, function: Function, axis: int) -> Array:
        """A ramp along an axis shows where each output pixel looks, even after a crop or a flip."""
        along = self._layout.image_axes[axis]
        size = self._layout.input_shape[along]
        ramp = function.values.image(np.linspace(-1.5 * LARGEST_CODE, 1.5 * LARGEST_CODE, size))
        outputs = np.moveaxis(self._ask(self._layout.along(along, ramp)).y, 2 + axis, 0)
        return np.interp(_middle(outputs), ramp[[0, -1]].astype(np.float64), [0, size - 1])

    def _measured_resizes(self, pair: Pair) -> list[Resize]:
        """With the scales and the coefficient that were measured."""
        maps = [axis for axis in self._answer.axes if isinstance(axis, AxisMap) and len(axis.position) > 1]
        if len(maps) < len(pair.sizes) or any(axis.filter.mode not in ("nearest", "linear", "cubic") for axis in maps):
            return []
        steps = [float(axis.position[1] - axis.position[0]) for axis in maps]
        # The true factor may have few digits, and then the measurement's last ones are only noise.
        scales = [tuple(Fraction(f"{1 / step:.{digits}g}") for step in steps) for digits in (4, 7) if min(steps) > 0]
        return all_resizes(pair, [None, *scales], [axis.filter.coefficient for axis in maps])

    def _cropped_resizes(self, pair: Pair) -> list[Resize]:
        lines = [line for axis in self._answer.axes if (line := _line_of(axis))]
        return list(with_crops(all_resizes(pair, [None]), pair, lines)) if len(lines) == len(pair.sizes) else []

    # Other shapes

    def _narrowed_by_other_shapes(self, function: Function, resizes: list[Resize]) -> list[Resize]:
        """Nodes that are alike at one size can differ at another: antialiasing shows only where an image shrinks."""
        layout = self._layout
        for shape in _other_shapes(layout):
            x = function.noise(shape)
            try:
                y = function(x)
            except NoImageError:
                continue
            other = Layout.between(x.shape, y.shape)
            fitting = []
            if other and (other.image_axes, other.order) == (layout.image_axes, layout.order):
                fitting = Trial(self._pair(x, y, other)).fitting(resizes)
            self._answer.other_shapes[shape] = bool(fitting)
            resizes = [resize for resize in resizes if resize in fitting] or resizes
        return resizes


def _line_of(axis: AxisMap | AxisWeights) -> Line | None:
    if isinstance(axis, AxisWeights):
        return axis.line
    return Line.through(np.arange(len(axis.position)), centres_of(axis)) if len(axis.position) > 1 else None


def _middle(array: Array) -> Array:
    """The line along the first axis that runs through the middle of the others."""
    return np.asarray(np.moveaxis(array, 0, -1)[tuple(size // 2 for size in array.shape[1:])])


def _other_shapes(layout: Layout) -> list[Shape]:
    """One smaller than the output and one larger, in ratios that are far from whole."""
    shapes = []
    for factor in (0.43, 1.19):
        shape = list(layout.input_shape)
        for number, axis in enumerate(layout.resized_axes):
            shape[axis] = max(round(factor * layout.sizes[axis]), 5) + 2 * number + 3 | 1
        shapes.append(tuple(shape))
    return [shape for shape in dict.fromkeys(shapes) if shape != layout.input_shape]
