"""`run --only-failed`, with a kernel that gets better between the runs."""

import json
import shlex
import shutil

import numpy as np
import pytest

from tests.support import miscompiling, needs
from tests.support.cases import row_case
from tests.support.models import THREE_WARPS, model

WRONG = ("mode == 'nearest'", "y += 1")
RAISES = ("mode == 'cubic'", "raise ValueError('no')")
CASES = [
    row_case("good"),
    row_case("wrong", attrs={"mode": "nearest"}),
    row_case("raises", attrs={"mode": "cubic"}),
    row_case("declined", attrs={"padding_mode": "border"}),
]
#: `cli.results` and `cli.report` write report.json, so with these arguments they replace the report that they read.
IN_A_LOOP = ["--only-failed", "report.json"]
FROM_FIRST = ["--only-failed", "first.json"]


@pytest.fixture
def kernel(cli, write, script):
    """The arguments of a kernel that has been run on CASES. first.json and report.json both hold that run."""
    write(CASES)
    arguments = script(WRONG, RAISES, ("padding_mode == 'border'", "raise NotImplementedError"))
    cli.report("cases.json", *arguments, code=1)
    shutil.copy(cli.folder / "report.json", cli.folder / "first.json")
    return arguments


@pytest.mark.slow
def test_the_list_shrinks_until_nothing_is_left(cli, kernel, script):
    script(WRONG)
    results = cli.results(*kernel, *IN_A_LOOP, code=1)
    assert {name: result["status"] for name, result in results.items()} == {"wrong": "fail", "raises": "pass"}
    assert results["wrong"]["again"].startswith("gscheck run cases.json --case cases.json::wrong -b")
    script()
    last = cli.report(*kernel, *IN_A_LOOP)
    assert [result["case"] for result in last["results"]] == ["wrong"]
    assert cli.report(*kernel, *IN_A_LOOP) == last
    said = cli("run", *kernel, *IN_A_LOOP, "--json", "new.json", "--junit", "new.xml", "--html", "new.html").stdout
    assert "report.json has no failures, so no case was run" in said
    assert json.loads((cli.folder / "new.json").read_text())["results"] == []
    cli("run", *kernel, "--only-failed", "new.json")


@pytest.mark.slow
@pytest.mark.parametrize("narrowing", [["-k", "mode=nearest"], ["--case", "cases.json::wrong"], ["-x"]])
def test_failures_that_a_narrower_run_leaves_out_are_not_lost(cli, kernel, script, narrowing):
    assert list(cli.results(*kernel, *IN_A_LOOP, *narrowing, code=1)) == ["wrong"]
    script(RAISES)
    assert cli.report(*kernel, *IN_A_LOOP, "-k", "wrong")["scope"]["pending"] == ["cases.json::raises"]
    assert cli.results(*kernel, *IN_A_LOOP, "-k", "wrong", code=5) == {}
    assert "name the backend" in cli("run", *IN_A_LOOP, "--json", "report.json", code=2).stderr
    assert list(cli.results(*kernel, *IN_A_LOOP, code=1)) == ["raises"]


@pytest.mark.slow
def test_failures_survive_an_interrupt(cli, kernel, script):
    script("os.kill(os.getppid(), 2); time.sleep(20)")
    assert cli.results(*kernel, *IN_A_LOOP, code=130, env={}) == {}
    script()
    assert list(cli.results(*kernel, *IN_A_LOOP)) == ["wrong", "raises"]


@pytest.mark.slow
def test_a_bundled_suite_and_a_file(cli, write, script):
    write(CASES)
    kernel = script(WRONG)
    whole = cli.report("cases.json", "--suite", "edge", "-k", "rank=4", "-k", "dtype=float32", *kernel, code=1)
    failed = [result["id"] for result in whole["results"] if result["status"] in ("fail", "error")]
    assert 2 < len(failed) < len(whole["results"])
    only_the_file = cli.report("cases.json", *kernel, *IN_A_LOOP, code=1)
    assert [result["id"] for result in only_the_file["results"]] == ["cases.json::wrong"]
    assert [result["id"] for result in cli.report(*kernel, *IN_A_LOOP, code=1)["results"]] == failed


@pytest.mark.slow
def test_cases_that_are_not_loaded(cli, kernel, write):
    said = cli("run", "--suite", "concat", *kernel, *IN_A_LOOP, code=2).stderr
    assert "none of the cases that failed in report.json, such as cases.json::wrong, is among those loaded" in said
    said = cli("run", "--case", "cases.json::good", *kernel, *IN_A_LOOP, code=2).stderr
    assert "no case that --case names failed in report.json" in said
    write(CASES[:2])
    report = cli.report(*kernel, *IN_A_LOOP, code=1)
    assert "not loaded, and so not run: 1 of those, such as cases.json::raises" in report["notices"]
    assert report["scope"]["pending"] == []


@pytest.mark.slow
def test_another_backend(cli, kernel):
    assert "has failures on k; name the backend" in cli("run", *IN_A_LOOP, "--json", "./report.json", code=2).stderr
    report = cli.report("-b", "onnx-reference", "-b", "ort", *IN_A_LOOP)
    assert [result["case"] for result in report["results"]] == ["wrong", "wrong", "raises", "raises"]
    assert "report.json has failures on k, which this run does not test" in report["notices"]


