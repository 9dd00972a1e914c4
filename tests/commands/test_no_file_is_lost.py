"""No command destroys a file of the user's, or a part of one."""

import codecs
import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import gscheck
from tests.support import needs
from tests.support.cases import row_case, tensor

KERNEL = "import gscheck\nkernel = gscheck.grid_sample\n"


@pytest.fixture
def project(cli, write):
    """A folder with one of each kind of file that a command reads."""
    case = row_case()
    case["inputs"]["x"] = tensor([1, 1, 1, 4], {"kind": "npy", "path": "x.npy"})
    np.save(cli.folder / "x.npy", np.ones((1, 1, 1, 4), np.float32))
    write([case])
    write(KERNEL, "k.py")
    write("@compute", "k.wgsl")
    write('{"cases": [{"name": ', "wip.json")
    write({"name": "mine"}, "package.json")
    write([row_case()], "fixture.txt")
    write([row_case("by hand")], "mine.json")
    write((needs.EXAMPLES / "warps.onnx").read_bytes(), "warps.onnx")
    write("# Notes", "notes.md")
    write("print()", "tool.py")
    np.savez(cli.folder / "feeds.npz", x=np.ones(4))

    weights = onnx.numpy_helper.from_array(np.ones(4, np.float32), "w")
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> g (float[4] x) => (float[4] y) {y = Mul(x, w)}'
    )
    model.graph.initializer.append(weights)
    onnx.save(model, cli.folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "cases.json", "-b", "py:k.py:kernel", "--json", "k.py"],
        ["run", "cases.json", "-b", "py:k:kernel", "--html", "k.py"],
        ["run", "cases.json", "-b", "wgsl:k.wgsl", "--junit", "k.wgsl"],
        ["run", "cases.json", "-b", f"exec:{sys.executable} './k.py' --fast", "--markdown", "k.py"],
        ["run", "cases.json", "--json", "wip.json"],
        ["run", "cases.json", "--markdown", "package.json"],
        ["run", "cases.json", "--json", "fixture.txt"],
        ["run", "cases.json", "--json", "x.npy"],
        ["run", "cases.json", "--model", "m.onnx", "--json", "m.data"],
        ["run", "cases.json", "-b", "exec:sh -c 'python k.py'", "--json", "k.py"],
        ["import", ".", "-o", "package.json"],
        ["fuzz", "-b", "py:k.py:kernel", "--count", "1", "-o", "k.py"],
        ["audit", "cases.json", "-o", "x.npy"],
        ["gen", "cases.json", "-o", "x.npy"],
        ["run", "cases.json", "--json", "feeds.npz"],
        ["run", "cases.json", "--markdown", "notes.md"],
        ["gen", "cases.json", "-o", "mine.json"],
        ["gen", "cases.json", "-o", "tool.py"],
        ["fuzz", "--count", "1", "-o", "mine.json"],
        ["fuzz", "--count", "1", "-o", "tool.py"],
        ["import", "warps.onnx", "-o", "mine.json"],
    ],
    ids=" ".join,
)
def test_an_output_never_replaces_what_is_tested_or_read(cli, arguments):
    victim = cli.folder / arguments[-1]
    before = victim.read_bytes()
    assert f"would overwrite {arguments[-1]}" in cli(*arguments, code=2).stderr
    assert victim.read_bytes() == before


@pytest.mark.parametrize("option", ["--json", "--junit", "--html", "--markdown"])
@pytest.mark.slow
def test_a_run_with_no_verdict_leaves_no_earlier_report_but_spares_other_files(cli, write, option):
    write([row_case()])
    for _ in range(2):
        cli("run", "cases.json", option, "report")
    assert (cli.folder / "report").exists()
    cli("run", "cases.json", "-b", "py:absent.py:kernel", option, "report", code=3)
    assert not (cli.folder / "report").exists()
    cli("run", "absent.json", option, "cases.json", code=2)
    assert (cli.folder / "cases.json").exists()


