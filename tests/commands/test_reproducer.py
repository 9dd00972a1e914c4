"""`--reproducer`: each script fails on the faulty runtime and passes on a right one, with no gscheck."""

import ast
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import gscheck
from gscheck.backends.registry import parse_backends
from gscheck.core.dtypes import is_float, numpy_dtype
from gscheck.core.policy import Arithmetic, Policy, ToleranceMode
from gscheck.core.tensor import Output, Tolerance
from gscheck.judge.accepted_values import accepted_values
from gscheck.judge.compare import Criterion
from gscheck.ops.expectation import Expectation
from gscheck.oracle.expected import expect
from gscheck.report.reproducer.runtime import literal
from gscheck.report.reproducer.script import write_reproducer
from gscheck.runner.check import check_case
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.lane import Lane
from tests.support import needs
from tests.support.cases import criterion_for, default_cases, line, random_case, row_case, tensor
from tests.support.reproducers import only_reproducer, reproduce

slow, exhaustive = pytest.mark.slow, pytest.mark.exhaustive

#: A right Concat, to which a test adds one line.
CONCAT = """
import ctypes, os, time
import numpy as np

def kernel(a, b, *, axis):
    y = np.concatenate([a, b], axis)
    {}
    return y
"""
CONCAT_INTO = """
import numpy as np

def kernel(a, b, *, axis, out):
    y = np.concatenate([a, b], axis)
    {}
"""
ADAPTER = """
import onnxruntime
import gscheck

def run(model, feeds):
    return {{"y": onnxruntime.InferenceSession(model).run(None, feeds)[0] + {0}}}

run.info = gscheck.Info("my runtime", "2.1")

class Standard:
    def __init__(self, model):
        self.model = model

    prepare = classmethod(lambda cls, model: cls(model))

    def run(self, inputs):
        return run(self.model.SerializeToString(), dict(zip(["x", "grid"], inputs)))
"""
TORCH_KERNELS = """
import torch

def by_keyword(input, grid, *, align_corners, padding_mode, mode):
    y = torch.nn.functional.grid_sample(input, grid, mode, padding_mode, align_corners)
    {}
    return y

class Function(torch.autograd.Function):
    @staticmethod
    def forward(context, x, grid, a, b, c):
        return by_keyword(x, grid, mode=a, padding_mode=b, align_corners=c)
"""


def concat_case(dtype="float32", a=(1, 2), b=(3,), **more):
    inputs = {"a": tensor([len(a)], list(a), dtype), "b": tensor([len(b)], list(b), dtype)}
    outputs = {"y": tensor([len(a) + len(b)], None, dtype)}
    return {"name": "join", "attrs": {"axis": 0}, "inputs": inputs, "outputs": outputs, **more}


def reproducer_of(cli, *arguments, command="run"):
    printed = cli(command, *arguments, "--reproducer", "bugs", code=1).stdout
    folder = only_reproducer(cli.folder / "bugs")
    assert f"reproducer of finding 1: bugs/{folder.name}\n" in printed
    return folder


def written_for(case, folder, backend, *options, edit=lambda failing: failing):
    """A reproducer of a case that need not fail, so that a runtime's script can be seen to pass."""
    with Lane(parse_backends([backend], options)) as lane:
        (checked,) = check_case(case, lane.workers)
    criteria = expect(case).criteria
    return write_reproducer(folder, edit(FailingCall(checked.observation, criteria, checked.result)), "bug", 60)


# From a finding to its folder


@pytest.mark.slow
def test_a_bug_of_onnx_runtime_is_shrunk_to_one_point_and_described(cli, write):
    case = row_case(xs=(-0.125, 0.375, 3e30, 0.5, -4e25, 2e22, 1e21))
    write([case])
    folder = reproducer_of(cli, "cases.json")
    assert np.load(folder / "input_0.npy").size == 1
    assert np.load(folder / "expected_0.npy").tolist() == [[[[0]]]]
    got = np.load(folder / "got_0.npy").item()
    assert f"y[0, 0, 0, 0]: expected 0.0, got {got}\n" in reproduce(folder, code=1)

    onnx.checker.check_model(folder / "model.onnx")
    issue = (folder / "issue.md").read_text()
    facts = ["ONNX Runtime 1.", f"NumPy {np.__version__}", "ai.onnx 20", "y = GridSample(x, grid)", "too large for an"]
    assert [fact for fact in [*facts, "y: float32 [1, 1, 1, 1] = [[[[0]]]]"] if fact not in issue] == []


