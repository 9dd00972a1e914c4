"""The slips that people make on their first day get a message that leads to the fix."""

import json
import shutil

import numpy as np
import pytest

import gscheck
from tests.support import needs
from tests.support.cases import ROW, row_case


@pytest.fixture
def package(cli):
    """A copy of the example package in the folder `k`, and a function that edits one of its files."""
    shutil.copytree(needs.EXAMPLES / "package", cli.folder / "k")

    def edit(name, old, new):
        path = cli.folder / "k" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    return edit


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "message"),
    [
        ("manifest.json", "shapes.x", "shapes.X", 0, 'shapes.X is not declared; did you mean "x"?'),
        ("taps.wgsl.jinja", "{% endif %}", "", 1, "k/taps.wgsl.jinja:"),
        ("one_channel.wgsl.jinja", "taps.wgsl", "tap.wgsl", 1, 'cannot read "tap.wgsl.jinja"'),
    ],
)
def test_validate_finds_a_slip_in_a_package(cli, package, file, old, new, code, message):
    assert cli("validate", "--strict", "k").stdout == "OK: 1 kernel package\n"
    package(file, old, new)
    assert message in cli("validate", "k", code=code).stdout
    cli("validate", "--strict", "k", code=1)


def test_a_folder_in_place_of_a_backend(cli, package):
    assert "write pkg:k" in cli("run", "-b", "k", code=2).stderr


@pytest.mark.slow
def test_a_failure_that_is_now_declined_stays_on_the_list(cli, write, script):
    write([row_case("a"), row_case("b")])
    cli("run", "cases.json", *script("y += 1"), "--json", "last.json", code=1)
    loop = ["run", "--only-failed", "last.json", "--json", "last.json"]
    cli(*loop, *script("raise NotImplementedError"), code=5)
    assert json.loads((cli.folder / "last.json").read_text())["scope"]["pending"] == ["cases.json::a", "cases.json::b"]
    cli(*loop, *script("y += 1"), code=1)
    assert json.loads((cli.folder / "last.json").read_text())["summary"]["fail"] == 2
    cli(*loop, *script())
    assert json.loads((cli.folder / "last.json").read_text())["scope"]["pending"] == []


def test_an_assertion_in_a_kernel_points_to_declining(cli, write, script):
    write([row_case()])
    assert "raise NotImplementedError" in cli("run", "cases.json", *script("assert mode == 'cubic'"), code=1).stdout


def test_a_mode_can_be_selected_as_pytorch_spells_it(cli, write):
    write([row_case("a"), row_case("b", attrs={"mode": "cubic"})])
    assert list(cli.results("cases.json", "-k", "mode=bilinear")) == ["a"]


@pytest.mark.slow
def test_bench_says_when_a_kernel_is_timed_against_itself(cli, write):
    write([row_case()])
    printed = cli("bench", "cases.json", "-b", "ort", "-b", "mine=ort", "--budget", "0.001").text
    assert "ort and mine are the same kernel" in printed


def test_attributes_by_position():
    x, grid = np.float32([[[ROW]]]), np.zeros((1, 1, 1, 2), np.float32)
    with pytest.raises(gscheck.GscheckError, match="give attributes by keyword"):
        gscheck.assert_conforms(np.float32([[[[30]]]]), x, grid, "bilinear")


def test_judge_says_how_it_read_the_inputs(cli):
    for name, array in {"x": ROW, "scales": [2], "y": np.repeat(ROW, 2)}.items():
        np.save(cli.folder / f"{name}.npy", np.float32(array))
    printed = cli("judge", "--op", "Resize", "x.npy", "scales.npy", "--actual", "y.npy", code=2).stderr
    assert "the inputs were read as x and roi; give scales or sizes by name" in printed
    cli("judge", "--op", "Resize", "x.npy", "--actual", "y.npy", "-a", "scales=2")
    assert "numpy.fromfile" in cli("judge", "x.bin", "x.npy", "--actual", "y.npy", code=2).stderr


def test_op_alone_selects_the_operators_own_suite(cli):
    assert {result["fixture"] for result in cli.report("--op", "Resize", "-k", "7_to_17")["results"]} == {"resize"}


def test_a_device_that_reads_and_writes_raw_bytes(cli, write):
    write([row_case()])
    cli("export", "cases.json", "--raw", "-o", "out")
    folder = cli.folder / "out" / "row"
    assert np.fromfile(folder / "test_data_set_0" / "input_0.bin", np.float32).tolist() == ROW
    np.float16([25, 50]).tofile(folder / "output_0.bin")
    assert "has the size of float16 values" in cli("run", "cases.json", "-b", "files:out", code=1).stdout
    np.float32([25, 50]).tofile(folder / "output_0.bin")
    cli("run", "cases.json", "-b", "files:out")
    cli("import", "out", "-o", "back.json")


@pytest.mark.slow
def test_a_failure_in_another_layout_points_to_strides(cli):
    function = f"function={needs.EXAMPLES}/torch_kernel.py:grid_sample"
    case = "core::rank4_f32_linear_zeros_unaligned_scattered"
    arguments = ["run", "--case", case, "-b", needs.backend("torch"), "-O", function, "-O", "layout=strided"]
    assert "the kernel ignores a stride" in cli(*arguments, code=1).stdout


def test_a_gate_says_what_it_could_not_use(cli, write, script):
    write([row_case()])
    gate = ["run", "cases.json", "--strict", "--baseline", "known.json"]
    cli(*gate, *script(), "--update-baseline", "--json", "report.json")
    assert "the baseline has nothing for ort, only for k" in cli(*gate, "-b", "ort").text
    assert "known.json  is a baseline, not a report" in cli("merge", "report.json", "known.json", code=2).stderr
    cli(*gate, *script("raise NotImplementedError('no linear')"), "--markdown", "summary.md", code=1)
    assert "1 unsupported on k: no linear (such as cases.json::row)" in (cli.folder / "summary.md").read_text()


def test_a_kernel_for_another_operator_is_told_what_the_default_suites_test(cli, write):
    write("def resize(x, *lists, **attrs): return attrs['antialias']", "kernel.py")
    (notice,) = cli.report("-k", "linear_border_sentinel", "-b", "py:kernel.py:resize", code=1)["notices"]
    assert "GridSample" in notice
