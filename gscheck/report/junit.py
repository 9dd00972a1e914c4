"""JUnit XML, as GitLab, Jenkins and GitHub's actions read it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree as Xml

from gscheck.model.result import Result, Run, Status
from gscheck.report.formatting import explanation, opset_name, where
from gscheck.text import printable

_TAGS = {
    Status.FAIL: "failure",
    Status.ERROR: "error",
    Status.UNSUPPORTED: "skipped",
    Status.SKIP: "skipped",
    Status.UNVERIFIED: "skipped",
}


def render(run: Run) -> bytes:
    root = Xml.Element("testsuites", {"name": "gscheck", **_totals(run.results), "time": f"{run.seconds:.3f}"})
    suites: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        suites[result.fixture, result.backend].append(result)
    names: Counter[str] = Counter()
    for (fixture, label), results in suites.items():
        suite = Xml.SubElement(root, "testsuite", {"name": printable(f"{fixture} on {label}"), **_totals(results)})
        record, properties = run.backend(label), Xml.SubElement(suite, "properties")
        for name, value in {
            "backend": record.name,
            "version": record.version,
            "device": record.hardware,
        }.items():
            Xml.SubElement(properties, "property", name=name, value=printable(value))
        for result in results:
            suite.append(_testcase(result, run, names))
    Xml.indent(root)
    document: bytes = Xml.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(results: Sequence[Result]) -> dict[str, str]:
    tags = Counter(_TAGS.get(result.status) for result in results)
    counts = {
        "tests": len(results),
        "failures": tags["failure"],
        "errors": tags["error"],
        "skipped": tags["skipped"],
    }
    return {key: str(count) for key, count in counts.items()} | {"time": f"{sum(r.seconds for r in results):.6f}"}


def _testcase(result: Result, run: Run, names: Counter[str]) -> Xml.Element:
    # Jenkins splits the class name at its last dot, and GitLab drops a test whose name it has seen.
    parts = (re.sub(r"[^\w-]+", "_", part).strip("_") or "_" for part in (result.backend, result.fixture))
    name = printable(f"{result.case} [{result.backend}" + f", {opset_name(result)}" * bool(result.opset) + "]")
    names[name] += 1
    unique = name if names[name] == 1 else f"{name} #{names[name]}"
    case = Xml.Element("testcase", classname=".".join(["gscheck", *parts]), name=unique, time=f"{result.seconds:.6f}")
    if tag := _TAGS.get(result.status):
        kind = result.status + f" ({result.category})" * bool(result.category)
        message = "known: " * result.known + (result.message if result.broken else f"{kind}: {result.message}")
        message += "".join(f"; looks like {name}" for name in result.diagnosis[:1])
        element = Xml.SubElement(case, tag, message=printable(message), type=result.status)
        element.text = "\n".join(map(printable, [f"{result.id} {where(result, run)}", *explanation(result)]))
    return case
