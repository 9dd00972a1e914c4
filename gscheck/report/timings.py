"""The table of `gscheck bench`, as text that every report lays out in its own way."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gscheck.core.result import Result, Timing
from gscheck.core.run import Run
from gscheck.report.formatting import rows_by_case

NAME_HEADINGS = ("case", "backend")
FIGURE_HEADINGS = ("median", "spread", "GB/s", "ratio", "runs")
_NO_FIGURE = "-"
_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))


class TimingRow(NamedTuple):
    case: str  # Empty if it is that of the row above.
    backend: str
    figures: tuple[str, ...]  # If nothing was timed, the first is the status.


def timing_rows(run: Run, backend_names: Mapping[str, str] | None = None) -> list[TimingRow]:
    """A row for each case, backend and variant. There are none if the run timed nothing.

    `backend_names` has the names to show in place of the backends' labels.
    """
    if not any(result.timings for result in run.results):
        return []
    names = backend_names or {record.label: record.label for record in run.backends}
    one_fixture = len({result.fixture for result in run.results}) == 1
    rows = []
    for results in rows_by_case(run):
        case = results[0].case if one_fixture else results[0].id
        first = next(iter(results[0].timings), None)
        for result in results:
            for variant, figures in _figures_by_variant(result, first):
                backend = f"{names[result.backend]} {variant}".rstrip()
                if run.backend(result.backend).info.software:
                    backend += " (software)"
                rows.append(TimingRow(case, backend, figures))
                case = ""
    return rows


def _figures_by_variant(result: Result, first: Timing | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    for timing in result.timings:
        yield timing.variant, _figures(timing, first)
    status = (str(result.status), *[""] * (len(FIGURE_HEADINGS) - 1))
    for variant in result.failed_variants:
        yield variant, status
    if not result.timings and not result.failed_variants:
        yield "", status


def _figures(timing: Timing, first: Timing | None) -> tuple[str, ...]:
    return (
        format_seconds(timing.median),
        _NO_FIGURE if timing.spread is None else f"±{timing.spread:.0%}",
        _NO_FIGURE if timing.bytes_per_second is None else _three_digits(timing.bytes_per_second / 1e9),
        _three_digits(timing.median / first.median) if first and first.median else _NO_FIGURE,
        f"{timing.runs:,}",
    )


def timing_lines(result: Result) -> list[str]:
    """One result's figures as sentences, for a report that has no table."""
    lines = []
    for timing in result.timings:
        line = f"median {format_seconds(timing.median)} in {timing.runs:,} runs; timed {timing.method}"
        lines.append(f"variant {timing.variant}: {line}" if timing.variant else line)
    return lines


def format_seconds(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{_three_digits(seconds / length)} {unit}"


def _three_digits(number: float) -> str:
    """Three significant digits, or all those before the point, and never an exponent."""
    exponent = int(f"{number:.2e}".partition("e")[2])
    return f"{number:,.{max(2 - exponent, 0)}f}"
