"""The phrases that all reports share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from gscheck.core.backend import Info
from gscheck.core.node import Opset
from gscheck.core.policy import KernelPrecision, NarrowerFit, Thoroughness
from gscheck.core.result import Loss, Result, Standing, Status
from gscheck.core.run import Finding, Run
from gscheck.text import all_of, either, plural, some_of

_MAX_OUTPUTS_SHOWN = 3


def describe_device(info: Info) -> str:
    return f"{info.device} (software adapter)" if info.software else info.device


def describe_backend(info: Info) -> str:
    """Such as "ONNX Runtime 1.32.0, CPU"."""
    runtime = f"{info.name} {info.version}".rstrip()
    return f"{runtime}, {describe_device(info)}" if info.device else runtime


def opset_name(result: Result) -> str:
    """Such as "opset 20" or "com.microsoft". Empty if the case could not be built."""
    return str(Opset(result.opset, result.domain)) if result.opset else ""


def where(result: Result, run: Run, backend_name: str = "") -> str:
    """Such as "on ort 1.32.0, opset 20". `backend_name` takes the place of the backend's label."""
    place = f"on {backend_name or result.backend} {run.backend(result.backend).info.version}".rstrip()
    if result.variant:
        place += f", variant {result.variant}"
    if result.opset:
        place += f", {opset_name(result)}"
    return f"{place}, with {result.precision}" if result.precision else place


def status_phrase(result: Result) -> str:
    """The status, marked if it is a failure that the baseline covers."""
    return f"{result.status} (known)" if result.known and result.broken else str(result.status)


def explanation(result: Result) -> list[str]:
    """The lines under a failure's heading."""
    lines = [result.message, *result.details, *diagnosis_lines(result), narrower_line(result), result.note]
    if result.again:
        lines.append(f"again: {result.again}")
    return [line for line in lines if line]


def _remarks(result: Result) -> list[str]:
    if not result.in_model.losses:
        return list(result.remarks)
    return [
        *result.remarks,
        "narrow types cost the outputs most at these nodes:",
        *map(_loss_line, result.in_model.losses),
    ]


def _loss_line(loss: Loss) -> str:
    nodes = f'"{loss.first}" ({loss.op})'
    if loss.nodes > 1:
        nodes = f'{loss.nodes:,} nodes from {nodes} to "{loss.last}"'
    return f"  {float(f'{100 * loss.error:.2g}'):g}% at {nodes}"


def diagnosis_lines(result: Result) -> list[str]:
    lines = []
    if result.blame.resembles:
        fault = result.suspect(result.blame.resembles)
        lines.append(f"acts like: {fault.name}, {result.blame.condition}. {fault.wrong}")
    elif result.blame.diagnosis:
        lines.append(f"looks like: {result.blame.diagnosis[0]}. {result.diagnosed[0].wrong}")
    if result.named_suspect and result.named_suspect.presumed:
        lines.append("that is presumed from like failures on this path; run this case again to confirm it")
    others = result.diagnosed[1:]
    if others and others[0].together:
        lines += [f"together with: {other.name}. {other.wrong}" for other in others]
    elif others:
        lines.append(f"this case alone also fits {some_of([other.name for other in others])}")
    if result.evidence.measured:
        lines += [f"measured: {statement}" for statement in result.evidence.measured.statements]
    return lines


def fault_phrase(result: Result) -> str:
    """A failure's diagnosis in a few words, such as "ties_up" or "acts like ties_up". Empty if it has none."""
    if result.blame.resembles:
        return f"acts like {result.blame.resembles}"
    return result.blame.diagnosis[0] if result.blame.diagnosis else ""


def variant_phrase(variants: Sequence[str]) -> str:
    """Such as "variant tiled" or "variants tiled and plain"."""
    return f"{'variant' if len(variants) == 1 else 'variants'} {all_of(variants)}"


def finding_heading(finding: Finding, backend_name: str = "") -> str:
    """Such as "far_weights_lost (12 cases on ort, 9 of them known)"."""
    extent = f"{plural(len(finding.results), 'case')} on {backend_name or finding.backend}"
    if finding.variants:
        extent += f", in {variant_phrase(finding.variants)}"
    known_count = sum(result.known for result in finding.results)
    if finding.known:
        extent += ", known"
    elif known_count:
        extent += f", {known_count:,} of them known"
    return f"{_subject(finding.results[0])}{finding.title} ({extent})"


def _subject(result: Result) -> str:
    """The node or the output of a model that a finding leads with."""
    if result.in_model.node:
        return f'"{result.in_model.node}" ({result.op_name}): '
    return f'output "{result.in_model.output}": ' if result.in_model.output and result.status is Status.FAIL else ""


