"""`-b torch` with a user's function, and with inputs in other layouts."""

import cProfile
import pstats
import shlex
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import gscheck
from gscheck.backends.pytorch.backend import TorchBackend
from gscheck.backends.pytorch.tensors import MemoryLayout
from gscheck.core.node import Call, Opset
from gscheck.errors import BackendUnavailableError
from gscheck.ops import find_operator
from tests.support import needs
from tests.support.cases import row_case, tensor
from tests.support.in_process import run_here

pytestmark = pytest.mark.slow  # It takes seconds to import PyTorch.

IGNORES_STRIDES = f"{needs.EXAMPLES}/torch_kernel.py:grid_sample"
ATTRS = {"mode": "linear", "padding_mode": "border", "align_corners": 1}
HEAD = "import gscheck\nimport torch\nfrom torch.nn.functional import grid_sample as right\n"


def random_case(name, spatial_axes, dtype="float32"):
    size, points = [4, 5, 6][:spatial_axes], [3, 2, 4][:spatial_axes]
    inputs = {
        "x": tensor([2, 3, *size], {"kind": "random"}, dtype),
        "grid": tensor([2, *points, spatial_axes], {"kind": "random"}, dtype),
    }
    return {"name": name, "attrs": ATTRS, "inputs": inputs, "outputs": {"y": tensor([2, 3, *points], dtype=dtype)}}


IMAGE, VOLUME = random_case("image", 2), random_case("volume", 3)


@pytest.fixture(autouse=True)
def _torch(monkeypatch):
    needs.backend("torch")
    monkeypatch.setattr(sys, "path", list(sys.path))  # Loading a user's file adds its folder.


@pytest.fixture
def result_of(write):
    """The result of one case on the `f` that some source defines."""

    def run(source, case=IMAGE, layout=MemoryLayout.CONTIGUOUS, name="f"):
        file = write(HEAD + textwrap.dedent(source), "users_torch_kernel.py")
        backend = TorchBackend("cpu", layout, f"{file}:{name}")
        (result,) = run_here(backend, gscheck.load(write([case]))).results
        return result

    return run


def with_body(body):
    return f"def f(x, grid, *options):\n    y = right(x, grid, *options)\n    {body}\n"


@pytest.mark.parametrize("layout", MemoryLayout)
def test_a_function_that_ignores_strides_passes_only_when_they_are_contiguous(cli, write, layout):
    write([IMAGE, VOLUME])
    passes = layout is MemoryLayout.CONTIGUOUS
    options = ["-O", f"function={IGNORES_STRIDES}", "-O", f"layout={layout}"]
    results = cli.results("cases.json", "-b", "torch", *options, code=0 if passes else 1)
    assert [result["status"] for result in results.values()] == ["pass" if passes else "fail"] * 2


@pytest.mark.parametrize("layout", [MemoryLayout.CHANNELS_LAST, MemoryLayout.STRIDED])
@pytest.mark.parametrize("case", [IMAGE, VOLUME], ids=["4-D", "5-D"])
@pytest.mark.parametrize(
    ("inputs", "status"), [("x, grid", "pass"), ("flat(x), grid", "fail"), ("x, flat(grid)", "fail")]
)
def test_the_strides_of_each_input_matter(result_of, layout, case, inputs, status):
    source = f"""
        flat = lambda t: t.as_strided([t.numel()], [1]).view(t.shape)
        f = lambda x, grid, *options: right({inputs}, *options)
    """
    assert result_of(source, case, layout).status == status


@pytest.mark.parametrize("layout", MemoryLayout)
def test_pytorchs_own_functions_pass_in_every_layout(write, layout):
    cases = gscheck.load(write([IMAGE, VOLUME]))
    cases += [case for case in gscheck.load(suite="affinegrid") if "f32" in case.name][:2]
    assert [result.status for result in run_here(TorchBackend("cpu", layout), cases).results] == ["pass"] * 4


def test_channels_last_is_what_pytorch_means_by_it():
    backend = TorchBackend("cpu", MemoryLayout.CHANNELS_LAST)
    for rank, memory_format in [(4, backend.torch.channels_last), (5, backend.torch.channels_last_3d)]:
        arrays = np.zeros([3] * rank), np.zeros([3] * (rank - 1) + [rank - 2])
        kernel = backend.prepare(Call.of("GridSample", Opset(20), *arrays, **ATTRS))
        x, grid = (given.tensor for given in kernel.inputs.values())
        assert x.is_contiguous(memory_format=memory_format)
        assert grid.movedim(-1, 1).is_contiguous()
        assert kernel.launch().shape == x.shape


