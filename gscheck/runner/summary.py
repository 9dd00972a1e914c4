"""The last step: from the results of single cases to a finished run."""

from gscheck.core.run import Run, RunLog
from gscheck.diagnose.findings.describing import conclude
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.standing import (
    label_notice,
    precision_notice,
    version_notice,
    with_known_bug_note,
    with_standing,
)


def summarise(
    log: RunLog, *, strict: bool = False, baseline: Baseline | None = None, known_bugs: Baseline | None = None
) -> Run:
    """Compare each result with the baseline, name the faults, and group the failures into findings.

    A failure that `baseline` covers does not fail the run. One that `known_bugs` lists still does, and gets a note.
    """
    results = list(log.results)
    notices = list(log.notices)
    if baseline:
        results = [with_standing(result, log.backend(result.backend), baseline) for result in results]
        notices += filter(None, (label_notice(backend, baseline) for backend in log.backends))
        notices += filter(None, (version_notice(backend, baseline) for backend in log.backends))
        notices += filter(None, (precision_notice(backend, baseline, log) for backend in log.backends))
    if known_bugs:
        results = [with_known_bug_note(result, log.backend(result.backend), known_bugs) for result in results]
    results, findings = conclude(results)
    return Run(
        backends=log.backends,
        results=tuple(results),
        interrupted=log.interrupted,
        seconds=log.seconds,
        scope=log.scope,
        notices=tuple(dict.fromkeys(notices)),
        strict=strict,
        findings=tuple(findings),
    )
