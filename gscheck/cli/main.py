"""The entry point. It runs a command, and turns every way that the command can end into a message and an exit code."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

import gscheck
from gscheck.cli import fixture_commands, identify, judge, kernel_commands, reports, run
from gscheck.errors import ExitCode, FixtureError, GscheckError
from gscheck.report.output import warn

#: List a new command here.
_COMMANDS = [
    run.command,
    judge.command,
    kernel_commands.bench_command,
    fixture_commands.validate_command,
    fixture_commands.gen_command,
    kernel_commands.backends_command,
    kernel_commands.explain_command,
    fixture_commands.audit_command,
    kernel_commands.fuzz_command,
    identify.command,
    reports.merge_command,
    fixture_commands.import_command,
    fixture_commands.export_command,
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(gscheck.__version__, prog_name="gscheck")
def commands() -> None:
    """Check ONNX kernels against fixtures and a reference, and say what is wrong with them."""


def main() -> NoReturn:
    _prepare_process()
    try:
        code = run_command_line(sys.argv[1:])
        sys.stdout.flush()
    except (MemoryError, OSError) as error:
        warn([f"error: {str(error) or os.strerror(errno.ENOMEM)}"])
        os._exit(ExitCode.BAD_INPUT)  # If the disk is full, a normal exit would fail again as it flushes the output.
    if code == ExitCode.INTERRUPTED:
        os._exit(code)  # A normal exit would wait for threads that are still in the middle of a large case.
    gc.freeze()  # Python would search every object for garbage as it exits, which is a tenth of a short run.
    sys.exit(code)


def run_command_line(arguments: Sequence[str]) -> int:
    """Run one command, print its error if it has one, and return its exit code."""
    try:
        code: int = commands.main(arguments, prog_name="gscheck", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    except FixtureError as error:
        warn(error.problems)
        return error.exit_code
    except GscheckError as error:
        first, *rest = str(error).split("\n")
        warn([f"error: {first}", *(f"  {line}" for line in rest)])
        return error.exit_code
    return code


def _prepare_process() -> None:
    # A stream that the caller has closed is None. The null device takes its descriptor, or else a socket would.
    for name, mode in [("stdin", "r"), ("stdout", "w"), ("stderr", "w")]:
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115 - It stays open until the process ends.
    # A name that the terminal's encoding cannot show is printed as an escape, and is no error.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # SIGTERM acts as Ctrl-C does, so that a cancelled CI job still gets its reports.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # Reading a fixture makes a great many small objects and no garbage, so frequent collections only cost time.
    gc.set_threshold(100_000)
    # When NumPy is imported, OpenBLAS starts a thread for each core, and each spins for about 0.1 s before it sleeps.
    # That takes the cores from gscheck and its workers. This is the shortest wait, and it leaves the threads usable.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
