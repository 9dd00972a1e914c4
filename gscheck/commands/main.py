"""The command line. Each command's module imports the heavy parts only once it runs."""

import errno
import gc
import io
import os
import signal
import sys
from typing import NoReturn

import click

import gscheck
from gscheck.commands import backends, run, validate
from gscheck.commands.audit import command as audit
from gscheck.commands.convert import command as convert
from gscheck.commands.explain import command as explain
from gscheck.commands.fuzz import command as fuzz
from gscheck.commands.gen import command as gen
from gscheck.commands.merge import command as merge
from gscheck.errors import FixtureError, GscheckError
from gscheck.text import printable

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(gscheck.__version__, prog_name="gscheck")
def commands() -> None:
    """Check ONNX kernels against fixtures and a reference, and say what is wrong with them."""


for _module in (run, gen, validate, backends, explain, audit, fuzz, merge):
    commands.add_command(_module.command)
commands.add_command(convert.import_command)
commands.add_command(convert.export_command)


def main() -> NoReturn:
    """Run a command, and turn every way that it can end into a message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):  # a cancelled CI job still gets its reports
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(100_000)  # a fixture is a great many small objects, none of them garbage
    try:
        code = commands.main(prog_name="gscheck", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except GscheckError as error:
        lines = str(error).split("\n")
        if not isinstance(error, FixtureError):
            lines = [f"error: {lines[0]}", *(f"  {line}" for line in lines[1:])]
        click.echo("\n".join(map(printable, lines)), err=True)
        code = error.exit_code
    except (MemoryError, OSError) as error:
        click.echo(printable(f"error: {str(error) or os.strerror(errno.ENOMEM)}"), err=True)
        os._exit(GscheckError.exit_code)  # a normal exit would try to flush to the full disk again
    if code == INTERRUPTED:
        os._exit(code)  # without waiting for threads that are still deep in a large case
    sys.exit(code)