def test_gen_replaces_its_own_file_until_someone_edits_that(cli, write):
    for name in ("first", "second"):
        write([row_case(name)])
        cli("gen", "cases.json", "-o", "pinned.json")
    pinned = cli.folder / "pinned.json"
    assert [case.name for case in gscheck.load(pinned)] == ["second"]
    cli("validate", "--strict", "pinned.json")

    write([row_case()], "other.json")
    assert "made from cases.json" in cli("gen", "other.json", "-o", "pinned.json", code=2).stderr
    pinned.write_bytes(pinned.read_bytes().replace(b"\n", b"\r\n"))
    cli("gen", "cases.json", "-o", "pinned.json")
    pinned.write_text(f"// Checked by hand.\n{pinned.read_text()}")
    assert "edited" in cli("gen", "cases.json", "-o", "pinned.json", code=2).stderr
    assert "Checked by hand" in pinned.read_text()


@pytest.mark.slow
def test_a_second_model_does_not_replace_the_cases_of_the_first(cli, write):
    for name in ("a", "b"):
        write((needs.EXAMPLES / "warps.onnx").read_bytes(), f"{name}.onnx")
    for _ in range(2):
        cli("import", "a.onnx", "-o", "nodes")
    (fixture,) = (cli.folder / "nodes").glob("*.json")
    before = fixture.read_bytes()
    assert "made from ../a.onnx" in cli("import", "b.onnx", "-o", "nodes", code=2).stderr
    assert fixture.read_bytes() == before
    cli("import", "a.onnx", "b.onnx", "-o", "nodes")
    assert len(gscheck.load(fixture)) == 6


@pytest.mark.usefixtures("project")
def test_export_replaces_only_an_export(cli, write):
    foreign = write((cli.folder / "m.onnx").read_bytes(), "out/row/model.onnx")
    write([row_case("other"), row_case("row")])
    assert "would overwrite out/row/model.onnx" in cli("export", "cases.json", "-o", "out", code=2).stderr
    assert [path for path in (cli.folder / "out").rglob("*") if path.is_file()] == [foreign]

    cli("export", "cases.json", "-o", "own")
    golden = write(b"mine", "own/row/test_data_set_0/golden_output_0.pb")
    edited = onnx.numpy_helper.from_array(np.ones(4, np.float32)).SerializeToString()
    write(edited, "own/row/test_data_set_0/input_0.pb")
    write('{"atol": 1, "rtol": 1}', "own/row/data.json")
    cli("export", "cases.json", "-o", "own")
    assert golden.read_bytes() == b"mine"
    assert golden.with_name("input_0.pb.old").read_bytes() == edited
    assert json.loads((cli.folder / "own/row/data.json.old").read_text())["atol"] == 1


@pytest.mark.slow
def test_an_update_that_judged_nothing_leaves_the_baseline_alone(cli, write, script):
    write([row_case()])
    update = ["--baseline", "known.json", "--update-baseline"]
    cli("run", "cases.json", *script("y += 1"), *update)
    before = (cli.folder / "known.json").read_bytes()
    cli("run", "cases.json", *script("import absent"), *update, code=1)
    assert (cli.folder / "known.json").read_bytes() == before


def test_a_report_replaces_a_report_or_an_empty_file_but_not_an_input_of_merge(cli, write):
    write([row_case()])
    write("", "r.json")
    for _ in range(2):
        cli("run", "cases.json", "--json", "r.json")
    assert "would overwrite r.json" in cli("merge", "r.json", "--html", "r.json", code=2).stderr


@pytest.mark.slow
def test_two_updates_at_once_keep_each_others_entries(cli, write, script):
    """Each run waits in its kernel until the other has got that far too, so both have read the baseline by then."""
    meet = "Path(f'{mode}.here').touch()\nwhile len(list(Path().glob('*.here'))) < 2: time.sleep(0.01)\ny += 1"
    write([row_case(mode, attrs={"mode": mode}) for mode in ("linear", "nearest")])
    update = ["run", "cases.json", *script(meet), "--baseline", "known.json", "--update-baseline"]
    runs = [subprocess.Popen(cli.command(*update, "-k", mode), cwd=cli.folder) for mode in ("linear", "nearest")]
    assert [run.wait() for run in runs] == [0, 0]
    entries = json.loads((cli.folder / "known.json").read_text())["entries"]
    assert [entry["id"] for entry in entries] == ["cases.json::linear", "cases.json::nearest"]


