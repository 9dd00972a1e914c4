"""`gscheck bench`. These tests check what is timed and how it is reported. tests/benchmarks/ checks the figures."""

import itertools
import json
import shutil
from dataclasses import replace
from fractions import Fraction

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gscheck import bundled
from gscheck.core.result import Timing
from gscheck.report.json_reader import read_report
from gscheck.report.timings import format_seconds, timing_rows
from tests.support import needs
from tests.support.cases import random_case, row_case

QUICK = ["--budget", "0.01"]
#: Two kernels that write down when each of their calls begins and ends.
LOGGING_KERNELS = """
import gscheck

def logging(name):
    def kernel(x, grid, **attrs):
        with open("calls.log", "a", buffering=1) as log:
            print(name, "begins", x.shape[-1], file=log)
            y = gscheck.grid_sample(x, grid, **attrs)
            print(name, "ends", x.shape[-1], file=log)
        return y
    return kernel

a, b = logging("a"), logging("b")
"""


def bench(cli, *arguments, code=0):
    """The results of the JSON report, and what was printed."""
    printed = cli("bench", *arguments, *QUICK, "--json", "bench.json", code=code).stdout
    report = json.loads((cli.folder / "bench.json").read_text())
    jsonschema.validate(report, bundled.schema("report"))
    return report["results"], printed


@pytest.mark.slow
def test_only_right_answers_are_timed(cli, write, script):
    write([row_case("right"), row_case("wrong", attrs={"mode": "cubic"}), row_case("empty", xs=[])])
    results, printed = bench(cli, "cases.json", "-b", "ort", *script(("mode == 'cubic'", "y += 1")), code=1)
    assert [(result["case"], result["backend"]) for result in results if result["timings"]] == [
        ("right", "ort"),
        ("right", "k"),
        ("wrong", "ort"),
    ]
    assert "FAIL  cases.json::wrong  on k" in printed
    assert ["k", "fail"] in [line.split() for line in printed.splitlines()]
    assert "k: timed the function" in printed
    (timing,) = results[0]["timings"]
    assert timing["bytes"] == 4 * (4 + 4 + 2)
    assert timing["runs"] >= 3
    assert 0 < timing["lowerQuartile"] <= timing["median"] <= timing["upperQuartile"]