@slow
def test_fuzz_writes_a_script_that_passes_once_the_kernel_is_fixed(cli, write):
    source = (needs.EXAMPLES / "kernel.py").read_text()
    write(source, "k.py")
    selection = ["-k", "rank=4", "-k", "dtype=float32", "-k", "mode=nearest", "-k", "padding_mode=border"]
    folder = reproducer_of(cli, "-b", "py:k.py:grid_sample", "--count", 20, *selection, command="fuzz")
    assert "ties_up" in folder.name
    reproduce(folder, code=1)
    write(source.replace("np.floor(position + 0.5)", "np.rint(position)"), "k.py")
    reproduce(folder, code=0)


@slow
def test_a_case_that_fails_only_by_its_pin_stays_as_it_is(cli, write):
    write([row_case(pin=[25, 51])])
    folder = reproducer_of(cli, "cases.json")
    assert np.load(folder / "input_0.npy").ravel().tolist() == [10, 20, 40, 80]
    assert "y[0, 0, 0, 1]: expected 51.0, got 50.0" in reproduce(folder, code=1)


@slow
def test_a_failure_with_no_name_does_not_shrink_into_another_bug(cli, write, script):
    """The smallest images have a bug of the catalogue, which the run itself never meets."""
    write([random_case("wide", [1, 2, 3, 6], [1, 2, 3, 2])])
    other_bug = "import gscheck; y = gscheck.grid_sample(x, grid, mode='nearest')"
    backend = script(("x.shape[3] > 3", "y += 0.37"), ("x.shape[3] <= 3", other_bug))
    folder = reproducer_of(cli, "cases.json", *backend)
    assert np.load(folder / "input_0.npy").shape == (1, 1, 1, 4)
    assert np.load(folder / "got_0.npy") - np.load(folder / "expected_0.npy") == pytest.approx(0.37, abs=1e-5)


@slow
def test_a_smaller_case_keeps_the_opset_and_the_constants(cli, write):
    case = random_case("old", [1, 2, 3, 3], [1, 2, 2, 2])
    case["inputs"]["grid"]["initializer"] = True
    write([case])
    write(ADAPTER.format(1), "adapter.py")
    model = onnx.load(reproducer_of(cli, "cases.json", "--opset", 16, "-b", "onnx:adapter.py:run") / "model.onnx")
    assert model.opset_import[0].version == 16
    assert [(each.name, list(each.dims)) for each in model.graph.initializer] == [("grid", [1, 1, 1, 2])]


@slow
def test_a_case_is_not_shrunk_for_the_users_graph_or_for_saved_outputs(cli, write):
    write([row_case(attrs={"padding_mode": "border"}, xs=(0, 3))])
    graph = (
        '<ir_version: 9, opset_import: ["": 20]> g (float[] x, float[] grid) => (float[] y) {y = GridSample(x, grid)}'
    )
    onnx.save(onnx.parser.parse_model(graph), cli.folder / "m.onnx")
    folder = reproducer_of(cli, "cases.json", "--model", "m.onnx")
    assert "y[0, 0, 0, 1]: expected 80.0, got 0.0" in reproduce(folder, code=1)

    write(np.float32([30, 0]).tobytes(), "returned/row/output_0.bin")
    cli("run", "cases.json", "-b", "files:returned", "--reproducer", "saved", code=1)
    assert np.load(only_reproducer(cli.folder / "saved") / "expected_0.npy").ravel().tolist() == [30, 80]


@slow
def test_a_failure_that_needs_an_earlier_call_gets_no_reproducer(cli, write):
    write([concat_case(), concat_case(name="later")], op="Concat")
    write(CONCAT.format("y += hasattr(kernel, 'ran'); kernel.ran = True"), "k.py")
    printed = cli("run", "cases.json", "-b", "py:k.py:kernel", "--reproducer", "bugs", code=1).stdout
    assert "no reproducer of finding 1: it did not fail again" in printed
    assert not (cli.folder / "bugs").exists()


