"""`run --strict --baseline` is green only if nothing has got worse."""

import json
import subprocess

import junitparser
import onnx
import pytest

from tests.support.cases import row_case, tensor

GATE = ["--strict", "--baseline", "known.json"]
DECLINE = "raise NotImplementedError('not today')"
SLIGHTLY_WRONG = "y[..., 0] += 0.001"


def record(cli, *arguments):
    cli("run", *arguments, *GATE, "--update-baseline", code=None)
    return json.loads((cli.folder / "known.json").read_text())["entries"]


def cases_in(mode, count, **more):
    return [row_case(f"{mode}_{number}", attrs={"mode": mode}, **more) for number in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recorded", "now", "words"),
    [
        (SLIGHTLY_WRONG, "y[..., 0] = np.nan", "NaN or an infinity at 1 wrong element"),
        (SLIGHTLY_WRONG, "y[..., 1] = 1e30", "off by up to 1e30, and the baseline has 1e-3"),
        (SLIGHTLY_WRONG, "y[..., 0] += 0.01", "off by up to 0.01"),
        ("y += 0.001", "y = y[0]", "wrong shape, and the baseline has wrong values"),
        ("y[..., 0] = np.nan; y[..., 1] += 0.001", "y[..., 0] = np.nan; y[..., 1] += 9", "off by up to 9"),
        ("raise KeyError", "os.abort()", "crash, and the baseline has exception"),
    ],
)
def test_a_known_failure_that_gets_worse_is_a_regression(cli, write, script, recorded, now, words):
    write([row_case()])
    record(cli, "cases.json", *script(recorded))
    assert f"regression: {words}" in cli("run", "cases.json", *script(now), *GATE, code=1).stdout


@pytest.mark.slow
def test_rounding_noise_in_a_known_failure_is_no_regression_and_makes_no_diff(cli, write, script):
    write([row_case()])
    entries = record(cli, "cases.json", *script(SLIGHTLY_WRONG))
    noisy = script("y[..., 0] += 0.0012")
    cli("run", "cases.json", *noisy, *GATE)
    assert record(cli, "cases.json", *noisy) == entries


@pytest.mark.slow
def test_an_entry_may_allow_any_size_of_error(cli, write, script):
    write([row_case()])
    record(cli, "cases.json", *script(SLIGHTLY_WRONG))
    path = cli.folder / "known.json"
    path.write_text(path.read_text().replace('"deviation": 0.001', '"deviation": "any"'))
    garbage = script("y[..., 0] = np.nan")
    cli("run", "cases.json", *garbage, *GATE)
    assert record(cli, "cases.json", *garbage)[0]["deviation"] == "any"


@pytest.mark.slow
def test_a_pass_that_becomes_a_skip_is_a_regression(cli, write, script):
    write([row_case("plain"), row_case("half", requires={"features": ["shader-f16"]})])
    record(cli, "cases.json", *script())
    lacks_the_feature = ["cases.json", *script(), "-O", "gpu=true"]
    said = cli("run", *lacks_the_feature, *GATE, code=1).stdout
    assert "SKIP  cases.json::half" in said
    assert "needs the feature shader-f16" in said
    cli("run", *lacks_the_feature, "--baseline", "known.json")  # As with `unsupported`, it takes --strict.
    cli("run", *lacks_the_feature, "--strict")  # With no baseline, nothing says that the case ever ran.

    assert [entry["status"] for entry in record(cli, *lacks_the_feature)] == ["skip"]
    cli("run", *lacks_the_feature, *GATE)


def test_a_model_that_loses_its_dynamic_axis_is_a_regression(cli, write):
    def write_model(width):
        signature = f"g (float[1,1,1,{width}] x, float[1,1,2,2] grid) => (float[1,1,1,2] y)"
        text = f'<ir_version: 9, opset_import: ["": 20]> {signature} {{ y = GridSample(x, grid) }}'
        write(onnx.parser.parse_model(text).SerializeToString(), "m.onnx")

    wide = row_case("wide")
    wide["inputs"]["x"] = tensor([1, 1, 1, 5])
    write([row_case(), wide])
    write_model("W")
    record(cli, "cases.json", "--model", "m.onnx")
    write_model(4)
    assert "1 skip" in cli("run", "cases.json", "--model", "m.onnx", *GATE, code=1).stdout.splitlines()[-1]