@pytest.mark.slow
def test_a_baseline_keeps_the_entries_of_the_other_cases(cli, kernel, script):
    gate = [*kernel, "--strict", "--baseline", "known.json"]
    cli("run", "cases.json", *gate, "--update-baseline")
    script(WRONG)
    cli("run", *gate, *FROM_FIRST, "--update-baseline")
    results = cli.results("cases.json", *gate, code=1)
    standings = {name: result["standing"] for name, result in results.items()}
    assert standings == {"good": None, "wrong": "known", "raises": None, "declined": "fixed"}
    assert list(cli.results(*gate, *IN_A_LOOP)) == ["wrong"]


@pytest.mark.slow
def test_shards_split_the_failures_and_merge(cli, kernel):
    for part in (1, 2):
        cli("run", *kernel, *FROM_FIRST, "--shard", f"{part}/2", "--json", f"{part}.json", code=None)
    cli("merge", "1.json", "2.json", "--json", "all.json", code=1)
    assert [each["case"] for each in json.loads((cli.folder / "all.json").read_text())["results"]] == [
        "wrong",
        "raises",
    ]
    assert "of one shard" in cli("run", *kernel, "--only-failed", "1.json", "--shard", "1/2", code=2).stderr
    said = cli("run", *kernel, *FROM_FIRST, "--shard", "1/2", "--json", "first.json", code=2).stderr
    assert "--json cannot replace it" in said


@pytest.mark.slow
def test_only_the_failed_node_of_a_model(cli, write):
    write(model(THREE_WARPS).SerializeToString(), "m.onnx")
    random = np.random.default_rng(0)
    image, grid = random.random((1, 3, 12, 16), np.float32), random.random((1, 12, 16, 2), np.float32)
    np.savez(cli.folder / "in.npz", image=image, grid=grid)
    options = ["--feeds", "in.npz", "-b", f"k=onnx:{miscompiling.__file__}:flips_second"]
    first = cli.results("m.onnx", *options, code=1)
    failures = {name: first[name]["message"] for name in ("second", "output:out")}
    for path in (["m.onnx"], []):
        again = cli.results(*path, *options, *IN_A_LOOP, code=1)
        assert {name: result["message"] for name, result in again.items()} == failures


@pytest.mark.slow
def test_a_failure_that_needs_an_earlier_call_is_not_taken_as_fixed_without_a_warning(cli, write):
    write([row_case("first", xs=[-0.5, 0]), row_case("second", xs=[0.25, 0.5])])
    stateful = ["-b", f"py:{needs.ROOT}/tests/support/optimised_kernels.py:keeps_the_last_grid"]
    cli.report("cases.json", *stateful, code=1)
    assert "may pass here without being fixed" in cli("run", *stateful, *IN_A_LOOP).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "selection"), [(FROM_FIRST, FROM_FIRST), (IN_A_LOOP, [])])
def test_a_command_for_the_whole_run_does_not_refer_to_a_replaced_report(cli, kernel, script, arguments, selection):
    script(("not Path('struck').exists()", "Path('struck').touch(); y += 1"))
    again = shlex.split(cli.results(*kernel, *arguments, code=1)["wrong"]["again"])
    assert again == ["gscheck", "run", "cases.json", *selection, "-j", "1", *kernel]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_of_the_first_release(cli, encoding):
    shutil.copytree(needs.ROOT / "tests" / "formats" / "v1", cli.folder, dirs_exist_ok=True)
    report = cli.folder / "report.json"
    report.write_text(report.read_text(), encoding, newline="\r\n")
    assert list(cli.results("-b", "numpy", *IN_A_LOOP)) == ["far"]


def test_a_run_that_failed_without_a_failed_case_does_not_become_a_success(cli, write, script):
    write(CASES)
    kernel = script("raise NotImplementedError")
    cli.report("cases.json", *kernel, "--strict", code=1)
    assert "its run ended with exit code 1" in cli("run", *kernel, *IN_A_LOOP, code=2).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("", "x.json"),
        ("<html>", "x.json:1:1"),
        ("[]", "not a valid report"),
        (CASES, "not a valid report"),
    ],
)
def test_a_file_that_is_no_report(cli, write, content, cause):
    if content is not None:
        write(content, "x.json")
    assert cause in cli("run", "--only-failed", "x.json", "--json", "x.json", code=2).stderr


def test_only_json_may_replace_the_report(cli, kernel):
    assert (
        "--html would overwrite first.json" in cli("run", *kernel, *FROM_FIRST, "--html", "first.json", code=2).stderr
    )


@pytest.mark.slow
def test_merge_keeps_the_pending_cases_of_every_report(cli, write, script):
    write([row_case(pin=[25, 50])])
    cli("run", "cases.json", "-b", "numpy", "--json", "a.json")
    cli("run", "cases.json", *script("y += 1"), "--json", "b.json", code=1)
    cli("run", "--only-failed", "b.json", *script("raise NotImplementedError"), "--json", "b.json", code=5)
    cli("merge", "a.json", "b.json", "--json", "ab.json", code=5)
    assert json.loads((cli.folder / "ab.json").read_text())["scope"]["pending"] == ["cases.json::row"]
