"""A short summary in Markdown, for a CI job's page."""

import re
from collections.abc import Iterable, Iterator

from gscheck.judge.findings import findings
from gscheck.model.result import Run, Status
from gscheck.report.formatting import conclusion, explanation, where
from gscheck.text import plural, printable

_MOST_FINDINGS = 20


def _text(words: object) -> str:
    """Character references stay text everywhere, even in a table or where GitHub would make a link or a mention."""
    return re.sub(
        r"[\\`*\[\]<>|&#@~$!]|(?<!\w)_|_(?!\w)|:(?=//|\w+:)", lambda m: f"&#{ord(m[0])};", printable(str(words))
    )


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _lines(run: Run) -> Iterator[str]:
    yield from (f"### gscheck: {_text(conclusion(run))}", "")
    yield _row(["backend", *Status, "version and device"])
    yield "|---|" + "--:|" * len(Status) + "---|"
    for record in run.backends:
        counts = run.counts(record.label)
        yield _row([record.label, *(counts[status] for status in Status), record.description])
    found = findings(run)
    for finding in found[:_MOST_FINDINGS]:
        yield from ("", f"#### {_text(finding.heading)}", "")
        yield from (f"- {_text(line)}" for line in finding.lines())
        first = finding.results[0]
        block = [printable(line) for line in (f"{first.id} {where(first, run)}", *explanation(first))]
        fence = "`" * (3 + max((len(ticks) for line in block for ticks in re.findall("`+", line)), default=0))
        yield from ("", f"{fence}text", *block, fence)
    if len(found) > _MOST_FINDINGS:
        yield from ("", f"... and {plural(len(found) - _MOST_FINDINGS, 'more finding')}.")


def render(run: Run) -> str:
    return "\n".join(_lines(run)) + "\n"
