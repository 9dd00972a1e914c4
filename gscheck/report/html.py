"""One HTML file that needs no network: the findings, a matrix of cases by backends, and each failure drawn."""

import base64
import hashlib
import struct
import zlib
from collections.abc import Iterable, Sequence
from importlib import resources
from itertools import pairwise
from xml.etree import ElementTree as Xml

from gscheck.judge.findings import Finding, findings
from gscheck.model.result import HeatMap, Picture, Result, Run, Scatter, Status
from gscheck.report.formatting import conclusion, explanation, opset_name, rows_by_case, where
from gscheck.text import printable

Element = Xml.Element
Colours = Sequence[tuple[int, int, int]]

_VALUES: Colours = [(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)]
_ERRORS: Colours = [(255, 245, 240), (251, 106, 74), (140, 10, 20)]
_GREYS: Colours = [(120, 120, 120), (235, 235, 235)]
_NOT_FINITE = (255, 0, 255)


def _tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """Strings only ever become text or attribute values, so nothing that a user wrote can become markup."""
    element = Element(name, {k.rstrip("_").replace("_", "-"): printable(str(v)) for k, v in attributes.items()})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = printable(child)
        else:
            element.text = printable(child)
    return element


def render(run: Run) -> str:
    style, script = Element("style"), Element("script")
    style.text, script.text = ((resources.files(__package__) / name).read_text() for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.text.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", http_equiv="Content-Security-Policy", content=policy),
        _tag("title", f"gscheck: {conclusion(run)}"),
        style,
    )
    found = findings(run)
    body = _tag(
        "body",
        _tag("h1", "gscheck ", _tag("span", conclusion(run), class_="pass" if run.exit_code == 0 else "fail")),
        _summary(run),
        *([_tag("h2", "Findings")] if found else []),
        *(_finding(finding, run, opened=number < 3) for number, finding in enumerate(found)),
        _tag("h2", "Cases"),
        _filters(run),
        _matrix(run),
        script,
    )
    return "<!doctype html>\n" + Xml.tostring(_tag("html", head, body, lang="en"), encoding="unicode", method="html")


def _table(headings: Iterable[str], rows: Iterable[Element], **attributes: str) -> Element:
    head = _tag("thead", _tag("tr", *(_tag("th", heading) for heading in headings)))
    return _tag("table", head, _tag("tbody", *rows), **attributes)


def _summary(run: Run) -> Element:
    rows = []
    for record in run.backends:
        counts = run.counts(record.label)
        cells = (_tag("td", f"{counts[s]:,}", class_=s if counts[s] else "none") for s in Status)
        rows.append(_tag("tr", _tag("td", record.label), *cells, _tag("td", record.description)))
    return _table(["backend", *Status, "version and device"], rows)


def _anchor(result: Result, run: Run) -> str:
    return f"r{result.order}-{run.backends.index(run.backend(result.backend))}"


def _finding(finding: Finding, run: Run, *, opened: bool) -> Element:
    failures = [_failure(result, run) for result in finding.results]
    if opened:
        failures[0].set("open", "")
    lines = (_tag("p", line) for line in finding.lines())
    more = [_tag("details", _tag("summary", f"{len(failures) - 1:,} more"), *failures[1:])] if failures[1:] else []
    return _tag("section", _tag("h3", finding.heading), *lines, failures[0], *more, class_="known" * finding.known)


def _failure(result: Result, run: Run) -> Element:
    summary = _tag(
        "summary", _tag("b", result.status.upper(), class_=result.status), f" {result.id} {where(result, run)}"
    )
    lines = _tag("div", *(_tag("div", line) for line in explanation(result)), class_="lines")
    return _tag(
        "details", summary, lines, *([_picture(result.picture)] if result.picture else []), id=_anchor(result, run)
    )