@pytest.mark.parametrize("op", ["GridSample", "Resize", "AffineGrid", "Concat"])
def test_bench_times_no_code_of_gscheck_but_its_clock(write, op):
    backend = TorchBackend("cpu")
    cases = gscheck.load(write([IMAGE])) if op == "GridSample" else gscheck.load(suite=op.lower())[:40]
    results = run_here(backend, cases).results
    case = next(
        case for case, result in zip(cases, results, strict=True) if result.status == "pass" and result.elements
    )
    profile = cProfile.Profile()
    with backend.stopwatch(find_operator(op).call(case.node)) as stopwatch:
        profile.runcall(stopwatch.time_one_run)
    package = str(Path(gscheck.__file__).parent)
    assert [name for file, _, name in pstats.Stats(profile).stats if file.startswith(package)] == ["time_one_run"]


@pytest.mark.parametrize("layout", MemoryLayout)
@pytest.mark.parametrize("change", ["grid[1, 2, 1, 1] += 1", "grid.transpose_(1, 2)"])
def test_a_changed_input_is_seen_in_every_layout(result_of, layout, change):
    result = result_of(with_body(f"{change}; return y"), layout=layout)
    assert (result.status, result.message, result.wrong) == ("fail", 'the kernel changed its input "grid"', 0)


def test_a_write_to_a_gap_is_a_changed_input(result_of):
    result = result_of(with_body("x.as_strided([2], [1])[1] = 0; return y"), layout=MemoryLayout.STRIDED)
    assert result.message == 'the kernel changed its input "x"'


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_output_that_was_never_written_fails_even_if_the_memory_held_the_answer(result_of, dtype):
    source = """
        def f(x, grid, *options):
            y = right(x.double(), grid.double(), *options).to(x.dtype)
            for _ in range(50):
                y.clone()  # The allocator may hand this memory out again.
            out = x.new_empty(y.shape)
            out.view(-1)[:-2] = y.view(-1)[:-2]
            return out
    """
    result = result_of(source, random_case("image", 2, dtype))
    assert (result.status, result.message) == ("fail", "2 of 36 elements never written, the first at y[1,2,2,0]")


def test_output_that_native_code_allocates_and_never_writes_fails(result_of):
    """Unless the memory has been filled, it happens to hold the answer."""
    body = "out = torch.ops.aten.empty(y.shape); return out if out.isnan().all() else out.copy_(y)"
    assert result_of(with_body(body)).status == "fail"


def test_a_nan_that_the_function_writes_is_its_answer(result_of):
    case = row_case()
    case["inputs"]["x"] = tensor([1, 1, 1, 4], [10, "NaN", 40, 80])
    assert result_of(with_body("return torch.empty_like(y).copy_(y)"), case).status == "pass"


def test_the_answer_that_is_judged_is_not_that_of_the_deterministic_mode(result_of):
    assert result_of(with_body("return y if torch.are_deterministic_algorithms_enabled() else -y")).status == "fail"


@pytest.mark.parametrize("layout", [MemoryLayout.CONTIGUOUS, MemoryLayout.CHANNELS_LAST])
def test_a_stray_read_is_named(result_of, layout):
    stray = "ctypes.c_float.from_address(x.data_ptr() + x.nbytes).value"
    result = result_of(with_body(f"import ctypes; y[1, 2, 0, 1] += 0 * {stray}; return y"), layout=layout)
    assert result.message == 'stray read: y[1,2,0,1] depends on the memory past the end of the input "x"'


#: The compiled code has a bug that the eager code lacks. It shows only where the compiler's limit of 2 is long past.
MISCOMPILED = """
    def compiler(graph, example_inputs):
        return lambda *inputs: [y + (y.shape[-1] == 4) for y in graph(*inputs)]

    torch.compiler.reset()

    @torch.compile(backend=compiler, dynamic=False, {more})
    def f(x, grid, *options):
        if grid.shape[2] == 5:
            raise NotImplementedError
        return right(x, grid, *options)
"""


@pytest.mark.parametrize(
    ("widths", "limit", "more"),
    [([1, 2, 3, 4], 2, ""), ([1, 2, 3, 4], 8, "recompile_limit=2"), ([5, 4], 8, "")],
    ids=["PyTorch's limit", "the function's limit", "after a decline"],
)
def test_a_compiled_function_never_goes_back_to_its_eager_code(write, widths, limit, more):
    from torch import _dynamo

    file = write(HEAD + textwrap.dedent(MISCOMPILED.format(more=more)), "compiled_kernel.py")
    cases = gscheck.load(write([row_case(str(width), xs=[0.25] * width) for width in widths]))
    with _dynamo.config.patch(recompile_limit=limit):
        results = run_here(TorchBackend("cpu", function=f"{file}:f"), cases).results
    assert [result.status for result in results] == [{4: "fail", 5: "unsupported"}.get(each, "pass") for each in widths]


AUTOGRAD = """
    class Warp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, grid, mode, padding_mode, align_corners):
            return right(x, grid, mode, padding_mode, align_corners)
"""


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("f = right", "f"),
        ("f = lambda x, g, *, align_corners, mode, padding_mode: right(x, g, mode, padding_mode, align_corners)", "f"),
        ("f = lambda x, g, align_corners, mode, padding_mode: right(x, g, mode, padding_mode, align_corners)", "f"),
        ("f = lambda x, g, **options: right(x, g, **options)", "f"),
        ("f = lambda x, g, how, padding, aligned: right(x, g, how, padding, aligned)", "f"),
        (AUTOGRAD, "Warp.apply"),
        (AUTOGRAD, "Warp"),
    ],
)
def test_signatures(result_of, source, name):
    assert result_of(source, name=name).status == "pass"


