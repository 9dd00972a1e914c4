"""Whole runs of GridSample packages on a real adapter: every variant runs, and reports and baselines name it."""

import json
import shutil

import jsonschema
import pytest

from gscheck import bundled
from tests.support import needs
from tests.support.cases import random_case

VECTOR = "four_channels.wgsl.jinja"
TAIL_GUARD = "lane < lanes;"
#: The last block is written only if it is whole.
TAIL_DROPPED = "lane < lanes / 4u * 4u;"


@pytest.fixture
def package(tmp_path, write):
    """A copy of the example package in the folder "k", with a case for each of some channel counts."""
    folder = shutil.copytree(needs.EXAMPLES / "package", tmp_path / "k")
    write([random_case(f"c{count}", [2, count, 5, 4], [2, 3, 7, 2]) for count in (1, 4, 5)], "k/test.json")
    return folder


@pytest.fixture
def gpu():
    needs.backend("webgpu")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def published_package(tmp_path, shared):
    folder = shutil.copytree(needs.ROOT / "tests" / "data" / "templates", tmp_path / "real" / "build" / "webgpu")
    shutil.copy(needs.EXAMPLES / "package" / "taps.wgsl.jinja", folder)
    shutil.copy(shared / "published" / "GridSample.manifest.json", folder / "manifest.json")
    return folder


@pytest.mark.slow
@pytest.mark.usefixtures("gpu", "published_package")
def test_the_publishers_manifest_passes_the_published_cases_in_every_variant(cli):
    report = cli.report("--suite", "published", "-b", "pkg:real")
    assert [report["summary"][status] for status in ("pass", "skip", "unverified")] == [87, 2, 3]
    counts = report["backends"][0]["variants"]
    assert (counts["nchw_rank4_channel_vector"], counts["nchw_rank4"], counts["ncdhw_rank5"]) == (20, 66, 24)


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
def test_a_tail_bug_in_the_publishers_demoted_variant_is_named(cli, published_package):
    template = published_package / "sample.wgsl.jinja"
    edit(template, TAIL_GUARD, "lane < {{ 'lanes / 4u * 4u' if axes.length == 2 and lanes == 4 else 'lanes' }};")
    (finding,) = cli.report("--suite", "published", "-k", "rank=4", "-b", "pkg:real", code=1)["findings"]
    assert (finding["fault"], finding["variants"]) == ("channel_tail_unwritten", ["nchw_rank4_channel_vector"])


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("example", "passes"), [("package", 250), ("own_bindings", 15)])
def test_the_examples_pass_a_quarter_of_the_default_suites(cli, example, passes):
    assert cli.report("-b", f"pkg:{needs.EXAMPLES / example}", "--shard", "1/4")["summary"]["pass"] > passes


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
def test_a_case_fails_if_any_variant_does(cli, package):
    edit(package / VECTOR, TAIL_GUARD, TAIL_DROPPED)
    reports = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    printed = cli("run", "k", "-b", "pkg:k", *reports, code=1).stdout
    report = json.loads((cli.folder / "r.json").read_text())
    jsonschema.validate(report, bundled.schema("report"))
    assert [(each["status"], each["variants"], each["failedVariants"]) for each in report["results"]] == [
        ("pass", ["one_channel"], []),
        ("pass", ["one_channel", "four_channels"], []),
        ("fail", ["one_channel", "four_channels"], ["four_channels"]),
    ]
    assert report["results"][2]["again"].endswith("-b pkg:k -O variant=four_channels")
    assert "pkg:k: variant four_channels ran 2 cases, and failed 1\npkg:k: variant one_channel ran 3 cases" in printed
    for name in ("r.xml", "r.html", "r.md"):
        assert "variant four_channels" in (cli.folder / name).read_text()
    assert cli("merge", "r.json", code=1).stdout.splitlines()[:-1] == printed.splitlines()[:-1]


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
def test_choosing_a_variant(cli, package):
    edit(package / VECTOR, TAIL_GUARD, TAIL_DROPPED)
    edit(package / "manifest.json", "device.adapterInfo.vendor != 'apple'", "true")
    (backend,) = cli.report("k", "-b", "pkg:k", "-O", "variant=auto")["backends"]
    assert backend["variants"] == {"four_channels": 0, "one_channel": 3}
    results = cli.results("k", "-b", "pkg:k", "-O", "variant=four_channels", code=1)
    assert [result["status"] for result in results.values()] == ["unsupported", "pass", "fail"]
    assert "channels >= 2" in results["c1"]["message"]
    assert 'did you mean "four_channels"' in cli("run", "k", "-b", "pkg:k", "-O", "variant=for_channels", code=3).stderr


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
def test_a_baseline_covers_only_the_variants_that_it_names(cli, package):
    run = ["run", "k", "-b", "pkg:k", "--baseline", "known.json"]
    edit(package / VECTOR, TAIL_GUARD, TAIL_DROPPED)
    cli(*run, "--update-baseline")
    # A run of the sound variant alone says nothing about the other, and must not erase its entry.
    cli(*run, "-O", "variant=one_channel", "--update-baseline")
    assert cli.summary(*run[1:], "--strict") == {"pass": 2, "fail": 1, "known": 1}

    edit(package / "one_channel.wgsl.jinja", "element >= params.invocations", "element >= 209u")
    (changed,) = (result for result in cli.results(*run[1:], code=1).values() if result["standing"] == "changed")
    assert "one_channel" in changed["failedVariants"]


