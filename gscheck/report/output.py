"""Print plain lines. Whatever a fixture or a backend put in them stays text."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from gscheck.text import printable


@contextmanager
def ignoring_closed_pipe() -> Iterator[None]:
    """If the reader of the output goes away, as `head` does, discard the rest, and let the command finish."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: object) -> None:
    with ignoring_closed_pipe():
        sys.stdout.writelines(f"{printable(str(line))}\n" for line in lines)


def warn(lines: Iterable[object]) -> None:
    """Print to standard error."""
    for line in lines:
        click.echo(printable(str(line)), err=True)
