"""The report that people read: a table of the cases that need a look, each failure, and a summary."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gscheck.judge.findings import findings
from gscheck.model.result import Result, Run, Status
from gscheck.report.formatting import conclusion, explanation, opset_name, rows_by_case, where
from gscheck.text import plural, printable, shorten

_STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold magenta",
    Status.UNSUPPORTED: "yellow",
    Status.SKIP: "cyan",
    Status.UNVERIFIED: "blue",
}
#: Without --verbose, this many rows and failures are shown. The file reports always hold them all.
_MOST_ROWS, _MOST_FAILURES, _MOST_REASONS = 20, 10, 8


def decorated() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with a code of its own


def make_console() -> Console:
    if decorated():
        return _Console(highlight=False)
    return _Console(highlight=False, color_system=None, force_terminal=False, width=10_000)


def plain(text: str, style: str = "") -> Text:
    """Text that rich will not read as markup, and a terminal will not read as commands."""
    return Text(printable(text), style)


def make_table(*headings: str, numbers: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD if decorated() else None, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for heading in numbers:
        table.add_column(plain(heading), justify="right", no_wrap=True)
    return table


def print_table(console: Console, table: Table) -> None:
    with console.capture() as capture:
        console.print(table)
    console.file.write("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))


@contextmanager
def progress_bar() -> Iterator[Callable[[Sequence[Result], int, int], None] | None]:
    if not decorated():
        yield None
        return
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress("{task.description}", *columns, transient=True) as bar:
        task, broken = bar.add_task("starting", total=None), 0

        def advance(results: Sequence[Result], done: int, total: int) -> None:
            nonlocal broken
            broken += sum(result.broken for result in results)
            bar.update(
                task,
                completed=done,
                total=total,
                description=f"[red]{broken} failing" if broken else "running",
            )

        yield advance


def print_run(run: Run, *, verbose: bool = False) -> None:
    console = make_console()
    for section in (_cases, _failures, _baseline_changes, _reasons, _findings, _summary):
        if section(console, run, verbose):
            console.print()
    style = "bold green" if run.exit_code == 0 else "bold red"
    console.print(plain(conclusion(run), style) + Text(f" in {run.seconds:.1f} s", "not bold default"), soft_wrap=True)


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def _self_judged(result: Result, run: Run) -> bool:
    return result.status is Status.UNVERIFIED and result.oracle == run.backend(result.backend).spec


def _cases(console: Console, run: Run, verbose: bool) -> bool:
    shown = rows = rows_by_case(run)
    if not verbose:
        shown = [row for row in shown if any(r.status is not Status.PASS and not _self_judged(r, run) for r in row)]
        shown.sort(
            key=lambda row: (
                not any(r.fails_run(strict=run.strict) for r in row),
                not any(r.broken for r in row),
            )
        )
    if not shown:
        return False
    repeated = len({row[0].id for row in rows}) < len(rows)
    one_fixture = len({result.fixture for result in run.results}) == 1
    table = make_table(shown[0][0].fixture if one_fixture else "case", *(record.label for record in run.backends))
    for row in shown if verbose else shown[:_MOST_ROWS]:
        name = (row[0].case if one_fixture else row[0].id) + f" ({opset_name(row[0])})" * repeated
        cells = (Text(_cell(r), _STYLES[r.status]) for r in row)
        table.add_row(plain(shorten(name, 200)), *cells)
    print_table(console, table)
    if not verbose and len(shown) > _MOST_ROWS:
        _say(console, f"... and {len(shown) - _MOST_ROWS:,} more; -v lists every case", "dim")
    return True


def _cell(result: Result) -> str:
    return (
        result.status + " (known)" * (result.known and result.broken) + "".join(f": {n}" for n in result.diagnosis[:1])
    )


def _failure(console: Console, result: Result, run: Run) -> None:
    heading = Text(result.status.upper() + " (known)" * result.known, _STYLES[result.status])
    console.print(
        Text.assemble(heading, "  ", plain(result.id, "bold"), plain(f"  {where(result, run)}")),
        soft_wrap=True,
    )
    for line in explanation(result):
        _say(console, f"  {line}")


def _failures(console: Console, run: Run, verbose: bool) -> bool:
    """A few failures are all shown. Of many, each finding's smallest case stands for the rest."""
    found = findings(run)
    broken = [result for finding in found for result in finding.results]
    few = verbose or len(broken) <= _MOST_FAILURES
    shown = broken if few else [finding.results[0] for finding in found[:_MOST_FAILURES]]
    for number, result in enumerate(shown):
        if number:
            console.print()
        _failure(console, result, run)
    if not few:
        _say(console, f"... and {plural(len(broken) - len(shown), 'more failure')}; -v shows them all", "dim")
    return bool(broken)


def _findings(console: Console, run: Run, verbose: bool) -> bool:
    found = findings(run)
    if found:
        _say(console, "Findings", "bold")
    for number, finding in enumerate(found if verbose else found[:_MOST_FAILURES], 1):
        _say(console, f"{number:>2}. {finding.heading}", "" if finding.known else "red")
        for line in finding.lines():
            _say(console, f"    {line}")
    if not verbose and len(found) > _MOST_FAILURES:
        _say(console, f"... and {plural(len(found) - _MOST_FAILURES, 'more finding')}", "dim")
    return bool(found)


def _baseline_changes(console: Console, run: Run, verbose: bool) -> bool:
    changed = [result for result in run.results if result.standing in ("fixed", "changed") and not result.broken]
    for result in changed if verbose else changed[:_MOST_ROWS]:
        _say(
            console,
            f"{result.standing.upper() if result.standing else ''}  {result.id}  {where(result, run)}: {result.note}",
        )
    if changed:
        _say(
            console,
            f"{plural(len(changed), 'baseline result')} out of date; --update-baseline records the change",
            "dim",
        )
    return bool(changed)


def _reasons(console: Console, run: Run, verbose: bool) -> bool:
    """Why cases were not judged, with the count of each reason and of each skip category."""
    said = False
    for record in run.backends:
        unjudged = [result for result in run.on(record.label) if not result.judged and not result.broken]
        groups: dict[tuple[Status, str], Counter[str]] = defaultdict(Counter)
        for result in unjudged:
            groups[result.status, result.category][result.message] += 1
        for (status, category), reasons in sorted(groups.items()):
            said = True
            heading = f"{record.label}: {reasons.total():,} {status}" + f" ({category})" * bool(category)
            _say(console, heading, _STYLES[status])
            for reason, count in reasons.most_common(None if verbose else _MOST_REASONS):
                _say(console, f"  {count:>4}  {reason if verbose else shorten(reason, 140)}")
            if not verbose and len(reasons) > _MOST_REASONS:
                _say(console, f"        ... and {plural(len(reasons) - _MOST_REASONS, 'other reason')}", "dim")
    return said


def _summary(console: Console, run: Run, verbose: bool) -> bool:
    if not run.backends:
        return False
    table = make_table("backend", numbers=list(Status))
    for record in run.backends:
        counts = run.counts(record.label)
        cells = (Text(f"{counts[status]}", _STYLES[status] if counts[status] else "dim") for status in Status)
        table.add_row(plain(record.label), *cells)
    print_table(console, table)
    console.print()
    for record in run.backends:
        _say(
            console,
            f"{record.label}: {record.description}",
            "dim",
        )
    return True
