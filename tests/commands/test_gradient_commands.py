"""The commands on backward passes, and PyTorch functions that stand for other operators than GridSample."""

import functools
import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import gscheck
from gscheck.backends.pytorch.backend import TorchBackend
from gscheck.core.policy import Policy
from gscheck.fixture.loading import LoadedFixtures
from gscheck.tools.audit.scoring import audit_cases
from tests.support import gradient_kernels, more_gradient_kernels, needs
from tests.support.in_process import run_here

#: The fault that each of some blind kernels is to be given. benchmarks/record.py runs them all.
FAULTS = {
    "grid_sample_grad_cliff_at_last_pixel": "slope_past_the_end",
    "grid_sample_grad_no_padding_derivative": "gradient_through_clamp",
    "grid_sample_grad_ties_away": "ties_away_from_zero",
    "grid_sample_grad_multiplied_mask": "stand_in_times_zero",
    "resize_grad_short_window": "gather_window_too_short",
}
FUNCTIONS = """
import torch
from torch.nn.functional import grid_sample, interpolate


def _with_backward(backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, input, grid, *options):
            ctx.save_for_backward(input, grid)
            ctx.options = options
            return grid_sample(input, grid, *options)

        @staticmethod
        def backward(ctx, dy):
            return *backward(ctx, dy), None, None, None

    return Function


def _right(ctx, dy):
    with torch.enable_grad():
        inputs = [each.detach().requires_grad_() for each in ctx.saved_tensors]
        return torch.autograd.grad(grid_sample(*inputs, *ctx.options), inputs, dy)


def _uncleared(ctx, dy):
    dx, dgrid = _right(ctx, dy)
    return torch.empty_like(dx).add_(dx), dgrid


right = _with_backward(_right)
zeros_and_nan = _with_backward(lambda ctx, dy: (0 * ctx.saved_tensors[0], torch.nan * ctx.saved_tensors[1]))
uncleared = _with_backward(_uncleared)
contiguous_dy = _with_backward(lambda ctx, dy: _right(ctx, dy.as_strided(dy.shape, torch.empty(dy.shape).stride())))


def detached_grid(input, grid, **options):
    return grid_sample(input, grid.detach(), **options)


def through_numpy(input, grid, **options):
    return grid_sample(torch.from_numpy(input.numpy()), torch.from_numpy(grid.numpy()), **options)


def without_grad(input, grid, **options):
    with torch.no_grad():
        return grid_sample(input, grid, **options)


class ForwardOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *arguments):
        return grid_sample(*arguments)


def always_aligned(input, size=None, scale_factor=None, mode="nearest", align_corners=None, antialias=False):
    return interpolate(input, size, scale_factor, mode, True, antialias=antialias)


class ByPosition(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *arguments):
        return interpolate(*arguments)


def both_gradients(dy, x, grid, *, mode, padding_mode, align_corners):
    return torch.ops.aten.grid_sampler_2d_backward(dy, x, grid, 0, 0, bool(align_corners), [True, True])
"""


@functools.cache
def cases_of(op):
    return LoadedFixtures([], ["gradients"], op=op).cases()


def small(cases):
    return [case for case in cases if sum(each.size for each in case.node.tensors) < 20_000]


def on_the_usual_path(op="GridSampleGrad"):
    """Those of 4-D float32, linear with zeros or with half_pixel, that differ in dY or in what is wanted."""
    like = next(case.node for case in cases_of(op) if "channels_last_0" in case.name)
    return [
        case
        for case in cases_of(op)
        if case.node.attrs == like.attrs and case.node.tensors[0].shape == like.tensors[0].shape
    ]


@pytest.fixture
def function(write):
    """A backend in this process, which spares each test the import of PyTorch."""
    needs.module("torch")
    path = write(FUNCTIONS, "functions.py")
    return lambda name, op="GridSample": TorchBackend("cpu", function=f"{path}:{name}", op=op)


def titles(run):
    return [
        (finding.fault or finding.resembles).name if finding.fault or finding.resembles else finding.title
        for finding in run.findings
    ]


@pytest.mark.slow
@pytest.mark.parametrize("op", gradient_kernels.CORRECT)
def test_correct_kernels_pass_the_suite(op):
    for name in gradient_kernels.CORRECT[op]:
        assert run_here(getattr(gradient_kernels, name), cases_of(op)).counts() == {"pass": len(cases_of(op))}


