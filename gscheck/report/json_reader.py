"""Read a JSON report back, for `merge` and `--only-failed`. Keys that a later release has added are ignored."""

import re
from dataclasses import replace
from pathlib import Path

from gscheck.backends.registry import identify
from gscheck.core.backend import BackendRecord, BackendSpec, Info
from gscheck.core.failure_data import HeatMap, Picture, Scatter
from gscheck.core.policy import FULL_PRECISION, KernelPrecision, NarrowerFit, Thoroughness
from gscheck.core.result import Bias, FailureKind, Loss, Repeatability, Result, Standing, Status, Suspect, Timing
from gscheck.core.run import Run, RunLog, Scope
from gscheck.errors import GscheckError
from gscheck.fixture.documents import read_document
from gscheck.judge.outputs import UNKNOWN_CAUSE
from gscheck.report.json_report import JsonObject
from gscheck.runner.conclusion import Observed, conclude
from gscheck.text import shorten


def read_report(path: Path) -> Run:
    document = read_document(path, "report").value
    backends = tuple(_backend(entry) for entry in document["backends"])
    pictures = {entry["result"]: _picture(entry) for entry in document["pictures"]}
    results = tuple(_result(entry, pictures.get(number)) for number, entry in enumerate(document["results"]))

    labels = {record.label for record in backends}
    for result in results:
        suspects = {suspect.name for suspect in result.suspects}
        if result.backend not in labels or not suspects.issuperset(result.diagnosis):
            raise GscheckError(f"{path}: the result {result.id} names a backend or a fault that the report lacks")

    summary, scope = document["summary"], document["scope"]
    log = RunLog(
        backends=backends,
        results=results,
        interrupted=summary["interrupted"],
        seconds=summary["seconds"],
        scope=Scope(
            scope["digest"],
            scope["jobs"],
            scope["shard"],
            scope["shards"],
            scope.get("content"),
            scope.get("baseline"),
            tuple(scope.get("pending", ())),
        ),
        notices=tuple(document.get("notices", ())),
    )
    return conclude(Observed(log), strict=summary["strict"])


def _backend(entry: JsonObject) -> BackendRecord:
    spec = BackendSpec(entry["label"], entry["spec"], identify(entry["spec"]), entry.get("options", {}))
    info = Info(entry["name"], entry["version"], entry["device"], gpu=entry["gpu"], software=entry["software"])
    return BackendRecord(spec, info, variants=tuple(entry.get("variants", ())))


def _result(entry: JsonObject, picture: Picture | None) -> Result:
    result = Result(
        fixture=entry["fixture"],
        case=entry["case"],
        backend=entry["backend"],
        op=entry["op"],
        opset=entry["opset"],
        status=Status(entry["status"]),
        message=entry["message"],
        details=tuple(entry.get("details", ())),
        category=entry.get("category", ""),
        oracle=entry.get("oracle", ""),
        precision=_precision(entry.get("precision")),
        seconds=entry.get("seconds", 0.0),
        timings=tuple(map(_timing, entry.get("timings", ()))),
        traits=entry.get("traits", {}),
        shapes=entry.get("shapes", ""),
        size=entry.get("size", 0),
        confirmed=tuple(entry.get("confirmed", ())),
        order=entry["order"],
        node=entry.get("node", ""),
        output=entry.get("output", ""),
        follows=entry.get("follows", ""),
        remarks=tuple(entry.get("remarks", ())),
        losses=tuple(map(_loss, entry.get("losses", ()))),
        variants=tuple(entry.get("variants", ())),
        failed_variants=tuple(entry.get("failedVariants", ())),
        elements=entry.get("elements", 0),
        wrong=entry.get("wrong", 0),
        open=entry.get("open", 0),
        unchecked=entry.get("unchecked", 0),
        vacuous=entry.get("vacuous", False),
        warning=entry.get("warning", ""),
        deviation=entry.get("deviation", 0.0),
        nonfinite=entry.get("nonfinite", 0),
        relative=entry.get("relative", 0.0),
        bias=tuple(map(Bias, entry.get("bias", ()))),
        failure=FailureKind(entry["failure"]) if entry.get("failure") else None,
        cause=entry.get("cause", ""),
        suspects=tuple(_suspect(suspect) for suspect in entry.get("suspects", ())),
        overlaps=tuple(entry.get("overlaps", ())),
        refutes=tuple(entry.get("refutes", ())),
        narrower=_narrower(entry["narrower"]) if entry.get("narrower") else None,
        diagnosis=tuple(entry["diagnosis"]),
        repeatability=Repeatability(entry["repeatability"]) if entry.get("repeatability") else None,
        pattern=entry.get("pattern", ""),
        region=entry.get("region", ""),
        picture=picture,
        again=entry.get("again", ""),
        standing=Standing(entry["standing"]) if entry.get("standing") else None,
        note=entry.get("note", ""),
    )
    if result.broken and "cause" not in entry:
        return _with_recovered_cause(result)
    return result


def _with_recovered_cause(result: Result) -> Result:
    """For an old report, which has no `cause`: group the failures by their text without its numbers."""
    if result.elements and result.wrong:
        cause = re.sub(r"index [\d,]+", "index N", result.pattern) or UNKNOWN_CAUSE
        return replace(result, failure=FailureKind.WRONG_VALUES, cause=cause)
    return replace(result, cause=shorten(re.sub(r"\[[\d, ]*\]", "[...]", result.message), 100))


def _loss(entry: JsonObject) -> Loss:
    return Loss(entry["first"], entry["op"], entry["last"], entry["nodes"], entry["error"])


def _timing(entry: JsonObject) -> Timing:
    return Timing(
        variant=entry["variant"],
        method=entry["method"],
        runs=entry["runs"],
        median=entry["median"],
        lower_quartile=entry["lowerQuartile"],
        upper_quartile=entry["upperQuartile"],
        nbytes=entry["bytes"],
    )


def _precision(entry: JsonObject | None) -> KernelPrecision:
    return KernelPrecision(entry["values"], entry["positions"]) if entry else FULL_PRECISION


def _narrower(entry: JsonObject) -> NarrowerFit:
    return NarrowerFit(_precision(entry["precision"]), Thoroughness(entry["checked"]))


def _suspect(entry: JsonObject) -> Suspect:
    return Suspect(
        entry["name"],
        entry["wrong"],
        entry["fix"],
        together=entry["together"],
        weak=entry["weak"],
        vague=entry.get("vague", False),
        partial=entry.get("partial", False),
        presumed=entry.get("presumed", False),
    )


def _picture(entry: JsonObject) -> Picture:
    return Picture(
        caption=entry["caption"],
        expected=_heat_map(entry["expected"]),
        actual=_heat_map(entry["actual"]),
        error=_heat_map(entry["error"]),
        scatter=_scatter(entry["scatter"]) if entry["scatter"] else None,
        clarity=entry.get("clarity", 0.0),
    )


def _heat_map(entry: JsonObject) -> HeatMap:
    return HeatMap(entry["width"], entry["levels"], entry["low"], entry["high"])


def _scatter(entry: JsonObject) -> Scatter:
    points = tuple((x, y, wrong) for x, y, wrong in entry["points"])
    return Scatter(_heat_map(entry["image"]), entry["width"], entry["height"], points)
