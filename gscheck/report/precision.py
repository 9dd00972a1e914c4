"""What all reports say about a narrow working precision: that one judged the run, or that one would pass it."""

from collections import defaultdict

from gscheck.model.precision import Checked, KernelPrecision, NarrowerFit
from gscheck.model.result import Result
from gscheck.model.run import Run


def judged_at(precision: KernelPrecision) -> str:
    return f"judged by the rounding bound for {precision}"


def precision_notes(run: Run, label: str) -> list[str]:
    """What there is to say of one backend. It is empty for most runs."""
    precision = run.precision_on(label)
    notes = [judged_at(precision)] if precision else []
    return notes + advice(run, label)


def advice(run: Run, label: str) -> list[str]:
    """Which options would accept a backend's failures. It is empty if none would."""
    failures = [result for result in run.on(label) if result.broken and not result.known]
    # The shards of a merged run may each have found another precision.
    fits: dict[KernelPrecision, list[NarrowerFit]] = defaultdict(list)
    for result in failures:
        if result.narrower:
            fits[result.narrower.precision].append(result.narrower)
    return [_advice(each, len(failures)) for each in fits.values()]


def _advice(fits: list[NarrowerFit], failure_count: int) -> str:
    if len(fits) < failure_count:
        failures = f"{len(fits):,} of the {failure_count:,} failures"
    else:
        failures = "the failure" if failure_count == 1 else f"all {failure_count:,} failures"
    text = f"if it computes in a narrow type on purpose, {fits[0].precision.options} would accept {failures}"
    if all(fit.checked is Checked.WHOLE for fit in fits):
        return text
    checked_count = sum(fit.checked is not Checked.PRESUMED for fit in fits)
    if checked_count < len(fits):
        return f"{text}, judging by samples of {checked_count:,} of them"
    return f"{text}, judging by samples of the wrong values"


def narrower_line(result: Result) -> str:
    """For a failure's explanation. Empty if no narrower precision accepts it."""
    fit = result.narrower
    if fit is None:
        return ""
    evidence = {
        Checked.WHOLE: "",
        Checked.SAMPLE: ", judging by a sample of its values",
        Checked.PRESUMED: ", judging by the other failures",
    }
    return f"accepted with: {fit.precision.options}{evidence[fit.checked]}"