@pytest.mark.slow
@pytest.mark.usefixtures("gpu")
def test_tunables_of_a_case_and_of_the_command_reach_the_template(cli, write, package):
    edit(package / "one_channel.wgsl.jinja", "(total);", "(total + {{ 1 if tunables.WORKGROUP_SIZE == 32 else 0 }});")
    default = random_case("default", [1, 1, 5, 4], [1, 3, 7, 2])
    write([default, default | {"name": "tuned", "tunables": {"WORKGROUP_SIZE": 32}}])

    def statuses(*options, code):
        return [result["status"] for result in cli.results("cases.json", "-b", "pkg:k", *options, code=code).values()]

    assert statuses(code=1) == ["pass", "fail"]
    assert statuses("-O", "WORKGROUP_SIZE=16", code=0) == ["pass", "pass"]
    assert statuses("-O", "WORKGROUP_SIZE=32", code=1) == ["fail", "fail"]
    assert 'did you mean "WORKGROUP_SIZE"' in cli("run", "k", "-b", "pkg:k", "-O", "WORKGROUP=8", code=3).stderr


def test_validate_checks_the_manifest_and_the_templates(cli, package):
    assert cli("validate", "k").stdout == "OK: 3 cases in 1 file, 1 kernel package\n"
    assert cli("validate", "k/manifest.json").stdout == "OK: 1 kernel package\n"

    edit(package / VECTOR, "{{ dtypes.T }}", "{{ dtypes.T }")
    line = next(n for n, text in enumerate((package / VECTOR).read_text().splitlines(), 1) if "dtypes.T" in text)
    for path in ("k", "k/manifest.json", "k/test.json"):
        assert cli("validate", path, code=1).stdout.startswith(f"k/{VECTOR}:{line}:")


@pytest.mark.parametrize("path", ["k", "k/manifest.json"])
def test_validate_refuses_a_template_that_loops(cli, package, path):
    loop = "{% for a in range(channels * 999) %}{% for b in range(999) %}{% endfor %}{% endfor %}\n"
    (package / VECTOR).write_text(loop + (package / VECTOR).read_text())
    printed = cli("validate", path, code=1).stdout
    assert f"k/{VECTOR}:1: " in printed
    assert printed.endswith("INVALID: 1 problem\n")


def test_a_manifest_that_is_not_json_is_reported_once(cli, package):
    edit(package / "manifest.json", '"ai.onnx",', '"ai.onnx"')
    problem, verdict = cli("validate", "k", code=None).stdout.splitlines()
    assert problem.startswith("k/manifest.json:")
    assert verdict == "INVALID: 1 problem"


@pytest.mark.slow
def test_a_package_with_no_backend_mentions_pkg(cli, package):
    assert "to run its shaders, add -b pkg:k" in cli("run", "k").stdout
    assert "pkg:" not in cli("run", "k", "-b", "ort").stdout
    (package / "test.json").unlink()
    for path in ("k", "k/manifest.json"):
        assert "give no path and -b pkg:k" in cli("run", path, code=2).stderr


@pytest.mark.parametrize("name", ["manifest.json", VECTOR])
@pytest.mark.slow
def test_a_report_does_not_replace_a_file_of_the_package(cli, package, name):
    before = (package / name).read_text()
    assert "would overwrite" in cli("run", "--suite", "pad", "-b", "pkg:k", "--junit", f"k/{name}", code=2).stderr
    assert (package / name).read_text() == before
