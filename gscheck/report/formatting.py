"""What every report says in the same words."""

from itertools import groupby

from gscheck.model.result import Result, Run, Status
from gscheck.text import either, plural


def where(result: Result, run: Run) -> str:
    """As in "on ort 1.32.0, opset 20"."""
    return f"on {result.backend} {run.backend(result.backend).version}" + (
        f", {opset_name(result)}" if result.opset else ""
    )


def opset_name(result: Result) -> str:
    domain = result.op.rpartition(".")[0]
    return f"opset {result.opset}" if domain == "ai.onnx" else domain


def explanation(result: Result) -> list[str]:
    """The lines under a failure's heading."""
    again = result.again and f"again: {result.again}"
    note = result.note
    for suspect in result.suspects:  # a baseline's reason is often the diagnosis again
        note = note.removesuffix(f": {suspect.wrong}") if suspect.name in result.diagnosis[:1] else note
    return [line for line in (result.message, *result.details, *diagnosis_lines(result), note, again) if line]


def diagnosis_lines(result: Result) -> list[str]:
    suspects = {suspect.name: suspect for suspect in result.suspects}
    if not result.diagnosis:
        return []
    best, *others = (suspects[name] for name in result.diagnosis)
    lines = [f"looks like: {best.name}. {best.wrong}"]
    if best.together:
        return lines + [f"together with: {other.name}. {other.wrong}" for other in others]
    names = [other.name for other in others]
    shown = names if len(names) <= 4 else [*names[:3], plural(len(names) - 3, "other")]
    return lines + ([f"this case alone also fits {either(shown, 'and')}"] if names else [])


def rows_by_case(run: Run) -> list[list[Result]]:
    """One row for each case and opset asked for, with the backends in order."""
    return [list(row) for _, row in groupby(run.results, key=lambda result: result.order)]


def conclusion(run: Run) -> str:
    """Why the run ends as it does."""
    known = sum(result.known and result.broken for result in run.results)
    aside = f" ({plural(known, 'known failure')})" if known else ""
    if run.interrupted:
        return f"INTERRUPTED after {plural(len(run.results), 'result')}"
    if failing := run.failing:
        kinds = {status: sum(result.status is status for result in failing) for status in Status}
        names = {Status.PASS: "passing but in the baseline"}
        parts = [f"{count:,} {names.get(status, status)}" for status, count in kinds.items() if count]
        strictly = " under --strict" if not all(result.broken for result in failing) else ""
        return f"FAILED{strictly}: {', '.join(parts)}{aside}"
    if run.idle:
        return f"NOTHING JUDGED on {either(run.idle, 'and')}" + ("" if run.results else ": no case was selected")
    part = f" in shard {run.scope.shard}/{run.scope.shards}" * (run.scope.shards > 1)
    return f"OK: {run.counts()[Status.PASS]:,} pass{aside}{part}"