@pytest.mark.slow
def test_a_version_1_baseline_keeps_its_own_rule(cli, write, script):
    write([row_case(), row_case("skipped", skipGpu={"category": "todo"})])
    entry = {"id": "cases.json::row", "backend": "k", "opset": 20, "status": "fail", "wrong": 1, "reason": "mine"}
    write({"schemaVersion": 1, "backends": {"k": {"version": "1"}}, "entries": [entry]}, "known.json")
    cli("run", "cases.json", *script("y[..., 0] = np.nan"), "-O", "gpu=true", *GATE)
    cli("run", "cases.json", *script("y += 1"), *GATE, code=1)
    (upgraded,) = record(cli, "cases.json", "-k", "::row", *script(SLIGHTLY_WRONG))
    assert upgraded == entry | {"failure": "wrong values", "deviation": 0.001}


@pytest.mark.slow
def test_one_entry_covers_a_class_of_declines_and_hides_no_pass(cli, write, script):
    write(cases_in("cubic", 20) + cases_in("linear", 20))
    no_cubic = script(("mode == 'cubic'", DECLINE))
    (entry,) = record(cli, "cases.json", *no_cubic)
    assert (entry["traits"], entry["status"], entry["reason"]) == ({"mode": "cubic"}, "unsupported", "not today")

    write(cases_in("cubic", 21) + cases_in("linear", 20))
    cli("run", "cases.json", *no_cubic, *GATE)
    assert cli.summary("cases.json", *script(DECLINE), *GATE, code=1) == {"unsupported": 41, "known": 21}
    results = cli.results("cases.json", *script(), *GATE, code=1).values()
    assert sum(result["standing"] == "fixed" for result in results) == 21
    assert record(cli, "cases.json", *script()) == []


def test_declines_that_no_trait_separates_from_passes_get_an_entry_each(cli, write, script):
    write([row_case("narrow", xs=[0]), *cases_in("linear", 6)])
    assert len(record(cli, "cases.json", *script(("y.size > 1", DECLINE)))) == 6


@pytest.mark.slow
def test_a_part_of_a_run_makes_no_class_and_loses_none(cli, write, script):
    write(cases_in("cubic", 6) + cases_in("linear", 6))
    no_cubic = script(("mode == 'cubic'", DECLINE))
    assert len(record(cli, "cases.json", "-k", "cubic", *no_cubic)) == 6
    assert len(record(cli, "cases.json", *no_cubic)) == 1
    (entry,) = record(cli, "cases.json", "-k", "cubic_3", *script())
    assert entry["except"] == ["cubic_3"]
    said = cli("run", "cases.json", *script(("mode == 'cubic'", DECLINE)), *GATE, code=1).stdout
    assert "such as cases.json::cubic_3" in said


@pytest.mark.slow
def test_a_baseline_that_predates_a_bundled_case_stays_green_if_the_backend_declines_it(
    cli, write, script, monkeypatch
):
    monkeypatch.setattr("gscheck.bundled._SUITES", cli.folder / "suites")
    write([row_case("old")], "suites/core.json")
    no_cubic = script(("mode == 'cubic'", DECLINE))
    record(cli, "--suite", "core", *no_cubic)
    new = row_case("new", attrs={"mode": "cubic"}, provenance={"revision": 2})
    write([row_case("old"), new], "suites/core.json")

    cli("run", "--suite", "core", *no_cubic, *GATE)
    cli("run", "--suite", "core", *script(("mode == 'cubic'", "y += 1")), *GATE, code=1)
    record(cli, "--suite", "core", *script())  # The case passes, and from now on the baseline has seen it.
    cli("run", "--suite", "core", *script(("mode == 'cubic'", DECLINE)), *GATE, code=1)