@pytest.mark.exhaustive
def test_the_suite_catches_every_fault():
    audits = audit_cases(small(gscheck.load(suite="gradients")))
    assert len(audits) == 4
    for audit in audits:
        audit.alive = {mutant for mutant in audit.alive if mutant.path is None}
        for case in cases_of(audit.operator_name):
            if audit.alive and not small([case]):
                audit.add(case)
        assert (audit.alive, dict(audit.weak_cases)) == (set(), {})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fault"), FAULTS.items())
def test_one_bug_is_one_finding_with_its_name(name, fault):
    op = "ResizeGrad" if name.startswith("resize") else "GridSampleGrad"
    assert titles(run_here(getattr(gradient_kernels, name), small(cases_of(op)))) == [fault]


def test_a_function_with_buffers_is_told_which_gradients_are_wanted_and_must_clear_them():
    given = Counter()

    def adding(dy, x, grid, *, out, **attrs):
        given[tuple(each is not None for each in out)] += 1
        dx, dgrid = gradient_kernels.grid_sample_grad_folded(dy, x, grid, **attrs)
        with np.errstate(invalid="ignore"):
            if out[0] is not None:
                out[0][...] += dx
        if out[1] is not None:
            out[1][...] = dgrid

    run = run_here(adding, on_the_usual_path())
    assert set(given) == {(True, True), (True, False), (False, True)}
    assert {result.status for result in run.results if "dgrid_alone" in result.case} == {"pass"}
    assert titles(run) == ["dx_not_cleared"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("right", []),
        ("uncleared", ["dx_not_cleared"]),
        ("detached_grid", ["dgrid_missing"]),
        ("contiguous_dy", ["only with an input that is not contiguous"]),
    ],
)
def test_a_pytorch_function_is_differentiated_by_autograd(function, name, found):
    run = run_here(function(name), on_the_usual_path())
    assert (titles(run), len(run.results) > 20, run.counts()["unsupported"]) == (found, True, 0)


@pytest.mark.slow
@pytest.mark.parametrize("rank", [4, 5])
@pytest.mark.parametrize("layout", ["channels_last", "broadcast"])
def test_a_kernel_that_alone_ignores_the_strides_of_dy_is_caught(function, rank, layout):
    cases = [
        case
        for case in cases_of("GridSampleGrad")
        if case.node.attrs.get("align_corners")
        and (case.node.tensors[0].rank, case.node.tensors[0].layout) == (rank, layout)
    ]
    assert not run_here(function("right"), cases).failing
    assert run_here(function("contiguous_dy"), cases).failing


@pytest.mark.slow
def test_a_fault_is_not_named_where_another_gives_some_of_its_failures():
    """The kernel samples a single output at -0.5, which `output_centre_missing` would do for every first output."""
    run = run_here(more_gradient_kernels.resize_grad_single_output_in_corner, cases_of("ResizeGrad"))
    assert titles(run) == ["runs_pytorch_half_pixel"]


@pytest.mark.slow
def test_bugs_that_only_autograd_shows_are_caught():
    needs.module("torch")
    backends = {
        name: TorchBackend("cpu", function=f"tests.support.gradient_functions:{name}")
        for name in ("Correct", "ChannelsLastMiswritten", "NeedsInputGradient")
    }
    runs = {name: run_here(backend, on_the_usual_path()) for name, backend in backends.items()}
    assert not runs["Correct"].failing
    assert {"channels_last" in result.case for result in runs["ChannelsLastMiswritten"].failing} == {True}
    assert {"dgrid_alone" in result.case for result in runs["NeedsInputGradient"].failing} == {True}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["through_numpy", "without_grad", "ForwardOnly"])
def test_a_function_with_no_backward_declines(function, name):
    run = run_here(function(name), on_the_usual_path())
    assert {(result.status, result.message) for result in run.results} == {
        ("unsupported", "the function has no backward")
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "suites"), [("zeros_and_nan", 1, {"core", "gradients"}), ("ForwardOnly", 0, {"core"})]
)
def test_only_a_function_with_a_backward_gets_the_gradients_unasked(cli, write, name, code, suites):
    write(FUNCTIONS, "functions.py")
    selection = ["-k", "dtype=float32", "-k", "mode=nearest", "-k", "rank=5", "-k", "padding_mode=border"]
    report = cli.report("-b", needs.backend("torch"), "-O", f"function=functions.py:{name}", *selection, code=code)
    assert {result["fixture"] for result in report["results"]} - {"edge"} == suites
    assert {result["fixture"] for result in report["results"] if result["status"] == "fail"} == suites - {"core"}
    assert any("no backward" in notice for notice in report["notices"]) == (name == "ForwardOnly")


