import json
import shlex

import jsonschema
import ml_dtypes
import numpy as np
import onnx
import pytest

import gscheck
from gscheck import bundled

X = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4) ** 2
GRID = np.linspace(-1.05, 0.97, 12, dtype=np.float32).reshape(1, 2, 3, 2)
Y = gscheck.grid_sample(X, GRID, mode="cubic", align_corners=1)
FILES = ("x.npy", "grid.npy", "--actual", "y.npy")
ATTRIBUTES = ("-a", "mode=cubic", "-a", "align_corners=1")


@pytest.fixture(autouse=True)
def save(tmp_path):
    def save_arrays(**arrays):
        for name, array in arrays.items():
            np.save(tmp_path / name, array)

    save_arrays(x=X, grid=GRID, y=Y)
    return save_arrays


@pytest.mark.parametrize(
    "arguments",
    [
        (*FILES, *ATTRIBUTES),
        (*FILES, "-a", "mode=bicubic", "-a", "align_corners=True", "--tolerance", "auto"),
        ("-a", 'mode="cubic"', "-a", "align_corners = true", "--actual", "y.npy", "x.npy", "grid.npy"),
    ],
)
def test_a_right_output_passes(cli, arguments):
    cli("judge", *arguments, "--json", "report.json")
    (result,) = json.loads((cli.folder / "report.json").read_text())["results"]
    assert (result["status"], result["wrong"], result["unchecked"]) == ("pass", 0, 0)


def test_files_as_people_save_them(cli, save, write):
    save(x=np.asfortranarray(X.astype(">f4")))
    (cli.folder / "x.npy").rename(cli.folder / "X.NPY")
    write(onnx.helper.make_tensor("grid", onnx.TensorProto.FLOAT, GRID.shape, GRID).SerializeToString(), "grid.pb")
    cli("judge", "X.NPY", "grid.pb", "--actual", "y.npy", *ATTRIBUTES)

    x = X.astype(ml_dtypes.bfloat16)
    save(x=x, y=gscheck.grid_sample(x, GRID))
    cli("judge", *FILES)


def test_a_wrong_output_is_diagnosed_in_every_report_and_again_repeats_it(cli):
    (cli.folder / "y.npy").rename(cli.folder / "-my y.npy")
    reports = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    arguments = ["x.npy", "grid.npy", "--actual", "./-my y.npy", "-a", "mode=cubic", "-a", "align_corners=0", "--gpu"]
    first = cli("judge", *arguments, *reports, code=1)
    assert all("always_aligned" in (cli.folder / name).read_text() for name in reports[1::2])
    report = json.loads((cli.folder / "r.json").read_text())
    jsonschema.validate(report, bundled.schema("report"))
    again = cli(*shlex.split(report["results"][0]["again"])[1:], code=1)
    assert again.stdout.splitlines()[:-1] == first.stdout.splitlines()[:-1]


def test_exit_codes(cli, save):
    save(y=Y[0])
    assert "lacks its batch axis" in cli("judge", *FILES, code=1).stdout
    save(y=Y, grid=GRID * np.nan)
    assert "every element is open" in cli("judge", *FILES, code=5).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("grid.npy", "x.npy", "--actual", "y.npy"), "input 1 and input 2 seem to be swapped"),
        (("x.npy", "absent.npy", "--actual", "y.npy"), "cannot read absent.npy"),
        (("x.npy", "grid.txt", "--actual", "y.npy"), "neither a .npy file nor a .pb file"),
        (("x.npy", "junk.npy", "--actual", "y.npy"), "junk.npy is not a usable .npy file"),
        ((*FILES, "y.npy"), "got 2 outputs, but GridSample has y"),
        ((*FILES, "-a", "cubic"), "write ATTRIBUTE=VALUE"),
        ((*FILES, "-a", "mode=cubic", "-a", "mode=linear"), "twice"),
        ((*FILES, "-a", "mode=cubik"), 'did you mean "cubic"?'),
        ((*FILES, "--json", "y.npy"), "would overwrite y.npy"),
        ((*FILES, "--html", "./grid.npy"), "would overwrite grid.npy"),
    ],
)
def test_bad_usage(cli, write, arguments, message):
    write("not an array", "junk.npy")
    assert message in cli("judge", *arguments, code=2).stderr


@pytest.mark.slow
def test_another_operator_with_several_outputs(cli, save):
    save(left=X[..., :1], right=X[..., 1:])
    split = ["--op", "Split", "-a", "axis=-1", "-a", "split=1,3"]
    cli("judge", "x.npy", "--actual", "left.npy", "right.npy", *split)
    assert "expected [1, 2, 3, 1]" in cli("judge", "x.npy", "--actual", "right.npy", "left.npy", *split, code=1).stdout