def finding_lines(finding: Finding) -> list[str]:
    """What a finding says beyond its first failure, which every report shows after these lines."""
    lines = []
    if finding.shared:
        lines.append(f"cases: {finding.shared}")
    if finding.errors:
        lines.append(f"errors: {finding.errors}")
    outputs = [result for result in finding.results[1:] if result.in_model.output]
    for result in outputs[:_MAX_OUTPUTS_SHOWN]:
        lines += [f'output "{result.in_model.output}": {result.message}', *result.details]
    causes = [result for result in finding.results if not result.in_model.follows]
    unexplained = sum(not fault_phrase(result) for result in causes)
    if 0 < unexplained < len(causes):
        lines.append(f"the fault explains {len(causes) - unexplained:,} of the {len(causes):,} failures")
    if finding.rivals:
        lines.append(f"fits as well: {either(finding.rivals)}")
    if finding.fault:
        lines.append(f"fix: {finding.fault.fix}")
    elif finding.resembles:
        lines.append(f"fix: Look for code that runs only in these cases. {finding.resembles.fix}")
    return lines


def outdated_results(run: Run) -> list[Result]:
    """The results that differ from the baseline without being failures, such as those that pass now."""
    return [
        result for result in run.results if result.standing in (Standing.FIXED, Standing.CHANGED) and not result.broken
    ]


def outdated_line(result: Result, run: Run, backend_name: str = "") -> str:
    reason = f" ({result.message})" if result.standing is Standing.CHANGED else ""
    status = "FIXED" if result.standing is Standing.FIXED else result.status.upper()
    return f"{status}  {result.id}  {where(result, run, backend_name)}: {result.note}{reason}"


def warnings(run: Run) -> list[str]:
    """The results' warnings, one line for each kind, and then the notices about the whole run."""
    ids_by_warning: dict[str, dict[str, None]] = defaultdict(dict)  # The inner dictionaries are ordered sets.
    for result in run.results:
        if result.warning:
            ids_by_warning[result.warning][result.id] = None
    lines = []
    for warning, ids in ids_by_warning.items():
        lines.append(f"{warning}: {some_of(list(ids))}")
    return [*lines, *run.notices]


def backend_notes(run: Run, label: str) -> list[str]:
    """What a backend's counts do not say: which variants ran, at what precision it was judged, and what was timed."""
    methods = dict.fromkeys(f"timed {timing.method}" for result in run.on(label) for timing in result.timings)
    of_outputs = (line for result in run.on(label) if result.in_model.output for line in _remarks(result))
    of_cases = dict.fromkeys(line for result in run.on(label) if not result.in_model.output for line in result.remarks)
    return [
        *_variant_notes(run, label),
        *_layout_notes(run, label),
        *_open_notes(run, label),
        *precision_notes(run, label),
        *methods,
        *of_cases,
        *of_outputs,
    ]


def backend_note_lines(run: Run) -> list[str]:
    return [f"{record.label}: {note}" for record in run.backends for note in backend_notes(run, record.label)]


def _variant_notes(run: Run, label: str) -> list[str]:
    notes, unreached = [], []
    for variant, count in run.variant_counts(label).items():
        failures = sum(variant in result.failed_variants for result in run.on(label))
        if failures:
            notes.append(f"variant {variant} ran {plural(count, 'case')}, and failed {failures:,}")
        elif count:
            notes.append(f"variant {variant} ran {plural(count, 'case')}")
        else:
            unreached.append(variant)
    if unreached:
        notes.append(f"no case reached {variant_phrase(unreached)}; -O variant=ID -v says why")
    return notes


def _open_notes(run: Run, label: str) -> list[str]:
    passes = [result for result in run.on(label) if result.status is Status.PASS and result.counts.open]
    if len(passes) < 2:
        return [result.message for result in passes]
    count, unchecked = sum(each.counts.open for each in passes), sum(each.counts.unchecked for each in passes)
    note = f"{len(passes):,} passes have {count:,} open elements, which have several right answers"
    return [f"{note}; {unchecked:,} of them could not be checked" if unchecked else note]


def _layout_notes(run: Run, label: str) -> list[str]:
    """No fault of the catalogue involves strides, so the findings cannot point to them."""
    layout = run.backend(label).spec.options.get("layout", "contiguous")
    if layout == "contiguous" or not any(result.status is Status.FAIL for result in run.on(label)):
        return []
    return [f"if the failures pass without -O layout={layout}, the kernel ignores a stride of one of its inputs"]


