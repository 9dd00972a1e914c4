"""The last step: from the results of single cases to a finished run."""

from gscheck.judge.baseline import Baseline
from gscheck.judge.findings import group_into_findings
from gscheck.judge.ranking import with_diagnoses
from gscheck.model.run import Run, RunLog


def summarise(
    log: RunLog, *, strict: bool = False, baseline: Baseline | None = None, known_bugs: Baseline | None = None
) -> Run:
    """Name the faults, compare each result with the baseline, and group the failures into findings.

    A failure that `baseline` covers does not fail the run. One that `known_bugs` lists still does, and gets a note.
    """
    results = with_diagnoses(log.results)
    if baseline:
        results = [baseline.apply(result, log.backend(result.backend)) for result in results]
    if known_bugs:
        results = [known_bugs.note_known_bug(result, log.backend(result.backend)) for result in results]
    return Run(
        backends=log.backends,
        results=tuple(results),
        interrupted=log.interrupted,
        seconds=log.seconds,
        scope=log.scope,
        strict=strict,
        findings=group_into_findings(results),
    )
