"""What a GPU's arithmetic may do: flush subnormals and, under WGSL, give any value for a NaN or infinite result."""

from dataclasses import replace

import numpy as np
import pytest

from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION, numpy_dtype
from gscheck.core.node import Node, Opset
from gscheck.core.policy import Arithmetic, Policy, ToleranceMode
from gscheck.core.tensor import Output, Tensor, Tolerance
from gscheck.judge.tolerances import fair_tolerance
from gscheck.ops.gridsample.recipes import node_of
from gscheck.oracle.expected import built_in_answer, expect
from gscheck.runner.check import check_case
from tests.benchmarks.soundness import drawn_at_the_limits
from tests.support import correct_kernels, needs
from tests.support.cases import GRID_SAMPLE, accepts, default_cases, line, tensor
from tests.support.in_process import executor_for, run_here

FLUSHING_KERNEL = f"py:{needs.ROOT}/tests/support/correct_kernels.py:flush_everything"
FLUSHING = Arithmetic(flushes_subnormals=True)
SUBNORMAL = 2.0**-16  # In float16.


def case_with(name, pixels, xs, *, pin=None, dtype="float16", mode="linear", **more):
    """Points along an aligned image with one spatial axis."""
    return {
        "name": name,
        "attrs": {"mode": mode, "align_corners": 1},
        "inputs": {"x": tensor([1, 1, len(pixels)], pixels, dtype), "grid": tensor([1, len(xs), 1], xs, dtype)},
        "outputs": {"y": tensor([1, 1, len(xs)], pin, dtype)},
        **more,
    }


def cases_with_subnormals(**more):
    return [
        case_with("pixel", [SUBNORMAL, 2**-12], [0], pin=[2**-17 + 2**-13], **more),
        case_with("result", [2**-12, 0], [0.75], pin=[2**-15], **more),
        case_with("nearest", [SUBNORMAL, 1], [-1], pin=[SUBNORMAL], mode="nearest", **more),
        case_with("coordinate", [-1024, 0, 1024], [SUBNORMAL], pin=[2**-6], **more),
        case_with("tie", [1, 2], [SUBNORMAL], pin=[2], mode="nearest", **more),
        case_with("product", [2**-125, 2**-125], [-0.75], pin=[2**-125], dtype="float32", **more),
        case_with("bfloat16", [2**-130, 2**-130], [0], pin=[2**-130], dtype="bfloat16", **more),
        case_with("float64", [2.0**-1030, 0], [-1], pin=[2.0**-1030], dtype="float64", **more),
    ]


def statuses(report, backend):
    return {result["status"] for result in report["results"] if result["backend"] == backend}


@pytest.mark.slow
@pytest.mark.parametrize("tolerance", ["fixture", "auto"])
def test_flushing_passes_on_a_gpu_and_fails_on_a_cpu_in_one_run(cli, write, tolerance):
    path = write(cases_with_subnormals(tolerance=0))
    backends = ["-b", f"cpu={FLUSHING_KERNEL}", "-b", f"gpu={FLUSHING_KERNEL}", "-O", "gpu.gpu=true"]
    report = cli.report(path, *backends, "--tolerance", tolerance, code=1)
    assert (statuses(report, "cpu"), statuses(report, "gpu")) == ({"fail"}, {"pass"})


@pytest.mark.slow
def test_a_skipped_case_that_is_run_anyway_shows_flushing(cli, write):
    path = write(cases_with_subnormals(tolerance=0, skipGpu={"category": "permanent"}))
    report = cli.report(path, "-b", f"gpu={FLUSHING_KERNEL}", "-O", "gpu=true", "--run-skipped", "all", code=1)
    assert statuses(report, "gpu") == {"fail"}


