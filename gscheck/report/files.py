"""The report files that a command was asked for: check them before any work, and write them at the end."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gscheck.errors import ExitCode, GscheckError
from gscheck.files import has_content, write_file
from gscheck.report.output import ignoring_closed_pipe, warn
from gscheck.report.overwriting import require_distinct
from gscheck.report.registry import FORMATS, JUNIT_GATE

if TYPE_CHECKING:
    from gscheck.core.run import Run


@dataclass(frozen=True)
class Reports:
    files: Mapping[str, Path]  # By the name of the format.
    junit_gate: bool
    verbose: bool

    def without(self, name: str) -> "Reports":
        return replace(self, files={other: path for other, path in self.files.items() if other != name})

    @contextmanager
    def removing_old_ones_on_error(self, keep: Iterable[Path | None]) -> Iterator[None]:
        """If a command ends with no verdict, CI must not publish that of an earlier run. `keep` are those it reads."""
        kept = {os.path.realpath(path) for path in keep if path}
        old_reports = {
            path.resolve(): path.stat()
            for name, path in self.files.items()
            if has_content(path) and FORMATS[name].is_format_of(path) and os.path.realpath(path) not in kept
        }
        try:
            yield
        except BaseException:
            for path, status in old_reports.items():
                with suppress(OSError):
                    if os.path.samestat(path.stat(), status):  # Otherwise this command has written its own by now.
                        path.unlink()
            raise

    def require_safe(self, inputs: Iterable[Path]) -> None:
        """No report may replace one of the files that the command reads, or any file that is not such a report."""
        require_distinct({f"--{name}": path for name, path in self.files.items()}, inputs)
        for name, path in self.files.items():
            if has_content(path) and not FORMATS[name].is_format_of(path):
                cause = f"--{name} would overwrite {path}, which is not such a report"
                raise GscheckError(cause, "name another file, or delete that one")

    def write(self, run: "Run") -> int:
        """Write the files and print the terminal report. Returns the command's exit code.

        The files come first, as the terminal may be gone. A file that cannot be written does not stop the others.
        """
        from gscheck.report.terminal import print_run

        formats = FORMATS | {"junit": JUNIT_GATE} if self.junit_gate else FORMATS
        errors = []
        for name, path in self.files.items():
            try:
                write_file(path, formats[name].render(run))
            except GscheckError as error:
                errors.append(error)
        with ignoring_closed_pipe():
            print_run(run, verbose=self.verbose)
        warn(f"error: {error}" for error in errors)
        return ExitCode.BAD_INPUT if errors and not run.interrupted else run.exit_code
