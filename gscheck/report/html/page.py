"""The page: a summary, the findings with each failure drawn, and a table of cases by backends that can be filtered."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from gscheck.core.result import Result, Status
from gscheck.core.run import Finding, Run
from gscheck.core.traits import Traits
from gscheck.report import formatting, timings
from gscheck.report.html.figures import draw_picture, draw_taps
from gscheck.report.html.markup import table, tag

#: The first failure of this many findings is unfolded when the page opens.
_UNFOLDED_FINDINGS = 3


def render(run: Run) -> str:
    script = _asset("script", "page.js")
    verdict = tag("span", formatting.conclusion(run), class_="pass" if run.exit_code == 0 else "fail")
    body = tag("body", tag("h1", "gscheck ", verdict), _summary(run))
    body.extend([tag("p", line) for line in formatting.backend_note_lines(run)])
    body.extend([tag("p", tag("b", "Warning: "), line) for line in formatting.warnings(run)])
    if timing_rows := timings.timing_rows(run):
        body.extend([tag("h2", "Times"), _timing_table(timing_rows)])
    if run.findings:
        body.append(tag("h2", "Findings"))
    for number, finding in enumerate(run.findings):
        body.append(_finding(finding, run, unfolded=number < _UNFOLDED_FINDINGS))
    if outdated := formatting.outdated_results(run):
        items = [tag("li", formatting.outdated_line(result, run)) for result in outdated]
        body.extend([tag("h2", "The baseline is out of date"), tag("ul", *items)])
    body.extend([tag("h2", "Cases"), _filters(run), _case_table(run), script])
    page = tag("html", _head(run, script), body, lang="en")
    return "<!doctype html>\n" + tostring(page, encoding="unicode", method="html")


def _asset(element_name: str, file_name: str) -> Element:
    """These are gscheck's own files, so unlike a user's text they keep their line breaks."""
    element = Element(element_name)
    element.text = (resources.files(__package__) / file_name).read_text()
    return element


def _head(run: Run, script: Element) -> Element:
    # The policy lets the page run its own script and no other, and load nothing from the network.
    digest = base64.b64encode(hashlib.sha256(str(script.text).encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", f"gscheck: {formatting.conclusion(run)}"),
        _asset("style", "page.css"),
    )


def _summary(run: Run) -> Element:
    rows = []
    for record in run.backends:
        counts = run.counts(record.label)
        cells = [tag("td", f"{counts[status]:,}", class_=status if counts[status] else "none") for status in Status]
        rows.append(tag("tr", tag("td", record.label), *cells, tag("td", formatting.describe_backend(record.info))))
    return table(["backend", *Status, "version and device"], rows)


def _timing_table(rows: Sequence[timings.TimingRow]) -> Element:
    lines = [tag("tr", *(tag("td", cell) for cell in (row.case, row.backend, *row.figures))) for row in rows]
    return table([*timings.NAME_HEADINGS, *timings.FIGURE_HEADINGS], lines)


def _anchor(result: Result, run: Run) -> str:
    column = run.backends.index(run.backend(result.backend))
    return f"r{result.facts.order}-{column}"


def _finding(finding: Finding, run: Run, *, unfolded: bool) -> Element:
    section = tag("section", tag("h3", formatting.finding_heading(finding)), class_="known" if finding.known else "")
    if fault := finding.fault or finding.resembles:
        section.append(tag("p", fault.wrong))  # The failure says this too, but may be folded.
    section.extend([tag("p", line) for line in formatting.finding_lines(finding)])
    # The smallest failure is often one row, in which no pattern can be seen. So the clearest picture is shown too.
    leading = [finding.results[0]]
    clearest = max(finding.results, key=lambda result: result.errors.picture.clarity if result.errors.picture else -1)
    if clearest is not leading[0]:
        leading.insert(0, clearest)
    leading_failures = [_failure(result, run) for result in leading]
    if unfolded:
        for result, failure in zip(leading, leading_failures, strict=True):
            if result is leading[0] or result.evidence.measured:
                failure.set("open", "")
    section.extend(leading_failures)
    others = [_failure(result, run) for result in finding.results[1:] if result is not clearest]
    if others:
        section.append(tag("details", tag("summary", f"{len(others):,} more"), *others))
    return section


def _failure(result: Result, run: Run) -> Element:
    status = tag("b", result.status.upper(), class_=result.status)
    summary = tag("summary", status, f" {result.id} {formatting.where(result, run)}")
    lines = tag("div", *(tag("div", line) for line in formatting.explanation(result)), class_="lines")
    failure = tag("details", summary, lines, id=_anchor(result, run))
    if result.errors.picture:
        failure.append(draw_picture(result.errors.picture))
    if result.evidence.measured and result.evidence.measured.taps:
        failure.append(draw_taps(result.evidence.measured))
    return failure


def _filters(run: Run) -> Element:
    boxes = [tag("label", tag("input", type="checkbox", value=status, checked=""), status) for status in Status]
    backends = [tag("option", record.label, value=column) for column, record in enumerate(run.backends)]
    return tag(
        "form",
        tag("input", type="search", id="text", placeholder="case, trait or fault", aria_label="filter by text"),
        tag("select", tag("option", "any backend", value=""), *backends, id="backend", aria_label="backend"),
        *boxes,
        tag("output", id="count"),
        id="filters",
    )


def _case_table(run: Run) -> Element:
    rows = []
    for results in formatting.rows_by_case(run):
        cells = [_status_cell(result, run) if result else tag("td") for result in formatting.by_backend(results, run)]
        rows.append(tag("tr", tag("td", results[0].id), *cells, tag("td", _keywords(results), class_="none")))
    return table(["case", *(record.label for record in run.backends), ""], rows, id="matrix")


def _status_cell(result: Result, run: Run) -> Element:
    status = formatting.status_phrase(result)
    content = tag("a", status, href=f"#{_anchor(result, run)}") if result.broken else status
    tooltip = {"title": result.message} if result.message else {}
    return tag("td", content, class_=result.status, **tooltip)


def _keywords(results: Sequence[Result]) -> str:
    """The traits, the opset, the faults and the variants of one row, so that the text filter finds the row by them."""
    first = results[0]
    words = Traits.words(first.facts.traits)
    if first.opset:
        words.append(formatting.opset_name(first))
    words += dict.fromkeys(filter(None, map(formatting.fault_phrase, results)))
    words += dict.fromkeys(variant for result in results for variant in result.variants)
    return ", ".join(words)