def _picture(picture: Picture) -> Element:
    maps = [
        ("expected", picture.expected, _VALUES),
        ("actual", picture.actual, _VALUES),
        ("error", picture.error, _ERRORS),
    ]
    figures = [
        _tag(
            "figure",
            _tag("img", src=_png(heat, colours), alt=f"heat map of the {name} values"),
            _tag("figcaption", _tag("b", name), f" {heat.low:.4g} to {heat.high:.4g}"),
        )
        for name, heat, colours in maps
    ]
    if picture.scatter:
        figures.append(_scatter(picture.scatter))
    note = _tag("p", f"{picture.caption}. Magenta is NaN or infinite. Far points are drawn one image away.")
    return _tag("div", _tag("div", *figures, class_="figures"), note, class_="picture")


def _scatter(scatter: Scatter) -> Element:
    image = _tag("image", href=_png(scatter.image, _GREYS), width=1, height=1, preserveAspectRatio="none")
    # Zero-length strokes with round caps are dots, and far shorter than one circle each.
    dots = (
        _tag("path", d="".join(f"M{x:g} {y:g}h0" for x, y, w in scatter.points if w == wrong), class_=name)
        for name, wrong in (("right", False), ("wrong", True))
    )
    reach = 0.1 + max([0.5, *(abs(value - 0.5) for point in scatter.points for value in point[:2])])
    frame = f"{0.5 - reach:g} {0.5 - reach:g} {2 * reach:g} {2 * reach:g}"
    plot = _tag("svg", image, *dots, viewBox=frame, role="img", aria_label="the sample points")
    caption = _tag(
        "figcaption", _tag("b", "points"), f" on the {scatter.height} by {scatter.width} image; wrong in red"
    )
    return _tag("figure", plot, caption)


def _png(heat: HeatMap, colours: Colours) -> str:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    steps = HeatMap.NOT_FINITE - 1
    spans = list(pairwise(colours))
    palette = bytearray()
    for level in range(HeatMap.NOT_FINITE):
        span = min(level * len(spans) // steps, len(spans) - 1)
        share = level * len(spans) / steps - span
        palette.extend(round(a + (b - a) * share) for a, b in zip(*spans[span], strict=True))
    levels = bytes.fromhex(heat.levels)
    rows = [b"\0" + levels[start : start + heat.width] for start in range(0, len(levels), heat.width)]
    chunks = [
        chunk(b"IHDR", struct.pack(">IIBBBBB", heat.width, len(rows), 8, 3, 0, 0, 0)),
        chunk(b"PLTE", bytes(palette) + bytes(_NOT_FINITE)),
        chunk(b"IDAT", zlib.compress(b"".join(rows))),
        chunk(b"IEND", b""),
    ]
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(chunks)).decode()


def _filters(run: Run) -> Element:
    boxes = (_tag("label", _tag("input", type="checkbox", value=status, checked=""), status) for status in Status)
    options = (_tag("option", record.label, value=number) for number, record in enumerate(run.backends))
    return _tag(
        "form",
        _tag("input", type="search", id="text", placeholder="case, trait or fault", aria_label="filter by text"),
        _tag("select", _tag("option", "any backend", value=""), *options, id="backend", aria_label="backend"),
        *boxes,
        _tag("output", id="count"),
        id="filters",
    )


def _matrix(run: Run) -> Element:
    rows = []
    for results in rows_by_case(run):
        cells = []
        for result in results:
            word = result.status + " (known)" * (result.known and result.broken)
            content = _tag("a", word, href=f"#{_anchor(result, run)}") if result.broken else word
            cells.append(
                _tag("td", content, class_=result.status, **({"title": result.message} if result.message else {}))
            )
        first, faults = results[0], (result.diagnosis[0] for result in results if result.diagnosis)
        about = ", ".join([*first.traits.values(), *[opset_name(first)] * bool(first.opset), *dict.fromkeys(faults)])
        rows.append(_tag("tr", _tag("td", first.id), *cells, _tag("td", about, class_="none")))
    return _table(["case", *(record.label for record in run.backends), ""], rows, id="matrix")
