"""`--reproducer FOLDER`, which `run` and `fuzz` share."""

from collections.abc import Callable, Iterable
from pathlib import Path

from gscheck.core.backend import BackendSpec
from gscheck.core.result import FailureKind
from gscheck.core.run import Finding
from gscheck.errors import GscheckError
from gscheck.report.output import say, warn
from gscheck.report.reproducer.script import write_reproducer
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.lane import Lane

#: Runs a finding's case again on a lane that has just its backend. None means that it did not fail again.
FindFailingCall = Callable[[Finding, Lane], FailingCall | None]

_NEVER_RUN = (FailureKind.OUT_OF_MEMORY, FailureKind.GIVEN_UP)


class _NoReproducerError(GscheckError):
    """The finding cannot be shown by one call."""


def write_reproducers(
    folder: Path, findings: Iterable[Finding], find: FindFailingCall, specs: Iterable[BackendSpec], timeout: float
) -> None:
    """Write one for each finding that is not wholly known. One that fails stops no other, and changes no exit code."""
    specs_by_label = {spec.label: spec for spec in specs}
    new_findings = [finding for finding in findings if not finding.known]
    for number, finding in enumerate(new_findings, 1):
        try:
            failing = _failing_call(finding, find, specs_by_label[finding.backend], timeout)
            say(f"reproducer of finding {number}: {write_reproducer(folder, failing, finding.title, timeout)}")
        except _NoReproducerError as error:
            say(f"no reproducer of finding {number}: {error}")
        except (GscheckError, MemoryError) as error:
            warn([f"error: no reproducer of finding {number}: {str(error) or 'there is too little memory'}"])


def _failing_call(finding: Finding, find: FindFailingCall, spec: BackendSpec, timeout: float) -> FailingCall:
    if finding.results[0].failure in _NEVER_RUN:
        raise _NoReproducerError("its cases were not run")
    # The script will start in a new process, so the failure must show in a worker that has run nothing else.
    with Lane([spec], timeout) as lane:
        failing = find(finding, lane)
    if failing is None:
        raise _NoReproducerError("it did not fail again alone, so it may depend on earlier calls or on chance")
    return failing
