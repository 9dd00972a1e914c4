"""The report that people read. A run that is OK takes a few lines, and one that failed leads with its findings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from rich.table import Table
from rich.text import Text

from gscheck.core.backend import BackendRecord
from gscheck.core.result import Result, Status
from gscheck.core.run import Finding, Run
from gscheck.report import formatting, timings
from gscheck.report.console import make_table, print_paragraphs, styled
from gscheck.text import plural, shorten, unused_name

_Item = TypeVar("_Item")
_Paragraph = list[Text | Table]

_STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold magenta",
    Status.UNSUPPORTED: "yellow",
    Status.SKIP: "cyan",
    Status.UNVERIFIED: "blue",
}

# Without --verbose, lists are cut to these lengths. The report files always hold everything.
_MAX_FINDINGS = 10
_MAX_ROWS = 10
_MAX_KNOWN_CAUSES = 8
_MAX_REASONS = 2

_MAX_BACKEND_NAME_LENGTH = 24
_MAX_CASE_NAME_LENGTH = 200
_MAX_REASON_LENGTH = 100


class _UnjudgedGroup(NamedTuple):
    status: Status
    category: str
    fails_run: bool


def print_run(run: Run, *, verbose: bool = False) -> None:
    report = _TerminalReport(run, verbose)
    print_paragraphs(
        [
            *report.findings(),
            report.case_table(),
            report.timing_table(),
            report.outdated_entries(),
            report.summary_table(),
            report.backends(),
            report.known_failures(),
            report.not_judged(),
            report.backend_notes(),
            report.warnings(),
            report.last_line(),
        ]
    )


def _short_names(backends: Sequence[BackendRecord]) -> dict[str, str]:
    """A name for each label. A long backend that the user did not label is called by its kind, such as "exec"."""
    names = {record.label: record.label for record in backends}
    for record in backends:
        if record.label == record.spec.text and len(record.label) > _MAX_BACKEND_NAME_LENGTH:
            names[record.label] = unused_name(record.spec.id.kind, names.values())
    return names


class _TerminalReport:
    """Each public method gives one part of the report, which is empty if it has nothing to say."""

    def __init__(self, run: Run, verbose: bool) -> None:
        self._run = run
        self._verbose = verbose
        self._names = _short_names(run.backends)

    def _cut(
        self, items: Sequence[_Item], limit: int, noun: str, indent: str = ""
    ) -> tuple[Sequence[_Item], _Paragraph]:
        """The items to show, and the line that counts the others. One item alone is not worth hiding."""
        if self._verbose or len(items) <= limit + 1:
            return items, []
        hidden = plural(len(items) - limit, f"more {noun}")
        return items[:limit], [styled(f"{indent}... and {hidden}; -v lists them", "dim")]

    def _status_style(self, result: Result) -> str:
        return "" if result.known and result.broken else _STYLES[result.status]

    def _where(self, result: Result) -> str:
        return formatting.where(result, self._run, self._names[result.backend])

    def findings(self) -> list[_Paragraph]:
        """Each finding that is not wholly known, with its smallest failure. --verbose shows every failure."""
        findings = [finding for finding in self._run.findings if self._verbose or not finding.known]
        shown, rest = self._cut(findings, _MAX_FINDINGS, "finding")
        paragraphs = []
        for number, finding in enumerate(shown, 1):
            smallest, *others = finding.results
            paragraphs.append([*self._finding_heading(number, finding), *self._failure(smallest)])
            if self._verbose:
                paragraphs += [self._failure(result) for result in others]
        return [*paragraphs, rest]

    def _finding_heading(self, number: int, finding: Finding) -> _Paragraph:
        heading = formatting.finding_heading(finding, self._names[finding.backend])
        lines = [styled(f"  {line}") for line in formatting.finding_lines(finding)]
        return [styled(f"Finding {number}: {heading}", "bold"), *lines]

    def _failure(self, result: Result) -> _Paragraph:
        status = result.status.upper()
        if result.known:
            status += " (known)"
        heading = Text("  ").join(
            [styled(status, self._status_style(result)), styled(result.id, "bold"), styled(self._where(result))]
        )
        return [heading, *(styled(f"  {line}") for line in formatting.explanation(result))]

    def case_table(self) -> _Paragraph:
        """The cases that have a new failure, with every backend's status. --verbose lists every case."""
        all_rows = formatting.rows_by_case(self._run)
        if self._verbose:
            rows = all_rows
        else:
            rows = [row for row in all_rows if any(result.broken and not result.known for result in row)]
            findings_shown = min(sum(not finding.known for finding in self._run.findings), _MAX_FINDINGS)
            if len(self._run.backends) == 1 and len(rows) == findings_shown:
                return []  # The findings have shown every one of them.
        if not rows:
            return []

        several_opsets = len({row[0].id for row in all_rows}) < len(all_rows)
        one_fixture = len({result.fixture for result in self._run.results}) == 1
        table = make_table([rows[0][0].fixture if one_fixture else "case", *self._names.values()])
        shown, rest = self._cut(rows, _MAX_ROWS, "failing case")
        for row in shown:
            name = row[0].case if one_fixture else row[0].id
            if several_opsets:
                name += f" ({formatting.opset_name(row[0])})"
            table.add_row(
                styled(shorten(name, _MAX_CASE_NAME_LENGTH)), *map(self._cell, formatting.by_backend(row, self._run))
            )
        return [table, *rest]

    def _cell(self, result: Result | None) -> Text:
        if result is None:
            return Text()
        text = formatting.status_phrase(result)
        if fault := formatting.fault_phrase(result):
            text += f": {fault}"
        return styled(text, self._status_style(result))

    def timing_table(self) -> _Paragraph:
        table = make_table(timings.NAME_HEADINGS, number_headings=timings.FIGURE_HEADINGS)
        for case, backend, figures in timings.timing_rows(self._run, self._names):
            table.add_row(*map(styled, (shorten(case, _MAX_CASE_NAME_LENGTH), backend, *figures)))
        return [table] if table.rows else []

    def outdated_entries(self) -> _Paragraph:
        outdated = formatting.outdated_results(self._run)
        if not outdated:
            return []
        shown, rest = self._cut(outdated, _MAX_ROWS, "result")
        lines = [styled(formatting.outdated_line(result, self._run, self._names[result.backend])) for result in shown]
        advice = f"{plural(len(outdated), 'baseline result')} out of date; --update-baseline records the change"
        return [*lines, *rest, styled(advice, "dim")]

    def summary_table(self) -> _Paragraph:
        if not self._run.backends:
            return []
        table = make_table(["backend"], number_headings=list(Status))
        for label, name in self._names.items():
            # A count is coloured only if it holds something that the baseline does not cover.
            new = Counter(result.status for result in self._run.on(label) if not result.known)
            counts = self._run.counts(label)
            cells = [styled(str(counts[status]), _STYLES[status] if new[status] else "dim") for status in Status]
            table.add_row(styled(name), *cells)
        return [table]

    def backends(self) -> _Paragraph:
        lines: _Paragraph = []
        for record in self._run.backends:
            name = self._names[record.label]
            line = f"{name}: {formatting.describe_backend(record.info)}"
            if name != record.label:
                line += f", from -b {record.label}"
            lines.append(styled(line, "dim"))
        return lines

    def known_failures(self) -> _Paragraph:
        """The findings that the baseline wholly covers, one line for each."""
        lines: _Paragraph = []
        for label, name in self._names.items():
            known = [finding for finding in self._run.findings if finding.known and finding.backend == label]
            if not known:
                continue
            total = sum(len(finding.results) for finding in known)
            lines.append(styled(f"{name}: {plural(total, 'known failure')}, which the baseline covers"))
            shown, rest = self._cut(known, _MAX_KNOWN_CAUSES, "cause", indent=" " * 8)
            for finding in shown:
                cause = f"{finding.title} ({finding.shared})" if finding.shared else finding.title
                lines.append(self._counted(len(finding.results), cause))
            lines += rest
        return lines

    def not_judged(self) -> _Paragraph:
        """Why cases were not judged, for each backend, status and skip category."""
        lines: _Paragraph = []
        for label, name in self._names.items():
            groups: dict[_UnjudgedGroup, list[Result]] = defaultdict(list)
            for result in self._run.on(label):
                if not result.judged and not result.broken:
                    fails_run = result.fails_run(strict=self._run.strict)
                    groups[_UnjudgedGroup(result.status, result.category, fails_run)].append(result)
            for group in sorted(groups):
                lines += self._reasons(name, group, groups[group])
        return lines

    def _reasons(self, backend_name: str, group: _UnjudgedGroup, results: Sequence[Result]) -> _Paragraph:
        heading = f"{backend_name}: {len(results):,} {group.status}"
        if group.category:
            heading += f" ({group.category})"
        reasons = Counter(result.message for result in results).most_common()
        if group.fails_run:
            heading_line = styled(f"{heading}, which --strict does not allow, such as {results[0].id}", "bold red")
        elif len(reasons) == 1:
            return [
                styled(heading, _STYLES[group.status]) + styled(f": {self._shortened(results[0].message)}", "default")
            ]
        else:
            heading_line = styled(heading, _STYLES[group.status])
        shown, rest = self._cut(reasons, _MAX_REASONS, "reason", indent=" " * 8)
        return [heading_line, *(self._counted(count, reason) for reason, count in shown), *rest]

    def _counted(self, count: int, text: str) -> Text:
        return styled(f"{count:>6,}  {self._shortened(text)}")

    def _shortened(self, text: str) -> str:
        return text if self._verbose else shorten(text, _MAX_REASON_LENGTH)

    def backend_notes(self) -> _Paragraph:
        lines: _Paragraph = []
        for label, name in self._names.items():
            lines += [styled(f"{name}: {note}") for note in formatting.backend_notes(self._run, label)]
        return lines

    def warnings(self) -> _Paragraph:
        return [styled(f"warning: {line}", "yellow") for line in formatting.warnings(self._run)]

    def last_line(self) -> _Paragraph:
        verdict = styled(formatting.conclusion(self._run), "bold green" if self._run.exit_code == 0 else "bold red")
        return [verdict + styled(f" in {self._run.seconds:.1f} s", "not bold default")]