def test_the_bundled_baseline_says_when_it_meets_another_version(cli, write, monkeypatch):
    from gscheck.judge.baseline.file import bundled_baseline

    write([row_case()])
    ours = cli.report("cases.json")["backends"][0]["version"]
    backends = bundled_baseline().backends
    for recorded, warns in [(ours, False), ("0.1", True)]:
        monkeypatch.setitem(backends, "ort", type(backends["ort"])(recorded))
        said = cli("run", "cases.json", "--baseline", "bundled").stdout
        assert (f"the bundled baseline is for ONNX Runtime {recorded}, and this is {ours}" in said) == warns


def test_passing_only_empty_cases_is_nothing_judged(cli, write, script):
    write([row_case("empty", xs=[]), row_case()])
    said = cli("run", "cases.json", *script(("y.size", DECLINE)), "--json", "r.json", code=5).stdout
    assert "NOTHING JUDGED on k, where only cases with empty outputs passed" in said
    cli("merge", "r.json", code=5)
    cli("run", "--suite", "invalid", "-k", "rank4_grid")  # A refusal compares no value, and still is evidence.


@pytest.mark.parametrize(
    ("keys", "warns"),
    [
        ({"tolerance": 50}, True),
        ({"relTolerance": 1}, True),
        ({"tolerance": 49}, False),
        ({"xs": [9], "tolerance": 1}, False),
    ],
)
def test_a_tolerance_that_zeros_would_pass_gets_a_warning(cli, write, keys, warns):
    said = cli("run", write([row_case(**keys)]), "--markdown", "r.md").stdout
    for text in (said, (cli.folder / "r.md").read_text()):
        assert ("an output of zeros would pass: cases.json::row" in text) == warns


def test_linked_folders_are_followed_once(cli, write):
    write([row_case()], "tests/real/a.json")
    write([row_case(pin=[0, 0])], "elsewhere/b.json")
    links = {"alias": "real", "linked": "../elsewhere", "real/loop": "..", "up": "..", "gone": "../absent"}
    for name, target in links.items():
        (cli.folder / "tests" / name).symlink_to(target)
    (cli.folder / "elsewhere" / "back").symlink_to("../tests")
    done = cli("run", "tests", "--json", "r.json", code=1)
    results = json.loads((cli.folder / "r.json").read_text())["results"]
    assert [result["fixture"] for result in results] == ["tests/linked/b.json", "tests/real/a.json"]
    assert "tests/gone  warning: is a broken link" in done.stderr


@pytest.mark.parametrize(
    ("second_shard", "words"),
    [
        (["-O", "gpu=true"], "different -O options"),
        (["--baseline", "known.json"], "different baselines"),
        ([], "content differs"),
    ],
)
@pytest.mark.slow
def test_merge_refuses_shards_that_ran_differently(cli, write, second_shard, words):
    # Cases with the same shapes would stay in one shard.
    cases = [row_case("a", xs=[-0.125, 0.375, -0.125], pin=[25, 50, 25]), row_case("b", pin=[0, 0])]
    write(cases)
    if "--baseline" in second_shard:
        record(cli, "cases.json")
    cli("run", "cases.json", "--shard", "1/2", "--json", "1.json")
    if not second_shard:
        write([cases[0], row_case("b", pin=[25, 50])])
    cli("run", "cases.json", "--shard", "2/2", "--json", "2.json", *second_shard, code=None)
    assert words in cli("merge", "1.json", "2.json", code=2).stderr