@pytest.mark.slow
def test_a_function_may_stand_for_another_operator(function):
    forward = [case for case in gscheck.load(suite="resize") if case.name.startswith("rank4_f32_linear_half_")][:30]
    backward = on_the_usual_path("ResizeGrad")
    assert titles(run_here(function("always_aligned", "Resize"), forward)) == ["runs_align_corners"]
    assert titles(run_here(function("always_aligned", "Resize"), backward)) == ["runs_align_corners"]
    assert run_here(function("ByPosition", "Resize"), forward).counts()["pass"] > 5
    assert run_here(function("right"), backward).counts() == {"unsupported": len(backward)}
    cases = on_the_usual_path()
    assert run_here(function("both_gradients", "GridSampleGrad"), cases).counts() == {"pass": len(cases)}


@pytest.mark.slow
def test_pytorchs_own_backward_is_right_on_ordinary_cases_and_narrow_in_float16():
    needs.module("torch")
    cases = [case for case in gscheck.load(suite="gradients") if "_path_" in case.name or "_kinks_" in case.name]
    cases = [case for case in cases if case.name.startswith("gridsample")]
    failing = [result.case for result in run_here(TorchBackend("cpu"), cases).failing]
    assert (len(failing) > 10, {name.split("_")[1] for name in failing}) == (True, {"f16"})
    narrow = Policy(precision="float16", position_precision="float16")
    assert not run_here(TorchBackend("cpu"), [case for case in cases if case.name in failing], policy=narrow).failing


@pytest.mark.slow
def test_the_reproducer_of_a_backward_pass_fails_until_the_bug_is_mended(cli, write):
    text = (needs.EXAMPLES / "backward.py").read_text()
    write(text, "backward.py")
    case = ["--case", "gradients::gridsample_f32_linear_dgrid_alone_broadcast_0"]
    cli("run", *case, "-b", needs.backend("torch"), "-O", "function=backward.py:Warp", "--reproducer", "bugs", code=1)
    (script,) = cli.folder.glob("bugs/*/reproduce.py")
    codes = [subprocess.run([sys.executable, script], capture_output=True).returncode]
    write(text.replace("2 * dgrid", "dgrid"), "backward.py")
    assert [*codes, subprocess.run([sys.executable, script], capture_output=True).returncode] == [1, 0]


def test_explain_shows_the_terms_of_either_gradient(cli):
    case = "gradients::gridsample_grad_border_last_pixel"
    dx, dgrid = (
        cli("explain", case, "--index", index).stdout.splitlines() for index in ("dX[0,0,0,0]", "dGrid[0,0,3,0]")
    )
    assert ["(0.5,", "0.25)", "0.375", "4", "1.5"] in map(str.split, dx)
    assert ["0", "4.5", "4", "18"] in map(str.split, dgrid)


@pytest.mark.slow
def test_fuzz_finds_a_bug_and_shrinks_it(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(needs.ROOT))
    kernel = "py:tests.support.gradient_kernels:grid_sample_grad_border_lost"
    cli(
        "fuzz",
        "--op",
        "GridSampleGrad",
        "-b",
        kernel,
        "--count",
        30,
        "-k",
        "mode=linear",
        "-k",
        "rank=4",
        "-o",
        "found.json",
        code=1,
    )
    cases = gscheck.load(cli.folder / "found.json")
    assert ([output.name for output in cases[0].node.outputs], cases[0].node.tensors[0].size) == (["dX"], 1)
    assert cli.summary("found.json", "-b", kernel, "--tolerance", "auto", code=1) == {"fail": len(cases)}


@pytest.mark.slow
def test_op_picks_among_the_operators_of_a_suite(cli):
    def operators(*words):
        return {result["op"].rpartition(".")[2] for result in cli.report(*words, "-b", "numpy", code=None)["results"]}

    assert operators("--suite", "gradients") == {"GridSampleGrad", "ResizeGrad", "RoiAlignGrad", "DeformConvGrad"}
    assert operators("--op", "resizegrad") == {"ResizeGrad"}
    assert operators("--suite", "workloads") == {"GridSample"}
    assert operators("--suite", "workloads", "--op", "RoiAlign") == {"RoiAlign"}
    assert operators("--case", "workloads::resize_decoder") == {"Resize"}


@pytest.mark.slow
def test_an_update_of_one_operator_keeps_the_baseline_of_the_others(cli):
    for op in ("ResizeGrad", "GridSampleGrad"):
        cli("run", "--op", op, "-b", "numpy", "--baseline", "known.json", "--update-baseline")
    assert json.loads((cli.folder / "known.json").read_text())["entries"]
    cli("run", "--op", "ResizeGrad", "-b", "numpy", "--baseline", "known.json", "--strict")