COMMENTED_BASELINE = """\
// Known failures. Ask Zoë before you add one.
{
  "$schema": "baseline.schema.json",
  "schemaVersion": 1,
  "backends": {"ort": {"version": "old"} /* the oldest that we ship */},
  "entries": [ // Sorted by hand.
    // This one is fixed upstream.
    {"id": "cases.json::z", "backend": "ort", "opset": 20, "status": "fail", "wrong": 2, "reason": "gone"}, // soon
    {"id": "cases.json::größe", "backend": "ort", "opset": 20, /* why */ "status": "fail", "reason": "zu groß"},
    {"id":"other.json::a","backend":"ort","opset":20,"status":"error","reason":"原因"}, // not run here
    // The end.
  ],
}
"""
COMMENTS = [
    "Ask Zoë",
    "oldest that we",
    "Sorted by hand",
    "fixed upstream",
    "// soon",
    "/* why */",
    "not run",
    "The end",
]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_an_update_keeps_comments_and_text(cli, write, encoding, line_end):
    write([row_case("z"), row_case("größe", pin=[0, 0]), row_case("新", pin=[0, 0])])
    path = write(COMMENTED_BASELINE.replace("\n", line_end).encode(encoding), "known.json")
    cli("run", "cases.json", "--baseline", "known.json", "--update-baseline")
    text = path.read_bytes().decode(encoding)
    assert [text.index(comment) for comment in COMMENTS] == sorted(text.index(comment) for comment in COMMENTS)
    for kept in (
        '"$schema"',
        '"reason": "zu groß"',
        "cases.json::新",
        '"status":"error","reason":"原因"} // not run here',
    ):
        assert kept in text
    assert "cases.json::z" not in text
    assert text.count("\n") == text.count(line_end)

    cli("run", "cases.json", "--strict", "--baseline", "known.json", "--update-baseline")
    assert path.read_bytes().decode(encoding) == text


def shell(cli, command):
    gscheck_function = f'gscheck() {{ {sys.executable} -m gscheck "$@"; }}'
    return subprocess.run(f"{gscheck_function}; {command}", shell=True, cwd=cli.folder, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["/dev/stdout >> build.log", "/dev/stderr 2>> build.log", "/dev/fd/3 3>> build.log"])
def test_a_report_to_a_redirected_stream_is_appended(cli, write, target):
    write([row_case()])
    log = write("an earlier step\n", "build.log")
    assert shell(cli, f"gscheck run cases.json --markdown {target}").returncode == 0
    assert log.read_text().startswith("an earlier step\n### gscheck: OK")


@pytest.mark.parametrize("command", ["run cases.json --json /dev/stdout", "gen cases.json -o /dev/stdout"])
def test_json_on_standard_output_has_nothing_mixed_in(cli, write, command):
    write([row_case()])
    done = shell(cli, f"gscheck {command}")
    assert isinstance(json.loads(done.stdout), dict)
    assert done.stderr != ""


@pytest.mark.parametrize("command", ["run cases.json --json r.json >&-", "validate cases.json >&- 2>&- <&-"])
def test_a_closed_standard_output_is_no_error(cli, write, command):
    write([row_case()])
    done = shell(cli, f"gscheck {command}")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF16_BE, "utf-16-be"), (codecs.BOM_UTF32_BE, "utf-32-be"), (codecs.BOM_UTF16_LE, "utf-16-le")],
)
def test_gen_keeps_the_byte_order(cli, write, mark, encoding):
    path = write(mark + write([row_case()]).read_text().encode(encoding))
    cli("gen", path, "--in-place")
    assert path.read_bytes().startswith(mark + "{".encode(encoding))
    assert gscheck.load(path)[0].node.outputs[0].pinned


def test_a_final_slash_means_a_folder(cli, write):
    write([row_case()])
    cli("gen", "cases.json", "-o", "new/")
    assert (cli.folder / "new" / "cases.json").is_file()
    assert "names a folder" in cli("run", "cases.json", "--json", "reports/", code=2).stderr


@pytest.mark.parametrize(("name", "hint"), [("m.onnx", "`import` makes fixtures"), ("x.npy", '"npy"')])
@pytest.mark.usefixtures("project")
def test_a_binary_file_is_called_binary(cli, name, hint):
    said = cli("gen", name, "--check", code=2).stderr
    assert "is a binary file, not JSON" in said
    assert hint in said
