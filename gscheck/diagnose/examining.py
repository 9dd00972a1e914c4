"""What is done with the failures of a run once all its cases have been judged."""

from collections.abc import Callable
from dataclasses import replace

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.core.run import RunLog
from gscheck.diagnose.narrow_search import with_narrower_fits
from gscheck.diagnose.whole_run import with_evidence
from gscheck.judge.picture import with_pictures


def examine_failures(
    log: RunLog,
    case_of: Callable[[Result], Case],
    policy: Policy,
    is_known: Callable[[Result], bool] = lambda result: False,
) -> RunLog:
    """Gather the evidence for and against each fault and narrower precision, and draw a few failures.

    There is time for only so much of this, so the failures that are not known come first. `summarise` needs no case
    afterwards.
    """

    def answered_case_of(result: Result) -> Case:
        return result.as_answered(case_of(result))

    results = with_evidence(log, answered_case_of, policy, is_known)
    results = with_narrower_fits(log, results, answered_case_of, policy, is_known)
    return replace(log, results=tuple(with_pictures(results, answered_case_of, is_known)))
