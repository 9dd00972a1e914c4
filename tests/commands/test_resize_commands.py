"""The commands on Resize: its suite, diagnosis, `explain`, `audit`, `fuzz`, `gen` and the `torch` backend."""

import functools
import json
import runpy

import numpy as np
import onnx
import pytest

import gscheck
from gscheck import bundled
from gscheck.ops.resize.attributes import TRANSFORMATION
from gscheck.tools.audit.scoring import audit_cases
from tests.support import needs
from tests.support.cases import row_case as gridsample_case
from tests.support.cases import tensor
from tests.support.faulty_resize import replacing
from tests.support.in_process import run_here
from tests.support.resize_kernels import KERNELS

COPYING_KERNEL = """
from tests.support.resize_kernels import axis_by_axis

def resize(x, *lists, **attrs):
    y = axis_by_axis(x, *lists, **attrs)
    return x.copy() if y.shape == x.shape else y
"""


@functools.cache
def suite():
    return gscheck.load(suite="resize")


@pytest.fixture
def copying(write, monkeypatch):
    """The arguments for a kernel that copies its input whenever the size stays the same."""
    monkeypatch.setenv("PYTHONPATH", str(needs.ROOT))
    write(COPYING_KERNEL, "kernel.py")
    return ["-b", "py:kernel.py:resize"]


def row_case(name, pixels, size, **attrs):
    x = tensor([1, 1, 1, len(pixels)], pixels)
    return {"name": name, "attrs": attrs, "inputs": {"x": x}, "outputs": {"y": tensor([1, 1, 1, size])}}


TIE = row_case("tie", list(range(14)), 18, nearest_mode="floor", **{TRANSFORMATION: "asymmetric"})


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_correct_kernel_passes_the_suite(kernel):
    """The kernels share the cases. benchmarks/record.py runs each on all of them."""
    cases = suite()[KERNELS.index(kernel) :: len(KERNELS)]
    assert run_here(kernel, cases).counts() == {"pass": len(cases)}


@pytest.mark.exhaustive
def test_the_suite_covers_every_path_and_goal_and_catches_every_fault():
    (audit,) = audit_cases(suite())
    assert set(audit.paths) <= audit.covered
    assert [progress.missing for progress in audit.classes.progress()] == [[], [], []]
    assert [fault.name for fault in audit.surviving_faults() if not fault.needs_large] == []
    assert audit.confined_score().percent >= 98
    assert not audit.weak_cases


def test_the_suite_finds_a_copy_of_the_input(cli, copying):
    report = cli.report("--suite", "resize", "-k", "_the_", *copying, code=1)
    failed = [result["case"] for result in report["results"] if result["status"] == "fail"]
    assert failed == ["nearest_scale_keeps_the_size", "linear_scale_keeps_the_size", "crop_at_the_same_size"]
    assert [finding["fault"] for finding in report["findings"]] == ["input_copied"]
    assert "Only ONNX's own tests" in cli("merge", "report.json", code=1).stdout


def test_gen_pins_the_exact_values_where_the_onnx_package_is_wrong(cli, write):
    linear = row_case("linear", [10, 20, 40, 80, 160, 320, 640], 17, mode="linear")
    write([linear, TIE], op="Resize")
    cli("gen", "cases.json", "-o", "pinned.json")
    linear, tie = (case.node.outputs[0] for case in gscheck.load(cli.folder / "pinned.json"))
    assert linear.array().flat[8] == 80
    assert not tie.pinned  # A pin would blame a kernel that takes the other pixel.
    assert cli.report("pinned.json", "-b", "ort")["summary"]["pass"] == 2


