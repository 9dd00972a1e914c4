"""Draw a failure: heat maps of the expected values, the actual values and the error, its points and its taps."""

import base64
import struct
import zlib
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from gscheck.core.failure_data import HeatMap, Measurement, Picture, Scatter
from gscheck.report.html.markup import table, tag

#: The colours at evenly spaced stops, from the lowest level to the highest.
ColourScale = Sequence[tuple[int, int, int]]

_VALUE_COLOURS: ColourScale = [(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)]
_ERROR_COLOURS: ColourScale = [(255, 245, 240), (251, 106, 74), (140, 10, 20)]
_GREYS: ColourScale = [(120, 120, 120), (235, 235, 235)]
_MAGENTA = (255, 0, 255)

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_BIT_DEPTH = 8
_PNG_PALETTE_COLOURS = 3  # The colour type in which each pixel is an index into the palette.
_PNG_UNFILTERED = b"\0"  # Each row starts with the number of its filter.

_PLOT_MARGIN = 0.1  # As a fraction of the image's size.


def draw_picture(picture: Picture) -> Element:
    figures = [
        _heat_map_figure("expected", picture.expected, _VALUE_COLOURS),
        _heat_map_figure("actual", picture.actual, _VALUE_COLOURS),
        _heat_map_figure("error", picture.error, _ERROR_COLOURS),
    ]
    if picture.scatter:
        figures.append(_scatter_figure(picture.scatter))
    note = tag("p", f"{picture.caption}. Magenta is NaN or infinite. Far points are drawn one image away.")
    return tag("div", tag("div", *figures, class_="figures"), note, class_="picture")


def draw_taps(measurement: Measurement) -> Element:
    """Two grids of weights with the same rows and columns, so that a tap that has moved is seen to move."""
    taps = measurement.taps
    figures = [
        _weight_figure("right", measurement.input, {tap.index: tap.right for tap in taps}),
        _weight_figure("measured", measurement.input, {tap.index: tap.measured for tap in taps}),
    ]
    note = tag("p", f"The weights of {measurement.element}. Rows and columns that it does not read are left out.")
    return tag("div", tag("div", *figures, class_="figures"), note, class_="picture taps")


def _weight_figure(name: str, input_name: str, weights: Mapping[tuple[int, ...], float]) -> Element:
    columns = sorted({index[-1] for index in weights})
    largest = max(map(abs, weights.values()))

    def cell(weight: float) -> Element:
        if not weight:
            return tag("td")
        colour = "47 129 247" if weight > 0 else "229 34 47"
        return tag("td", f"{weight:.4g}", style=f"background: rgb({colour} / {0.1 + 0.5 * abs(weight) / largest:.2f})")

    rows = []
    for row in sorted({index[:-1] for index in weights}):
        heading = tag("th", f"{input_name}[{','.join([*map(str, row), ':'])}]")
        rows.append(tag("tr", heading, *(cell(weights.get((*row, column), 0)) for column in columns)))
    return tag("figure", table(["", *map(str, columns)], rows), tag("figcaption", tag("b", name)))


def _heat_map_figure(name: str, heat_map: HeatMap, colours: ColourScale) -> Element:
    image = tag("img", src=_png_url(heat_map, colours), alt=f"heat map of the {name} values")
    return tag("figure", image, tag("figcaption", tag("b", name), f" {heat_map.low:.4g} to {heat_map.high:.4g}"))


def _scatter_figure(scatter: Scatter) -> Element:
    image = tag("image", href=_png_url(scatter.image, _GREYS), width=1, height=1, preserveAspectRatio="none")
    right = _dots([(x, y) for x, y, is_wrong in scatter.points if not is_wrong], "right")
    wrong = _dots([(x, y) for x, y, is_wrong in scatter.points if is_wrong], "wrong")

    # The plot is a square around the image's centre, large enough for the image and for every point.
    offsets = [max(abs(x - 0.5), abs(y - 0.5)) for x, y, _ in scatter.points]
    reach = max([0.5, *offsets]) + _PLOT_MARGIN
    view_box = f"{0.5 - reach:g} {0.5 - reach:g} {2 * reach:g} {2 * reach:g}"
    plot = tag("svg", image, right, wrong, viewBox=view_box, role="img", aria_label="the sample points")
    caption = tag("figcaption", tag("b", "points"), f" on the {scatter.height} by {scatter.width} image; wrong in red")
    return tag("figure", plot, caption)


def _dots(points: Sequence[tuple[float, float]], css_class: str) -> Element:
    """A stroke of no length with round caps is a dot, and takes far fewer bytes than a circle."""
    return tag("path", d="".join(f"M{x:g} {y:g}h0" for x, y in points), class_=css_class)


def _palette(colours: ColourScale) -> bytes:
    """Red, green and blue for each level of a heat map."""
    stops = np.linspace(0, HeatMap.NOT_FINITE - 1, len(colours))
    channels = [np.interp(np.arange(HeatMap.NOT_FINITE), stops, channel) for channel in np.transpose(colours)]
    return np.round(np.transpose(channels)).astype(np.uint8).tobytes() + bytes(_MAGENTA)


def _png_url(heat_map: HeatMap, colours: ColourScale) -> str:
    """A heat map's levels already are the pixels of a PNG with a palette, so no image library is needed."""
    levels, width = bytes.fromhex(heat_map.levels), heat_map.width
    rows = [_PNG_UNFILTERED + levels[start : start + width] for start in range(0, len(levels), width)]
    header = struct.pack(">IIBBBBB", width, len(rows), _PNG_BIT_DEPTH, _PNG_PALETTE_COLOURS, 0, 0, 0)
    chunks = [
        _png_chunk(b"IHDR", header),
        _png_chunk(b"PLTE", _palette(colours)),
        _png_chunk(b"IDAT", zlib.compress(b"".join(rows))),
        _png_chunk(b"IEND", b""),
    ]
    return "data:image/png;base64," + base64.b64encode(_PNG_SIGNATURE + b"".join(chunks)).decode()


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
