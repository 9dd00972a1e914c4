"""JUnit XML, as GitLab, Jenkins and GitHub's actions read it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree as Xml

from gscheck.model.backend import Info
from gscheck.model.result import Result, Status
from gscheck.model.run import Run
from gscheck.report.formatting import describe_device, explanation, opset_name, where
from gscheck.text import printable

#: The element inside a `testcase`. A pass has none.
_TAGS = {
    Status.FAIL: "failure",
    Status.ERROR: "error",
    Status.UNSUPPORTED: "skipped",
    Status.SKIP: "skipped",
    Status.UNVERIFIED: "skipped",
}


def render(run: Run) -> bytes:
    suites: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        suites[result.fixture, result.backend].append(result)

    root = Xml.Element("testsuites", {"name": "gscheck", **_totals(run.results), "time": f"{run.seconds:.3f}"})
    used_names: Counter[str] = Counter()
    for (fixture, label), results in suites.items():
        suite = Xml.SubElement(root, "testsuite", {"name": printable(f"{fixture} on {label}"), **_totals(results)})
        suite.append(_properties(run.backend(label).info))
        suite.extend([_testcase(result, run, used_names) for result in results])
    Xml.indent(root)
    document: bytes = Xml.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(results: Sequence[Result]) -> dict[str, str]:
    tags = Counter(_TAGS.get(result.status) for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(result.seconds for result in results):.6f}",
    }


def _properties(info: Info) -> Xml.Element:
    properties = Xml.Element("properties")
    for name, value in [("backend", info.name), ("version", info.version), ("device", describe_device(info))]:
        Xml.SubElement(properties, "property", name=name, value=printable(value))
    return properties


def _testcase(result: Result, run: Run, used_names: Counter[str]) -> Xml.Element:
    name = _unique_name(result, used_names)
    testcase = Xml.Element("testcase", classname=_class_name(result), name=name, time=f"{result.seconds:.6f}")
    if tag := _TAGS.get(result.status):
        outcome = Xml.SubElement(testcase, tag, message=printable(_message(result)), type=result.status)
        lines = [f"{result.id} {where(result, run)}", *explanation(result)]
        outcome.text = "\n".join(map(printable, lines))
    return testcase


def _class_name(result: Result) -> str:
    """Jenkins splits the class name at its last dot, so the parts must hold no dots of their own."""
    parts = [re.sub(r"[^\w-]+", "_", part).strip("_") or "_" for part in (result.backend, result.fixture)]
    return ".".join(["gscheck", *parts])


def _unique_name(result: Result, used_names: Counter[str]) -> str:
    """GitLab drops a test whose name it has already seen, so a repeated name gets a number."""
    place = f"{result.backend}, {opset_name(result)}" if result.opset else result.backend
    name = printable(f"{result.case} [{place}]")
    used_names[name] += 1
    return name if used_names[name] == 1 else f"{name} #{used_names[name]}"


def _message(result: Result) -> str:
    message = result.message
    if result.category:
        message = f"{result.status} ({result.category}): {message}"
    elif not result.broken:
        message = f"{result.status}: {message}"
    if result.known:
        message = f"known: {message}"
    if result.diagnosis:
        message += f"; looks like {result.diagnosis[0]}"
    return message