def test_a_tie_is_counted_as_open_and_a_pin_settles_it(write):
    exact = [index * 14 // 18 for index in range(18)]
    pinned = TIE | {"name": "pinned", "outputs": {"y": tensor([1, 1, 1, 18], exact)}}
    pixel_before = np.float32([*exact[:9], 6, *exact[10:]]).reshape(1, 1, 1, 18)
    results = run_here(lambda *inputs, **attrs: pixel_before, gscheck.load(write([TIE, pinned], op="Resize"))).results
    assert [(result.status, result.open, result.wrong) for result in results] == [("pass", 1, 0), ("fail", 0, 1)]
    assert (results[1].cause, results[1].diagnosis) == ("another answer than the pin's", ())


@pytest.mark.parametrize(("fraction", "is_on_ties"), [(0, True), (0.5, False)])
def test_the_ties_of_floor_lie_on_the_pixels(write, fraction, is_on_ties):
    case = row_case("row", list(range(20)), 80, nearest_mode="floor", **{TRANSFORMATION: "asymmetric"})
    is_wrong = np.arange(80) % 4 / 4 == fraction
    y = np.float32(np.arange(80) // 4 + is_wrong).reshape(1, 1, 1, -1)
    (result,) = run_here(lambda *inputs, **attrs: y, gscheck.load(write([case], op="Resize"))).results
    assert (result.region == "only on ties") == is_on_ties


def test_a_nan_that_leaks_through_a_spare_tap_is_named():
    def kernel(x, roi, scales, sizes, **attrs):
        """Linear along the last axis, with a window of three taps."""
        position = (np.arange(sizes[-1]) + 0.5) * x.shape[-1] / sizes[-1] - 0.5
        first, t = np.floor(position).astype(int), position % 1
        taps = [x.take(first + step, -1, mode="clip") * weight for step, weight in enumerate([1 - t, t, 0])]
        return sum(taps).astype(x.dtype)

    x = np.random.default_rng(0).random((1, 2, 3, 16), np.float32)
    x[0, :, :, 7] = np.nan
    with pytest.raises(AssertionError, match="looks like: spare_tap_leaks"):
        gscheck.assert_conforms(kernel(x, None, None, [37]), x, op="Resize", mode="linear", sizes=[1, 2, 3, 37])


def test_plainly_wrong_values_get_no_advice_to_lower_the_precision(write):
    recentred = row_case("recentred", [10, 50, 20], 7, mode="linear", scales=[1, 1, 1, 2.5])
    (result,) = run_here(
        replacing(**{TRANSFORMATION: "half_pixel_symmetric"}), gscheck.load(write([recentred], op="Resize"))
    ).results
    assert (result.status, result.narrower) == ("fail", None)

    truncated = row_case("truncated", [100, 203], 4, mode="linear")
    truncated["inputs"]["x"]["dtype"] = "uint8"
    truncated["outputs"]["y"] = tensor([1, 1, 1, 4], [100, 126, 177, 203]) | {"dtype": "uint8"}
    (result,) = run_here(KERNELS[1], gscheck.load(write([truncated], op="Resize"))).results
    assert (result.status, result.narrower) == ("fail", None)


def test_explain_gives_one_account_of_what_an_open_element_may_be(cli, write):
    case = row_case("row", [100, 203], 4, mode="linear")
    case["inputs"]["x"]["dtype"] = case["outputs"]["y"]["dtype"] = "uint8"
    write([case], op="Resize")
    printed = cli("explain", "cases.json", "row", "--index", "0,0,0,1").stdout
    assert "125 to 126" in printed
    assert "allowed" not in printed


def test_explain_shows_the_position_and_the_taps(cli, write):
    write([row_case("row", [10, 20, 40, 80], 2, mode="linear", antialias=1)], op="Resize")
    printed = cli("explain", "cases.json", "row", "--index", "0,0,0,0").stdout
    assert "x = (0 + 0.5) * 2 - 0.5 = 0.5 (half_pixel from 4 to 2 pixels, scale 0.5, with a filter 2 times" in printed
    assert ["(-1,", "0)", "(0,", "0)", "(border)", "0.125", "10", "1.25"] in [
        line.split() for line in printed.splitlines()
    ]
    assert ["sum", "17.5"] in [line.split() for line in printed.splitlines()]


@pytest.mark.parametrize(
    "case",
    ["crop_channels_last", "rank4_f32_cubic_half_antialias_thumbnail", "rank1_f32_nearest_half_prefer_floor_vector"],
)
def test_explain_works_on_any_layout_and_any_number_of_taps(cli, case):
    assert "reference" in cli("explain", "--suite", "resize", case).stdout


@pytest.mark.slow
def test_fuzz_shrinks_a_failure_that_run_replays(cli, copying):
    printed = cli(
        "fuzz", "--op", "resize", "-k", "rank=3", "-k", "antialias=0", "--count", "300", *copying, code=1
    ).stdout
    assert "input_copied" in printed
    (case,) = gscheck.load(cli.folder / "fuzz-0.json")
    assert case.node.inputs[0].size <= 4
    cli("run", "fuzz-0.json", *copying, code=1)


def test_fuzz_names_the_operators_that_it_can_draw(cli):
    assert (
        "use --op GridSample, Resize, RoiAlign, DeformConv, GridSampleGrad" in cli("fuzz", "--op", "Pad", code=2).stderr
    )


@pytest.mark.slow
def test_audit_adds_cases_from_the_resize_suite(cli, write, monkeypatch):
    """A part of the suite stands in for the whole, whose audit takes a minute and has a test of its own."""
    whole = json.loads(bundled.suite_path("resize").read_text())
    write(whole | {"cases": whole["cases"][:400:8]}, "suites/resize.json")
    write([gridsample_case()], "suites/published.json")
    monkeypatch.setattr("gscheck.bundled._SUITES", cli.folder / "suites")
    write([row_case("row", [10, 20, 40, 80], 7, mode="linear")], op="Resize")
    cli("audit", "cases.json", "--min-score", "50", code=1)
    cli("audit", "cases.json", "-o", "more.json")
    assert json.loads((cli.folder / "more.json").read_text())["op"] == "ai.onnx.Resize"
    scores = [
        cli("audit", "cases.json", *more).stdout.partition("Score: ")[2].partition("%")[0]
        for more in ([], ["more.json"], ["--suite", "resize"])
    ]
    assert scores[0] != scores[1] == scores[2]
    assert "one operator" in cli("audit", "cases.json", "--suite", "published", "-o", "x.json", code=2).stderr


@pytest.mark.slow
def test_torch_runs_what_interpolate_has_and_declines_the_rest(cli):
    results = cli.results("--suite", "resize", "-k", "rank4_f32", "-k", "_sizes", "-b", needs.backend("torch"))
    passed = {
        name.removeprefix("rank4_f32_").removesuffix("_sizes") for name in results if results[name]["status"] == "pass"
    }
    assert {
        "nearest_asymmetric_floor",
        "nearest_half_prefer_ceil",
        "nearest_tfnn_floor",
        "linear_half",
        "linear_aligned",
        "linear_pytorch_antialias_exclude",
        "cubic_symmetric",
    } <= passed
    assert results["rank4_f32_linear_asymmetric_sizes"]["message"] == "interpolate has no asymmetric"
    assert results["rank4_f32_linear_half_antialias_sizes"]["status"] == "unsupported"


def test_a_file_can_make_some_inputs_constants_of_every_model(cli, write):
    write([row_case("row", [10, 20], 4, scales=[1, 1, 1, 2])], op="Resize", initializers=["scales"])
    cli("export", "cases.json", "-o", "out")
    graph = onnx.load(cli.folder / "out" / "row" / "model.onnx").graph
    assert ([each.name for each in graph.input], [each.name for each in graph.initializer]) == (["x"], ["scales"])
    assert cli.report("cases.json", "-b", "ort")["summary"]["pass"] == 1


@pytest.mark.parametrize(("declared", "returned"), [(10, 5), (5, 10)])
def test_wrong_values_in_the_other_right_shape_are_explained_in_that_shape(cli, write, declared, returned):
    """A crop of half of 10 pixels, with a scale of 1, may have 10 pixels or 5. The kernel takes the nearest pixels."""
    kernel = f"""
import numpy as np

def resize(x, *lists, **attrs):
    return x[..., np.ceil(np.linspace(0, 4.5, {returned}) - 0.5).astype(int)]
"""
    resize = runpy.run_path(str(write(kernel, "kernel.py")))["resize"]
    attrs = {"mode": "linear", TRANSFORMATION: "tf_crop_and_resize", "axes": [3], "roi": [0, 0.5], "scales": [1]}

    def outcome(size):
        path = write([row_case("crop", [pixel**2 for pixel in range(10)], size, **attrs)], op="Resize")
        (result,) = run_here(resize, gscheck.load(path)).results
        return result, cli("explain", path, "crop", "-b", "py:kernel.py:resize").stdout

    (result, explanation), (as_declared, explanation_as_declared) = outcome(declared), outcome(returned)
    assert result.details[0] == f"at output pixel ({returned - 1}, 0) → input pixel (4.5, 0), inside the image"
    assert "16, off by 4.5: wrong" in explanation
    assert explanation == explanation_as_declared
    for field in ("message", "details", "suspects", "picture"):
        assert getattr(result, field) == getattr(as_declared, field)