def rows_by_case(run: Run) -> list[list[Result]]:
    """One row for each case and opset, with the result of each backend that has one."""
    return [list(row) for _, row in groupby(run.results, key=lambda result: result.facts.order)]


def by_backend(row: Sequence[Result], run: Run) -> list[Result | None]:
    """A cell for each backend. One that does not run a model, or shows none of its nodes, has no result for those."""
    results = {result.backend: result for result in row}
    return [results.get(record.label) for record in run.backends]


def conclusion(run: Run) -> str:
    """The last line of a report: how the run ends, and the counts behind that."""
    if run.interrupted:
        return f"INTERRUPTED after {plural(len(run.results), 'result')}"
    if failing := run.failing:
        verdict = "FAILED" if all(result.broken for result in failing) else "FAILED under --strict"
        return f"{verdict}: {_count_failing(failing)}; {_count_the_rest(run)}"
    if run.unjudged_backends:
        verdict = f"NOTHING JUDGED on {all_of(run.unjudged_backends)}"
        if not run.results:
            return f"{verdict}: no case was selected"
        if any(result.counts.vacuous and result.backend in run.unjudged_backends for result in run.results):
            verdict += ", where only cases with empty outputs passed"
        return f"{verdict}: {_count_the_rest(run)}"
    if unchecked := dict.fromkeys(
        f'"{each.in_model.output}"'
        for each in run.results
        if each.in_model.output and not each.judged and not each.broken
    ):
        return f"OK IN PART, with no verdict on the output {some_of(list(unchecked))}: {_count_the_rest(run)}"
    if part := mostly_unchecked(run):
        return f"OK IN PART, with {part}: {_count_the_rest(run)}"
    if run.scope.shards > 1:
        return f"OK: {_count_the_rest(run)} in shard {run.scope.shard}/{run.scope.shards}"
    return f"OK: {_count_the_rest(run)}"


def mostly_unchecked(run: Run) -> str:
    """Such as "81 of 84 elements unchecked", if the passes of some backend leave more unchecked than they check."""
    for record in run.backends:
        passes = [result for result in run.on(record.label) if result.status is Status.PASS]
        unchecked, elements = (
            sum(each.counts.unchecked for each in passes),
            sum(each.counts.elements for each in passes),
        )
        if 2 * unchecked > elements:
            return f"{unchecked:,} of {plural(elements, 'element')} unchecked"
    return ""


def _count_failing(failing: list[Result]) -> str:
    counts = Counter(result.status for result in failing)
    names = {Status.PASS: "passing but in the baseline"}
    return ", ".join(f"{counts[status]:,} {names.get(status, status)}" for status in Status if counts[status])


def _count_the_rest(run: Run) -> str:
    """Count the results that do not fail the run."""
    rest = [result for result in run.results if not result.fails_run(strict=run.strict)]
    passed = sum(result.status is Status.PASS for result in rest)
    known_failures = sum(result.broken for result in rest)
    not_judged = len(rest) - passed - known_failures
    parts = [f"{passed:,} pass"]
    if known_failures:
        parts.append(plural(known_failures, "known failure"))
    if not_judged:
        parts.append(f"{not_judged:,} not judged")
    return ", ".join(parts)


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
        if result.evidence.narrower:
            fits[result.evidence.narrower.precision].append(result.evidence.narrower)
    return [_advice(each, len(failures)) for each in fits.values()]


def _advice(fits: list[NarrowerFit], failure_count: int) -> str:
    if len(fits) < failure_count:
        failures = f"{len(fits):,} of the {failure_count:,} failures"
    else:
        failures = "the failure" if failure_count == 1 else f"all {failure_count:,} failures"
    text = f"if it computes in a narrow type on purpose, {fits[0].precision.options} would accept {failures}"
    if all(fit.checked is Thoroughness.WHOLE for fit in fits):
        return text
    checked_count = sum(fit.checked is not Thoroughness.PRESUMED for fit in fits)
    if checked_count < len(fits):
        return f"{text}, judging by samples of {checked_count:,} of them"
    return f"{text}, judging by samples of the wrong values"


def narrower_line(result: Result) -> str:
    """For a failure's explanation. Empty if no narrower precision accepts it."""
    fit = result.evidence.narrower
    if fit is None:
        return ""
    evidence = {
        Thoroughness.WHOLE: "",
        Thoroughness.SAMPLE: ", judging by a sample of its values",
        Thoroughness.PRESUMED: ", judging by the other failures",
    }
    return f"accepted with: {fit.precision.options}{evidence[fit.checked]}"
