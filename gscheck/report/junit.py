"""JUnit XML, as GitLab, Jenkins and GitHub's actions read it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from xml.etree import ElementTree as Xml

from gscheck.core.backend import Info
from gscheck.core.policy import KernelPrecision
from gscheck.core.result import Result, Status
from gscheck.core.run import Run
from gscheck.report.formatting import conclusion, describe_device, explanation, opset_name, variant_phrase, where
from gscheck.report.timings import timing_lines
from gscheck.text import printable

#: The element inside a `testcase`. A pass has none.
_TAGS = {
    Status.FAIL: "failure",
    Status.ERROR: "error",
    Status.UNSUPPORTED: "skipped",
    Status.SKIP: "skipped",
    Status.UNVERIFIED: "skipped",
}
#: Each total's attribute, and the element that it counts.
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


#: Gives the element inside a result's `testcase`, or None for a test that passed.
_TagOf = Callable[[Result], str | None]


def render(run: Run) -> bytes:
    """Each test shows the result's own status, whatever the baseline and `--strict` make of it."""
    return _serialise(_document(run, lambda result: _TAGS.get(result.status)))


def render_gate(run: Run) -> bytes:
    """A test fails exactly if its result fails the run, so that the report agrees with the exit code."""

    def tag_of(result: Result) -> str | None:
        if result.fails_run(strict=run.strict):
            return "error" if result.status is Status.ERROR else "failure"
        return None if result.status is Status.PASS else "skipped"

    root = _document(run, tag_of)
    if run.exit_code and not run.failing:
        # The run was interrupted or judged nothing. No result is to blame, but the report must not look green.
        suite = Xml.SubElement(root, "testsuite", name="gscheck")
        testcase = Xml.SubElement(suite, "testcase", classname="gscheck", name="the whole run", time="0")
        Xml.SubElement(testcase, "error", message=printable(conclusion(run)))
    return _serialise(root)


def _document(run: Run, tag_of: _TagOf) -> Xml.Element:
    suites: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        suites[result.fixture, result.backend].append(result)

    root = Xml.Element("testsuites", name="gscheck", time=f"{run.seconds:.3f}")
    used_names: Counter[str] = Counter()
    for (fixture, label), results in suites.items():
        seconds = sum(result.seconds for result in results)
        suite = Xml.SubElement(root, "testsuite", name=printable(f"{fixture} on {label}"), time=f"{seconds:.6f}")
        suite.append(_properties(run.backend(label).info, run.precision_on(label)))
        suite.extend([_testcase(result, tag_of(result), run, used_names) for result in results])
    return root


def _serialise(root: Xml.Element) -> bytes:
    """Add the totals to the root and to each suite, and lay the document out."""
    for element in (root, *root):
        for total, tag in _TOTALS.items():
            element.set(total, str(len(list(element.iter(tag)))))
    Xml.indent(root)
    document: bytes = Xml.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _properties(info: Info, precision: KernelPrecision) -> Xml.Element:
    properties = Xml.Element("properties")
    values = {"backend": info.name, "version": info.version, "device": describe_device(info)}
    if precision:
        values["precision"] = str(precision)
    for name, value in values.items():
        Xml.SubElement(properties, "property", name=name, value=printable(value))
    return properties


def _testcase(result: Result, tag: str | None, run: Run, used_names: Counter[str]) -> Xml.Element:
    name = _unique_name(result, used_names)
    testcase = Xml.Element("testcase", classname=_class_name(result), name=name, time=f"{result.seconds:.6f}")
    if tag:
        outcome = Xml.SubElement(testcase, tag, message=printable(_message(result)), type=result.status)
        lines = [f"{result.id} {where(result, run)}", *explanation(result)]
        outcome.text = "\n".join(map(printable, lines))
    if result.timings:
        Xml.SubElement(testcase, "system-out").text = "\n".join(map(printable, timing_lines(result)))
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
    if result.status is Status.PASS:
        return result.note  # It fails the run because the baseline is out of date.
    message = result.message
    if result.failed_variants:
        message = f"{variant_phrase(result.failed_variants)}: {message}"
    elif result.category:
        message = f"{result.status} ({result.category}): {message}"
    elif not result.broken:
        message = f"{result.status}: {message}"
    if result.known:
        message = f"known: {message}"
    if result.blame.resembles:
        message += f"; acts like {result.blame.resembles}, {result.blame.condition}"
    elif result.blame.diagnosis:
        message += f"; looks like {result.blame.diagnosis[0]}"
    return message