def test_merge_minds_neither_line_ends_nor_another_backends_options(cli, write):
    path = write([row_case(pin=[25, 50])])
    cli("run", "cases.json", "--json", "1.json")
    path.write_bytes(b"// Saved on Windows.\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    cli("run", "cases.json", "-b", "numpy", "-O", "gpu=true", "--json", "2.json")
    cli("merge", "1.json", "2.json")


def failed_tests(path):
    tests = [test for suite in junitparser.JUnitXml.fromfile(str(path)) for test in suite]
    return [test.name.split()[0] for test in tests if not test.is_passed and not test.is_skipped]


@pytest.mark.slow
def test_junit_gate_fails_exactly_the_results_that_fail_the_run(cli, write, script):
    write([row_case("known", pin=[0, 0]), row_case("fixed", attrs={"mode": "nearest"}), *cases_in("cubic", 1)])
    record(cli, "cases.json", *script(("mode == 'nearest'", "y += 1")))
    cli("run", "cases.json", *script(("mode == 'nearest'", "y += 1")), *GATE, "--junit", "r.xml", "--junit-gate")
    assert failed_tests(cli.folder / "r.xml") == []

    reports = ["--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"]
    cli("run", "cases.json", *script(("mode == 'cubic'", DECLINE)), *GATE, *reports, code=1)
    assert failed_tests(cli.folder / "r.xml") == ["known"]
    for name in ("r.md", "r.html"):
        assert "FIXED  cases.json::fixed" in (cli.folder / name).read_text()
    cli("merge", "r.json", "--junit", "r.xml", "--junit-gate", code=1)
    assert failed_tests(cli.folder / "r.xml") == ["fixed", "cubic_0"]
    assert junitparser.JUnitXml.fromfile(str(cli.folder / "r.xml")).failures == 2


def test_junit_gate_is_not_green_if_nothing_was_judged(cli, write):
    cli("run", write([row_case()]), "-b", "numpy", "--junit", "r.xml", "--junit-gate", code=5)
    assert len(failed_tests(cli.folder / "r.xml")) == 1
    assert "needs --junit" in cli("run", "cases.json", "--junit-gate", code=2).stderr


@pytest.mark.slow
def test_pytest_too_needs_a_compared_value_and_warns_of_a_loose_tolerance(cli, write):
    write([row_case("empty", xs=[]), row_case("loose", tolerance=99)])
    command = [cli.command()[0], "-m", "pytest", "-p", "no:cacheprovider", "-W", "error", "--gscheck"]
    assert subprocess.run([*command, "-k", "empty"], cwd=cli.folder, capture_output=True).returncode == 5
    done = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.count("an output of zeros would pass") == 1


def test_a_class_hides_no_pass_at_an_older_opset(cli, write):
    kernel = "import gscheck\ndef f(x, grid, **attrs): return gscheck.grid_sample(x, grid, **attrs)\n"
    kernel += "f.info = gscheck.Info('old', '1', gpu=True, opsets=(16, 19), features=frozenset({}))"
    skipped = cases_in("cubic", 6, skipGpu={"category": "todo"})
    write([*skipped, row_case("half", requires={"features": ["shader-f16"]}), row_case()])
    write(kernel.replace("{}", "{'shader-f16'}"), "k.py")
    record(cli, "cases.json", "-b", "py:k.py:f")
    write(kernel, "k.py")
    assert "SKIP  cases.json::half" in cli("run", "cases.json", "-b", "py:k.py:f", *GATE, code=1).stdout


@pytest.mark.slow
def test_a_class_that_is_split_keeps_the_users_reason(cli, write, script):
    write([*cases_in("cubic", 6), row_case("wide", xs=[0, 0, 0], attrs={"mode": "cubic"}), row_case()])
    record(cli, "cases.json", *script(("mode == 'cubic'", DECLINE)))
    path = cli.folder / "known.json"
    path.write_text(path.read_text().replace("not today", "planned for May"))
    entries = record(cli, "cases.json", *script(("mode == 'cubic' and y.size == 2", DECLINE)))
    assert [entry["reason"] for entry in entries] == ["planned for May"] * 6


@pytest.mark.slow
def test_upgrading_one_backend_leaves_the_others_as_they_were(cli, write):
    write([row_case(), row_case("skipped", skipGpu={"category": "todo"})])
    backends = {"cpu": {"version": "1", "note": "mine"}, "gpu": {"version": "1"}}
    path = write({"schemaVersion": 1, "backends": backends, "entries": []}, "known.json")
    record(cli, "cases.json", "-b", "cpu=ort")
    cli("run", "cases.json", "-b", "gpu=ort", "-O", "gpu=true", *GATE)
    assert json.loads(path.read_text())["backends"]["cpu"]["note"] == "mine"


def test_the_bundled_baseline_does_not_hold_the_users_skips_against_them(cli, write):
    write([row_case(), row_case("skipped", skipGpu={"category": "todo"})])
    cli("run", "cases.json", "-O", "gpu=true", "--strict", "--baseline", "bundled")