# Each kind of failure


@pytest.mark.parametrize(
    ("bug", "case", "printed"),
    [
        ("y[2] += 1", concat_case("int64", b=[str(2**62)]), f"y[2]: expected {2**62}, got {2**62 + 1}"),
        pytest.param("os.abort()", concat_case(), "got a process that ended with status -6", marks=slow),
        pytest.param("y[0] = 1.5", concat_case("bfloat16"), "y[0]: expected 1.0, got 1.5", marks=slow),
        pytest.param("y[0] = 0", concat_case(a=["NaN", "Infinity"]), "y[0]: expected nan, got 0.0", marks=slow),
        pytest.param("y = y[None]", concat_case(), "expected float32 [3], got float32 [1, 3]", marks=slow),
        pytest.param("y = y.astype('f4')", concat_case("bfloat16"), "bfloat16 [3], got float32 [3]", marks=slow),
        pytest.param("y = y, y", concat_case(), "expected 1 as the number of outputs, got 2", marks=slow),
        pytest.param("y = None", concat_case(), "got object []", marks=slow),
        pytest.param("a[0] = 7", concat_case(), "expected the input 'a' to stay as it was", marks=slow),
        pytest.param("{}['tile']", concat_case(), "expected an answer, got KeyError('tile')", marks=slow),
        pytest.param("os._exit(0)", concat_case(), "got a process that ended with status 0", marks=slow),
        pytest.param("ctypes.PyDLL(None).sleep(600)", concat_case(), "expected an answer within 1 s", marks=slow),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_the_script_shows_the_bug_and_passes_without_it(cli, write, bug, case, printed):
    write([case], op="Concat")
    write(CONCAT.format(bug), "k.py")
    folder = reproducer_of(cli, "cases.json", "-b", "py:k.py:kernel", "--timeout", 1)
    assert printed in reproduce(folder, code=1)
    write(CONCAT.format(""), "k.py")
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize("bug", ["return x", "import os; os.abort()"])
def test_invalid_inputs_must_be_refused(cli, write, bug):
    case = row_case(expectError=True)
    case["inputs"]["grid"] = tensor([2, 1, 1, 2], [0, 0, 0, 0])
    write([case])
    write(f"def kernel(x, grid, **attrs):\n    {bug}", "k.py")
    folder = reproducer_of(cli, "cases.json", "-b", "py:k.py:kernel")
    assert "expected an error" in reproduce(folder, code=1)
    write("def kernel(x, grid, **attrs):\n    raise ValueError", "k.py")
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize(
    ("bug", "printed"),
    [
        ("out[:2] = y[:2]", "unwritten"),
        ("out[:] = y; np.lib.stride_tricks.as_strided(out, [4])[3] = 255", "outside its output"),
        ("out[:] = y; out[2] = np.lib.stride_tricks.as_strided(b, [2])[1]", "memory outside its inputs"),
        ("out[:] = y + 1", "y[0]: expected 1, got 2"),
    ],
)
def test_a_kernel_that_is_given_its_buffer(cli, write, bug, printed):
    write([concat_case("uint8", b=[255])], op="Concat")
    write(CONCAT_INTO.format(bug), "k.py")
    folder = reproducer_of(cli, "cases.json", "-b", "py:k:kernel")
    assert printed in reproduce(folder, code=1)
    write(CONCAT_INTO.format("out[:] = y"), "k.py")
    reproduce(folder, code=0)


# Each runtime


@slow
@pytest.mark.parametrize("name", ["run", "Standard"])
def test_an_adapter_of_either_form(cli, write, name):
    write([row_case()])
    write(ADAPTER.format(1), "adapter.py")
    folder = reproducer_of(cli, "cases.json", "-b", f"onnx:adapter.py:{name}")
    reproduce(folder, code=1)
    write(ADAPTER.format(0), "adapter.py")
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize(
    ("name", "bug", "printed"),
    [
        ("by_keyword", "y += 1", "wrong in 1 of 1"),
        pytest.param("Function", "grid += 1", "changed", marks=exhaustive),
        pytest.param("by_keyword", "y = torch.empty_like(y)", "got nan", marks=exhaustive),
        pytest.param(
            "by_keyword",
            "import ctypes; y += 0 * ctypes.c_float.from_address(grid.data_ptr() - 4).value",
            "outside its inputs",
            marks=exhaustive,
        ),
    ],
)
def test_a_torch_function(cli, write, name, bug, printed):
    write([row_case()])
    write(TORCH_KERNELS.format(bug), "k.py")
    folder = reproducer_of(cli, "cases.json", "-b", needs.backend("torch"), "-O", f"function=k.py:{name}")
    assert printed in reproduce(folder, code=1)
    write(TORCH_KERNELS.format(""), "k.py")
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize("layout", ["strided", pytest.param("channels_last", marks=exhaustive)])
def test_a_torch_function_that_ignores_strides(cli, write, layout):
    write([random_case("image", [1, 2, 3, 3], [1, 2, 2, 2])])
    source = (needs.EXAMPLES / "torch_kernel.py").read_text()
    write(source, "k.py")
    options = ["-O", "function=k.py:grid_sample", "-O", f"layout={layout}"]
    folder = reproducer_of(cli, "cases.json", "-b", needs.backend("torch"), *options)
    got = np.load(folder / "got_0.npy").ravel()
    assert any(f"got {value!s}\n" in reproduce(folder, code=1) for value in got)
    write(source.replace("tensor.as_strided([tensor.numel()], [1]).view(tensor.shape)", "tensor"), "k.py")
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize(
    ("bug", "printed"),
    [
        ("arrays[0] += 1", "wrong in 1 of 1"),
        ("arrays[0] = arrays[0][0]", "got float32 [1, 1, 1]"),
        ("os.abort()", "expected a reply"),
        ("(feeds['x'] + 1).tofile(inputs[0]['path'])", "to stay as it was"),
    ],
)
def test_a_program(cli, write, bug, printed):
    write([row_case()])
    source = (needs.EXAMPLES / "ort_harness.py").read_text()
    write(source.replace("    for number, array in", f"    {bug}\n    for number, array in"), "harness.py")
    folder = reproducer_of(cli, "cases.json", "-b", f"exec:{sys.executable} harness.py")
    assert printed in reproduce(folder, code=1)
    write(source, "harness.py")
    reproduce(folder, code=0)


RESIZE = {
    "name": "resize",
    "attrs": {"mode": "linear"},
    "inputs": {"X": tensor([1, 1, 1, 2], [1, 2]), "scales": tensor([4], [1, 1, 1, 2], initializer=True)},
    "outputs": {"Y": tensor([1, 1, 1, 4])},
}


@slow
@pytest.mark.parametrize(
    ("backend", "op", "case"),
    [
        ("ort", "Resize", RESIZE),
        ("ort", "Concat", concat_case("bfloat16")),
        ("ort:webgpu", "GridSample", row_case()),
        ("openvino", "Resize", RESIZE),
        ("onnx-reference", "Concat", concat_case("bfloat16")),
        ("onnx:onnxruntime.backend", "Resize", RESIZE),
        ("torch", "GridSample", row_case(attrs={"padding_mode": "border"})),
        ("torch", "Resize", RESIZE),
        ("torch", "Concat", concat_case("bfloat16")),
        ("tract", "GridSample", row_case()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_real_runtime_passes_and_fails_by_its_values(tmp_path, write, backend, op, case):
    (loaded,) = gscheck.load(write([case], op=op))
    folder = written_for(loaded, tmp_path, needs.adapter(backend) if backend == "tract" else needs.backend(backend))
    reproduce(folder, code=0)
    np.save(folder / "accepted_0.npy", np.load(folder / "accepted_0.npy") + 1)
    assert f"got {np.load(folder / 'got_0.npy').flat[0]!s}\n" in reproduce(folder, code=1)


@slow
def test_for_a_backend_that_only_gscheck_can_drive_it_checks_saved_outputs(cli, write):
    write([row_case(pin=[25, 51])])
    folder = reproducer_of(cli, "cases.json", "-b", "numpy")
    assert "nothing was checked" in reproduce(folder, code=2)
    (folder / "output_0.npy").write_bytes((folder / "got_0.npy").read_bytes())
    reproduce(folder, code=1)
    np.save(folder / "output_0.npy", np.float32([[[[25, 51]]]]))
    reproduce(folder, code=0)


@slow
@pytest.mark.parametrize("size", [100, 2**31])
def test_a_model_in_a_file_is_copied_with_its_weights_unless_it_is_too_large(tmp_path, write, size):
    (case,) = gscheck.load(write([concat_case()], op="Concat"))
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> g (float[2] a, float[1] b) => (float[3] y)'
        "{c = Concat<axis=0>(a, b) y = Mul(c, w)}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3, np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)

    def with_the_model(failing):
        call = replace(failing.call, graph=tmp_path / "m.onnx", graph_bytes=size)
        return replace(failing, observation=replace(failing.observation, call=call))

    folder = written_for(case, tmp_path, "ort", edit=with_the_model)
    assert (folder / "model.onnx").exists() == (size == 100)
    reproduce(folder, code=0)


# The accepted values


def probes_of(criterion, accepted):
    """Whole outputs: the ends of the intervals, their neighbours, and a few special values."""
    expected = criterion.expected
    one = np.ones_like(expected)
    yield from (expected, one, one - one)
    for end in (*accepted.low, *accepted.high):
        if is_float(end.dtype):
            yield from (end, *(np.nextafter(end, np.full_like(end, limit)) for limit in (-np.inf, np.inf)))
        else:
            yield from (end, end - one, end + one)
    if is_float(expected.dtype):
        yield from (np.full_like(expected, value) for value in (np.nan, np.inf, -np.inf))


def assert_same_verdicts(criterion):
    accepted = accepted_values(criterion)
    with np.errstate(all="ignore"):
        for values in probes_of(criterion, accepted):
            assert accepted.admits(values).tolist() == (~criterion.rejects(values)).tolist()


def exact_criterion(values, dtype, tolerance=None):
    values = np.array(values, dtype)
    return Criterion(Output("y", dtype, values.shape, tolerance=tolerance), Expectation(values))


@pytest.mark.parametrize(
    "criterion",
    [
        criterion_for(*line([10, 20, 40, 80], [-0.125, 0.375, 9, np.nan])),
        criterion_for(*line([10, 20, 40, 80], [-0.125, 0.375]), auto=True),
        criterion_for(*line([10, 20, 40, 80], [-0.125, 0.375]), tolerance=Tolerance(0.5, 0.01), pin=[25, 51]),
        criterion_for(*line([10, 20, 40, 80], [-0.125, 0.375]), auto=True, pin=[25, 51]),
        criterion_for(*line([10, np.inf, 40, np.nan], [-0.75, -0.25, 0.25, 0.5])),
        criterion_for(*line([1, np.nan], [0.5]), allow_nan=False),
        criterion_for(*line([0, 255, 7], [-1 / 3], np.uint8), mode="nearest"),
        criterion_for(*line([10, 21, 40], [-0.3, 0.1], np.int32)),
        criterion_for(*line([10, 21, 40], [-0.3, 0.1], numpy_dtype("bfloat16"))),
        exact_criterion([2**63 - 2, -(2**63), 2**53 + 1], "int64", Tolerance(3.5)),
        exact_criterion([2**64 - 1, 1], "uint64"),
        exact_criterion([], "float32"),
    ],
)
def test_the_stored_intervals_accept_what_the_criterion_does(criterion):
    assert_same_verdicts(criterion)


@slow
@pytest.mark.parametrize(
    "policy",
    [Policy(), Policy(ToleranceMode.AUTO, Arithmetic(True, True)), Policy(precision="float16")],
    ids=["fixture", "webgpu", "float16"],
)
def test_that_holds_across_the_bundled_suites(policy):
    cases = [*default_cases()[::23], *gscheck.load(suite="resize")[::61]]
    cases += [case for suite in ("roialign", "deformconv") for case in gscheck.load(suite=suite)[::29]]
    small = [case for case in cases if sum(tensor.size for tensor in case.node.tensors) < 3000]
    assert len(small) > 100
    for case in small:
        (criterion,) = expect(case, policy).criteria
        if criterion.expected.dtype != np.float64:
            assert_same_verdicts(criterion)
            continue
        # The ends of a float64 interval are uncertain in their last bits, so values well inside it are tried.
        answers = criterion.accepted_range(np.arange(criterion.expected.size), open_answers=True)
        accepted = accepted_values(criterion)
        with np.errstate(all="ignore"):
            for values in (0.8 * answers.low[0] + 0.2 * answers.high[0], 0.2 * answers.low[0] + 0.8 * answers.high[0]):
                assert accepted.admits(values).tolist() == (~criterion.rejects(values)).tolist()


# The user's text and files


@pytest.mark.parametrize("value", ['"""\n\\', "it's \ud800\x1b", (1,), {"a": [None, 1e-45, True]}])
def test_a_value_reads_back_from_its_literal(value):
    assert ast.literal_eval(literal(value).encode().decode()) == value


@slow
def test_names_stay_text(cli, write):
    name = '"""```\\{{ x }}{y}'
    case = row_case(pin=[25, 51])
    case["inputs"] = dict(zip([name, "grid"], case["inputs"].values(), strict=True))
    case["outputs"] = {f"{name}!": case["outputs"]["y"]}
    write([case])
    source = ADAPTER.format(0).replace('{"y": ', "[").replace("0}", "0]").replace("my runtime", r"mine\n```\x1b[31m")
    path = 'it\'s "{here}"\n/adapter.py'
    write(source, path)
    folder = reproducer_of(cli, "cases.json", "-b", f"../up=onnx:{path}:run")
    printed = reproduce(folder, code=1)
    issue = (folder / "issue.md").read_text()
    assert "expected 51.0, got 50.0" in printed
    assert "\x1b" not in printed + issue
    assert [line for line in issue.splitlines() if line.startswith("`")] == ["``````text", "``````"]


@pytest.mark.slow
def test_running_again_replaces_nothing(cli, write):
    write([row_case(pin=[25, 51])])
    folder = reproducer_of(cli, "cases.json", "-b", "numpy")
    assert reproducer_of(cli, "cases.json", "-b", "numpy") == folder
    (folder / "issue.md").write_text("my notes")
    cli("run", "cases.json", "-b", "numpy", "--reproducer", "bugs", code=1)
    assert (folder / "issue.md").read_text() == "my notes"
    assert sorted(path.name for path in folder.parent.iterdir()) == [folder.name, f"{folder.name}-2"]


@slow
def test_a_write_that_fails_leaves_nothing_and_keeps_the_exit_code(cli, write, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    write([row_case(pin=[25, 51])])
    monkeypatch.setattr("os.fsync", disk_full)
    assert "No space left" in cli("run", "cases.json", "-b", "numpy", "--reproducer", "bugs", code=1).stderr
    assert list((cli.folder / "bugs").iterdir()) == []


@pytest.mark.parametrize("command", ["run", "fuzz"])
@pytest.mark.parametrize("folder", ["file", "file/below", "x" * 300], ids=["file", "below a file", "too long"])
def test_a_folder_that_cannot_be_used_is_refused_before_any_work(cli, write, command, folder):
    write("mine", "file")
    done = cli(command, "--reproducer", folder, code=2)
    assert (done.stdout, "cannot write to the folder" in done.stderr) == ("", True)
    assert [path.name for path in cli.folder.iterdir()] == ["file"]


def test_findings_that_the_baseline_covers_write_nothing(cli, write):
    write([row_case(pin=[25, 51])])
    cli("run", "cases.json", "-b", "numpy", "--baseline", "known.json", "--update-baseline", "--reproducer", "bugs")
    assert not (cli.folder / "bugs").exists()


@slow
def test_a_run_without_the_option_imports_none_of_it(cli, write):
    write([row_case(pin=[25, 51])])
    command = [sys.executable, "-X", "importtime", *cli.command("run", "cases.json")[1:]]
    imports = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True).stderr
    assert "gscheck.runner.sources.fixtures" in imports
    assert [word for word in ("reproducer", "shrinker", "jinja2") if word in imports] == []
