"""What a whole run says of a faulty kernel: one finding for one bug, its condition, and only a name that is proven."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gscheck.core.case import Case
from gscheck.core.result import Repeatability
from gscheck.diagnose.conditions import propose
from gscheck.diagnose.findings import with_findings
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.updating import updated
from gscheck.ops.gridsample.recipes import node_of
from gscheck.report import formatting
from gscheck.report.html.page import render
from tests.support import black_box
from tests.support import optimised_kernels as kernels
from tests.support.cases import GRID_SAMPLE
from tests.support.in_process import run_here


def random_case(number, rng, **fixed):
    drawn = {
        "channels": rng.choice([1, 2, 3, 4, 5, 8, 12, 16]),
        "image": rng.integers(4, 9, 2),
        "output": rng.integers(4, 9, 2),
        "magnitude": rng.choice([1, 1, 1, 1e-12]),
        "mode": rng.choice(["linear", "nearest", "cubic"]),
        "padding_mode": rng.choice(["zeros", "border", "reflection"]),
        "align_corners": rng.integers(2),
    } | fixed
    if number % 10 == 0:
        drawn["output"] = drawn["image"]
    x = (rng.normal(size=(1, drawn["channels"], *drawn["image"])) * drawn["magnitude"]).astype(np.float32)
    grid = rng.uniform(-1.4, 1.4, (1, *drawn["output"], 2)).astype(np.float32)
    if number % 13 == 5:
        x.flat[::7] = np.inf
    if number % 11 == 3:
        grid[0, -1, -2:] = 1e10
        drawn["padding_mode"] = "border"
    attrs = {name: str(drawn[name]) for name in ("mode", "padding_mode")} | {
        "align_corners": int(drawn["align_corners"])
    }
    node = node_of(x, grid, attrs)
    return Case(str(number), "ai.onnx.GridSample", node, input_names=tuple(each.name for each in node.inputs))


@functools.cache
def cases():
    rng = np.random.default_rng(0)
    return [random_case(number, rng) for number in range(200)]


def findings_of(kernel):
    return run_here(kernel, cases()).findings


@pytest.mark.slow
def test_a_fault_in_a_fast_path_is_not_named_outright():
    (finding,) = findings_of(kernels.vector_path_clamps)
    assert (finding.resembles.name, finding.fault) == ("zeros_as_border", None)
    assert {result.confirmed for result in finding.results} == {("C is a multiple of 8",)}
    assert {result.diagnosis for result in finding.results} == {()}
    assert f"acts like: zeros_as_border, {finding.shared}." in " ".join(formatting.explanation(finding.results[0]))


def test_a_bug_that_no_fault_explains_is_one_finding_with_its_condition_size_and_sign():
    (finding,) = findings_of(kernels.square_images_are_dimmed)
    assert (finding.title, finding.shared) == ("wrong values, cause unknown", "only when the input is square")
    assert finding.errors == "up to 25% of the largest value, in a typical case; a wrong value is always too close to 0"


@pytest.mark.slow
def test_nan_at_far_coordinates_is_not_called_an_unwritten_tail():
    run = run_here(kernels.far_points_give_nan, cases())
    assert any(suspect.name == "point_tail_unwritten" for result in run.failing for suspect in result.suspects)
    (finding,) = run.findings
    assert finding.title == "wrong values, cause unknown"
    assert all("far outside the image" in term for term in finding.results[0].confirmed)


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        (kernels.same_size_is_copied, "input_copied"),
        (kernels.border_by_clamped_grid, "border_by_clamped_grid"),
        (kernels.grid_clamped, "grid_clamped"),
        (kernels.small_values_flushed, "small_values_flushed"),
        (kernels.float16_result, "float16_result"),
        (kernels.nonfinite_pixels_dropped, "nonfinite_pixels_dropped"),
    ],
)
def test_the_faults_of_short_cuts_are_named(kernel, fault):
    assert [finding.fault.name for finding in findings_of(kernel)] == [fault]


@pytest.mark.slow
def test_proven_faults_combine():
    run = run_here(kernels.three_faults, cases())
    assert {finding.title for finding in run.findings} == {"cubic_as_linear", "reflection_as_border", "never_aligned"}
    all_three = {"mode": "cubic", "padding": "reflection", "alignment": "aligned"}
    diagnoses = [result.diagnosis for result in run.failing if all_three.items() <= result.traits.items()]
    assert {len(diagnosis) for diagnosis in diagnoses} == {3}


@pytest.mark.slow
def test_two_bugs_stay_two_findings():
    def kernel(x, grid, **attrs):
        is_square = x.shape[-1] == x.shape[-2]
        return (kernels.square_images_are_dimmed if is_square else black_box.cubic_as_linear)(x, grid, **attrs)

    titles = sorted(finding.title for finding in findings_of(kernel))
    assert titles == ["cubic_as_linear", "wrong values, cause unknown"]


def test_the_html_report_opens_the_failure_with_the_clearest_picture():
    rng = np.random.default_rng(0)
    outputs = {1: (1, 3), 2: (32, 32), 4: (2, 200)}
    few = [random_case(number, rng, output=output, image=(5, 5)) for number, output in outputs.items()]
    run = run_here(kernels.square_images_are_dimmed, few)
    assert run.findings[0].results[0].case == "1"
    assert '<details id="r1-0" open="">' in render(run)


@functools.cache
def points():
    return [GRID_SAMPLE.space.measure(GRID_SAMPLE.traits(case.node), GRID_SAMPLE.call(case.node)) for case in cases()]


@settings(max_examples=50)
@given(rows=st.lists(st.integers(0, 199), min_size=1, max_size=4, unique=True))
@pytest.mark.slow
def test_a_proposed_condition_holds_for_every_failure_and_rules_out_half_of_the_passes(rows):
    failures, passes = [points()[row] for row in rows], [each for row, each in enumerate(points()) if row not in rows]
    terms = propose(failures, passes, without=set())
    assert terms
    assert all(term.holds(point) for term in terms for point in failures)
    assert sum(all(term.holds(point) for term in terms) for point in passes) <= len(passes) / 2


@pytest.mark.slow
def test_what_the_failures_share_only_by_chance_is_not_stated():
    """The kernel is wrong wherever C is over 4. In this run, all those cases happen to have a tall input too."""

    def kernel(x, grid, **attrs):
        return black_box.correct(x, grid, **attrs) * np.float32(0.75 if x.shape[1] > 4 else 1)

    rng = np.random.default_rng(0)
    path = {"mode": "linear", "padding_mode": "border", "align_corners": 0, "magnitude": 1}
    wide = [random_case(1, rng, **path, image=(4, 7), channels=rng.integers(1, 5)) for _ in range(380)]
    tall = [random_case(1, rng, **path, image=(7, 4), channels=rng.integers(5, 12)) for _ in range(20)]
    (finding,) = run_here(kernel, wide + tall).findings
    assert finding.results[0].confirmed == ("C is over 4",)


def test_a_path_that_the_failures_share_only_by_chance_is_not_stated():
    """The kernel is wrong under border wherever C is 7. In this run, all those cases are linear and unaligned too."""

    def kernel(x, grid, **attrs):
        is_wrong = x.shape[1] == 7 and attrs["padding_mode"] == "border"
        return black_box.correct(x, grid, **attrs) * np.float32(0.75 if is_wrong else 1)

    rng = np.random.default_rng(0)
    others = [random_case(number, rng, channels=2) for number in range(40)]
    path = {"mode": "linear", "padding_mode": "border", "align_corners": 0}
    run = run_here(kernel, others + [random_case(1, rng, **path, channels=7) for _ in range(3)])
    assert [finding.shared for finding in run.findings] == ["where the padding is border"]
    assert {pair for result in run.failing for pair in result.elsewhere} == {
        ("mode", "cubic"),
        ("mode", "nearest"),
        ("alignment", "aligned"),
    }


@pytest.mark.slow
def test_a_few_failures_of_a_second_bug_do_not_hide_among_many_of_the_first():
    def kernel(x, grid, **attrs):
        y = black_box.never_aligned(x, grid, **attrs)
        return y + np.float32(1) if x.shape[1:3] == (3, 4) and not attrs["align_corners"] else y

    first, second = findings_of(kernel)
    assert (first.title, second.fault) == ("never_aligned", None)
    assert len(first.results) > 16 * len(second.results)


@pytest.mark.slow
def test_a_known_bug_keeps_its_name_beside_many_new_failures_that_have_none():
    def kernel(x, grid, **attrs):
        y = black_box.never_aligned(x, grid, **attrs)
        return y if attrs["align_corners"] else y * np.float32(0.75)

    baseline = updated(Baseline(), run_here(black_box.never_aligned, cases()), whole_fixtures=True)
    new, known = run_here(kernel, cases(), baseline=baseline).findings
    assert [(new.known, new.fault), (known.known, known.fault.name)] == [(False, None), (True, "never_aligned")]


@pytest.mark.slow
def test_a_kernel_that_keeps_state_is_not_said_to_act_like_a_fault():
    first, *others = sorted(run_here(kernels.vector_path_clamps, cases()).results, key=lambda each: not each.broken)
    _, findings = with_findings([first.changed(repeatability=Repeatability.DEPENDS_ON_EARLIER_CALL), *others])
    assert [(finding.title, finding.resembles) for finding in findings] == [("depends on the call before", None)]


@pytest.mark.slow
def test_in_a_long_run_a_fault_is_presumed_only_for_like_errors_on_a_path_where_it_is_proven():
    def kernel(x, grid, **attrs):
        y = black_box.never_aligned(x, grid, **attrs)
        return np.full_like(y, np.nan) if x.shape[1] == 5 and attrs["align_corners"] else y

    rng = np.random.default_rng(1)
    path = {"mode": "linear", "padding_mode": "border", "align_corners": 1}
    many = [random_case(1, rng, **path, magnitude=1, channels=2) for _ in range(440)]
    many += [random_case(1, rng, **path, magnitude=1, channels=5, output=(40, 40)) for _ in range(10)]
    run = run_here(kernel, many)
    presumed = [result for result in run.results if result.diagnosis and result.diagnosed[0].presumed]
    assert len(presumed) > 300
    assert "presumed" in " ".join(formatting.explanation(presumed[0]))
    assert run.findings[0].title == "never_aligned"
    assert run.findings[0].results[0] not in presumed
    assert not any("never_aligned" in result.diagnosis for result in run.results[440:])