def test_backends_are_timed_in_turn_and_never_at_once(cli, write):
    write(LOGGING_KERNELS, "k.py")
    write([random_case(str(width), [1, 1, 2, width], [1, 2, 2, 2]) for width in (3, 4)])
    # With a budget that one run uses up, each backend has a turn for each of its three runs, however slow they are.
    cli("bench", "cases.json", "-b", "py:k.py:a", "-b", "py:k.py:b", "--budget", "1e-6")
    events = [line.split() for line in (cli.folder / "calls.log").read_text().splitlines()]
    by_case = [list(group) for _, group in itertools.groupby(events, key=lambda event: event[2])]
    assert len(by_case) == 2
    for of_case in by_case:
        timed = of_case[4:]  # The two calls that are judged come first, and those may overlap.
        assert [event[1] for event in timed] == ["begins", "ends"] * (len(timed) // 2)
        turns = [name for name, _ in itertools.groupby(event[0] for event in timed)]
        assert turns[:6] == ["a", "b"] * 3


@pytest.mark.parametrize("action", ["raise ValueError('worn out')", "raise NotImplementedError", "os.abort()"])
def test_a_kernel_that_breaks_while_it_is_timed_is_an_error(cli, write, script, action):
    write([row_case()])
    kernel = script(("Path('called').exists()", action), "Path('called').touch()")
    (result,), printed = bench(cli, "cases.json", *kernel, code=1)
    assert (result["status"], result["timings"]) == ("error", [])
    assert "while it was timed" in printed
    assert result["again"].startswith("gscheck bench cases.json --case cases.json::row -b k=py:")


WORN_OUT = """
import gscheck

kept = {}

def wrong_later(x, grid, **attrs):
    y = gscheck.grid_sample(x, grid, **attrs)
    return y if kept.setdefault("first", y) is y else y + 1

def writes_a_buffer_once(x, grid, *, out, **attrs):
    if kept.setdefault(out.ctypes.data, out) is out and not kept.get(id(out)):
        out[...] = kept[id(out)] = gscheck.grid_sample(x, grid, **attrs).tolist()

def keeps_its_answer(x, grid, **attrs):
    return kept.setdefault(x.shape, gscheck.grid_sample(x, grid, **attrs))

def keeps_its_grid(x, grid, **attrs):
    return gscheck.grid_sample(x, kept.setdefault(grid.shape, grid.copy()), **attrs)

def rounds_differently(x, grid, **attrs):
    y = gscheck.grid_sample(x, grid, **attrs)
    return y if kept.setdefault("first", y) is y else y * (1 + 2**-23)
"""


@pytest.mark.slow
def test_a_kernel_that_is_right_only_on_its_first_call_gets_no_figure(cli, write):
    write(WORN_OUT, "k.py")
    write([row_case(pin=[25, 50])])
    wrong = ["wrong_later", "writes_a_buffer_once", "keeps_its_answer", "keeps_its_grid"]
    backends = [word for name in [*wrong, "rounds_differently"] for word in ("-b", f"py:k.py:{name}")]
    results, _ = bench(cli, "cases.json", *backends, code=1)
    assert [(result["status"], len(result["timings"])) for result in results] == [("fail", 0)] * 4 + [("pass", 1)]


def test_an_answer_that_is_rightly_the_same_for_other_values_is_timed(cli, write):
    write([row_case(xs=[5, 7], pin=[0, 0])])
    (result,), _ = bench(cli, "cases.json")
    assert len(result["timings"]) == 1


def test_every_report_has_the_figures(cli, write):
    write([row_case("<b>|row")])
    (result,), printed = bench(cli, "cases.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md")
    median = format_seconds(result["timings"][0]["median"])
    assert median in printed
    for name in ("r.xml", "r.html", "r.md"):
        text = (cli.folder / name).read_text()
        assert median in text
        assert "<b>|row" not in text
    assert median in cli("merge", "bench.json").stdout


def test_the_table(cli, write):
    write([row_case("both"), row_case("second only", attrs={"mode": "cubic"})])
    cli.report("cases.json", "-b", "a=ort", "-b", "b=ort")
    run = read_report(cli.folder / "report.json")
    assert timing_rows(run) == []

    def timed(result, *seconds):
        return result.changed(timings=(Timing.of(seconds, variant="", method="", nbytes=6_000_000),))

    first, second, third, fourth = run.results
    results = timed(first, 0.001, 0.002, 0.003), timed(second, 5e-5, 5e-5), third, timed(fourth, 0.0, 0.0)
    emulated = replace(run.backends[1], info=replace(run.backends[1].info, software=True))
    assert timing_rows(replace(run, results=results, backends=(run.backends[0], emulated))) == [
        ("both", "a", ("2.00 ms", "±25%", "3.00", "1.00", "3")),
        ("", "b (software)", ("50.0 µs", "±0%", "120", "0.0250", "2")),
        ("second only", "a", ("pass", "", "", "", "")),
        ("", "b (software)", ("0.00 µs", "-", "-", "-", "2")),
    ]


@given(st.lists(st.floats(1e-7, 100), min_size=2, max_size=30))
def test_the_quartiles_are_numpys(seconds):
    timing = Timing.of(seconds, variant="", method="", nbytes=0)
    quartiles = [timing.lower_quartile, timing.median, timing.upper_quartile]
    assert quartiles == pytest.approx(np.percentile(seconds, [25, 50, 75]))


@given(st.floats(1e-8, 1e4))
def test_a_time_is_printed_to_three_digits(seconds):
    number, unit = format_seconds(seconds).split()
    shown = Fraction(number.replace(",", "")) / {"s": 1, "ms": 10**3, "µs": 10**6}[unit]
    assert abs(shown / Fraction(seconds) - 1) <= Fraction(1, 199)


def test_bad_usage(cli):
    assert "no kernel to time" in cli("bench", "-b", "files:returned", code=2).stderr
    assert "--budget" in cli("bench", "--budget", "0", code=2).stderr


@pytest.mark.slow
def test_the_default_is_the_bundled_workloads(cli):
    results, _ = bench(cli)
    assert [(result["fixture"], len(result["timings"])) for result in results] == [("workloads", 1)] * 7


@pytest.mark.slow
def test_the_publishers_benchmark_list(cli, shared):
    results, _ = bench(cli, shared / "published" / "GridSample.bench.json", "-k", "linear_zeros_float32_c8")
    assert [result["timings"][0]["bytes"] for result in results] == [4 * (8 * 12 * 16 * 16 + 11 * 24 * 32 * 32)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "method"),
    [
        ("torch", "the function, on tensors that are on the device"),
        ("openvino", "infer, on a compiled model"),
        ("ort:webgpu", "with its copies to and from the device"),
        ("webgpu", "the dispatches"),
        ("onnx-reference", "the whole call"),
        ("onnx:onnxruntime.backend", "the prepared model's run"),
    ],
)
def test_each_kind_of_backend_says_what_was_timed(cli, write, backend, method):
    write([row_case()])
    (result,), _ = bench(cli, "cases.json", "-b", needs.backend(backend))
    assert method in result["timings"][0]["method"]
    assert result["timings"][0]["median"] > 0


@pytest.mark.slow
def test_a_turn_loads_its_model_once(cli, write):
    adapter = """
from onnxruntime import backend

def prepare(model):
    print(file=open("prepared.log", "a"))
    return backend.prepare(model)
"""
    write(adapter, "runtime.py")
    write([row_case()])
    (result,), _ = bench(cli, "cases.json", "-b", "onnx:runtime.py")
    assert result["timings"][0]["runs"] >= 3
    assert (cli.folder / "prepared.log").read_text() == "\n"


@pytest.mark.slow
def test_each_right_variant_gets_a_figure_and_a_wrong_one_none(cli, write):
    needs.backend("webgpu")
    template = shutil.copytree(needs.EXAMPLES / "package", cli.folder / "k") / "four_channels.wgsl.jinja"
    template.write_text(template.read_text().replace("lane < lanes;", "lane < lanes / 4u * 4u;"))
    write([random_case(f"c{count}", [2, count, 5, 4], [2, 3, 7, 2]) for count in (4, 5)])
    results, printed = bench(cli, "cases.json", "-b", "pkg:k", code=1)
    timed = [[timing["variant"] for timing in result["timings"]] for result in results]
    assert timed == [["one_channel", "four_channels"], ["one_channel"]]
    assert any(line.split()[:2] == ["pkg:k", "four_channels"] and "fail" in line for line in printed.splitlines())
