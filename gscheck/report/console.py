"""Print to a terminal or a pipe. Text from fixtures and backends is never read as markup or as escape codes."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gscheck.core.result import Result
from gscheck.core.run import Progress
from gscheck.text import printable

#: In a pipe no line should wrap, so the console is told that it is this wide.
_UNLIMITED_WIDTH = 10_000


def is_decorated() -> bool:
    """Whether the output may have colours, rules and a progress bar."""
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Left to itself, rich would exit with a code of its own.


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def make_table(headings: Sequence[str], number_headings: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD if is_decorated() else None, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(styled(heading), overflow="fold")
    for heading in number_headings:
        table.add_column(styled(heading), justify="right", no_wrap=True)
    return table


def print_paragraphs(paragraphs: Sequence[Sequence[Text | Table]]) -> None:
    """Print those that are not empty, with a blank line between them."""
    if is_decorated():
        console = _Console(highlight=False)
    else:
        console = _Console(highlight=False, color_system=None, force_terminal=False, width=_UNLIMITED_WIDTH)
    for number, paragraph in enumerate(filter(None, paragraphs)):
        if number:
            console.print()
        for item in paragraph:
            if isinstance(item, Table):
                _print_table(console, item)
            else:
                console.print(item, soft_wrap=True)


def _print_table(console: Console, table: Table) -> None:
    """rich pads the last column with spaces, which would fill a log with trailing white space."""
    with console.capture() as capture:
        console.print(table)
    console.file.write("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))


@contextmanager
def progress_bar(*, animated: bool = True) -> Iterator[Progress | None]:
    """Yields the function to call after each job, or None if the output is not a terminal.

    Unless it is `animated`, the bar is drawn only in that function, and takes no processor time in between.
    """
    if not is_decorated():
        yield None
        return
    from rich import progress  # It is slow to import, and a run in CI does not need it.

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress("{task.description}", *columns, transient=True, auto_refresh=animated) as bar:
        task = bar.add_task("starting", total=None)
        broken = 0

        def advance(results: Sequence[Result], done: int, total: int, stage: str = "running") -> None:
            nonlocal broken
            broken += sum(result.broken for result in results)
            description = f"{broken} failing" if broken else stage
            bar.update(task, completed=done, total=total, description=description, refresh=not animated)

        yield advance
