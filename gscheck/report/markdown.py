"""A short summary in Markdown, for a CI job's page."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gscheck.core.result import Status
from gscheck.core.run import Finding, Run
from gscheck.report.formatting import (
    backend_note_lines,
    conclusion,
    describe_backend,
    explanation,
    finding_heading,
    finding_lines,
    outdated_line,
    outdated_results,
    warnings,
    where,
)
from gscheck.report.timings import FIGURE_HEADINGS, NAME_HEADINGS, TimingRow, timing_rows
from gscheck.text import plural, printable

_MAX_FINDINGS = 20
_MAX_OUTDATED = 100
_SPECIAL_CHARACTER = re.compile(
    r"""
      [\\`*\[\]<>|&#@~$!]
    | (?<!\w)_ | _(?!\w)   # An underscore makes emphasis only at the edge of a word.
    | :(?=//|\w+:)         # GitHub would make a link or an emoji.
    """,
    re.VERBOSE,
)


def render(run: Run) -> str:
    blocks = [f"### gscheck: {escape(conclusion(run))}", _summary_table(run)]
    if rows := timing_rows(run):
        blocks.append(_timing_table(rows))
    blocks += map(escape, backend_note_lines(run))
    blocks += [f"**Warning:** {escape(line)}" for line in warnings(run)]
    for finding in run.findings[:_MAX_FINDINGS]:
        blocks += _finding(finding, run)
    if len(run.findings) > _MAX_FINDINGS:
        blocks.append(f"... and {plural(len(run.findings) - _MAX_FINDINGS, 'more finding')}.")
    if unjudged := _unjudged_lines(run):
        blocks += ["#### Not judged, which --strict does not allow", code_block(unjudged)]
    if outdated := outdated_results(run):
        lines = [outdated_line(result, run) for result in outdated[:_MAX_OUTDATED]]
        if len(outdated) > _MAX_OUTDATED:
            lines.append(f"... and {len(outdated) - _MAX_OUTDATED:,} more")
        blocks += ["#### The baseline is out of date", code_block(lines)]
    return "\n\n".join(blocks) + "\n"


def _unjudged_lines(run: Run) -> list[str]:
    """One line for each reason why cases that fail the run were not judged, the commonest first."""
    ids_by_reason = defaultdict(list)
    for result in run.failing:
        if not result.judged and not result.broken:
            ids_by_reason[f"{result.status} on {result.backend}: {result.message}"].append(result.id)
    commonest = sorted(ids_by_reason.items(), key=lambda item: -len(item[1]))[:_MAX_FINDINGS]
    return [f"{len(ids):,} {reason} (such as {ids[0]})" for reason, ids in commonest]


def escape(text: str) -> str:
    """Use character references. Unlike backslashes, they also stop GitHub from making links and mentions."""
    return _SPECIAL_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(escape(str(cell)) for cell in cells)} |"


def _summary_table(run: Run) -> str:
    lines = [_row(["backend", *Status, "version and device"]), "|---|" + "--:|" * len(Status) + "---|"]
    for record in run.backends:
        counts = run.counts(record.label)
        lines.append(_row([record.label, *(counts[status] for status in Status), describe_backend(record.info)]))
    return "\n".join(lines)


def _timing_table(rows: Sequence[TimingRow]) -> str:
    alignments = "|" + "---|" * len(NAME_HEADINGS) + "--:|" * len(FIGURE_HEADINGS)
    lines = [_row([row.case, row.backend, *row.figures]) for row in rows]
    return "\n".join([_row([*NAME_HEADINGS, *FIGURE_HEADINGS]), alignments, *lines])


def _finding(finding: Finding, run: Run) -> list[str]:
    blocks = [f"#### {escape(finding_heading(finding))}"]
    if lines := finding_lines(finding):
        blocks.append("\n".join(f"- {escape(line)}" for line in lines))
    smallest = finding.results[0]
    blocks.append(code_block([f"{smallest.id} {where(smallest, run)}", *explanation(smallest)]))
    return blocks


def code_block(lines: Sequence[str]) -> str:
    """The fence is longer than any run of backticks in the text, so the text cannot end the block."""
    text = "\n".join(map(printable, lines))
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 3)
    return f"{fence}text\n{text}\n{fence}"