@pytest.mark.slow
def test_explain_judges_each_backend_as_run_does(cli, write):
    write(cases_with_subnormals(tolerance=0))
    backends = ["-b", f"cpu={FLUSHING_KERNEL}", "-b", f"gpu={FLUSHING_KERNEL}", "-O", "gpu.gpu=true"]
    lines = [" ".join(line.split()) for line in cli("explain", "cases.json::pixel", *backends).stdout.splitlines()]
    assert [line.rpartition(" ")[2] for line in lines if "off by" in line] == ["wrong", "accepted"]
    alone = cli("explain", "cases.json::pixel", "-b", FLUSHING_KERNEL, "-O", "gpu=true").stdout
    assert "from flushed subnormals" in alone


@pytest.mark.slow
def test_fuzz_blames_flushing_only_on_a_cpu(cli):
    cli("fuzz", "-b", FLUSHING_KERNEL, "-O", "gpu=true", "--count", 100)
    cli("fuzz", "-b", FLUSHING_KERNEL, "--count", 100, code=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", correct_kernels.GPU_KERNELS)
def test_a_flushing_gpu_kernel_passes_the_default_suites(name):
    cases = [case for case in default_cases() if sum(tensor.size for tensor in case.node.tensors) < 20_000]
    run = run_here(correct_kernels.GPU_KERNELS[name], cases, gpu=True)
    assert [(result.id, result.message) for result in run.failing] == []
    assert run.counts()["pass"] > 1600


def as_gen_writes_it(case):
    """The case with a fair tolerance, and with a pin unless something is open."""
    (criterion,) = expect(case).criteria
    expectation = criterion.expectation
    keys = fair_tolerance(expectation)
    tolerance = Tolerance(keys["tolerance"], keys.get("relTolerance", 0)) if keys else None
    pin = None if expectation.questions else lambda: expectation.values
    return replace(case, node=replace(case.node, outputs=(replace(criterion.output, tolerance=tolerance, build=pin),)))


@pytest.mark.parametrize("name", correct_kernels.GPU_KERNELS)
@pytest.mark.slow
def test_a_tolerance_that_is_fair_on_a_cpu_is_fair_on_a_gpu(name):
    run = run_here(correct_kernels.GPU_KERNELS[name], map(as_gen_writes_it, drawn_at_the_limits(150)), gpu=True)
    assert [(result.case, result.message) for result in run.failing] == []


def criterion_on_gpu(op, node, mode=ToleranceMode.FIXTURE, **output):
    node = replace(node, outputs=(replace(node.outputs[0], **output),))
    (criterion,) = expect(Case("case", f"ai.onnx.{op}", node), Policy(mode, FLUSHING)).criteria
    return criterion


def test_a_stated_tolerance_is_no_wider_where_nothing_is_subnormal():
    node = node_of(*line([0.001, 0.002], [-1] * 4, np.float16), {"align_corners": 1})
    criterion = criterion_on_gpu("GridSample", node, tolerance=Tolerance(0))
    right = np.float16(0.001)
    values = [right, np.nextafter(right, np.float16(1)), np.nextafter(right, np.float16(0)), 0]
    assert accepts(criterion, values) == [True, False, False, False]


def test_flushing_does_not_excuse_a_miss_of_a_pin_that_lies_elsewhere():
    node = node_of(*line([SUBNORMAL, 2**-12], [0] * 2, np.float16), {"align_corners": 1})
    criterion = criterion_on_gpu("GridSample", node, tolerance=Tolerance(0), build=lambda: np.ones((1, 1, 2), "f2"))
    assert accepts(criterion, [2**-13, 0]) == [False, False]


def test_nearest_gives_a_subnormal_pixel_or_zero_and_nothing_between():
    node = node_of(*line([SUBNORMAL], [0] * 3, np.float16), {"mode": "nearest"})
    criterion = criterion_on_gpu("GridSample", node, tolerance=Tolerance(0))
    assert accepts(criterion, [SUBNORMAL, 0, SUBNORMAL / 2]) == [True, True, False]


@pytest.mark.parametrize("mode", ToleranceMode)
@pytest.mark.parametrize("dtype", PRECISION)
def test_affinegrid_may_flush_theta_and_its_result(dtype, mode):
    normal = PRECISION[dtype].smallest_normal
    theta = (np.array([[[0.5, 0, 4], [0, 1.5, -1]]]) * normal).astype(numpy_dtype(dtype))
    inputs = (Tensor.of("theta", theta), Tensor.of("size", np.array([1, 1, 2, 2])))
    node = Node(Opset(20), {"align_corners": 1}, inputs, (Output("grid", dtype, (1, 2, 2, 2)),))
    criterion = criterion_on_gpu("AffineGrid", node, mode, tolerance=Tolerance(0))
    flushed = np.array([4, -2.5, 4, -2.5, 4, 0, 4, 0]) * normal
    assert all(accepts(criterion, flushed))
    assert not any(accepts(criterion, flushed + 16 * normal))


def test_a_copy_may_be_flushed():
    x = Tensor.of("x", np.array([SUBNORMAL, 2**-14], np.float16))
    node = Node(Opset(13), {"axis": 0}, (x,), (Output("y", "float16", (2,)),))
    assert accepts(criterion_on_gpu("Concat", node, tolerance=Tolerance(0)), [0, 0]) == [True, False]


def test_the_reference_runs_once_for_a_cpu_and_a_gpu():
    calls = []

    def oracle(call):
        calls.append(call)
        return built_in_answer(call)

    case = Case("case", GRID_SAMPLE.qualified_name, node_of(*line([1, 2], [0]), {}))
    executors = [executor_for(correct_kernels.tap_by_tap, gpu=gpu) for gpu in (False, True)]
    assert [checked.result.status for checked in check_case(case, executors, oracle=oracle)] == ["pass", "pass"]
    assert len(calls) == 1


@pytest.mark.slow
def test_wgsl_may_give_any_value_for_a_nonfinite_result_and_the_rest_is_judged(cli, write):
    needs.backend("webgpu")
    shader = (needs.ROOT / "gscheck/backends/per_operator/gridsample.wgsl").read_text()
    is_nonfinite = "(bitcast<u32>(total) & EXPONENT_BITS) == EXPONENT_BITS"
    write(shader.replace("GsX(total)", f"GsX(select(total, 7.0, {is_nonfinite}))"), "finite.wgsl")
    pixels = ["NaN", 1, 2, 3, "Infinity"]
    write(
        [
            case_with("unpinned", pixels, [-0.75, 0.125, 0.75], dtype="float32"),
            case_with("pinned", pixels, [-0.75, 0, 0.75], pin=["NaN", 2, "Infinity"], dtype="float32", tolerance=0),
            case_with("wrong", pixels, [-0.75, 0], pin=["NaN", 5], dtype="float32"),
            case_with("all_open", pixels, [-0.75], pin=["NaN"], dtype="float32"),
        ]
    )
    results = cli.results("cases.json", "-b", "wgsl:finite.wgsl", code=1)
    assert {name: (result["status"], result["open"], result["wrong"]) for name, result in results.items()} == {
        "unpinned": ("pass", 2, 0),
        "pinned": ("pass", 2, 0),
        "wrong": ("fail", 1, 1),
        "all_open": ("unverified", 1, 0),
    }
    assert "WGSL allows any value" in results["pinned"]["message"]
    strict = cli.results("cases.json", "-b", "wgsl:finite.wgsl", "-O", "gpu=false", code=1)
    assert {result["status"] for result in strict.values()} == {"fail"}


def test_another_gpu_must_give_the_nonfinite_result(cli, write):
    write("def kernel(x, grid, **attrs):\n    return x[:, :, 1:] * 0\n", "kernel.py")
    write([case_with("nan", ["NaN", 1], [0])])
    assert cli.results("cases.json", "-b", "py:kernel.py:kernel", "-O", "gpu=true", code=1)["nan"]["status"] == "fail"
