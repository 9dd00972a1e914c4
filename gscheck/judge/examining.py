"""What is done with the failures of a run once all its cases have been judged."""

from collections.abc import Callable
from dataclasses import replace

from gscheck.judge.diagnosis.whole_run import with_evidence
from gscheck.judge.picture import with_pictures
from gscheck.model.case import Case
from gscheck.model.policy import Policy
from gscheck.model.result import Result
from gscheck.model.run import RunLog


def examine_failures(
    log: RunLog,
    case_of: Callable[[Result], Case],
    policy: Policy,
    is_known: Callable[[Result], bool] = lambda result: False,
) -> RunLog:
    """Gather the evidence for and against each fault, and draw a few failures. `summarise` needs no case after this.

    There is time for only so much of either, so the failures that are not known come first.
    """
    results = with_evidence(log, case_of, policy, is_known)
    return replace(log, results=tuple(with_pictures(results, case_of, is_known)))