def test_a_function_that_cannot_be_called_is_one_error_at_the_start(result_of):
    with pytest.raises(BackendUnavailableError, match=r"f\(x, grid\) cannot be called as f\(input, grid, mode, "):
        result_of("f = lambda x, grid: x")
    with pytest.raises(BackendUnavailableError, match=r'has no function "Warp\.aply"'):
        result_of(AUTOGRAD, name="Warp.aply")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("return y.contiguous(memory_format=torch.channels_last)", "pass", ""),
        ("return y.requires_grad_()", "pass", ""),
        ("return y.double()", "fail", "y has the type float64, expected float32"),
        ("return y.to(torch.float8_e5m2)", "fail", "returned a tensor of the type torch.float8_e5m2"),
        ("return y.to('meta')", "fail", "returned a tensor on meta, and the inputs are on cpu"),
        ("return y.to_sparse()", "fail", "returned a torch.sparse_coo tensor, not a dense one"),
        ("return None", "fail", "returned NoneType, not a tensor"),
        ("return y.numpy()", "fail", "returned ndarray, not a tensor"),
        ("raise NotImplementedError('not today')", "unsupported", "not today"),
        ("return y + None", "error", "TypeError: unsupported operand"),
        ("return right(x.double(), grid, *options)", "error", "RuntimeError: expected scalar type"),
        ("return right(x.int(), grid.int(), *options)", "error", "not implemented for 'Int'"),
        ("raise RuntimeError('strides are not supported')", "error", "strides are not supported"),
        ("raise RuntimeError('CUDA error: an illegal memory access')", "error", "CUDA error"),
    ],
)
def test_what_the_function_returns_or_raises(result_of, body, status, message):
    result = result_of(with_body(body))
    assert result.status == status
    assert message in result.message


def test_a_bfloat16_output_may_have_strides_and_require_a_gradient(result_of):
    source = """
        def f(x, grid, *options):
            y = right(x.double(), grid.double(), *options).bfloat16()
            return y.contiguous(memory_format=torch.channels_last).requires_grad_()
    """
    assert result_of(source, random_case("bfloat16", 2, "bfloat16"), MemoryLayout.STRIDED).status == "pass"


@pytest.mark.parametrize(
    ("source", "case", "reason"),
    [
        (with_body("return torch.linalg.qr(y)"), random_case("half", 2, "float16"), "not implemented for 'Half'"),
        ("f = right", row_case(dtype="float64"), "expected scalar type"),
        ("f = right", VOLUME | {"attrs": {"mode": "cubic"}}, "only supports 4D"),
        ("f = torch.compile(right, backend='eager')", VOLUME | {"attrs": {"mode": "cubic"}}, "only supports 4D"),
    ],
)
def test_pytorchs_own_refusals_are_declines(result_of, source, case, reason):
    result = result_of(source, case)
    assert result.status == "unsupported"
    assert reason in result.message


def test_other_operators_are_declined():
    backend = TorchBackend("cpu", function="torch.nn.functional:grid_sample")
    (result,) = run_here(backend, gscheck.load(suite="affinegrid")[:1]).results
    assert (result.status, "-O op=" in result.message) == ("unsupported", True)


def test_the_functions_own_info_is_used(result_of):
    source = with_body("return y") + "f.info = gscheck.Info('mine', '1', ranks=(4, 4))"
    assert result_of(source, VOLUME).message == "takes rank 4, got 5"


def test_the_report_names_the_function_and_the_layout_and_its_command_fails_again(cli, write):
    write([IMAGE])
    write((needs.EXAMPLES / "torch_kernel.py").read_text() + "__version__ = '0.3'\n", "my kernels/k.py")
    options = ["-O", "function=my kernels/k.py:grid_sample", "-O", "layout=strided"]
    lines = cli("run", "cases.json", "-b", "torch", *options, code=1).stdout.splitlines()
    assert any(line.startswith("torch: grid_sample 0.3 (PyTorch ") for line in lines)
    (heading,) = (line for line in lines if line.startswith("FAIL "))
    assert "layout=strided" in heading
    (again,) = (line for line in lines if line.startswith("  again: gscheck "))
    assert heading in cli(*shlex.split(again)[2:], code=1).stdout


def test_pytorchs_known_bugs_do_not_excuse_a_function(cli):
    arguments = ["run", "--suite", "edge", "--case", "edge::f16_plane_over_65536_pixels", "-b", "torch"]
    arguments += ["--baseline", "bundled"]
    cli(*arguments)
    assert "known" not in cli(*arguments, "-O", "function=torch.nn.functional:grid_sample", code=1).stdout
